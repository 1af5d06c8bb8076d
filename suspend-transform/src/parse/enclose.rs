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
//! The rewrite keeps the meaning of any macro. rustc rejects a `break` out of the block, and a move out of
//! a slot.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};

use super::macros::name_and_span;
use super::{Parser, Result, refuse};
use crate::analyse::{is_trivial, uses_of};
use crate::model::*;
use crate::tokens::{generated_at, is_2024, is_punct, is_word, name_of};

/// Where an expression stands, which decides whether a macro with no `.await` in its arguments is enclosed.
#[derive(Clone, Copy, PartialEq)]
enum MacroContext {
    /// More is evaluated before its temporaries end, and could conflict with the borrows of an `async` block.
    Followed,
    Last,
    /// Last, and before a `?` in a body that awaits. The macro is enclosed, since it may hide an `.await`.
    Tried,
    /// Its temporaries outlive a suspension. The macro is enclosed, since it may leave some behind.
    Kept,
}

fn unknown_macro(expr: &Expr) -> Option<&Macro> {
    match &expr.root().kind {
        ExprKind::Macro(it) if it.meaning.is_none() => Some(it),
        _ => None,
    }
}

impl Parser {
    /// Encloses the macros in the body of a function or of a suspending closure.
    pub fn enclose_macros(&mut self, body: &mut Expr) -> Result<()> {
        self.enclose_in(body, Use::Value, MacroContext::Last)
    }

    fn enclose_in(&mut self, expr: &mut Expr, how: Use, context: MacroContext) -> Result<()> {
        // A macro may expand to a place, so the method that is called on it goes into the block too.
        let root = match &expr.kind {
            ExprKind::Call(it) if self.can_join_receiver(it) => Some(it.callee.expr()),
            ExprKind::Macro(_) if matches!(how, Use::Inspect | Use::Shared | Use::Matched) => {
                Some(&*expr)
            }
            _ => Some(&*expr).filter(|_| how == Use::Value),
        };
        if let Some(root) = root
            && let Some(call) = unknown_macro(root)
            && (root.root().suspends || self.is_worth_enclosing(call, context))
            && !root.prefixes().iter().any(|it| has_complex_index(it))
        {
            let (id, span, is_written) = (expr.id, root.root().span, root.root().suspends);
            let attrs = std::mem::take(&mut expr.attrs);
            *expr = self.enclose(expr.take(), span, is_written).with_id(id);
            expr.attrs = attrs;
            return Ok(());
        }
        match &expr.kind {
            ExprKind::Macro(it) if it.meaning.is_none() && expr.suspends => {
                let (name, span) = name_and_span(&it.call);
                let message = format!(
                    "#[suspend] cannot tell whether `{name}!` gives a value or a place: bind it with `let` first"
                );
                return refuse(span, &message);
            }
            ExprKind::Closure(_) => return self.enclose_in_closure(expr),
            _ => {}
        }
        let mut uses = Vec::new();
        expr.kind.for_each_child(&mut |how, _| uses.push(how));
        let (is_lent, contexts) = (binds_by_ref(expr), self.contexts(expr, context, uses.len()));
        if expr.base().is_some() {
            uses[0] = how;
        }
        let mut suspends = false;
        for ((child, how), context) in expr.children_mut().into_iter().zip(uses).zip(contexts) {
            let how = if is_lent && how == Use::Matched {
                Use::Unique
            } else {
                how
            };
            self.enclose_in(child, how, context)?;
            suspends |= child.suspends;
        }
        expr.suspends |= suspends && !expr.is_closure();
        Ok(())
    }

    /// Where each of the `count` children of `expr` stands.
    fn contexts(&self, expr: &Expr, own: MacroContext, count: usize) -> Vec<MacroContext> {
        use MacroContext::*;
        let is_operation = expr.base().is_some()
            || matches!(expr.kind, ExprKind::Call(_) | ExprKind::Operation(_));
        let (mut at, mut last_suspension) = (0, 0);
        expr.kind.for_each_child(&mut |_, child| {
            last_suspension = if child.suspends { at } else { last_suspension };
            at += 1;
        });
        let context = |index| match &expr.kind {
            ExprKind::Await(_) => Kept,
            ExprKind::Call(it) if it.marker.is_some() => Kept,
            _ if is_operation && (own == Kept || index < last_suspension) => Kept,
            ExprKind::Let(..) if own == Kept => Kept,
            ExprKind::If(it) if index == 0 && it.condition.has_let() && it.then.suspends() => Kept,
            ExprKind::Match(_) if index == 0 && last_suspension > 0 => Kept,
            ExprKind::Loop(it) if index == 0 && last_suspension > 0 && keeps_head(it) => Kept,
            _ if is_operation && own == Tried && index == 0 => Tried,
            ExprKind::Operation(it) if matches!(it.form, Form::Try) && own == Last => {
                if self.occurrences.contains_key("await") {
                    Tried
                } else {
                    Last
                }
            }
            // Before edition 2024, the temporaries of a tail outlive the variables of its block.
            ExprKind::Block(it)
                if it.tail.is_some() && index + 1 == count && !is_2024(it.braces) =>
            {
                if own == Last && it.stmts.is_empty() {
                    Last
                } else {
                    Followed
                }
            }
            ExprKind::Block(_) | ExprKind::Suspending(_) => Last,
            ExprKind::If(_) | ExprKind::Match(_) | ExprKind::Loop(_) if index > 0 => Last,
            _ if own == Last && index + 1 == count => Last,
            _ => Followed,
        };
        (0..count).map(context).collect()
    }

    /// A plain closure cannot await, but a suspending one inside it can.
    fn enclose_in_closure(&mut self, expr: &mut Expr) -> Result<()> {
        if matches!(expr.kind, ExprKind::Suspending(_)) {
            return self.enclose_macros(expr);
        }
        (expr.children_mut().into_iter()).try_for_each(|it| self.enclose_in_closure(it))
    }

    fn is_worth_enclosing(&self, it: &Macro, context: MacroContext) -> bool {
        let is_tried = context == MacroContext::Tried && !self.needs_frame(it);
        (is_tried || context == MacroContext::Kept) && !it.self_contained && !it.diverges
    }

    /// Whether the arguments seem to move a local or to leave a loop, which no `async` block can. A
    /// `mut` variable is more likely changed than moved.
    pub fn needs_frame(&self, it: &Macro) -> bool {
        let named = it.mentions.iter().map(|it| &self.vars[it.var.0]);
        let owners = named.filter(|var| !var.mutable && !var.owns_nothing());
        let owners = owners.map(|var| name_of(&var.ident)).collect();
        moves_or_jumps(it.call.tokens.clone(), &owners)
    }

    /// Whether this is a method call on an unknown macro that means the same in an `async` block. Its
    /// arguments may only borrow: the block would move a variable when it is made, not when the argument is
    /// evaluated.
    fn can_join_receiver(&self, call: &Call) -> bool {
        let only_borrows = |arg: &Expr| {
            let own = match &arg.kind {
                ExprKind::Closure(it) if !it.is_move => it.first_var,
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
                .all(|arg| is_straight_line(arg) && only_borrows(arg))
    }

    /// A pinned `async` block. `body` is given the block's end of the mailbox, through which values pass
    /// between the block and the frame.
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
        let block = self.node(span, ExprKind::Closure(Box::new(block)));
        let future = Expr::runtime(span, "enclosed", [self.read(&ends[0]), block]);
        let mailbox = Expr::runtime(span, "mailbox", []).borrowed(Use::Shared);
        let arms = vec![Arm::new(Pattern::tuple(&ends), future)];
        let future = Expr::matching(span, Expr::runtime(span, "ends", [mailbox]), arms);
        Expr::operation(span, Template::Pin, Form::Pin, [(Use::Value, future)])
    }

    /// Puts `call` in an `async` block and awaits the block. Unless an `.await` `is_written` in the
    /// arguments, the macro may never await, so a block that is ready at once must not be a point of
    /// cancellation.
    fn enclose(&mut self, mut call: Expr, span: Span, is_written: bool) -> Expr {
        call.rewrite(&mut |it| it.suspends = false);
        let block = self.enclosing_block(span, |this, end| {
            Expr::runtime(span, "hand_out", [this.read(end), call]).inside(Template::Await)
        });
        let wait = if is_written {
            ExprKind::Await(Box::new(block))
        } else {
            let name = syn::Ident::new("await_unless_ready", generated_at(span));
            let path = ExprKind::Atom(pattern::runtime_path(name).to_token_stream(), Atom::Item);
            ExprKind::Call(Box::new(Call {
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
fn is_straight_line(expr: &Expr) -> bool {
    let jumps = |it: &Expr| matches!(it.kind, ExprKind::Jump(_)) && !expr.is_closure();
    !expr.any(&|it| it.suspends || jumps(it))
}

/// Whether the temporaries of a loop's head live while its body runs.
fn keeps_head(it: &Loop) -> bool {
    matches!(&it.head, LoopHead::For(..)) || matches!(&it.head, LoopHead::While(it) if it.has_let())
}

fn has_complex_index(place: &Expr) -> bool {
    matches!(&place.without_parens().kind, ExprKind::Index(_, index) if !is_trivial(index) || !is_straight_line(index))
}

/// Whether a pattern directly in `expr` may borrow from what it matches.
fn binds_by_ref(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Match(it) => it.arms.iter().any(|arm| arm.pattern.has_ref()),
        ExprKind::Let(pattern, _) => pattern.has_ref(),
        ExprKind::Block(it) => has_ref_let(it),
        ExprKind::If(it) => has_ref_let(&it.then),
        ExprKind::Loop(it) => has_ref_let(&it.body),
        _ => false,
    }
}

fn has_ref_let(block: &Block) -> bool {
    (block.stmts.iter()).any(|it| matches!(it, Stmt::Let(it) if it.pattern.has_ref()))
}
