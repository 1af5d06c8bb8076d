//! Finds the slots that may hold a guard across a suspension. The shadow has rustc look at their types.

use proc_macro2::{Span, TokenStream};
use syn::FnArg;

use super::Normaliser;
use crate::analyse::locks::{is_plain_throughout, may_give_guard, may_name_guard, takes_lock};
use crate::model::{self, Expr, VarId};
use crate::normal::{Body, HeldGuard, Slot};

/// What the syntax says of a value that slots are about to be given.
#[derive(Clone, Copy)]
pub enum GuardOrigin {
    NoGuard,
    Unknown,
    /// As `Unknown`, for a slot that was declared earlier, without this value to give it a type.
    Later,
    /// `x.lock()` or one of its kin, with the span of `x`.
    Lock(Span),
}

impl GuardOrigin {
    pub fn later(self) -> Self {
        match self {
            Self::NoGuard => Self::NoGuard,
            _ => Self::Later,
        }
    }
}

impl Normaliser {
    /// Whether `value`, whose declared type is `ty`, may be a lock guard.
    pub fn guard_origin(&self, value: Option<&Expr>, ty: Option<&TokenStream>) -> GuardOrigin {
        let ty = ty.and_then(|it| syn::parse2::<syn::Type>(it.clone()).ok());
        match value.and_then(|it| takes_lock(it, false)) {
            Some(span) => GuardOrigin::Lock(span),
            None if value.is_none_or(|it| may_give_guard(it, &self.vars))
                && ty.is_none_or(|it| matches!(it, syn::Type::Tuple(_)) || may_name_guard(&it)) =>
            {
                GuardOrigin::Unknown
            }
            None => GuardOrigin::NoGuard,
        }
    }

    /// Notes the parameters of which no part can be a guard.
    pub fn note_plain_params(&mut self, body: &model::Body, sig: &syn::Signature) {
        for (param, arg) in body.params.iter().zip(&sig.inputs) {
            if let (Some(var), FnArg::Typed(arg)) = (param.pattern.single_binding(), arg) {
                self.vars[var.0].has_no_guard = is_plain_throughout(&arg.ty);
            }
        }
    }

    /// Notes that `slots` have been given a value from `origin`, or its parts.
    pub fn watch<'a>(&mut self, slots: impl IntoIterator<Item = &'a Slot>, origin: GuardOrigin) {
        for Slot { var, name, .. } in slots {
            self.unwatch(*var);
            let (span, is_inferred) = match origin {
                _ if self.body.never_runs => continue,
                _ if self.var(*var).owns_nothing() || name == "self" || name == "scope" => continue,
                GuardOrigin::NoGuard => continue,
                GuardOrigin::Unknown => (name.span(), true),
                GuardOrigin::Later => (name.span(), false),
                GuardOrigin::Lock(span) => (span, true),
            };
            let var = *var;
            self.body.guards.push(HeldGuard {
                var,
                span,
                is_inferred,
            });
        }
    }

    /// Notes that the value of a slot has been moved or dropped.
    pub fn unwatch(&mut self, var: VarId) {
        if !self.body.never_runs {
            self.body.guards.retain(|it| it.var != var);
        }
    }

    /// `place` is all of `var`, used by value. If `var` is used again, it is `Copy` and so not a guard.
    pub fn note_if_copied(&mut self, var: VarId, place: &Expr) {
        if self.liveness.later(place.without_parens().id).overlaps && !self.var(var).is_assigned {
            self.body.facts.held.retain(|it| it.var != var);
        }
    }

    /// Warns of the guards that live across the suspension that comes next.
    pub fn warn_of_guards(&mut self) {
        let guards = std::mem::take(&mut self.body.guards);
        self.body.facts.held.extend(guards);
    }
}

/// Drops the warnings about parameters whose declared types cannot be guards.
pub fn narrow_to_signature(body: &mut Body, sig: &syn::Signature) {
    for (param, arg) in body.params.iter().zip(&sig.inputs) {
        body.facts.held.retain(|held| match arg {
            FnArg::Typed(arg) if held.var == param.slot.var => may_name_guard(&arg.ty),
            _ => true,
        });
    }
}
