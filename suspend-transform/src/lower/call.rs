//! Calls, suspending or not.

use proc_macro2::{Delimiter, Literal, TokenStream};
use quote::{quote, quote_spanned};

use super::place::Place;
use super::{Cx, Lowerer, Spill};
use crate::analyse::{Constant, constant, uses_of_outer};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, contains_word, group, located};

impl Lowerer<'_, '_> {
    /// Makes a suspending call, and continues with its value in `slot`.
    pub(super) fn call_into(&mut self, expr: &Expr, call: &Call, slot: SlotId, cx: Cx) {
        self.suspending_call("call", expr, call, slot, cx);
        self.resumed(slot);
    }

    /// Makes a suspending call whose value is taken at once from the slot that this returns.
    pub(super) fn unflagged_call(
        &mut self,
        method: &str,
        expr: &Expr,
        call: &Call,
        cx: Cx,
    ) -> SlotId {
        let slot = self.result_slot(expr);
        self.machine.slots[slot.0].may_drop = false;
        self.suspending_call(method, expr, call, slot, cx);
        slot
    }

    fn suspending_call(&mut self, method: &str, expr: &Expr, call: &Call, slot: SlotId, cx: Cx) {
        let tokens = self.call(expr, call, cx.operand().before_suspension(true));
        self.suspend(method, call.marker.unwrap_or(expr.span), slot, tokens);
    }

    /// Whether the callee has the name of this function.
    pub(super) fn is_recursive(&self, call: &Call) -> bool {
        let (Callee::Function(Expr {
            kind: Kind::Atom(path, _),
            ..
        })
        | Callee::Method(_, path)) = &call.callee
        else {
            return false;
        };
        (self.name.as_ref()).is_some_and(|name| contains_word(path.clone(), &name.to_string()))
    }

    /// The parenthesised arguments, with the hidden one if the call suspends.
    pub(super) fn argument_list(expr: &Expr, call: &Call, args: Vec<TokenStream>) -> TokenStream {
        let args = args.into_iter().chain(
            call.marker
                .map(|marker| located(marker, || code!(frame_.cont()))),
        );
        group(Delimiter::Parenthesis, expr.span, quote!(#(#args),*))
    }

    pub(super) fn call(&mut self, expr: &Expr, call: &Call, cx: Cx) -> TokenStream {
        self.with_operands_of(expr, |this| this.call_with_operands(expr, call, cx))
    }

    fn call_with_operands(&mut self, expr: &Expr, call: &Call, cx: Cx) -> TokenStream {
        let args: Vec<_> = call.args.iter().collect();
        let args_suspend = args.iter().any(|arg| arg.suspends);
        let (callee, suffix) = match &call.callee {
            Callee::Constructor(path) => return self.construct(expr, call, path, cx),
            Callee::Closure(closure) => {
                let closure = match args_suspend {
                    true => self.held_place(closure, Use::Shared, cx),
                    false => self.closure_place(closure, cx),
                };
                let (closure, args) = (closure.tokens, self.arguments(&args, cx.operand()));
                let frame = code!(frame_);
                return quote_spanned!(expr.span=> #frame.call_closure(&#closure, (#(#args,)*)));
            }
            Callee::Function(
                path @ Expr {
                    kind: Kind::Atom(..),
                    ..
                },
            ) => {
                let borrows_value = |arg: &Expr| match &arg.without_parens().kind {
                    Kind::Operation(it) if arg.is_borrow() => {
                        it.operands.iter().any(|(_, it)| it.local_place().is_none())
                    }
                    _ => false,
                };
                if cx.extend.is_some() && call.args.iter().any(borrows_value) {
                    self.shared.notes.unextended.insert(expr.id);
                }
                let (path, args) = (self.value(path, cx), self.arguments(&args, cx.operand()));
                let args = Self::argument_list(expr, call, args);
                return quote!(#path #args);
            }
            Callee::Function(callee) => (callee, TokenStream::new()),
            Callee::Method(receiver, name) => (receiver, name.clone()),
        };

        let cx = cx.operand();
        let operands: Vec<_> = args.iter().map(|arg| (Use::Value, *arg)).collect();
        let is_kept = self.copyable(callee)
            || callee.is_borrow()
            || self.shared.liveness.later(callee).overlaps
            || matches!(callee.kind, Kind::Atom(..));
        let is_behind_reference = callee
            .local_place()
            .is_some_and(|(var, _)| self.var(var).owns_nothing());
        let may_move = !is_kept && !is_behind_reference;
        let waits = args_suspend || self.waiting(&operands, may_move, cx) > 0;
        let receiver = self.receiver(expr, call, &suffix, waits, cx);
        if let Some(tokens) = self.through_stand_in(expr, call, &receiver, &suffix, waits, cx) {
            return tokens;
        }
        let (receiver, args) = (receiver.tokens, self.arguments(&args, cx));
        let args = Self::argument_list(expr, call, args);
        quote!(#receiver #suffix #args)
    }

    /// A suspending closure that is borrowed for the call.
    fn closure_place(&mut self, closure: &Expr, cx: Cx) -> Place {
        if let Kind::Field(..) | Kind::Deref(_) | Kind::Index(..) = closure.without_parens().kind {
            return self.called_place(closure, cx);
        }
        let behind_reference =
            matches!(closure.kind, Kind::Local(var, _) if self.var(var).class == Class::Reference);
        self.place(
            closure,
            if behind_reference {
                Use::Inspect
            } else {
                Use::Shared
            },
            cx,
        )
    }

    /// `waits` if arguments are evaluated into slots before the call.
    fn receiver(
        &mut self,
        expr: &Expr,
        call: &Call,
        name: &TokenStream,
        waits: bool,
        cx: Cx,
    ) -> Place {
        let receiver = call.callee.expr();
        let by_value = self.copyable(receiver) || receiver.is_borrow();
        if !waits {
            // A literal is left to be promoted, unless the method looks as if it changed it.
            let changed = cx.spill != Spill::No
                && constant(receiver) == Constant::Plain
                && name.to_string().contains("mut");
            return match by_value {
                true => Place::native(self.value(receiver, cx)),
                false => self.place(
                    receiver,
                    if changed { Use::Unique } else { Use::Receiver },
                    cx,
                ),
            };
        }
        // An argument can change the receiver only if that has been copied by then.
        if Self::changes(&call.args, receiver) {
            return Place::native(self.hold(receiver, Use::Value, &[], cx.before_suspension(true)));
        }
        if let Some((var, path)) = receiver.local_place().filter(|_| !by_value) {
            let mut uses = call
                .args
                .iter()
                .flat_map(|arg| uses_of_outer(arg, VarId(var.0 + 1)));
            if uses.any(|it| it.var == var && overlap(&it.path(), &path)) {
                self.shared.notes.frozen_receivers.insert(expr.id);
            }
        }
        self.held_receiver(receiver, cx)
    }

    /// A receiver whose method is looked up only after a suspension.
    pub(super) fn held_receiver(&mut self, receiver: &Expr, cx: Cx) -> Place {
        let cx = cx.operand().before_suspension(true);
        if self.copyable(receiver) || receiver.is_borrow() {
            let value = if receiver.is_borrow() {
                self.hold(receiver, Use::Value, &[], cx)
            } else {
                self.value(receiver, cx)
            };
            self.emit(Self::quiet_derefs(&code!(*&#value), receiver.span));
            return Place::native(value);
        }
        let place = self.held_place(receiver, Use::Receiver, cx);
        if constant(receiver) != Constant::Plain {
            let tokens = &place.tokens;
            self.emit(Self::quiet_derefs(&code!(*&#tokens), receiver.span));
        }
        place
    }

    /// `Name(args)`, which in a `let` extends the temporaries that its arguments borrow.
    fn construct(&mut self, expr: &Expr, call: &Call, path: &Expr, cx: Cx) -> TokenStream {
        let extended = |this: &Self| {
            cx.extend
                .map(|scope| this.machine.scopes[scope.0].slots.len())
        };
        let before = extended(self);
        let args = self.arguments(&call.args.iter().collect::<Vec<_>>(), cx);
        let is_known = constant(path) == Constant::Plain;
        let path = self.value(path, cx);
        if is_known || extended(self) == before {
            let args = Self::argument_list(expr, call, args);
            return quote!(#path #args);
        }
        // With braces, rustc confirms that this is a constructor and not a function.
        let index = (0..args.len()).map(Literal::usize_unsuffixed);
        quote_spanned!(expr.span=> (#path { #(#index: #args),* }))
    }
}
