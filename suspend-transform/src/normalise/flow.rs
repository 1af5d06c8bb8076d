//! Expressions that suspend: branches, loops, jumps and `.await`.

use proc_macro2::Span;

use super::{Normaliser, Position, Residue, Sink};
use crate::analyse::{makes_temporary, uses_of};
use crate::model::*;
use crate::normal::{self, Access, End, Flow, Op, Step};
use crate::tokens::generated_at;

/// What runs once a condition holds.
pub type Then<'a> = Box<dyn FnOnce(&mut Normaliser, Position) -> Flow + 'a>;

impl Normaliser {
    pub fn flow(&mut self, expr: Expr, at: Position) -> Flow {
        match self.residue(expr, at) {
            Residue::Flow(flow) => flow,
            Residue::Expr(expr) => self.last_leaf(expr, at),
        }
    }

    pub fn residue(&mut self, mut expr: Expr, at: Position) -> Residue {
        if !expr.suspends {
            return Residue::Expr(expr);
        }
        if !expr.attrs.is_empty() {
            let attrs = std::mem::take(&mut expr.attrs);
            let (steps, flow) = self.steps_of(|this| this.flow(expr, at));
            let inner = normal::Block::new(steps, End::Flow(flow));
            return Residue::Flow(Flow::Block(Box::new(normal::Block { attrs, ..inner })));
        }
        let span = expr.span;
        Residue::Flow(match expr.kind {
            Kind::Paren(inner) => match self.residue(*inner, at) {
                Residue::Expr(inner) => return Residue::Expr(inner.parenthesised()),
                Residue::Flow(flow) => flow,
            },
            Kind::Macro(it) => {
                let (meaning, confirmation) = it.meaning.expect("only a meaning can suspend");
                self.confirm(&it.call, confirmation);
                let is_guessed = usize::from(confirmation == Confirmation::NotRedefined);
                self.body.macros += is_guessed;
                let residue = self.residue(meaning, at);
                self.body.macros -= is_guessed;
                return residue;
            }
            Kind::Block(it) => return self.block_residue(*it, span, at),
            Kind::If(it) => return self.conditional(*it, span, at),
            Kind::Match(it) => return self.matching(*it, span, at),
            Kind::And(left, right) => return self.lazy(*left, true, *right, at),
            Kind::Or(left, right) => return self.lazy(*left, false, *right, at),
            Kind::Scoped(inner) => self.full(*inner, at.sink, at.ending),
            Kind::Loop(it) => self.looping(*it, span),
            Kind::Operation(mut it) if matches!(it.form, Form::Logging) => {
                self.logging(it.operands[0].1.take(), it.operands[1].1.take(), at)
            }
            Kind::Await(future) => self.awaiting(*future, span, at),
            Kind::Jump(Jump { kind, value, .. }) => {
                let value = value.expect("only its value can suspend");
                let (sink, ending) = match kind {
                    JumpKind::Return if self.body.targets.is_empty() => (Sink::Return, 0),
                    JumpKind::Return => (Sink::Return, self.depth()),
                    _ => (Sink::Value, self.depth()),
                };
                let at = at.operand(ending).keeping(false);
                let at = Position { sink, ..at };
                Flow::Jump(kind, Box::new(self.flow(*value, at)))
            }
            kind => return self.operation_residue(Expr { kind, ..expr }, at),
        })
    }

    /// The residue of a condition, whose temporaries end with it.
    fn test(&mut self, condition: Expr, at: Position) -> Expr {
        if !condition.suspends || !makes_temporary(&condition) {
            return self.value(condition, at);
        }
        let span = condition.span;
        let flow = self.full(condition, Sink::Value, self.depth());
        self.evaluate("holds", span, flow, at).moved()
    }

    /// `left && right` or `left || right`.
    fn lazy(&mut self, left: Expr, is_and: bool, right: Expr, at: Position) -> Residue {
        let (span, left) = (left.span, self.test(left, at));
        if !right.suspends {
            let kind = if is_and { Kind::And } else { Kind::Or };
            return Residue::Expr(Expr::new(span, kind(Box::new(left), Box::new(right))));
        }
        let left = self.leaf(left, None);
        let settled = Flow::Leaf(Expr::apply(span, Template::Bool(!is_and), []));
        let right = self.full(right, Sink::Value, self.depth());
        Residue::Flow(match is_and {
            true => Flow::If(left, Box::new([right, settled]), false),
            false => Flow::If(left, Box::new([settled, right]), false),
        })
    }

    /// Whether rustc may need an earlier branch, which suspends, to infer a type in `branch`.
    pub fn comes_after(&mut self, branch: &Expr, at: Position) -> bool {
        let is_open =
            |var: VarId| self.var(var).inferred_late && self.body.homes.contains_key(&var);
        let uses = uses_of(branch, Use::Value);
        let needs_types =
            at.sink == Sink::Value && !branch.diverges() || uses.iter().any(|it| is_open(it.var));
        self.guess(needs_types)
    }

    pub fn target<T>(&mut self, target: TargetId, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.body.targets.push(target);
        let done = inside(self);
        self.body.targets.pop();
        done
    }

    /// Tests the operands of a chain of `&&` in turn. Runs `then` if all hold, and else gives `()`.
    pub fn chain(&mut self, mut conjuncts: Vec<Expr>, then: Then, at: Position) -> Flow {
        let plain = conjuncts.iter().take_while(|it| !it.has_let()).count();
        let join =
            |left: Expr, right| Expr::new(left.span, Kind::And(Box::new(left), Box::new(right)));
        if let Some(condition) = conjuncts.drain(..plain).reduce(join) {
            let condition = self.test(condition, at);
            let condition = self.leaf(condition, None);
            let then = self.scope(|this| End::Flow(this.chain(conjuncts, then, at)));
            return Flow::If(condition, Box::new([then, Flow::unit()]), false);
        }
        if conjuncts.is_empty() {
            return then(self, at);
        }
        let Kind::Let(pattern, scrutinee) = conjuncts.remove(0).kind else {
            return Flow::unit();
        };
        let unit = Expr::unit(scrutinee.span);
        let arms = vec![Arm::new(pattern, unit.clone()), Arm::rest(unit)];
        // The temporaries of each later `let` end before the bindings of this one.
        let rest: Then = Box::new(move |this, at| {
            this.temp_scope(at.sink, at.ending, |this, at| {
                this.chain(conjuncts, then, at)
            })
        });
        self.match_flow(None, *scrutinee, arms, Some(rest), at)
    }

    /// A labelled block of which the first part breaks with the value, or else falls to the second.
    pub fn either_way(
        &mut self,
        first: impl FnOnce(&mut Self, TargetId) -> Flow,
        second: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let target = TargetId(self.fresh_id());
        let first = self.target(target, |this| first(this, target));
        let both = second(self).after(vec![Step::Run(first)]);
        Flow::Labelled(target, Box::new(both))
    }

    /// `body`, whose value goes to `target`.
    pub fn break_with<'a>(target: TargetId, body: Expr, outer: Position) -> Then<'a> {
        Box::new(move |this, _| {
            let value = this.full(body, outer.sink, outer.ending);
            Flow::Jump(JumpKind::Break(target), Box::new(value))
        })
    }

    fn conditional(&mut self, mut it: If, span: Span, at: Position) -> Residue {
        let has_temporaries = it.condition.has_let() && makes_temporary(&it.condition);
        let ends_them = has_temporaries && self.is_2024(span, true);
        let is_chain = it.condition.has_let() && matches!(it.condition.kind, Kind::And(..));
        let then_suspends = it.then.suspends();
        if !then_suspends && !it.otherwise.iter().any(|it| it.suspends) && !ends_them && !is_chain {
            match &mut it.condition.kind {
                Kind::Let(_, scrutinee) => **scrutinee = self.value(scrutinee.take(), at),
                _ => it.condition = self.test(it.condition, at),
            }
            it.condition.suspends = false;
            return Residue::Expr(Expr::new(span, Kind::If(Box::new(it))).parenthesised());
        }
        let (then, has_else) = (Expr::block(it.then), it.otherwise.is_some());
        let otherwise = it.otherwise.unwrap_or_else(|| Expr::unit(span));
        Residue::Flow(match it.condition.kind {
            _ if !it.condition.has_let() => {
                let condition = self.test(it.condition, at);
                let condition = self.leaf(condition, None);
                let comes_after = then_suspends && has_else && self.comes_after(&otherwise, at);
                let then = self.full(then, at.sink, at.ending);
                let otherwise = self.full(otherwise, at.sink, at.ending);
                Flow::If(condition, Box::new([then, otherwise]), comes_after)
            }
            Kind::Let(pattern, scrutinee) if !(ends_them && has_else) => {
                let arms = vec![Arm::new(pattern, then), Arm::rest(otherwise)];
                let flow = |this: &mut Self, at| this.match_flow(None, *scrutinee, arms, None, at);
                match ends_them {
                    true => self.temp_scope(at.sink, at.ending, flow),
                    false => flow(self, at),
                }
            }
            _ => {
                let conjuncts = it.condition.into_conjuncts();
                let first = |this: &mut Self, target| {
                    this.statement_scope(|this, inner| {
                        this.chain(conjuncts, Self::break_with(target, then, at), inner)
                    })
                };
                self.either_way(first, |this| this.full(otherwise, at.sink, at.ending))
            }
        })
    }

    fn looping(&mut self, it: Loop, span: Span) -> Flow {
        let (span, target, body) = (generated_at(span), it.target, Expr::block(it.body));
        let leave = Expr::jump(span, JumpKind::Break(target), None);
        let repeat = |this: &mut Self, turn: Expr| {
            let turn = this.target(target, |this| this.full(turn, Sink::Discard, this.depth()));
            Flow::Loop(target, Box::new(turn))
        };
        match it.head {
            Head::Forever => repeat(self, body),
            Head::While(condition) if !condition.has_let() => {
                // Inside other braces, those of `{ n += 1 }` would get `unused_braces`.
                let then = match body.kind {
                    Kind::Block(it) if !body.suspends && body.attrs.is_empty() => *it,
                    _ => Block::of(span, Vec::new(), Some(body)),
                };
                repeat(self, Expr::conditional(span, condition, then, Some(leave)))
            }
            Head::While(condition) => match condition.kind {
                Kind::Let(pattern, scrutinee) => {
                    let arms = vec![Arm::new(pattern, body), Arm::rest(leave)];
                    repeat(self, Expr::matching(span, *scrutinee, arms))
                }
                _ => {
                    let again = Expr::jump(span, JumpKind::Continue(target), None);
                    let then = Block::of(span, vec![Stmt::of(body), Stmt::of(again)], None);
                    let test = Expr::conditional(span, condition, then, None);
                    let turn = Block::of(span, vec![Stmt::of(test), Stmt::of(leave)], None);
                    repeat(self, Expr::block(turn))
                }
            },
            Head::For(pattern, iterable) => {
                self.statement_scope(|this, at| {
                    let start = iterable.span;
                    let iterator = this.value(iterable.inside(Template::Iterator), at);
                    let iterator = Flow::Leaf(this.leaf(iterator, Some(at.temps)));
                    let slot = this.evaluate("iter", start, iterator, at);
                    // An item cannot borrow its iterator.
                    let iterator = Op::InPlace(slot, Access::Transient).at(start);
                    let next = iterator.inside(Template::Next);
                    let some = Arm::new(pattern.inside("Some"), body);
                    let arms = vec![some, Arm::new(Pattern::none(), leave)];
                    repeat(this, Expr::matching(span, next, arms))
                })
            }
        }
    }

    fn awaiting(&mut self, future: Expr, marker: Span, at: Position) -> Flow {
        let start = future.span;
        let future = match future.kind {
            Kind::Paren(inner) => *inner,
            _ => future,
        };
        let future = self.value(Expr::apply(start, Template::Future, [future]), at);
        let future = Flow::Leaf(self.leaf(future, Some(at.temps)));
        self.warn_of_guards();
        let slot = self.generated("future", start);
        let args = [Op::Pinned(slot.clone()).at(marker), Op::Cont.at(marker)];
        let call = Flow::Call(Expr::runtime(marker, "await_future", args), marker);
        call.after(vec![Step::Declare(slot.clone()), Step::Init(slot, future)])
    }
}
