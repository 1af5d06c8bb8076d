//! Random types.

use super::Generator;
use crate::ty::{Access, Ty};

impl Generator<'_> {
    /// A type that takes no type arguments.
    pub fn simple_type(&mut self) -> Ty {
        if self.at.generic && self.chance(30) {
            return Ty::Parameter;
        }
        if self.sometimes("packed", 3) {
            return Ty::Packed;
        }
        match self.rng.u32(..20) {
            0..10 => Ty::Noisy,
            10..13 => Ty::Pair,
            13..16 => Ty::Int,
            16..18 => Ty::Shape,
            _ => self.pick(&[Ty::Text, Ty::Token, Ty::Tally, Ty::Tally, Ty::Bool]),
        }
    }

    /// A type that borrows nothing.
    pub fn data_type(&mut self) -> Ty {
        let item = if self.chance(8) {
            self.data_type()
        } else {
            self.simple_type()
        };
        match self.rng.u32(..24) {
            0..3 => item.inside(Ty::Option),
            3..5 => Ty::Tuple(vec![item, self.simple_type()]),
            5..7 => item.inside(Ty::Vec),
            7..9 => item.inside(Ty::Array),
            9 => item.fallible(),
            // `Box` has methods of its own that would hide those of an `Option` or a `Vec`.
            10..12 => self.pick(&[Ty::Noisy, Ty::Pair, Ty::Shape]).inside(Ty::Box),
            _ => item,
        }
    }

    /// A type that borrows nothing, most often that of a place in scope.
    pub fn familiar_type(&mut self) -> Ty {
        self.familiar_type_where(Access::Read, |_| true)
            .unwrap_or_else(|| self.data_type())
    }

    /// Most often, the type of a place that permits `access`.
    pub fn familiar_type_where(&mut self, access: Access, wanted: fn(&Ty) -> bool) -> Option<Ty> {
        self.chance(80).then_some(())?;
        Some(
            self.find(access, |place| place.ty.is_data() && wanted(&place.ty))?
                .ty,
        )
    }

    pub fn borrow_kind(&mut self) -> Access {
        if self.chance(60) {
            Access::Read
        } else {
            Access::Write
        }
    }

    /// A type that holds a borrow.
    pub fn borrowing_type(&mut self) -> Ty {
        let target = if self.chance(50) {
            Ty::Noisy
        } else {
            self.familiar_type()
        };
        let reference = target.reference(self.borrow_kind());
        match self.rng.u32(..10) {
            0..2 => Ty::Guard,
            2 => reference.inside(Ty::Option),
            3 => Ty::Tuple(vec![reference, self.simple_type()]),
            _ => reference,
        }
    }
}
