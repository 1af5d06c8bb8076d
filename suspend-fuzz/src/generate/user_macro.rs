//! Macros that the case defines, so that the transform cannot know what they do.

use std::mem;

use super::call::Input::{self, Operand, Receiver, Value};
use super::expr::referent;
use super::{Body, Generator};
use crate::tree::{Node, Role};
use crate::ty::Access::{Move, Read, Write};
use crate::ty::Ty;

/// The name of a macro, and its one rule.
#[derive(Clone, Copy)]
pub struct Macro(&'static str, &'static str);

const PEEK: Macro = Macro("peek", "($it:expr) => { $it.peek() }");
const TWICE: Macro = Macro("twice", "($it:expr) => { $it + $it }");
const TRACE: Macro = Macro("trace", "($($it:expr),*) => {{ $(show(&$it);)* }}");
const BUMP: Macro = Macro("bump", "($it:expr, $by:expr) => { $it.bump($by) }");
const INCREASE: Macro = Macro("increase", "($($it:tt)+) => { $($it)+ += 1 }");
pub const SET: Macro = Macro("set", "($place:expr, $value:expr) => { $place = $value }");
pub const LEND: Macro = Macro("lend", "($it:expr) => { &$it }");
pub const LEND_MUT: Macro = Macro("lend_mut", "($it:expr) => { &mut $it }");
const GUARD: Macro = Macro("guard", "($it:expr) => { $it.guard() }");
const FINISH: Macro = Macro("finish", "($it:expr) => { $it.finish() }");
const TAKE: Macro = Macro("take", "($it:expr) => {{ let taken = $it; taken }}");
pub const DISCARD: Macro = Macro("discard", "($it:expr) => { drop($it) }");
const TRY_CHECK: Macro = Macro("try_check", "($it:expr) => { check($it)? }");
const TRY_OFFER: Macro = Macro("try_offer", "($it:expr) => { offer($it)? }");
const ENSURE: Macro = Macro(
    "ensure",
    "($test:expr) => { if !$test { return Err(noisy(0).into()); } }",
);
const REQUIRE: Macro = Macro("require", "($test:expr) => { if !$test { return None; } }");
const RETURN_IF: Macro = Macro(
    "return_if",
    "($test:expr, $value:expr) => { if $test { return $value; } }",
);

impl Generator<'_> {
    /// Defines the macro, and calls it.
    pub fn invoke(&mut self, Macro(name, rule): Macro, arguments: Vec<Node>) -> Node {
        self.define(format!("macro_rules! {name} {{ {rule}; }}"));
        Node::new(format!("{name}!($e)"), [Node::join(arguments, ", ")])
    }

    /// Arguments that neither suspend nor jump, since nobody knows when a macro evaluates them.
    fn macro_arguments(&mut self, inputs: &[Input]) -> Option<Vec<Node>> {
        let still = Body {
            is_closure: self.at.body.is_closure,
            ..Body::default()
        };
        let body = mem::replace(&mut self.at.body, still);
        let fuel = mem::take(&mut self.at.fuel);
        let arguments = self.inputs(inputs);
        (self.at.body, self.at.fuel) = (body, fuel);
        arguments
    }

    /// A macro call that reads, writes, borrows or moves its arguments.
    pub fn macro_value(&mut self, ty: &Ty) -> Option<Node> {
        if let Some((target, access)) = referent(ty) {
            let place = self.borrow_some(target, access)?;
            let lend = if access == Read { LEND } else { LEND_MUT };
            return Some(self.invoke(lend, vec![Node::text(place.text)]));
        }
        let (any, other) = (self.familiar_type(), self.familiar_type());
        let noisy = |access| Receiver(Ty::Noisy, access);
        let calls = match ty {
            Ty::Unit => vec![
                (TRACE, vec![Operand(any.clone()), Operand(other)]),
                (BUMP, vec![noisy(Write), Value(Ty::Int)]),
                (DISCARD, vec![Value(any)]),
            ],
            Ty::Int => vec![
                (PEEK, vec![noisy(Read)]),
                (FINISH, vec![noisy(Move)]),
                (TWICE, vec![Value(Ty::Int)]),
            ],
            Ty::Guard => vec![(GUARD, vec![noisy(Read)])],
            _ if ty.is_data() && self.chance(40) => vec![(TAKE, vec![Value(ty.clone())])],
            _ => return None,
        };
        let (called, inputs) = self.pick(&calls);
        let arguments = self.macro_arguments(&inputs)?;
        Some(self.invoke(called, arguments))
    }

    /// A macro call as a statement, most often one that assigns.
    pub fn macro_statement(&mut self) -> Option<Node> {
        let call = match self.rng.u32(..3) {
            0 => self.macro_value(&Ty::Unit)?,
            1 => {
                let counter = self.borrow_some(&Ty::Int, Write)?;
                self.invoke(INCREASE, vec![Node::text(counter.text)])
            }
            _ => {
                let place = self.find(Write, |place| place.ty.is_data())?;
                let value = self.macro_arguments(&[Value(place.ty.clone())])?.pop()?;
                self.assign(&place)?;
                self.invoke(SET, vec![Node::text(place.text), value])
            }
        };
        Some(Node::new("$e;", [call]))
    }

    /// A macro that hides a `?`.
    pub fn macro_question_mark(&mut self, ty: &Ty) -> Option<Node> {
        let called = match self.at.body.returns.as_ref().filter(|_| ty.is_data())? {
            Ty::Result(..) => TRY_CHECK,
            Ty::Option(_) => TRY_OFFER,
            _ => return None,
        };
        let arguments = self.macro_arguments(&[Value(ty.clone())])?;
        Some(self.invoke(called, arguments))
    }

    /// A macro that hides a `return`.
    pub fn macro_return(&mut self) -> Option<Node> {
        let (called, inputs) = match self.at.body.returns.clone()? {
            Ty::Result(..) => (ENSURE, vec![Value(Ty::Bool)]),
            Ty::Option(_) => (REQUIRE, vec![Value(Ty::Bool)]),
            ty @ (Ty::Unit | Ty::Int | Ty::Bool) => (RETURN_IF, vec![Value(Ty::Bool), Value(ty)]),
            _ => return None,
        };
        let arguments = self.macro_arguments(&inputs)?;
        Some(Node::new("$e;", [self.invoke(called, arguments)]))
    }

    /// A macro whose definition names a local, other statements, and then a call of the macro.
    /// The name keeps its meaning there, even if it has been shadowed since.
    pub fn capturing_macro(&mut self) -> Option<Node> {
        let access = self.pick(&[Read, Read, Write, Write, Move]);
        let place = self.find(access, |place| place.ty.is_data())?;
        let text = &place.text;
        let (expansion, access) = match (access, &place.ty) {
            (Read, _) => (format!("show(&{text})"), Read),
            (Write, Ty::Noisy) => (format!("{}.bump(1)", place.stem), Write),
            (Write, Ty::Int) => (format!("{text} += 1"), Write),
            (Write, ty) => (format!("{text} = {}", ty.literal(self.number())), Write),
            (Move, _) => (format!("drop({text})"), place.by_value()),
        };
        let name = format!("step{}", self.number());
        let definition = format!("macro_rules! {name} {{ () => {{ {expansion} }}; }}");
        let mut parts = vec![Node::text(definition).with_role(Role::Optional)];
        parts.extend(self.statements(0)?);
        parts.extend(self.attempt(|this| this.statement_with(Self::pause)));
        parts.push(self.statement_with(|this| {
            this.access(&place, access)?;
            Some(Node::text(format!("{name}!();")))
        })?);
        parts.extend(self.pause_and_use(|used| used.variable == place.variable));
        Some(Node::join(parts, "\n"))
    }
}
