//! Runs a macro that has no known meaning in an `async` block, where it may await, and where its
//! temporaries can outlive a suspension. Only that one call is in the block.
//!
//! ```text
//! read!(socket).context("no reply")?
//!
//! match pin!(enclosed(outer, async { hand_out(inner, read!(socket).context("no reply")).await })).await {
//!     Ok(value) => value,
//!     Err(returned) => return returned,
//! }?
//! ```
//!
//! That is exact whatever the macro is. rustc rejects a `break` out of the block, and a move out of a
//! slot.

use proc_macro2::Span;
use quote::{ToTokens, quote_spanned};

use super::macros::{arguments, name_and_span};
use super::{Parser, Result, refuse};
use crate::analyse::uses_of;
use crate::model::*;
use crate::tokens::{contains_word, generated_at};

/// Why to enclose a macro that has no `.await` among its arguments.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    None,
    /// It stands before a `?` in a body that awaits, as does a macro that hides an `.await`.
    MayAwait,
    /// It is part of an operand of a suspension, which its temporaries have to outlive.
    Outlives,
}

fn unknown_macro(expr: &Expr) -> Option<&Macro> {
    match &expr.root().kind {
        Kind::Macro(it) if it.meaning.is_none() => Some(it),
        _ => None,
    }
}

impl Parser {
    /// Encloses the macros in the body of a function or of a suspending closure.
    pub fn enclose_macros(&mut self, body: &mut Expr) -> Result<()> {
        self.enclose_in(body, Use::Value, Reason::None)
    }

    fn enclose_in(&mut self, expr: &mut Expr, how: Use, reason: Reason) -> Result<()> {
        // A macro may expand to a place, so the method that is called on it goes into the block too.
        let root = match &expr.kind {
            Kind::Call(it) if self.can_join_receiver(it) => Some(it.callee.expr()),
            Kind::Macro(_) if matches!(how, Use::Inspect | Use::Shared | Use::Matched) => {
                Some(&*expr)
            }
            _ => Some(&*expr).filter(|_| how == Use::Value),
        };
        if let Some(root) = root
            && let Some(call) = unknown_macro(root)
            && (root.root().suspends || self.is_worth_enclosing(call, reason))
            && !root.steps().iter().any(|it| has_busy_index(it))
        {
            let (id, span, is_written) = (expr.id, root.root().span, root.root().suspends);
            let attrs = std::mem::take(&mut expr.attrs);
            *expr = self.enclose(expr.take(), span, is_written).with_id(id);
            expr.attrs = attrs;
            return Ok(());
        }
        let reason = match &expr.kind {
            Kind::Macro(it) if it.meaning.is_none() && expr.suspends => {
                let (name, span) = name_and_span(&it.call);
                let message = format!(
                    "#[suspend] cannot tell whether `{name}!` gives a value or a place: bind it with `let` first"
                );
                return refuse(span, &message);
            }
            Kind::Closure(_) => return self.enclose_in_closure(expr),
            Kind::Await(_) => Reason::Outlives,
            Kind::Call(it) if it.marker.is_some() => Reason::Outlives,
            Kind::Operation(it) if matches!(it.form, Form::Try) && reason == Reason::None => {
                match self.occurrences.contains_key("await") {
                    true => Reason::MayAwait,
                    false => Reason::None,
                }
            }
            Kind::Call(_) | Kind::Operation(_) => reason,
            _ if expr.base().is_some() => reason,
            _ => Reason::None,
        };
        let (is_part, is_lent) = (expr.base().is_some(), binds_by_ref(expr));
        let (mut outcome, mut suspends, mut is_first) = (Ok(()), false, true);
        expr.kind.for_each_child_mut(&mut |own, child| {
            let how = match own {
                _ if is_part && is_first => how,
                Use::Matched if is_lent => Use::Unique,
                own => own,
            };
            let reason = match is_first || reason == Reason::Outlives {
                true => reason,
                false => Reason::None,
            };
            if outcome.is_ok() {
                outcome = self.enclose_in(child, how, reason);
            }
            (suspends, is_first) = (suspends || child.suspends, false);
        });
        expr.suspends |= suspends && !expr.is_closure();
        outcome
    }

    /// A plain closure cannot await, but a suspending one inside it can.
    fn enclose_in_closure(&mut self, expr: &mut Expr) -> Result<()> {
        if matches!(expr.kind, Kind::Suspending(_)) {
            return self.enclose_macros(expr);
        }
        (expr.children_mut().into_iter()).try_for_each(|it| self.enclose_in_closure(it))
    }

    fn is_worth_enclosing(&self, it: &Macro, reason: Reason) -> bool {
        let tokens = &it.call.tokens;
        let may_be_moved = |arg: &syn::Expr| {
            let mut named = it.mentions.iter().map(|it| &self.vars[it.var.0]);
            let is_arg =
                |var: &Var| matches!(arg, syn::Expr::Path(it) if it.path.is_ident(&var.ident));
            named.any(|var| is_arg(var) && !var.mutable && !var.owns_nothing())
        };
        let needs_frame = || {
            (["break", "continue"].iter()).any(|word| contains_word(tokens.clone(), word))
                || arguments(tokens).is_some_and(|all| all.iter().any(may_be_moved))
        };
        !it.self_contained
            && !it.diverges
            && (reason == Reason::Outlives || reason == Reason::MayAwait && !needs_frame())
    }

    /// Whether this is a method call that means the same in an `async` block. The block would make
    /// any move at once, and not in its turn.
    fn can_join_receiver(&self, call: &Call) -> bool {
        let only_borrows = |arg: &Expr| {
            let own = match &arg.kind {
                Kind::Closure(it) if !it.is_move => it.first_var,
                _ => self.next_var(),
            };
            uses_of(arg, Use::Value).iter().all(|one| {
                matches!(
                    one.how,
                    Use::Inspect | Use::Shared | Use::Unique | Use::Write
                ) || one.var >= own
                    || self.vars[one.var.0].owns_nothing()
            })
        };
        matches!(&call.callee, Callee::Method(receiver, _) if unknown_macro(receiver).is_some())
            && call.marker.is_none()
            && call
                .args
                .iter()
                .all(|arg| stays_put(arg) && only_borrows(arg))
    }

    /// A pinned `async` block, whose `body` has one end of the mailbox.
    pub fn enclosing_block(
        &mut self,
        span: Span,
        body: impl FnOnce(&mut Self, &Binding) -> Expr,
    ) -> Expr {
        let ends = [self.generated("outer", span), self.generated("inner", span)];
        let body = body(self, &ends[1]);
        let block = Closure {
            head: Some(quote_spanned!(generated_at(span)=> async)),
            has_untyped_params: false,
            runs_once: true,
            is_move: false,
            body: Expr::block(Block::of(span, Vec::new(), Some(body))),
            first_var: self.next_var(),
        };
        let block = self.node(span, Kind::Closure(Box::new(block)));
        let future = Expr::runtime(span, "enclosed", [self.read(&ends[0]), block]);
        let mailbox = Expr::runtime(span, "mailbox", []).borrowed(Use::Shared);
        let arms = vec![Arm::new(Pattern::tuple(&ends), future)];
        let future = Expr::matching(span, Expr::runtime(span, "ends", [mailbox]), arms);
        Expr::operation(span, Template::Pin, Form::Pin, [(Use::Value, future)])
    }

    /// Unless an `.await` `is_written`, the macro may have none, and is no place to be cancelled.
    fn enclose(&mut self, mut call: Expr, span: Span, is_written: bool) -> Expr {
        call.rewrite(&mut |it| it.suspends &= !matches!(it.kind, Kind::Macro(_)) && !is_written);
        let block = self.enclosing_block(span, |this, end| {
            Expr::runtime(span, "hand_out", [this.read(end), call]).inside(Template::Await)
        });
        let wait = if is_written {
            Kind::Await(Box::new(block))
        } else {
            let name = syn::Ident::new("await_unless_ready", generated_at(span));
            let path = Kind::Atom(pattern::runtime_path(name).to_token_stream(), Atom::Item);
            Kind::Call(Box::new(Call {
                callee: Callee::Function(Expr::generated(span, path)),
                args: vec![block],
                marker: Some(generated_at(span)),
            }))
        };
        let (value, returned) = (
            self.generated("value", span),
            self.generated("returned", span),
        );
        let leave = Expr::jump(span, JumpKind::Return, Some(self.read(&returned)));
        let arm =
            |it: &Binding, variant, body| Arm::new(Pattern::binding(it).inside(variant), body);
        let arms = vec![
            arm(&value, "Ok", self.read(&value)),
            arm(&returned, "Err", leave).quiet(),
        ];
        Expr::matching(span, Expr::generated(span, wait), arms)
    }
}

/// Whether `expr` neither suspends nor jumps.
fn stays_put(expr: &Expr) -> bool {
    !expr.suspends && (expr.is_closure() || !expr.any(&|it| matches!(it.kind, Kind::Jump(_))))
}

fn has_busy_index(place: &Expr) -> bool {
    matches!(&place.without_parens().kind, Kind::Index(_, index) if !crate::analyse::is_trivial(index))
}

/// Whether a pattern directly in `expr` may borrow from what it matches.
fn binds_by_ref(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Match(it) => it.arms.iter().any(|arm| arm.pattern.has_ref()),
        Kind::Let(pattern, _) => pattern.has_ref(),
        Kind::Block(it) => has_ref_let(it),
        Kind::If(it) => has_ref_let(&it.then),
        Kind::Loop(it) => has_ref_let(&it.body),
        _ => false,
    }
}

fn has_ref_let(block: &Block) -> bool {
    (block.stmts.iter()).any(|it| matches!(it, Stmt::Let(it) if it.pattern.has_ref()))
}
