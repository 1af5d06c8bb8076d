//! Closures and `async` blocks. Their bodies use the locals around them, and do not suspend.

use std::mem;
use std::sync::Arc;

use super::Generator;
use super::call::Input;
use super::expr::borrow_operator;
use super::flow::Variable;
use super::pattern::{Cover, Scrutinee};
use super::place::{DEREF, Place, overlap};
use crate::tree::Node;
use crate::ty::{Access, Ty};

struct Closure {
    /// `move `, or nothing.
    keyword: &'static str,
    parameter: String,
    body: Node,
    /// What a call does to the closure.
    call: Access,
    /// Whether it captures something that needs dropping.
    owns: bool,
}

impl Closure {
    fn node(self, annotation: &str) -> Node {
        Node::new(
            format!("{}|{}{annotation}| $e", self.keyword, self.parameter),
            [self.body],
        )
    }
}

impl Generator<'_> {
    pub fn note_capture(&mut self, place: &Place, access: Access) {
        if self.at.returns.is_none() {
            self.at.captures.push((place.clone(), access));
        }
    }

    /// Writes a body, and then captures what it used. The closure's loans are left held.
    fn closure(&mut self, parameter: Option<&Ty>, result: &Ty) -> Option<Closure> {
        let outside = self.at.flow.clone();
        let scope = outside.mark();
        let targets = mem::take(&mut self.at.targets);
        let captures = mem::take(&mut self.at.captures);
        let returns = self.at.returns.take();

        let parameter = match parameter {
            Some(ty) => self.pattern(&Scrutinee::fresh(ty), Cover::All)?,
            None => String::new(),
        };
        let body = self.typed(result, |this| {
            this.block_with(result, |this| {
                Some([this.statements(1)?, vec![this.expr(result)?]].concat())
            })
        })?;
        self.at.flow.close(scope, result)?;

        (self.at.flow, self.at.targets, self.at.returns) = (outside, targets, returns);
        let mut uses = mem::replace(&mut self.at.captures, captures);
        uses.retain(|(place, _)| place.variable < scope.variables);
        let call = uses
            .iter()
            .map(|(_, access)| *access)
            .max()
            .unwrap_or(Access::Read);
        let moves = self.chance(40);
        let mut owns = false;
        let captured = self.captured_places(uses)?;
        // Rust does not specify the order in which a closure drops its captures. The macro keeps
        // rustc's order among whole variables, but cannot learn the one that it gives to fields.
        let is_owned = |(place, access): &&(Place, Access)| {
            (moves || *access == Access::Move) && !place.ty.is_copy()
        };
        let has_sibling = |(place, _): &(Place, Access)| {
            captured
                .iter()
                .filter(|(other, _)| other.variable == place.variable)
                .count()
                > 1
        };
        let owned: Vec<_> = captured.iter().filter(is_owned).collect();
        (owned.len() < 2 || !owned.into_iter().any(has_sibling)).then_some(())?;
        for (place, access) in captured {
            if moves || access == Access::Move {
                owns |= !place.ty.is_copy();
                self.access(&place, place.by_value())?;
            } else {
                // Writing through a `&mut` does not need the variable to be `mut`.
                let mut place = place;
                place.writable = true;
                self.borrow(&place, access)?;
            }
        }
        Some(Closure {
            keyword: if moves { "move " } else { "" },
            parameter,
            body,
            call,
            owns,
        })
    }

    /// Disjoint places that cover `uses`, each cut short of any dereference.
    fn captured_places(&self, uses: Vec<(Place, Access)>) -> Option<Vec<(Place, Access)>> {
        let places = self.places();
        let mut captured = Vec::new();
        for (used, access) in uses {
            let covers = |place: &&Place| {
                place.variable == used.variable
                    && used.path.starts_with(&place.path)
                    && !place.path.contains(&DEREF)
            };
            captured.push((
                places
                    .iter()
                    .filter(covers)
                    .max_by_key(|place| place.path.len())?
                    .clone(),
                access,
            ));
        }
        captured.sort_by_key(|(place, _)| place.path.len());
        let mut disjoint: Vec<(Place, Access)> = Vec::new();
        for (place, access) in captured {
            let encloses = |outer: &Place| {
                outer.variable == place.variable && overlap(&outer.path, &place.path)
            };
            match disjoint.iter_mut().find(|(outer, _)| encloses(outer)) {
                Some((_, strongest)) => *strongest = access.max(*strongest),
                None => disjoint.push((place, access)),
            }
        }
        Some(disjoint)
    }

    pub fn let_closure(&mut self) -> Option<Node> {
        let start = self.at.flow.mark();
        let result = self.pick(&[Ty::Int, Ty::Int, Ty::Noisy, Ty::Bool]);
        let closure = self.closure(Some(&Ty::Int), &result)?;
        let mutable = closure.call != Access::Read;
        let ty = Ty::Closure {
            call: closure.call,
            owns: closure.owns,
            result: Arc::new(result),
        };
        let name = format!("f{}", self.number());
        let template = format!("let {}{name} = $e;", if mutable { "mut " } else { "" });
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
        let Ty::Closure { call, .. } = place.ty else {
            return None;
        };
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
                "$o.unwrap_or_else($e)",
                Input::Value(ty.inside(Ty::Option)),
                None,
                ty,
            ),
        ];
        if self.may_suspend() {
            calls.push((
                "$o.slow_convert($e).suspend",
                noisy(Access::Move),
                Some(Ty::Noisy),
                ty,
            ));
        }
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
        let (template, receiver, parameter, result) = self.pick(&calls);
        let mut parts = self.inputs(&[receiver])?;
        let closure = self.closure(parameter.as_ref(), result)?;
        (closure.call != Access::Move || !template.contains(".iter()")).then_some(())?;
        parts.push(closure.node(""));
        Some(Node::new(template, parts))
    }

    pub fn async_block(&mut self, ty: &Ty) -> Option<Node> {
        (self.may_suspend() && ty.is_data()).then_some(())?;
        let Closure { keyword, body, .. } = self.closure(None, ty)?;
        Some(Node::new(
            format!("async {keyword}{{ later(()).await; $e }}.await"),
            [body],
        ))
    }
}
