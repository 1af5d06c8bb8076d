//! What a `move` closure captures if it suspends and is written without `suspending!`.
//!
//! Such a closure has to capture what the plain closure would. If it uses only fields of a variable, it
//! captures those fields of a struct, but all of a pointer. The macro guesses which the variable is, and
//! the shadow has rustc confirm the guess.
//!
//! ```text
//! move || send(request.body).suspend
//! { let field = request.body; suspending!(move || send(field).suspend) }
//! ```

use proc_macro2::Span;

use super::Normaliser;
use super::closure_uses::{has_only_fields, uses_all};
use crate::analyse::PlaceUse;
use crate::model::*;
use crate::normal::Capture;

impl Normaliser {
    /// Guesses which variables each bare `move` closure in `expr` captures by field. Inner closures come
    /// first, since what they take is what the outer ones use.
    pub fn guess_taken_fields(&mut self, expr: &mut Expr) {
        (expr.kind).for_each_child_mut(&mut |_, child| self.guess_taken_fields(child));
        let ExprKind::Suspending(it) = &mut expr.kind else {
            return;
        };
        if !(it.is_bare && it.is_move) {
            return;
        }
        for (var, uses) in self.uses_from_outside(&it.body.value, it.body.first_var) {
            if self.var(var).owns_nothing() || !has_only_fields(&uses) {
                continue;
            }
            let is_used_after = |path: &[_]| self.liveness.is_used_after(expr.id, var, path);
            let class = self.var(var).class;
            let is_struct = class == Class::Record
                || uses.iter().any(|one| one.how == Use::Consumed)
                || class != Class::Pointer && uses.iter().all(|one| one.how == Use::Value)
                || is_used_after(&[]) && !uses.iter().any(|one| is_used_after(&one.path()));
            if self.guess(is_struct) {
                it.taken_by_field.push(var);
            }
        }
    }

    /// Takes the fields of the variables that `closure` captures by field, and confirms that it
    /// captures all of the others.
    pub fn take_guessed_fields(&mut self, closure: &mut Suspending, span: Span) -> Vec<Capture> {
        let (mut captures, body) = (Vec::new(), &mut closure.body);
        for (var, uses) in self.uses_from_outside(&body.value, body.first_var) {
            // A field that is only copied has the same value through a reference, now or later.
            let is_copy = |one: &PlaceUse| one.how == Use::Value && one.direct;
            let question = match uses.iter().all(is_copy) {
                true => "copied_by_field_",
                false => "captured_by_field_",
            };
            if closure.taken_by_field.contains(&var) && has_only_fields(&uses) {
                captures.extend(self.take_each_field(&uses, question, &mut body.value, span));
            } else if !self.var(var).owns_nothing() && !uses.iter().any(uses_all) {
                captures.extend(self.confirm_whole(var, &body.value, span));
            }
        }
        captures
    }
}
