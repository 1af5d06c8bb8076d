//! The standard macros, with locals named and suspensions placed in their arguments.

use super::Generator;
use super::pattern::Cover;
use crate::tree::Node;
use crate::ty::{Access, Ty};

impl Generator<'_> {
    /// A format string and its arguments, some of them captured by name.
    fn format_arguments(&mut self) -> Option<Node> {
        let mut text = String::new();
        let mut arguments = Vec::new();
        for _ in 0..self.rng.usize(..3) {
            let ty = self.familiar_type();
            arguments.push(self.operand(&ty, Access::Read)?);
            text += "{:?} ";
        }
        if (arguments.is_empty() || self.chance(40))
            && let Some(place) = self.find(Access::Read, |place| {
                place.path.is_empty() && place.ty.is_ordinary()
            })
        {
            self.borrow(&place, Access::Read)?;
            text += &format!("{{{}:?}}", place.text);
        }
        Some(Node::new(
            format!("\"{text}\"{}", ", $e".repeat(arguments.len())),
            arguments,
        ))
    }

    pub fn format(&mut self, ty: &Ty) -> Option<Node> {
        let template = match ty {
            Ty::Text => "format!($e)",
            Ty::Unit if self.chance(25) => "show(&format!($e))",
            _ => return None,
        };
        Some(Node::new(template, [self.format_arguments()?]))
    }

    pub fn write_text(&mut self) -> Option<Node> {
        let mut parts = Vec::new();
        if self
            .find(Access::Write, |place| place.ty == Ty::Text)
            .is_none()
        {
            parts.push(self.statement_with(|this| this.let_name(&Ty::Text, Self::value))?);
        }
        let text = self.borrow_some(&Ty::Text, Access::Write)?;
        let template = format!("write!({}, $e).unwrap();", text.stem);
        parts.push(Node::new(template, [self.format_arguments()?]));
        Some(Node::join(parts, "\n"))
    }

    /// An assertion that seldom fails. It has a message, since the default one quotes the source.
    pub fn assert(&mut self) -> Option<Node> {
        let (template, mut parts) = if self.chance(60) {
            ("assert!($o || roll(4) > 0, $e);", vec![self.condition()?])
        } else {
            let operands = [
                self.operand(&Ty::Int, Access::Read)?,
                self.operand(&Ty::Int, Access::Read)?,
            ];
            ("assert_ne!($e, $e, $e);", operands.to_vec())
        };
        let passed = self.at.flow.clone();
        parts.push(self.format_arguments()?);
        self.at.flow = passed;
        Some(Node::new(template, parts))
    }

    pub fn matches(&mut self, ty: &Ty) -> Option<Node> {
        (*ty == Ty::Bool).then_some(())?;
        let (node, value) = self.scrutinee(Cover::Some)?;
        let pattern = self.maybe_run(|this| {
            let scope = this.at.flow.mark();
            let pattern = this.guarded_pattern(&value, false)?;
            this.at.flow.close(scope, ty)?;
            Some(pattern)
        })?;
        Some(Node::new("matches!($e, $e)", [node, pattern]))
    }

    pub fn vec(&mut self, item: &Ty) -> Option<Node> {
        Some(match self.rng.u32(..10) {
            0 if matches!(item, Ty::Noisy | Ty::Int) => Node::new(
                "vec![$e; 2 + index($e)]",
                [self.expr(item)?, self.expr(&Ty::Int)?],
            ),
            _ => Node::new("vec![$e, $e]", [self.expr(item)?, self.expr(item)?]),
        })
    }
}
