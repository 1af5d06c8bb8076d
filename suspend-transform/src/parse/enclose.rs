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

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};

use super::macros::name_and_span;
use super::{Parser, Result, refuse};
use crate::analyse::{is_trivial, uses_of};
use crate::model::*;
use crate::tokens::{generated_at, is_2024, is_punct, is_word, name_of};

/// Where an expression stands, which decides about a macro that has no `.await` in its arguments.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// More is evaluated before its temporaries end, which the borrows of a block could get in the way of.
    Followed,
    Last,
    /// Last, and before a `?` in a body that awaits. The macro is enclosed, since it may hide an `.await`.
    Tried,
    /// Its temporaries outlive a suspension. The macro is enclosed, since it may leave some behind.
    Kept,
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
        self.enclose_in(body, Use::Value, Standing::Last)
    }

    fn enclose_in(&mut self, expr: &mut Expr, how: Use, standing: Standing) -> Result<()> {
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
            && (root.root().suspends || self.is_worth_enclosing(call, standing))
            && !root.steps().iter().any(|it| has_busy_index(it))
        {
            let (id, span, is_written) = (expr.id, root.root().span, root.root().suspends);
            let attrs = std::mem::take(&mut expr.attrs);
            *expr = self.enclose(expr.take(), span, is_written).with_id(id);
            expr.attrs = attrs;
            return Ok(());
        }
        match &expr.kind {
            Kind::Macro(it) if it.meaning.is_none() && expr.suspends => {
                let (name, span) = name_and_span(&it.call);
                let message = format!(
                    "#[suspend] cannot tell whether `{name}!` gives a value or a place: bind it with `let` first"
                );
                return refuse(span, &message);
            }
            Kind::Closure(_) => return self.enclose_in_closure(expr),
            _ => {}
        }
        let mut uses = Vec::new();
        expr.kind.for_each_child(&mut |how, _| uses.push(how));
        let (is_lent, standings) = (
            binds_by_ref(expr),
            self.standings(expr, standing, uses.len()),
        );
        if expr.base().is_some() {
            uses[0] = how;
        }
        let mut suspends = false;
        for ((child, how), standing) in expr.children_mut().into_iter().zip(uses).zip(standings) {
            let how = if is_lent && how == Use::Matched {
                Use::Unique
            } else {
                how
            };
            self.enclose_in(child, how, standing)?;
            suspends |= child.suspends;
        }
        expr.suspends |= suspends && !expr.is_closure();
        Ok(())
    }

    /// Where each of the `count` children of `expr` stands.
    fn standings(&self, expr: &Expr, own: Standing, count: usize) -> Vec<Standing> {
        use Standing::*;
        let is_operation =
            expr.base().is_some() || matches!(expr.kind, Kind::Call(_) | Kind::Operation(_));
        let (mut at, mut last_suspension) = (0, 0);
        expr.kind.for_each_child(&mut |_, child| {
            last_suspension = if child.suspends { at } else { last_suspension };
            at += 1;
        });
        let standing = |index| match &expr.kind {
            Kind::Await(_) => Kept,
            Kind::Call(it) if it.marker.is_some() => Kept,
            _ if is_operation && (own == Kept || index < last_suspension) => Kept,
            Kind::Let(..) if own == Kept => Kept,
            Kind::If(it) if index == 0 && it.condition.has_let() && it.then.suspends() => Kept,
            Kind::Match(_) if index == 0 && last_suspension > 0 => Kept,
            Kind::Loop(it) if index == 0 && last_suspension > 0 && keeps_head(it) => Kept,
            _ if is_operation && own == Tried && index == 0 => Tried,
            Kind::Operation(it) if matches!(it.form, Form::Try) && own == Last => {
                if self.occurrences.contains_key("await") {
                    Tried
                } else {
                    Last
                }
            }
            // Before edition 2024, the temporaries of a tail outlive the variables of its block.
            Kind::Block(it) if it.tail.is_some() && index + 1 == count && !is_2024(it.braces) => {
                if own == Last && it.stmts.is_empty() {
                    Last
                } else {
                    Followed
                }
            }
            Kind::Block(_) | Kind::Suspending(_) => Last,
            Kind::If(_) | Kind::Match(_) | Kind::Loop(_) if index > 0 => Last,
            _ if own == Last && index + 1 == count => Last,
            _ => Followed,
        };
        (0..count).map(standing).collect()
    }

    /// A plain closure cannot await, but a suspending one inside it can.
    fn enclose_in_closure(&mut self, expr: &mut Expr) -> Result<()> {
        if matches!(expr.kind, Kind::Suspending(_)) {
            return self.enclose_macros(expr);
        }
        (expr.children_mut().into_iter()).try_for_each(|it| self.enclose_in_closure(it))
    }

    fn is_worth_enclosing(&self, it: &Macro, standing: Standing) -> bool {
        let is_tried = standing == Standing::Tried && !self.needs_frame(it);
        (is_tried || standing == Standing::Kept) && !it.self_contained && !it.diverges
    }

    /// Whether the arguments seem to move a local or to leave a loop, which no `async` block can. A
    /// `mut` variable is more likely changed than moved.
    pub fn needs_frame(&self, it: &Macro) -> bool {
        let named = it.mentions.iter().map(|it| &self.vars[it.var.0]);
        let owners = named.filter(|var| !var.mutable && !var.owns_nothing());
        let owners = owners.map(|var| name_of(&var.ident)).collect();
        moves_or_jumps(it.call.tokens.clone(), &owners)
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
        call.rewrite(&mut |it| it.suspends = false);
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
            arm(&returned, "Err", leave),
        ];
        Expr::matching(span, Expr::generated(span, wait), arms)
    }
}

/// Whether the tokens hold a `break` or a `continue`, or one of the `owners` as a whole argument.
fn moves_or_jumps(tokens: TokenStream, owners: &HashSet<String>) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut arguments = tokens.split(|it| is_punct(Some(it), ','));
    arguments.any(|it| matches!(it, [TokenTree::Ident(only)] if owners.contains(&name_of(only))))
        || tokens.iter().any(|token| match token {
            TokenTree::Group(it) => moves_or_jumps(it.stream(), owners),
            _ => is_word(Some(token), "break") || is_word(Some(token), "continue"),
        })
}

/// Whether `expr` holds no suspension, and no jump but in a closure.
fn stays_put(expr: &Expr) -> bool {
    let jumps = |it: &Expr| matches!(it.kind, Kind::Jump(_)) && !expr.is_closure();
    !expr.any(&|it| it.suspends || jumps(it))
}

/// Whether the temporaries of a loop's head live while its body runs.
fn keeps_head(it: &Loop) -> bool {
    matches!(&it.head, Head::For(..)) || matches!(&it.head, Head::While(it) if it.has_let())
}

fn has_busy_index(place: &Expr) -> bool {
    matches!(&place.without_parens().kind, Kind::Index(_, index) if !is_trivial(index) || !stays_put(index))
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
