//! Plain closures and `async` blocks, and closures of either colour that a variable holds.

use std::sync::Arc;

use super::Generator;
use super::call::Input;
use super::capture::ClosureKind;
use super::expr::borrow_operator;
use super::flow::Variable;
use super::place::Place;
use crate::tree::Node;
use crate::ty::{Access, Ty};

impl Generator<'_> {
    pub fn let_closure(&mut self, kind: ClosureKind) -> Option<Node> {
        let start = self.at.flow.mark();
        let result = match kind {
            ClosureKind::Plain => self.pick(&[Ty::Int, Ty::Int, Ty::Noisy, Ty::Bool]),
            _ => self.pick(&[Ty::Int, Ty::Unit, Ty::Noisy, Ty::Int.fallible()]),
        };
        let closure = self.closure(kind, Some(&Ty::Int), &result)?;
        let mutable = closure.call != Access::Read;
        let boxed = kind == ClosureKind::Plain && self.sometimes("dyn", 25);
        let name = format!("f{}", self.number());
        let binding = format!("let {}{name}", if mutable { "mut " } else { "" });
        let template = if boxed {
            let bound = match closure.call {
                Access::Read => "Fn",
                Access::Write => "FnMut",
                Access::Move => "FnOnce",
            };
            format!("{binding}: Box<dyn {bound}(u32) -> {result} + '_> = Box::new($e);")
        } else {
            format!("{binding} = $e;")
        };
        let ty = Ty::Closure {
            suspends: kind != ClosureKind::Plain,
            call: closure.call,
            owns: closure.owns || boxed,
            result: Arc::new(result),
        };
        let loans = self.at.flow.loans_since(start);
        self.at
            .flow
            .variables
            .push(Variable::new(name, ty, mutable, loans));
        Some(Node::new(template, [closure.node(": u32")]))
    }

    pub fn call_held_closure(&mut self, ty: &Ty) -> Option<Node> {
        let returns_it =
            |place: &Place| matches!(&place.ty, Ty::Closure { result, .. } if **result == *ty);
        let place = self.find(Access::Read, returns_it)?;
        self.call_closure(&place)
    }

    /// Calls a closure that a variable holds, or has a suspending function call it.
    pub fn call_closure(&mut self, place: &Place) -> Option<Node> {
        let Ty::Closure { call, suspends, .. } = place.ty else {
            return None;
        };
        if suspends {
            return self.call_suspending_closure(place, call);
        }
        let lent = self.suspends_here(40);
        let operator = if call == Access::Move || (lent && self.chance(30)) {
            self.access(place, Access::Move)?;
            ""
        } else {
            self.borrow(place, call)?;
            borrow_operator(call)
        };
        let name = &place.text;
        let template = if lent {
            format!("apply({operator}{name}, $e).suspend")
        } else {
            format!("{name}($e)")
        };
        Some(Node::new(template, [self.expr(&Ty::Int)?]))
    }

    /// A method call with a closure literal, which takes its parameter's type from the method.
    pub fn call_with_closure(&mut self, ty: &Ty) -> Option<Node> {
        ty.is_data().then_some(())?;
        let item = self.familiar_type();
        let noisy = |access| Input::Receiver(Ty::Noisy, access);
        let mut calls = vec![
            (
                "$o.look($e)",
                noisy(Access::Read),
                Some(Ty::Noisy.inside(Ty::Ref)),
                ty,
            ),
            (
                "$o.edit($e)",
                noisy(Access::Write),
                Some(Ty::Noisy.inside(Ty::Mut)),
                ty,
            ),
            ("$o.convert($e)", noisy(Access::Move), Some(Ty::Noisy), ty),
            (
                "$o.slow_convert($e).suspend",
                noisy(Access::Move),
                Some(Ty::Noisy),
                ty,
            ),
            (
                "$o.unwrap_or_else($e)",
                Input::Value(ty.inside(Ty::Option)),
                None,
                ty,
            ),
        ];
        let items = Input::Receiver(item.inside(Ty::Vec), Access::Read);
        match ty {
            Ty::Option(result) => calls.push((
                "$o.map($e)",
                Input::Value(item.inside(Ty::Option)),
                Some(item),
                result,
            )),
            Ty::Int => calls.push((
                "$o.iter().map($e).sum::<u32>()",
                items,
                Some(item.inside(Ty::Ref)),
                ty,
            )),
            Ty::Bool => calls.push(("$o.iter().any($e)", items, Some(item.inside(Ty::Ref)), ty)),
            _ => {}
        }
        let (template, receiver, parameter, result) = self.pick_call(calls, |call| call.0)?;
        let mut parts = self.inputs(&[receiver])?;
        let closure = self.closure(ClosureKind::Plain, parameter.as_ref(), result)?;
        (closure.call != Access::Move || !template.contains(".iter()")).then_some(())?;
        parts.push(closure.node(""));
        Some(Node::new(template, parts))
    }

    pub fn async_block(&mut self, ty: &Ty) -> Option<Node> {
        (ty.is_data() && self.claim_suspension()).then_some(())?;
        let closure = self.closure(ClosureKind::Plain, None, ty)?;
        let keyword = closure.keyword();
        Some(Node::new(
            format!("async {keyword}{{ later(()).await; $e }}.await"),
            [closure.body],
        ))
    }
}
