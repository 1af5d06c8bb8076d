//! Constants, statics, and borrows of constant expressions that rustc promotes to statics.

use super::Generator;
use crate::tree::Node;
use crate::ty::Ty;

impl Generator<'_> {
    /// A constant expression. With `promotable`, its value has no destructor to run.
    fn constant_expression(&mut self, ty: &Ty, promotable: bool) -> Option<String> {
        (!ty.is_generic()).then_some(())?;
        let number = self.number();
        Some(match ty {
            Ty::Bool => self.rng.bool().to_string(),
            Ty::Int if self.chance(40) => format!("({number}u32 + 1)"),
            Ty::Int | Ty::Tally => ty.literal(number),
            Ty::Shape => "Shape::Empty".to_owned(),
            Ty::Noisy if !promotable => format!("fixed({number})"),
            Ty::Token if !promotable => "Token".to_owned(),
            Ty::Text if !promotable => "String::new()".to_owned(),
            Ty::Option(item) if item.is_data() => {
                match self.constant_expression(item, promotable) {
                    Some(value) if self.chance(70) => format!("Some({value})"),
                    _ => format!("None::<{item}>"),
                }
            }
            Ty::Tuple(_) | Ty::Array(_) | Ty::Pair => {
                let constructor = ty.constructors().remove(0);
                let field = |(name, ty): &(&str, Ty)| {
                    Some(constructor.field(name, &self.constant_expression(ty, promotable)?))
                };
                let fields: Option<Vec<_>> = constructor.fields.iter().map(field).collect();
                constructor.value(ty, &fields?)
            }
            _ => return None,
        })
    }

    /// Defines an item such as `const FIXED1: u32 = 1;`, and returns its name.
    fn define_value(&mut self, keyword: &str, stem: &str, ty: &Ty, value: &str) -> String {
        let name = format!("{stem}{}", self.number());
        self.define(format!("{keyword} {name}: {ty} = {value};"));
        name
    }

    /// The name of a new constant.
    pub fn define_constant(&mut self, ty: &Ty) -> Option<String> {
        let value = self.constant_expression(ty, false)?;
        Some(self.define_value("const", "FIXED", ty, &value))
    }

    /// A named or inline constant. Each use makes a value, which has to be dropped.
    pub fn constant(&mut self, ty: &Ty) -> Option<Node> {
        Some(Node::text(match self.chance(80) {
            true => self.define_constant(ty)?,
            false => format!("(const {{ {} }})", self.constant_expression(ty, false)?),
        }))
    }

    /// The name of a new static, which is a place that is never dropped.
    pub fn static_place(&mut self, ty: &Ty) -> Option<Node> {
        let value = self.constant_expression(ty, false)?;
        Some(Node::text(
            self.define_value("static", "GLOBAL", ty, &value),
        ))
    }

    /// A reference that looks like one to a temporary, and lives for ever.
    pub fn promoted(&mut self, ty: &Ty) -> Option<Node> {
        let Ty::Ref(target) = ty else { return None };
        let mut value = self.constant_expression(target, true)?;
        if self.sometimes("constant", 30) {
            value = self.define_value("const", "FIXED", target, &value);
        }
        Some(Node::text(format!("&{value}")))
    }

    /// A `let` that is valid only because of promotion: it extends no temporary through a call.
    pub fn let_promoted(&mut self) -> Option<Node> {
        let target = self.pick(&[
            Ty::Int,
            Ty::Tally,
            Ty::Shape,
            Ty::Int.inside(Ty::Array),
            Ty::Noisy.inside(Ty::Option),
            Ty::Tuple(vec![Ty::Tally, Ty::Int]),
        ]);
        self.let_name(&target.inside(Ty::Ref), |this, ty| {
            let calls = vec!["echo($e).suspend", "std::convert::identity($e)"];
            let template = this.pick_call(calls, |call| call)?;
            Some(Node::new(template, [this.promoted(ty)?]))
        })
    }
}
