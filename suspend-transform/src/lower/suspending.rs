//! `suspending!` closures. The shadow closure is the type, and a machine of its own the value.

use proc_macro2::TokenStream;
use quote::quote;

use super::closure::Prelude;
use super::{Access, Lowerer};
use crate::analyse::{PlaceUse, by_variable, uses_of_outer};

use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, unselfed};

impl Lowerer<'_, '_> {
    pub(super) fn suspending(
        &mut self,
        expr: &Expr,
        it: &Suspending,
        prelude: &mut Prelude,
    ) -> TokenStream {
        let captured = by_variable(uses_of_outer(&it.body.value, it.body.first_var));
        let (mut forced, mut copies, mut captures, mut owned) = (
            TokenStream::new(),
            TokenStream::new(),
            Vec::new(),
            Vec::new(),
        );
        for (var, uses) in &captured {
            let name = &self.var(*var).ident;
            if !uses
                .iter()
                .any(|one| one.is_whole() && one.expr.is_some() && one.how != Use::Matched)
            {
                forced.extend(code!(let _ = &#name;));
            }
            if it.is_move && !self.is_native(*var) {
                let value = self.take_var(*var);
                self.move_in(*var, value, prelude);
            }
            // The shadow needs a variable of the right name and type, which is never evaluated.
            if !self.is_native(*var) {
                let (name, place) = (unselfed(quote!(#name)), self.var_place(*var, name).tokens);
                copies.extend(code!(let mut #name = __rt::read(&raw const #place);));
            }
            let (capture, is_owned) = self.capture(*var, uses, it.is_move);
            captures.push(capture);
            owned.push(is_owned);
        }
        if !forced.is_empty() {
            self.shared.notes.before.insert(expr.id, forced);
        }

        // On its own, the closure may capture locals that the macro cannot see.
        let may_hide = it.is_move && self.shared.stands_alone;
        if may_hide || it.is_move && captured.iter().any(|(var, _)| self.var(*var).mutable) {
            self.shared.notes.unique.insert(expr.id);
        }

        self.statement.has_macro |= self.around.has_macros();
        let renames_self = captured
            .iter()
            .any(|(var, _)| self.var(*var).is_self() && !self.is_native(*var));
        let mut inner = Lowerer::new(self.shared, false);
        for ((var, _), owned) in captured.iter().zip(owned) {
            let slot = inner.slot_for(*var, Role::Capture);
            if !owned {
                let it = &mut inner.machine.slots[slot.0];
                (it.as_place, it.may_drop) = (true, false);
                inner
                    .access
                    .insert(*var, Access::Borrowed(it.name.clone(), TokenStream::new()));
            }
        }
        inner.foreign = self.access.keys().chain(&self.foreign).copied().collect();
        inner.body(&it.body);
        let machine = Machine {
            may_hold_captures: may_hide,
            ..inner.machine
        };

        // A shadow around this one has checked it already, and its copies end too soon to be
        // borrowed. But only the switch says what an `impl Trait` result captures.
        let is_checked =
            self.shared.unit.body.value.id == expr.id || it.is_move && self.shared.returns_opaque;
        let notes = &self.shared.notes;
        (self.shared.emit_closure)(ClosureParts {
            expr,
            closure: it,
            machine,
            notes,
            captures,
            copies,
            renames_self,
            is_checked,
        })
    }

    /// The capture of one variable, and whether the closure may own it.
    fn capture(&mut self, var: VarId, uses: &[PlaceUse], is_move: bool) -> (TokenStream, bool) {
        let name = &self.var(var).ident;
        if is_move {
            let value = self.take_var(var);
            return (code!(__rt::Owned::new(#value)), true);
        }
        let place = self.var_place(var, name);
        place.within.into_iter().for_each(|slot| self.expose(slot));
        let is_value = |one: &PlaceUse| one.is_whole() && one.how == Use::Value;
        let place = place.tokens;
        if !uses.iter().any(is_value) {
            return (code!(__rt::Borrowed::new(&raw const #place)), false);
        }
        // A name that is only ever a value may be that of a function, which is not a place.
        let pointer = if uses.iter().all(is_value) {
            code!(&#place)
        } else {
            code!(&raw const #place)
        };
        let value = self.take_var(var);
        (code!(__rt::if_copy(#pointer).enclose(#value)), true)
    }
}
