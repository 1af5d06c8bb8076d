//! Expressions as values, and the operands of operations.

use proc_macro2::{Delimiter, TokenStream};
use quote::{quote, quote_spanned};

use super::place::Root;
use super::{Access, Cx, Lowerer, Spill, numbered};
use crate::analyse::{Constant, constant, uses_of_outer};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, group, located};

impl Lowerer<'_, '_> {
    /// Lowers the suspending parts of `expr`, and returns the rest.
    pub(super) fn value(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        self.within(expr, |this| this.value_here(expr, cx))
    }

    /// Lowers `expr`, with its span for generated code.
    pub(super) fn within<T>(&mut self, expr: &Expr, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.first_in_branch;
        let is_labelled = matches!(&expr.kind, Kind::Block(it) if it.label.is_some());
        if is_labelled
            || matches!(
                expr.kind,
                Kind::If(_) | Kind::Match(_) | Kind::Loop(_) | Kind::And(..) | Kind::Or(..)
            )
        {
            self.first_in_branch = SlotId(self.machine.slots.len());
        }
        let lowered = located(expr.span, || lower(self));
        self.first_in_branch = outer;
        lowered
    }

    fn value_here(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        match &expr.kind {
            Kind::Atom(tokens, _) => tokens.clone(),
            Kind::Paren(inner) => group(Delimiter::Parenthesis, expr.span, self.value(inner, cx)),
            Kind::Local(..) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..) => {
                self.take(expr, cx)
            }
            Kind::Operation(it) => self.with_operands_of(expr, |this| this.operation(expr, it, cx)),
            Kind::Call(it) if it.marker.is_none() => self.call(expr, it, cx),
            Kind::Call(_) | Kind::Await(_) => self.result(expr, cx),
            Kind::Assign(place, value) => self.assign(expr, place, value, cx),
            Kind::Compound(place, op, value) => self.compound(place, op, value, cx),
            Kind::Closure(_) | Kind::Suspending(_) => {
                self.closure(expr, self.held_closure == Some(expr.id))
            }
            Kind::Macro(it) => self.opaque(expr, it, cx),
            Kind::Sugar(written, meaning) if self.can_stay(meaning, cx) => written.clone(),
            Kind::Sugar(_, meaning) => self.value(meaning, cx),
            _ => self.control(expr, cx),
        }
    }

    /// Whether `expr` would come out as it went in.
    fn can_stay(&self, expr: &Expr, cx: Cx) -> bool {
        let changes = |inner: &Expr| match &inner.kind {
            Kind::Local(var, _) => !self.is_native(*var),
            Kind::Operation(it) => matches!(it.form, Form::Try | Form::Bail),
            Kind::Macro(it) => !it.diverges || !it.mentions.is_empty(),
            Kind::Jump(_) | Kind::Suspending(_) => true,
            _ => false,
        };
        !expr.suspends && cx.spill == Spill::No && cx.extend.is_none() && !expr.any(&changes)
    }

    /// The value of a suspending call or an `.await`.
    fn result(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        let slot = self.result_slot(expr);
        self.result_into(expr, slot, cx);
        self.declare_now(slot);
        self.take_result(expr, slot)
    }

    /// As `value`, where nothing can panic before the tokens are evaluated. The result of a call then
    /// needs no flag.
    pub(super) fn value_at_once(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        let Some(call) = expr.suspending_call() else {
            return self.value(expr, cx);
        };
        self.within(expr, |this| {
            let slot = this.unflagged_call("call", expr, call, cx);
            this.take_result(expr, slot)
        })
    }

    /// Its name and its use span the call as in the shadow, so that rustc merges equal errors.
    pub(super) fn result_slot(&mut self, expr: &Expr) -> SlotId {
        let name = self.fresh_handle("result", expr.start());
        let slot = self.new_slot(name, Role::Operand, self.scope);
        self.machine.slots[slot.0].among_temporaries = self.in_outermost;
        slot
    }

    pub(super) fn take_result(&self, expr: &Expr, slot: SlotId) -> TokenStream {
        let slot = self.handle(slot);
        quote_spanned!(expr.marker()=> #slot.take())
    }

    /// Leaves the value of a suspending call or an `.await` in `slot`.
    pub(super) fn result_into(&mut self, expr: &Expr, slot: SlotId, cx: Cx) {
        let Kind::Await(awaited) = &expr.kind else {
            return expr
                .suspending_call()
                .into_iter()
                .for_each(|call| self.call_into(expr, call, slot, cx));
        };
        let awaited = self.value(awaited, cx.operand().before_suspension(true));
        let future = self.generated_slot("future", Role::Operand, self.scope);
        let handle = self.handle(future);
        let converted = code!(__rt::convert(#awaited).future());
        self.emit(code!(#handle.set(#converted);));
        self.expose(future);
        self.suspend(
            "call",
            expr.span,
            slot,
            code!(__rt::await_future(#handle.pin(), frame_.cont())),
        );
        self.resumed(slot);
        self.push(Line::End(vec![future]));
    }

    pub(super) fn resumed(&mut self, slot: SlotId) {
        if self.machine.slots[slot.0].may_drop {
            let handle = self.handle(slot);
            self.push(Line::Code(code!(#handle.resumed();)));
        }
    }

    fn operation(&mut self, expr: &Expr, it: &Operation, cx: Cx) -> TokenStream {
        let operands: Vec<_> = it
            .operands
            .iter()
            .map(|(how, operand)| (*how, operand))
            .collect();
        let temporary = cx.extend.or((cx.spill != Spill::No).then_some(cx.temps));
        let mut parts = match (&it.form, &*operands, temporary) {
            (Form::Struct(path, members), [fields @ .., (Use::Matched, base)], _) => {
                return self.update(it, (path, members), fields, base, cx);
            }
            (Form::Struct(..), ..) => self.arguments(
                &operands.iter().map(|(_, field)| *field).collect::<Vec<_>>(),
                cx,
            ),
            (Form::Borrow, [(Use::Shared, operand)], Some(scope))
                if Self::may_be_promoted(operand, it) =>
            {
                let slot = self.generated_slot("temp", Role::Local, scope);
                let (slot, constant) = (self.handle(slot), self.value(expr, Cx::NATIVE));
                return code!((&*#slot.twin(const { #constant })));
            }
            (Form::Borrow, [(how, operand)], Some(scope))
                if Self::needs_expected_type(operand, it) =>
            {
                let value = self.value(operand, cx);
                let slot = self.temporary_slot(operand, scope);
                self.expose(slot);
                let (slot, method) = (
                    self.handle(slot),
                    if *how == Use::Unique {
                        code!(lend_mut)
                    } else {
                        code!(lend)
                    },
                );
                return code!(#slot.#method(#value));
            }
            (Form::Pin, [(_, operand)], Some(scope)) => {
                let value = self.value(operand, cx);
                let slot = self.generated_slot("pinned", Role::Local, scope);
                self.expose(slot);
                let slot = self.handle(slot);
                return code!(#slot.with(#value).pin());
            }
            (Form::Try, [(Use::Value, operand)], _) => {
                vec![self.value_at_once(operand, cx.operand())]
            }
            (Form::Aggregate | Form::Array | Form::Borrow | Form::Pin | Form::FormatArgs, ..) => {
                self.operands(&operands, cx)
            }
            _ => self.operands(&operands, cx.operand()),
        };
        self.machine.exits_early |= self.closures == 0 && matches!(it.form, Form::Try | Form::Bail);
        let how = if matches!(it.form, Form::FormatArgs) {
            Use::Shared
        } else {
            Use::Inspect
        };
        let mut named = TokenStream::new();
        for captured in it.implicit.iter().flatten() {
            if let Kind::Local(var, name) = &captured.kind
                && !self.is_native(*var)
            {
                let place = self.place(captured, how, cx).tokens;
                named.extend(quote!(, #name = #place));
                self.shared.notes.named.insert(captured.id);
            }
        }
        parts.push(named);
        it.template.fill(parts)
    }

    /// Whether `&operand` borrows an array or a closure, which take their types from the context.
    fn needs_expected_type(operand: &Expr, borrow: &Operation) -> bool {
        let bare = operand.without_parens();
        (bare.has_params()
            || matches!(
                bare.kind,
                Kind::Operation(Operation {
                    form: Form::Array,
                    ..
                })
            ) && constant(bare) != Constant::Plain)
            && !Self::is_raw(borrow)
    }

    fn is_raw(borrow: &Operation) -> bool {
        crate::tokens::contains_word(borrow.template.fill([]), "raw")
    }

    /// Whether `&operand` is a constant whose promotion depends on types.
    fn may_be_promoted(operand: &Expr, borrow: &Operation) -> bool {
        let bare = operand.without_parens();
        let nested = |inner: &Expr| {
            inner.id != bare.id && inner.is_borrow() && constant(inner) != Constant::Plain
        };
        constant(bare) == Constant::Named
            && !matches!(bare.kind, Kind::Atom(_, Atom::Item))
            && !bare.any(&nested)
            && !Self::is_raw(borrow)
    }

    /// `Path { fields, ..base }`
    fn update(
        &mut self,
        it: &Operation,
        (path, members): (&TokenStream, &Vec<syn::Member>),
        fields: &[(Use, &Expr)],
        base: &Expr,
        cx: Cx,
    ) -> TokenStream {
        let mut values = if base.suspends {
            let later = [(Use::Value, base)];
            fields
                .iter()
                .map(|(how, field)| self.hold(field, *how, &later, cx.before_suspension(true)))
                .collect()
        } else {
            self.arguments(
                &fields.iter().map(|(_, field)| *field).collect::<Vec<_>>(),
                cx,
            )
        };
        let place = self.place(base, Use::Inspect, cx);
        let Some(root) = place
            .root
            .filter(|_| !self.shared.liveness.later(base).covers)
        else {
            values.push(place.tokens);
            return it.template.fill(values);
        };
        // A field that is assigned somewhere gets a flag of its own, so that it can be put back.
        let (written, mut members, mut marks) = (members, members.clone(), TokenStream::new());
        let depth = fields_of(&root.path).len();
        for assigned in self.machine.slots[root.slot.0].assigned.clone() {
            if let Some(member) = assigned
                .get(depth)
                .filter(|_| steps(&assigned).starts_with(&fields_of(&root.path)))
                && !steps(&members).contains(&Step::field(member))
            {
                let path = [&root.path[..], &[Projection::Field(member.clone())]].concat();
                let flag = self.value_flag(&Root {
                    path,
                    ..root.clone()
                });
                marks.extend(code!(__rt::forget(#flag.take_part(&raw const rest_.#member));));
                members.push(member.clone());
            }
        }
        let updated = |part: &Part| {
            matches!(part.how, Moved::Update(..)) && fields_of(&part.path) == fields_of(&root.path)
        };
        let known = self.machine.slots[root.slot.0]
            .parts
            .iter()
            .filter(|part| updated(part))
            .find_map(|part| match &part.how {
                Moved::Update(flag, _, own) => Some((
                    flag.clone(),
                    own.iter()
                        .map(Step::field)
                        .eq(members.iter().map(Step::field)),
                )),
                _ => None,
            });
        let flag = match known {
            Some((flag, true)) => flag,
            Some(_) => return self.refuse(base.span, "#[suspend] cannot follow two different updates of one local: move it to a new local first, as in `..{ base }`"),
            None => {
                let flag = self.flag(root.slot);
                self.add_part(&root, Vec::new(), false, Moved::Update(flag.clone(), path.clone(), members.clone()));
                flag
            }
        };
        let place = place.tokens;
        if base.local_place().is_some() {
            for (value, member) in values.iter_mut().zip(written) {
                *value = expecting(&code!((#place).#member), value);
            }
        }
        let names = numbered("field", values.len());
        let literal = it
            .template
            .fill(names.iter().map(|name| code!(#name)).chain([code!(rest_)]));
        code!((match (#(#values,)*) {
            (#(#names,)*) => {
                let rest_ = __rt::read(&raw const #place);
                #flag.set(true); #marks
                let updated = #literal;
                #(__rt::forget(rest_.#written);)*
                updated
            }
        }))
    }

    /// Whether any of `exprs` certainly changes a part of `place`.
    pub(super) fn changes(exprs: &[Expr], place: &Expr) -> bool {
        let Some((var, path)) = place.local_place() else {
            return false;
        };
        let mut uses = exprs
            .iter()
            .flat_map(|expr| uses_of_outer(expr, VarId(var.0 + 1)));
        uses.any(|it| {
            it.var == var
                && it.direct
                && matches!(it.how, Use::Unique | Use::Write)
                && overlap(&it.path(), &path)
        })
    }

    /// The slot of a variable that never changes and owns nothing, so that a copy can stand for it.
    pub(super) fn copyable(&self, expr: &Expr) -> bool {
        matches!(expr.without_parens().kind, Kind::Local(var, _)
            if self.var(var).owns_nothing() && !self.var(var).mutable && matches!(self.access.get(&var), Some(Access::Slot(_))))
    }
}
