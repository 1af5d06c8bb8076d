//! `suspending!` closures: passed to a function, called from a variable, or queued by a loop.
//!
//! Code that may not suspend calls them through a blocking function.

use super::Generator;
use super::capture::{ClosureKind, Use};
use super::expr::borrow_operator;
use super::flow::{Loan, Variable};
use super::place::{DEREF, Place};
use crate::tree::Node;
use crate::ty::{Access, Ty};

impl Generator<'_> {
    /// A call whose last argument is a suspending closure.
    pub fn pass_suspending_closure(&mut self, ty: &Ty) -> Option<Node> {
        ty.is_data().then_some(())?;
        let (template, kind) = match (self.claim_any_suspension(), self.rng.u32(..4)) {
            (false, _) => ("block_once($e, $e)", ClosureKind::CalledAtOnce),
            (true, 0) => ("call_later($e, $e).suspend", ClosureKind::Suspending),
            (true, 1) => ("call_twice($e, $e).suspend", ClosureKind::Suspending),
            (true, _) => ("call_once($e, $e).suspend", ClosureKind::CalledAtOnce),
        };
        let argument = self.expr(&Ty::Int)?;
        let closure = self.closure(kind, Some(&Ty::Int), ty)?;
        (closure.call != Access::Move || !template.contains("twice")).then_some(())?;
        let annotation = self.pick(&["", ": u32"]);
        Some(Node::new(template, [argument, closure.node(annotation)]))
    }

    /// Calls the suspending closure in `place`. `call` is the least that a call does to it.
    pub fn call_suspending_closure(&mut self, place: &Place, call: Access) -> Option<Node> {
        let name = &place.text;
        let suspends = self.claim_any_suspension();
        if suspends && call != Access::Move && self.chance(60) {
            self.borrow(place, call)?;
            let template = match self.at.body.in_plain_code {
                true => format!("({name})($e).suspend"),
                false => format!("{name}($e).suspend"),
            };
            return Some(Node::new(template, [self.expr(&Ty::Int)?]));
        }
        let argument = self.expr(&Ty::Int)?;
        self.is_visible(place).then_some(())?;
        let access = if self.chance(20) { Access::Move } else { call };
        self.access(place, access)?;
        let (how, operator) = match access {
            Access::Read => ("ref", borrow_operator(access)),
            Access::Write => ("mut", borrow_operator(access)),
            Access::Move => ("once", ""),
        };
        let template = match suspends {
            true => format!("call_{how}($e, {operator}{name}).suspend"),
            false => format!("block_{how}($e, {operator}{name})"),
        };
        Some(Node::new(template, [argument]))
    }

    /// A loop that makes a closure for each element, and a second that calls them all. So each
    /// closure outlives the loop variable, which it must move or reach through.
    pub fn closure_queue(&mut self) -> Option<Node> {
        let access = self.pick(&[Access::Read, Access::Read, Access::Write, Access::Move]);
        let mut parts = Vec::new();
        let has_items = |place: &Place| place.ty.is_data() && place.ty.element().is_some();
        if self.find(access, has_items).is_none() {
            let ty = self.pick(&[Ty::Noisy, Ty::Pair, Ty::Int]).inside(Ty::Vec);
            parts.push(self.statement_with(|this| this.let_name(&ty, Self::value))?);
        }
        let items = self.find(access, has_items)?;
        let element = items.ty.element()?;
        let (operator, ty, loans) = if access == Access::Move {
            self.access(&items, items.by_value())?;
            ("", element.clone(), Vec::new())
        } else {
            self.borrow(&items, access)?;
            let loans = vec![Loan::of(&items, access)];
            (borrow_operator(access), element.reference(access), loans)
        };

        let scope = self.at.flow.mark();
        let (item, queue) = (format!("v{}", self.number()), self.number());
        let variable = Variable::new(item.clone(), ty, false, loans);
        self.at.flow.variables.push(variable);
        let closure = self.closure(ClosureKind::Suspending, Some(&Ty::Int), &Ty::Int)?;
        let is_item = |(place, _): &Use| place.variable == scope.variables;
        let outlives_round = |used: &Use| match (is_item(used), closure.moves) {
            (true, true) => true,
            (true, false) => access != Access::Move && used.0.path.first() == Some(&DEREF),
            (false, true) => self.at.flow.variables[used.0.variable].ty.is_copy(),
            (false, false) => used.1 == Access::Read,
        };
        (closure.uses.iter().any(is_item) && closure.uses.iter().all(outlives_round))
            .then_some(())?;
        self.at.flow = self.at.flow.outside(scope);

        let call = match self.claim_any_suspension() {
            true => "call_once(1, op).suspend",
            false => "block_once(1, op)",
        };
        let template = format!(
            "let mut queue{queue} = Vec::new();\n\
             for {item} in {operator}{} {{\nqueue{queue}.push($e);\n}}\n\
             for op in queue{queue} {{\nshow(&{call});\n}}",
            items.text
        );
        parts.push(Node::new(template, [closure.node(": u32")]));
        Some(Node::join(parts, "\n"))
    }
}
