//! Closures without `move` that consume a capture or borrow it, depending on its type. They are
//! written over a [stand-in](super::stand_in), so that rustc decides.

use super::Lowerer;
use super::place::Root;
use crate::analyse::{PlaceUse, by_variable, splits, uses_of_outer};

use crate::model::*;

use syn::Member;

impl Lowerer<'_, '_> {
    /// A place that the closure captures by value or by reference, depending on types. Such a
    /// closure is made over a stand-in, which costs it the type that its context expects.
    pub(super) fn ambiguous_capture(&mut self, expr: &Expr) -> Option<(VarId, Vec<Member>, Root)> {
        let Kind::Closure(it) = &expr.kind else {
            return None;
        };
        let needs_context = it.has_params && self.unannotated != Some(expr.id);
        if it.is_move || needs_context || self.closures > 0 || !self.captures_only_slots(expr) {
            return None;
        }
        let candidates = by_variable(uses_of_outer(&it.body, it.first_var))
            .into_iter()
            .filter_map(|(var, uses)| {
                let is_last = |place: &Expr, how| {
                    let later = self.shared.liveness.later(place);
                    !(if how == Use::Matched {
                        later.covers
                    } else {
                        later.overlaps
                    }) && !place.root().1.contains(&Step::Element)
                };
                let may_move = |one: &&PlaceUse| {
                    matches!(one.how, Use::Value | Use::Receiver | Use::Matched)
                        && one.expr.is_some_and(|place| is_last(place, one.how))
                };
                let moves: Vec<_> = uses.iter().filter(may_move).collect();
                let widest = uses
                    .iter()
                    .min_by_key(|one| (one.fields.len(), splits(&it.body, one)))?;
                let path = widest.path();
                // rustc does not know yet whether a closure is `Copy`.
                let is_certain = |one: &&PlaceUse| {
                    one.how == Use::Value && self.var(var).class != Class::Closure
                };
                let is_inside = |one: &PlaceUse| {
                    one.expr.is_some()
                        && one.path().starts_with(&path)
                        && (!one.recaptured || one.path() == path)
                };
                let fits = !splits(&it.body, widest)
                    && !moves.iter().all(is_certain)
                    && !moves.iter().any(|one| is_certain(one) && one.is_whole())
                    && uses.iter().all(is_inside);
                let likelihood = (
                    moves.iter().any(|one| one.how != Use::Receiver),
                    uses.len() == 1,
                    path.is_empty(),
                );
                (fits && !self.var(var).owns_nothing())
                    .then(|| (likelihood, var, widest.fields.clone()))
            });
        let (_, var, members) = candidates.max_by_key(|(likelihood, ..)| *likelihood)?;
        Some((
            var,
            members,
            self.var_place(var, &self.var(var).ident).root?,
        ))
    }
}
