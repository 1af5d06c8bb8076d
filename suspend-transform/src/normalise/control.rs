//! Expressions that suspend: branches, loops, jumps and `.await`.

use proc_macro2::Span;

use super::{Normaliser, Residue, Sink, Surroundings};
use crate::analyse::{makes_temporary, uses_of};
use crate::model::*;
use crate::normal::{self, Access, Action, End, Op, Term};
use crate::tokens::generated_at;

/// What runs once a condition holds.
pub type Then<'a> = Box<dyn FnOnce(&mut Normaliser, Surroundings) -> Term + 'a>;

impl Normaliser {
    pub fn term(&mut self, expr: Expr, at: Surroundings) -> Term {
        match self.residue(expr, at) {
            Residue::Term(term) => term,
            Residue::Expr(expr) => self.last_leaf(expr, at),
        }
    }

    pub fn residue(&mut self, mut expr: Expr, at: Surroundings) -> Residue {
        if !expr.suspends {
            return Residue::Expr(expr);
        }
        if !expr.attrs.is_empty() {
            let attrs = std::mem::take(&mut expr.attrs);
            let (actions, term) = self.actions_of(|this| this.term(expr, at));
            let inner = normal::Block::new(actions, End::Term(term));
            return Residue::Term(Term::Block(Box::new(normal::Block { attrs, ..inner })));
        }
        let span = expr.span;
        Residue::Term(match expr.kind {
            ExprKind::Paren(inner) => match self.residue(*inner, at) {
                Residue::Expr(inner) => return Residue::Expr(inner.parenthesised()),
                Residue::Term(term) => term,
            },
            ExprKind::Macro(it) => {
                let (meaning, confirmation) = it.meaning.expect("only a meaning can suspend");
                self.confirm(&it.call, confirmation);
                let is_guessed = usize::from(confirmation == Confirmation::NotRedefined);
                self.body.macros += is_guessed;
                let residue = self.residue(meaning, at);
                self.body.macros -= is_guessed;
                return residue;
            }
            ExprKind::Block(it) => return self.block_residue(*it, span, at),
            ExprKind::If(it) => return self.conditional(*it, span, at),
            ExprKind::Match(it) => return self.matching(*it, span, at),
            ExprKind::And(left, right) => return self.lazy(*left, true, *right, at),
            ExprKind::Or(left, right) => return self.lazy(*left, false, *right, at),
            ExprKind::Scoped(inner) => self.full(*inner, at.sink, at.ending),
            ExprKind::Loop(it) => self.looping(*it, span),
            ExprKind::Operation(mut it) if matches!(it.form, Form::Logging) => {
                self.logging(it.operands[0].1.take(), it.operands[1].1.take(), at)
            }
            ExprKind::Await(future) => self.awaiting(*future, span, at),
            ExprKind::Jump(Jump { kind, value, .. }) => {
                let value = value.expect("only its value can suspend");
                let (sink, ending) = match kind {
                    JumpKind::Return if self.body.targets.is_empty() => (Sink::Return, 0),
                    JumpKind::Return => (Sink::Return, self.depth()),
                    _ => (Sink::Value, self.depth()),
                };
                let at = at.operand(ending).keeping(false);
                let at = Surroundings { sink, ..at };
                Term::Jump(kind, Box::new(self.term(*value, at)))
            }
            kind => return self.operation_residue(Expr { kind, ..expr }, at),
        })
    }

    /// The residue of a condition, whose temporaries end with it.
    fn test(&mut self, condition: Expr, at: Surroundings) -> Expr {
        if !condition.suspends || !makes_temporary(&condition) {
            return self.value(condition, at);
        }
        let span = condition.span;
        let term = self.full(condition, Sink::Value, self.depth());
        self.evaluate("holds", span, term, at).moved()
    }

    /// `left && right` or `left || right`.
    fn lazy(&mut self, left: Expr, is_and: bool, right: Expr, at: Surroundings) -> Residue {
        let (span, left) = (left.span, self.test(left, at));
        if !right.suspends {
            let kind = if is_and { ExprKind::And } else { ExprKind::Or };
            return Residue::Expr(Expr::new(span, kind(Box::new(left), Box::new(right))));
        }
        let left = self.leaf(left, None);
        let settled = Term::Leaf(Expr::apply(span, Template::Bool(!is_and), []));
        let right = self.full(right, Sink::Value, self.depth());
        Residue::Term(match is_and {
            true => Term::If(left, Box::new([right, settled]), false),
            false => Term::If(left, Box::new([settled, right]), false),
        })
    }

    /// Whether rustc may need an earlier branch, which suspends, to infer a type in `branch`.
    pub fn comes_after(&mut self, branch: &Expr, at: Surroundings) -> bool {
        let is_open =
            |var: VarId| self.var(var).inferred_late && self.body.storage.contains_key(&var);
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
    pub fn chain(&mut self, mut conjuncts: Vec<Expr>, then: Then, at: Surroundings) -> Term {
        let plain = conjuncts.iter().take_while(|it| !it.has_let()).count();
        let join = |left: Expr, right| {
            Expr::new(left.span, ExprKind::And(Box::new(left), Box::new(right)))
        };
        if let Some(condition) = conjuncts.drain(..plain).reduce(join) {
            let condition = self.test(condition, at);
            let condition = self.leaf(condition, None);
            let then = self.scope(|this| End::Term(this.chain(conjuncts, then, at)));
            return Term::If(condition, Box::new([then, Term::unit()]), false);
        }
        if conjuncts.is_empty() {
            return then(self, at);
        }
        let ExprKind::Let(pattern, scrutinee) = conjuncts.remove(0).kind else {
            return Term::unit();
        };
        let unit = Expr::unit(scrutinee.span);
        let arms = vec![Arm::new(pattern, unit.clone()), Arm::rest(unit)];
        // The temporaries of each later `let` end before the bindings of this one.
        let rest: Then = Box::new(move |this, at| {
            this.temp_scope(at.sink, at.ending, |this, at| {
                this.chain(conjuncts, then, at)
            })
        });
        self.match_term(None, *scrutinee, arms, Some(rest), at)
    }

    /// A labelled block in which `first` either breaks with the value or falls through to `second`.
    pub fn either_way(
        &mut self,
        first: impl FnOnce(&mut Self, TargetId) -> Term,
        second: impl FnOnce(&mut Self) -> Term,
    ) -> Term {
        let target = TargetId(self.fresh_id());
        let first = self.target(target, |this| first(this, target));
        let both = second(self).after(vec![Action::Run(first)]);
        Term::Labelled(target, Box::new(both))
    }

    /// `body`, whose value goes to `target`.
    pub fn break_with<'a>(target: TargetId, body: Expr, outer: Surroundings) -> Then<'a> {
        Box::new(move |this, _| {
            let value = this.full(body, outer.sink, outer.ending);
            Term::Jump(JumpKind::Break(target), Box::new(value))
        })
    }

    fn conditional(&mut self, mut it: If, span: Span, at: Surroundings) -> Residue {
        let has_temporaries = it.condition.has_let() && makes_temporary(&it.condition);
        let ends_them = has_temporaries && self.is_2024(span, true);
        let is_chain = it.condition.has_let() && matches!(it.condition.kind, ExprKind::And(..));
        let then_suspends = it.then.suspends();
        if !then_suspends && !it.otherwise.iter().any(|it| it.suspends) && !ends_them && !is_chain {
            match &mut it.condition.kind {
                ExprKind::Let(_, scrutinee) => **scrutinee = self.value(scrutinee.take(), at),
                _ => it.condition = self.test(it.condition, at),
            }
            it.condition.suspends = false;
            return Residue::Expr(Expr::new(span, ExprKind::If(Box::new(it))).parenthesised());
        }
        let (then, has_else) = (Expr::block(it.then), it.otherwise.is_some());
        let otherwise = it.otherwise.unwrap_or_else(|| Expr::unit(span));
        Residue::Term(match it.condition.kind {
            _ if !it.condition.has_let() => {
                let condition = self.test(it.condition, at);
                let condition = self.leaf(condition, None);
                let comes_after = then_suspends && has_else && self.comes_after(&otherwise, at);
                let then = self.full(then, at.sink, at.ending);
                let otherwise = self.full(otherwise, at.sink, at.ending);
                Term::If(condition, Box::new([then, otherwise]), comes_after)
            }
            ExprKind::Let(pattern, scrutinee) if !(ends_them && has_else) => {
                let arms = vec![Arm::new(pattern, then), Arm::rest(otherwise)];
                let term = |this: &mut Self, at| this.match_term(None, *scrutinee, arms, None, at);
                match ends_them {
                    true => self.temp_scope(at.sink, at.ending, term),
                    false => term(self, at),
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

    fn looping(&mut self, it: Loop, span: Span) -> Term {
        let (span, target, body) = (generated_at(span), it.target, Expr::block(it.body));
        let leave = Expr::jump(span, JumpKind::Break(target), None);
        let repeat = |this: &mut Self, turn: Expr| {
            let turn = this.target(target, |this| this.full(turn, Sink::Discard, this.depth()));
            Term::Loop(target, Box::new(turn))
        };
        match it.head {
            LoopHead::Forever => repeat(self, body),
            LoopHead::While(condition) if !condition.has_let() => {
                // Inside other braces, those of `{ n += 1 }` would get `unused_braces`.
                let then = match body.kind {
                    ExprKind::Block(it) if !body.suspends && body.attrs.is_empty() => *it,
                    _ => Block::of(span, Vec::new(), Some(body)),
                };
                repeat(self, Expr::conditional(span, condition, then, Some(leave)))
            }
            LoopHead::While(condition) => match condition.kind {
                ExprKind::Let(pattern, scrutinee) => {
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
            LoopHead::For(pattern, iterable) => {
                self.statement_scope(|this, at| {
                    let start = iterable.span;
                    let iterator = this.value(iterable.inside(Template::Iterator), at);
                    let iterator = Term::Leaf(this.leaf(iterator, Some(at.temps)));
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

    fn awaiting(&mut self, future: Expr, marker: Span, at: Surroundings) -> Term {
        let start = future.span;
        let future = match future.kind {
            ExprKind::Paren(inner) => *inner,
            _ => future,
        };
        let future = self.value(Expr::apply(start, Template::Future, [future]), at);
        let future = Term::Leaf(self.leaf(future, Some(at.temps)));
        self.warn_of_guards();
        let slot = self.generated("future", start);
        let args = [Op::Pinned(slot.clone()).at(marker), Op::Cont.at(marker)];
        let call = Term::Call(Expr::runtime(marker, "await_future", args), marker);
        call.after(vec![
            Action::Declare(slot.clone()),
            Action::Init(slot, future),
        ])
    }
}
