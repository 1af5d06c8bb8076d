//! Loops. Each ends because it walks a collection or asks `again()`, which soon says no for good.

use super::Generator;
use super::branch::Test;
use super::call::Input;
use super::flow::Loan;
use super::pattern::{Cover, Scrutinee};
use crate::tree::Node;
use crate::ty::{Access, Ty};

impl Generator<'_> {
    pub fn endless_loop(&mut self, ty: &Ty) -> Option<Node> {
        ty.is_data().then_some(())?;
        self.repeat(ty, |this, _| {
            let index = this.at.targets.len() - 1;
            let body = this.block_with(&Ty::Unit, |this| {
                let mut parts = vec![Node::new("if !again() $e", [this.break_block(index)?])];
                this.at.targets[index].in_body = true;
                parts.extend(this.statements(1)?);
                Some(parts)
            })?;
            Some(Node::new("loop $e", [body]))
        })
    }

    pub fn while_loop(&mut self, ty: &Ty) -> Option<Node> {
        self.headed_loop(ty, |this, test| {
            let condition = this.maybe_run(Self::condition)?;
            this.may_fail(test);
            let heads = [
                "while again() && $s",
                "while $s && again()",
                "while ($o || flip()) && again()",
            ];
            Some(Node::new(this.pick(&heads), [condition]))
        })
    }

    pub fn while_let(&mut self, ty: &Ty) -> Option<Node> {
        self.headed_loop(ty, |this, test| {
            let stack = this.find(Access::Write, |place| matches!(place.ty, Ty::Vec(_)));
            let (node, item) = match stack {
                Some(stack) if this.chance(70) => {
                    this.access(&stack, Access::Write)?;
                    this.may_fail(test);
                    // The body must not refill it.
                    this.at.flow.held.push(Loan::of(&stack, Access::Read));
                    (
                        Node::text(format!("{}.pop()", stack.stem)),
                        stack.ty.element()?.clone(),
                    )
                }
                _ => {
                    let item = this.familiar_type();
                    let template = if this.suspends_here(50) {
                        "echo(offer($e)).suspend"
                    } else {
                        "offer($e)"
                    };
                    let node = Node::new(template, [this.expr(&item)?]);
                    this.may_fail(test);
                    (node, item)
                }
            };
            let pattern = this.pattern(&Scrutinee::fresh(&item), Cover::All)?;
            Some(Node::new(format!("while let Some({pattern}) = $s"), [node]))
        })
    }

    pub fn for_loop(&mut self, ty: &Ty) -> Option<Node> {
        (*ty == Ty::Unit).then_some(())?;
        let start = self.at.flow.mark();
        let (template, input, item) = self.iteration();
        let items = Node::new(template, self.inputs(&[input])?);
        let loans = self.at.flow.loans_since(start);
        self.headed_loop(ty, |this, test| {
            this.may_fail(test);
            let pattern = this.pattern(
                &Scrutinee {
                    loans,
                    ..Scrutinee::fresh(&item)
                },
                Cover::All,
            )?;
            Some(Node::new(format!("for {pattern} in $c"), [items]))
        })
    }

    /// Something to iterate over: its template, what fills the hole, and the type of the items.
    fn iteration(&mut self) -> (&'static str, Input, Ty) {
        let familiar = self.familiar_type_where(Access::Read, |ty| ty.element().is_some());
        let items = familiar.unwrap_or_else(|| self.simple_type().inside(Ty::Vec));
        let item = items.element().expect("a collection").clone();
        let (shared, unique) = (item.inside(Ty::Ref), item.inside(Ty::Mut));
        let zipped = Ty::Tuple(vec![item.clone(), Ty::Noisy]);
        self.pick(&[
            ("0..$o % 3", Input::Value(Ty::Int), Ty::Int),
            ("stream($e)", Input::Value(Ty::Noisy), Ty::Noisy),
            ("$e", Input::Value(items.clone()), item.clone()),
            ("$e", Input::Value(items.inside(Ty::Ref)), shared.clone()),
            (
                "$o.iter().rev()",
                Input::Receiver(items.clone(), Access::Read),
                shared,
            ),
            (
                "$o.iter_mut()",
                Input::Receiver(items.clone(), Access::Write),
                unique,
            ),
            (
                "$o.drain(..)",
                Input::Receiver(item.inside(Ty::Vec), Access::Write),
                item,
            ),
            (
                "$o.into_iter().zip(stream(noisy(0)))",
                Input::Value(items),
                zipped,
            ),
        ])
    }

    /// A loop that `head` ends, or lets go on with new bindings.
    fn headed_loop(
        &mut self,
        ty: &Ty,
        head: impl FnOnce(&mut Self, &mut Test) -> Option<Node>,
    ) -> Option<Node> {
        (*ty == Ty::Unit).then_some(())?;
        self.repeat(ty, |this, test| {
            let head = head(this, test)?;
            this.at.targets.last_mut()?.in_body = true;
            Some(Node::new("$e $e", [head, this.block(&Ty::Unit)?]))
        })
    }

    /// Writes one round of a loop, and checks that another can follow it.
    fn repeat(
        &mut self,
        ty: &Ty,
        round: impl FnOnce(&mut Self, &mut Test) -> Option<Node>,
    ) -> Option<Node> {
        let mut test = self.start_test();
        let entry = self.at.flow.clone();
        self.push_target(ty, Some(entry.clone()));
        let node = self.above(test.scope.variables, |this| round(this, &mut test))?;
        self.at.flow.can_repeat(&entry).then_some(())?;
        let target = self.at.targets.pop()?;
        let prefix = target.prefix();
        if let Some(flow) = target.breaks.0 {
            test.failed.add(flow);
        }
        self.at.flow = test.failed.0?;
        Some(Node::new(prefix + "$e", [node]))
    }
}
