//! The operands of calls and operations, which wait in slots while a later one suspends.

use proc_macro2::TokenStream;

use super::{Cx, Dest, Lowerer, Spill};
use crate::analyse::{Constant, constant, is_trivial, makes_temporary};
use crate::model::*;
use crate::tokens::{code, is_capitalised};

/// The borrowing closure in `&|x| ..`, `Box::new(|x| ..)` or `Some(|x| ..)`. Such an argument has
/// no effect that can be seen, so it is made after the suspension, where its type is known.
fn wrapped(expr: &Expr) -> Option<&Expr> {
    let is_wrapper = |call: &Call| match &call.callee {
        Callee::Constructor(_) => true,
        Callee::Function(Expr {
            kind: Kind::Atom(path, _),
            ..
        }) => matches!(
            &*path.to_string().replace(' ', ""),
            "Box::new" | "Rc::new" | "Arc::new"
        ),
        _ => false,
    };
    match &expr.without_parens().kind {
        Kind::Closure(it) => (it.has_params && !it.is_move).then_some(expr.without_parens()),
        Kind::Operation(it) if expr.is_borrow() => wrapped(&it.operands[0].1),
        Kind::Call(it) if it.args.len() == 1 && is_wrapper(it) => wrapped(&it.args[0]),
        _ => None,
    }
}

impl Lowerer<'_, '_> {
    /// Lowers an expression that is a temporary scope by itself: a tail, an arm or a condition.
    ///
    /// If it is left early, rustc drops its own operands and its temporaries in one sequence,
    /// whereas the operands of any other expression go first.
    pub(super) fn terminating_into(&mut self, expr: &Expr, dest: Dest, cx: Cx) {
        self.outermost = Some(expr.without_parens().id);
        self.lower_into(expr, dest, cx);
    }

    /// As `terminating_into`, for tokens that go where they would not be such a scope.
    pub(super) fn terminating_value(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        self.outermost = Some(expr.without_parens().id);
        let value = self.value(expr, cx);
        let has_operands = matches!(
            expr.without_parens().kind,
            Kind::Call(_) | Kind::Operation(_)
        );
        if has_operands && makes_temporary(expr) {
            code!({ #value })
        } else {
            value
        }
    }

    /// Lowers the operands of `expr`.
    pub(super) fn with_operands_of<T>(
        &mut self,
        expr: &Expr,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let is_macro = matches!(&expr.kind, Kind::Operation(it) if matches!(it.form, Form::Plain));
        let outer = std::mem::replace(
            &mut self.in_outermost,
            self.outermost == Some(expr.id) && !is_macro,
        );
        let lowered = lower(self);
        self.in_outermost = outer;
        lowered
    }

    /// How many of the operands have to wait in slots: those before a suspension, and those that
    /// would otherwise be on the native stack while a later temporary is in a slot. `after_owner`
    /// if a receiver that may be moved comes before them.
    pub(super) fn waiting(&self, operands: &[(Use, &Expr)], after_owner: bool, cx: Cx) -> usize {
        let suspending = operands.iter().rposition(|(_, operand)| operand.suspends);
        if !self.in_outermost || suspending.is_none() && cx.spill == Spill::No {
            return suspending.unwrap_or(0);
        }
        let owns = |(how, operand): &(Use, &Expr)| {
            let is_plain =
                matches!(operand.kind, Kind::Local(var, _) if self.var(var).owns_nothing());
            *how == Use::Value
                && !is_plain
                && !operand.is_borrow()
                && constant(operand) != Constant::Plain
        };
        let start = if after_owner {
            Some(0)
        } else {
            operands.iter().position(owns).map(|index| index + 1)
        };
        let end = if cx.spill == Spill::No {
            suspending.map_or(0, |index| index + 1)
        } else {
            operands.len()
        };
        let temporary =
            start.and_then(|start| (start..end).find(|index| makes_temporary(operands[*index].1)));
        let can_fail = |index: usize| match &operands[index].1.without_parens().kind {
            Kind::Operation(it) if Some(index) == temporary && matches!(it.form, Form::Borrow) => {
                it.operands.iter().any(|(_, it)| makes_temporary(it))
            }
            _ => !is_trivial(operands[index].1),
        };
        let failing =
            temporary.and_then(|first| (first..operands.len()).rfind(|index| can_fail(*index)));
        failing
            .map_or(0, |index| index + 1)
            .max(suspending.unwrap_or(0))
    }

    /// Lowers operands in order. Those before a suspension are kept in slots.
    pub(super) fn operands(&mut self, operands: &[(Use, &Expr)], cx: Cx) -> Vec<TokenStream> {
        let waiting = self.waiting(operands, false, cx);
        self.operands_after(operands, waiting, cx)
    }

    fn operands_after(
        &mut self,
        operands: &[(Use, &Expr)],
        last: usize,
        cx: Cx,
    ) -> Vec<TokenStream> {
        let lower = |(index, (how, operand)): (usize, &(Use, &Expr))| match how {
            _ if index < last => self.hold(
                operand,
                *how,
                &operands[index + 1..],
                cx.before_suspension(true),
            ),
            Use::Value => self.value(operand, cx),
            _ => self.place_in(operand, *how, cx, cx.extend).tokens,
        };
        operands.iter().enumerate().map(lower).collect()
    }

    /// Evaluates an operand now, for an operation that runs after `later` has suspended.
    pub(super) fn hold(
        &mut self,
        operand: &Expr,
        how: Use,
        later: &[(Use, &Expr)],
        cx: Cx,
    ) -> TokenStream {
        let bare = operand.without_parens();
        match how {
            Use::Value => match &bare.kind {
                _ if self.is_stable(bare) => self.value(operand, cx),
                Kind::Closure(_) | Kind::Suspending(_) if bare.has_params() => {
                    self.closure(bare, true)
                }
                _ if let Some(closure) = wrapped(bare) => {
                    self.held_closure = Some(closure.id);
                    self.value(bare, cx)
                }
                Kind::Await(_) => self.value(bare, cx),
                _ if bare.suspending_call().is_some() => self.value(bare, cx),
                _ => {
                    let value = self.value(operand, cx);
                    self.keep(value)
                }
            },
            Use::Receiver | Use::Matched => self.held_receiver(operand, cx).tokens,
            _ if !bare.is_place() => self.held_place(operand, how, cx).tokens,
            _ => {
                let root = operand.local_place().map(|(var, _)| var);
                let mentioned = |(_, other): &(Use, &Expr)| {
                    other.any(&|it| matches!(it.kind, Kind::Local(var, _) if Some(var) == root))
                };
                let may_change = how == Use::Inspect && later.iter().any(mentioned);
                if matches!(bare.kind, Kind::Local(..)) && !may_change {
                    return self.place(operand, how, cx).tokens;
                }
                let how = if how == Use::Inspect {
                    Use::Shared
                } else {
                    how
                };
                let place = self.place(operand, how, cx).tokens;
                let kept = self.keep(match how {
                    _ if may_change => code!(__rt::if_copy(&raw const #place).hold()),
                    Use::Unique => code!(&mut #place),
                    _ => code!(&#place),
                });
                code!((*#kept))
            }
        }
    }

    /// Whether `expr` gives the same value, and nothing to drop, whenever it is evaluated.
    fn is_stable(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Atom(_, Atom::Item) => !self.around.is_unsafe() && !Self::is_named_constant(expr),
            Kind::Local(var, _) => self.var(*var).class == Class::Scalar && !self.var(*var).mutable,
            _ => constant(expr) == Constant::Plain,
        }
    }

    fn is_named_constant(expr: &Expr) -> bool {
        let Kind::Atom(path, _) = &expr.kind else {
            return false;
        };
        matches!(path.clone().into_iter().last(), Some(proc_macro2::TokenTree::Ident(name)) if is_capitalised(&name))
    }

    /// Lowers the arguments of a call, which coerces them. That happens late for one that is kept,
    /// so rustc has to confirm that no `Deref` of the user's would run.
    pub(super) fn arguments(&mut self, args: &[&Expr], cx: Cx) -> Vec<TokenStream> {
        self.arguments_after(args, false, cx)
    }

    pub(super) fn arguments_after(
        &mut self,
        args: &[&Expr],
        after_owner: bool,
        cx: Cx,
    ) -> Vec<TokenStream> {
        let operands: Vec<_> = args.iter().map(|arg| (Use::Value, *arg)).collect();
        let last = self.waiting(&operands, after_owner, cx);
        let lowered = self.operands_after(&operands, last, cx);
        for (arg, tokens) in args.iter().zip(&lowered).take(last) {
            let declared =
                matches!(arg.kind, Kind::Local(var, _) if self.var(var).class == Class::Reference);
            if declared
                || arg.is_borrow() && wrapped(arg).is_none() && constant(arg) == Constant::No
            {
                self.statement
                    .checks
                    .extend(Self::quiet_derefs(&code!(*#tokens), arg.span));
            }
        }
        lowered
    }
}
