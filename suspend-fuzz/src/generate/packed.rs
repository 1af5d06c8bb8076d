//! The fields of a packed struct. They may not be borrowed, so only these rules name them.

use super::Generator;
use super::place::Place;
use crate::tree::Node;
use crate::ty::{Access, Ty};

const FIELDS: [(&str, Ty); 3] = [("n", Ty::Int), ("a", Ty::Noisy), ("b", Ty::Noisy)];

impl Generator<'_> {
    /// Any packed struct in scope, even one that has been partly moved.
    fn some_packed(&mut self) -> Option<Place> {
        let mut places = self.places();
        places.retain(|place| place.ty == Ty::Packed);
        self.rng.choice(places)
    }

    pub fn packed_literal(&mut self) -> Option<Node> {
        let values: Option<Vec<_>> = FIELDS.iter().map(|(_, ty)| self.expr(ty)).collect();
        Some(Node::new("Packed { tag: 2, n: $e, a: $e, b: $e }", values?))
    }

    /// Moves or copies a field of type `ty`.
    pub fn packed_field(&mut self, ty: &Ty) -> Option<Node> {
        let fields: Vec<_> = FIELDS.iter().filter(|field| field.1 == *ty).collect();
        let (name, _) = self.rng.choice(fields)?;
        let field = self.some_packed()?.field(name, ty);
        self.access(&field, field.by_value())?;
        Some(Node::text(field.text))
    }

    pub fn packed_statement(&mut self) -> Option<Node> {
        let packed = self.some_packed()?;
        self.use_packed(&packed)
    }

    /// A statement that reaches one field of `packed`.
    pub fn use_packed(&mut self, packed: &Place) -> Option<Node> {
        let (name, ty) = self.pick(&FIELDS);
        let field = packed.field(name, &ty);
        match (self.rng.u32(..5), ty) {
            (0, _) => {
                // A byte is always aligned, so it alone can be borrowed.
                self.access(&packed.field("tag", &Ty::Int), Access::Read)?;
                Some(Node::text(format!("show(&{}.tag);", packed.stem)))
            }
            (1 | 2, Ty::Int) => {
                let amount = self.expr(&Ty::Int)?;
                self.access(&field, Access::Write)?;
                Some(Node::new(format!("{} += $e;", field.text), [amount]))
            }
            (1 | 2, _) => self.assign_to(&field),
            (_, ty) => {
                self.access(&field, field.by_value())?;
                let method = if ty == Ty::Int { "max" } else { "step" };
                let template = format!("show(&{}.{method}($e));", field.text);
                Some(Node::new(template, [self.expr(&Ty::Int)?]))
            }
        }
    }
}
