//! Places: the variables in scope, their fields and what they point to.

use super::Generator;
use super::flow::{Loan, Variable};
use crate::tree::Node;
use crate::ty::{Access, Ty};

/// The fields and dereferences that lead from a variable to a place.
pub type Path = Vec<&'static str>;

pub const DEREF: &str = "*";

pub fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

#[derive(Clone)]
pub struct Place {
    pub variable: usize,
    pub path: Path,
    pub ty: Ty,
    /// How it is written: `*boxed`.
    pub text: String,
    /// How it is written before a dot or an index, which dereference by themselves: `boxed`.
    pub stem: String,
    pub movable: bool,
    pub writable: bool,
    /// It is reached through a reference.
    pub indirect: bool,
    /// It is reached through a shared reference or a guard.
    shared: bool,
}

impl Place {
    pub fn of(index: usize, variable: &Variable) -> Self {
        Self {
            variable: index,
            path: Path::new(),
            ty: variable.ty.clone(),
            text: variable.name.clone(),
            stem: variable.name.clone(),
            movable: true,
            writable: variable.mutable,
            indirect: false,
            shared: false,
        }
    }

    fn step(&self, step: &'static str, ty: &Ty) -> Self {
        Self {
            path: [&self.path[..], &[step]].concat(),
            ty: ty.clone(),
            ..self.clone()
        }
    }

    pub fn field(&self, name: &'static str, ty: &Ty) -> Self {
        let text = format!("{}.{name}", self.stem);
        Self {
            stem: text.clone(),
            text,
            ..self.step(name, ty)
        }
    }

    fn pointee(&self) -> Option<Self> {
        let step = |ty| Self {
            text: format!("*{}", self.text),
            ..self.step(DEREF, ty)
        };
        let read_only = |ty| Self {
            movable: false,
            writable: false,
            shared: true,
            ..step(ty)
        };
        Some(match &self.ty {
            Ty::Box(ty) => step(ty),
            Ty::Guard => read_only(&Ty::Noisy),
            Ty::Ref(ty) => Self {
                indirect: true,
                ..read_only(ty)
            },
            Ty::Mut(ty) => Self {
                indirect: true,
                movable: false,
                writable: !self.shared,
                ..step(ty)
            },
            _ => return None,
        })
    }

    /// Adds this place and every one inside it that an expression can name.
    pub fn list_into(self, places: &mut Vec<Place>) {
        if matches!(self.ty, Ty::Pair | Ty::Host | Ty::Tuple(_)) {
            for (name, ty) in &self.ty.constructors()[0].fields {
                self.field(name, ty).list_into(places);
            }
        }
        if let Some(pointee) = self.pointee() {
            pointee.list_into(places);
        }
        places.push(self);
    }

    /// What using it as a value does to it.
    pub fn by_value(&self) -> Access {
        if self.ty.is_copy() {
            Access::Read
        } else {
            Access::Move
        }
    }
}

impl Generator<'_> {
    /// Every place of every variable that is not shadowed.
    pub fn places(&self) -> Vec<Place> {
        let variables = &self.at.flow.variables;
        let mut places = Vec::new();
        for (index, variable) in variables.iter().enumerate() {
            if variables[index + 1..]
                .iter()
                .all(|later| later.name != variable.name)
            {
                Place::of(index, variable).list_into(&mut places);
            }
        }
        places
    }

    /// Whether the variable of `place` can still be named.
    pub fn is_visible(&self, place: &Place) -> bool {
        self.places()
            .iter()
            .any(|other| other.variable == place.variable)
    }

    /// A place that permits `access`. Recent variables, such as a pattern's, are preferred.
    pub fn find(&mut self, access: Access, wanted: impl Fn(&Place) -> bool) -> Option<Place> {
        let floor = if access == Access::Move && self.chance(90) {
            self.at.floor
        } else {
            0
        };
        let mut places = self.places();
        places.retain(|place| {
            place.variable >= floor && wanted(place) && self.at.flow.permits(place, access)
        });
        let last = places.len().checked_sub(1)?;
        let index = self.rng.usize(..=last).max(self.rng.usize(..=last));
        Some(places.swap_remove(index))
    }

    pub fn access(&mut self, place: &Place, access: Access) -> Option<()> {
        self.note_capture(place, access);
        self.at.flow.access(place, access)
    }

    pub fn assign(&mut self, place: &Place) -> Option<()> {
        self.is_visible(place).then_some(())?;
        self.note_capture(place, Access::Write);
        self.at.flow.assign(place)
    }

    /// Borrows a place, and holds the loan.
    pub fn borrow(&mut self, place: &Place, access: Access) -> Option<()> {
        self.access(place, access)?;
        self.at.flow.held.push(Loan::of(place, access));
        Some(())
    }

    /// Finds a place of type `ty` and borrows it.
    pub fn borrow_some(&mut self, ty: &Ty, access: Access) -> Option<Place> {
        let place = self.find(access, |place| place.ty == *ty)?;
        self.borrow(&place, access)?;
        Some(place)
    }

    /// Finds a place of type `ty` and moves or copies its value.
    pub fn take_some(&mut self, ty: &Ty) -> Option<Place> {
        let access = if ty.is_copy() {
            Access::Read
        } else {
            Access::Move
        };
        let place = self.find(access, |place| place.ty == *ty)?;
        self.access(&place, access)?;
        Some(place)
    }

    /// `items[index]`, with the whole of `items` borrowed.
    pub fn element(&mut self, ty: &Ty, access: Access) -> Option<Node> {
        let items = self.find(access, |place| place.ty.element() == Some(ty))?;
        self.borrow(&items, access)?;
        let index = if self.suspends_here(50) {
            "slow_index($e).suspend"
        } else {
            "index($e)"
        };
        Some(Node::new(
            format!("{}[{index}]", items.stem),
            [self.expr(&Ty::Int)?],
        ))
    }
}
