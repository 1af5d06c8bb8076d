//! Assignments.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::{Access, Cx, Lowerer, Spill};
use crate::analyse::makes_temporary;
use crate::machine::*;
use crate::model::*;
use crate::tokens::code;

impl Lowerer<'_, '_> {
    /// The value is evaluated before the place.
    pub(super) fn assign(
        &mut self,
        expr: &Expr,
        place: &Expr,
        value: &Expr,
        cx: Cx,
    ) -> TokenStream {
        let cx = cx.operand();
        let diverges = value.diverges();
        let value = match place.suspends {
            true => self.hold_assigned(value, cx.before_suspension(true)),
            false => self.value(value, cx),
        };
        if let Kind::Local(var, _) = place.without_parens().kind
            && let Some(&Access::Slot(slot)) = self.access.get(&var)
        {
            self.statement.touched.insert(slot);
            self.shared
                .notes
                .assigned
                .extend((!diverges).then_some(expr.id));
            let place = self.handle(slot);
            return self.machine.defer(Deferred::Assign {
                slot,
                path: Vec::new(),
                place,
                value,
                span: expr.span,
            });
        }
        let is_local = place.local_place().is_some();
        let place = self.place(place, Use::Write, cx);
        match (place.root, place.tokens) {
            (Some(root), place) if is_local => self.machine.defer(Deferred::Assign {
                slot: root.slot,
                path: root.path,
                place,
                value,
                span: expr.span,
            }),
            (_, place) => quote_spanned!(expr.span=> #place = #value),
        }
    }

    /// rustc puts a tuple or an array together only after it has evaluated the place, so the
    /// elements wait one by one, and a panic drops the last first. It builds a struct at once.
    fn hold_assigned(&mut self, value: &Expr, cx: Cx) -> TokenStream {
        let mut hold = |it| self.hold(it, Use::Value, &[], cx);
        match &value.without_parens().kind {
            Kind::Operation(it) if matches!(it.form, Form::Aggregate | Form::Array) => {
                let elements: Vec<_> = it.operands.iter().map(|(_, it)| hold(it)).collect();
                it.template.fill(elements)
            }
            _ => hold(value),
        }
    }

    /// `place op= value` evaluates the value first if both are primitives, and else the place.
    pub(super) fn compound(
        &mut self,
        place: &Expr,
        op: &TokenStream,
        value: &Expr,
        cx: Cx,
    ) -> TokenStream {
        let cx = cx.operand();
        let is_inert = place.local_place().is_some_and(|(var, path)| match *path {
            [] => true,
            [Step::Deref] => self.var(var).class == Class::Reference,
            [Step::Field(_)] => self.var(var).class == Class::Reference && self.var(var).is_self(),
            _ => false,
        });
        let is_native = !place.suspends
            && (!value.suspends || is_inert || matches!(place.kind, Kind::Atom(..)));
        // Slots are dropped in a fixed order, but these temporaries are made in either.
        let both_leave_temporaries = makes_temporary(place) && makes_temporary(value);
        let is_spilled = is_native && cx.spill != Spill::No;
        if both_leave_temporaries && (is_spilled || place.suspends && value.suspends) {
            return self.refuse(value.start(), "#[suspend] cannot tell which side of this assignment makes its temporaries first: bind the value with `let`");
        }
        if is_native {
            let value = self.value(value, cx);
            let place = self.place(place, Use::Write, cx).tokens;
            return quote!(#place #op #value);
        }

        let cx = cx.before_suspension(true);
        let (first, target) = (
            self.plain_slot("value_first", self.scope),
            self.plain_slot("target", self.scope),
        );
        let operand = self.operand_slot("arg");
        let operand = self.handle(operand);
        // rustc itself says which comes first, in a copy whose operands return at once.
        self.emit(code! {
            #first.set((|| {
                *__rt::identity::<&mut _>({ return false; #target.take() }) #op { return true; #operand.take() };
                false
            })());
        });
        let lower_place = |this: &mut Self| {
            let place = this.place(place, Use::Unique, cx).tokens;
            this.emit(code!(#target.set(&mut #place);));
        };
        let lower_value = |this: &mut Self| {
            let value = this.value(value, cx);
            this.emit(code!(#operand.set(#value);));
        };
        let (value_first, place_first) = (code!(#first.take()), code!(!#first.take()));
        if !both_leave_temporaries {
            self.in_either_order(&value_first, lower_place, lower_value);
        } else if value.suspends {
            self.unless(&value_first, lower_place);
            lower_value(self);
            self.unless(&place_first, lower_place);
        } else {
            self.unless(&place_first, lower_value);
            lower_place(self);
            self.unless(&value_first, lower_value);
        }
        code!(*#target.take() #op #operand.take())
    }

    fn jump_if(&mut self, condition: &TokenStream, label: Label) {
        let jump = self.jump(label);
        self.emit(code!(if #condition { #jump; }));
    }

    fn unless(&mut self, condition: &TokenStream, lower: impl FnOnce(&mut Self)) {
        let done = self.label();
        self.jump_if(condition, done);
        lower(self);
        self.arrive(done);
    }

    /// Lowers two steps once each. They run in this order, unless `swapped`.
    fn in_either_order(
        &mut self,
        swapped: &TokenStream,
        one: impl FnOnce(&mut Self),
        other: impl FnOnce(&mut Self),
    ) {
        let (for_one, for_other, done) = (self.label(), self.label(), self.label());
        self.jump_if(swapped, for_other);
        self.goto(for_one);
        self.start(for_one);
        one(self);
        self.jump_if(swapped, done);

        self.arrive(for_other);
        other(self);
        self.jump_if(swapped, for_one);
        self.may_suspend();
        self.arrive(done);
    }
}
