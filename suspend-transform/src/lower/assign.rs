//! Assignments.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::{Access, Cx, Lowerer};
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
            true => self.hold(value, Use::Value, &[], cx.before_suspension(true)),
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
        if !place.suspends && (!value.suspends || is_inert || matches!(place.kind, Kind::Atom(..)))
        {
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
        let (for_place, for_value, done) = (self.label(), self.label(), self.label());
        // rustc itself says which comes first, in a copy whose operands return at once.
        self.emit(code! {
            #first.set((|| {
                *__rt::identity::<&mut _>({ return false; #target.take() }) #op { return true; #operand.take() };
                false
            })());
        });
        let jump = self.jump(for_value);
        self.emit(code!(if #first.take() { #jump; }));
        self.goto(for_place);

        self.start(for_place);
        let place = self.place(place, Use::Unique, cx).tokens;
        let jump = self.jump(done);
        self.emit(code!(#target.set(&mut #place);));
        self.emit(code!(if #first.take() { #jump; }));

        self.arrive(for_value);
        let value = self.value(value, cx);
        let jump = self.jump(for_place);
        self.emit(code!(#operand.set(#value);));
        self.emit(code!(if #first.take() { #jump; }));
        self.may_suspend();

        self.arrive(done);
        code!(*#target.take() #op #operand.take())
    }
}
