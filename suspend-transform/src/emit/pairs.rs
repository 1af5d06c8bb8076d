//! The operations on slots, each as the shadow has it and as the switch has it.
//!
//! This is the table that soundness rests on. `docs/safety.md` gives the argument for each row.

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Lifetime;

use super::code::{PrintSide, Printer, concat, never_runs, no_lints, reachable};
use super::layout;
use super::locks::no_guard;
use super::templates::{case, numbered};
use crate::machine::{Dest, Machine};
use crate::model::*;
use crate::normal::{
    self, Access, BorrowKind, BoundReceiver, Check, Extract, Op, Part, Slot, Update, View,
};
use crate::tokens::{code, group, here, hygienic, located};

/// The shadow's label for a loop or a block that the switch has cut into states.
pub fn label_of(target: TargetId) -> Lifetime {
    Lifetime::new(&format!("'state{}", target.0), here())
}

/// The first operand of a guard that ends in `&& break`: the user's guard, or else `true`, without which
/// rustc would call the arm unreachable.
fn or_true(guard: &[TokenStream]) -> TokenStream {
    guard.first().map_or(code!(true), Clone::clone)
}

impl Printer<'_> {
    /// A slot's variable in the shadow, or a variable that a closure has been lent.
    pub fn variable(&self, slot: &Slot) -> TokenStream {
        match self.lent.iter().rfind(|(var, _)| *var == slot.var) {
            Some((_, name)) => {
                let (mut name, span) = (name.clone(), slot.name.span());
                name.set_span(name.span().located_at(span));
                quote_spanned!(span=> #name.0)
            }
            None => self.written(&slot.name),
        }
    }

    /// As `variable`, for a use that may move it.
    fn value_of(&self, slot: &Slot) -> TokenStream {
        match (
            self.variable(slot),
            self.lent.iter().any(|(var, _)| *var == slot.var),
        ) {
            (place, true) => code!(__rt::taken!(#place)),
            (variable, false) => variable,
        }
    }

    /// The frame, as the switch names it here.
    pub fn this(&self) -> Ident {
        let mut name = self.machine().body.frame.clone();
        name.set_span(name.span().located_at(here()));
        name
    }

    fn is_placed(&self, slot: &Slot) -> bool {
        self.machine().positions.placed.contains(&slot.var)
    }

    /// The switch's call of a method that both `Frame` and `Place` have.
    pub fn on_slot(&self, slot: &Slot, method: &str, value: Option<TokenStream>) -> TokenStream {
        self.on_slot_at(here(), slot, method, value)
    }

    fn on_slot_at(
        &self,
        span: Span,
        slot: &Slot,
        method: &str,
        value: Option<TokenStream>,
    ) -> TokenStream {
        let (handle, method, value) = (&slot.handle, Ident::new(method, span), value.iter());
        if !self.is_placed(slot) {
            return quote_spanned!(span=> #handle.#method(#(#value)*));
        }
        let (mut this, handle) = (self.machine().body.frame.clone(), layout::handle_of(slot));
        this.set_span(this.span().located_at(span));
        quote_spanned!(span=> #this.#method(#handle #(, #value)*))
    }

    /// Initialises a slot in the switch.
    pub fn set(&self, slot: &Slot, value: TokenStream) -> TokenStream {
        let is_never_ended = !slot.may_drop && self.is_placed(slot);
        self.on_slot(
            slot,
            if is_never_ended { "put" } else { "set" },
            Some(value),
        )
    }

    /// The switch's `Place` of a slot.
    pub fn place(&self, slot: &Slot) -> TokenStream {
        match self.is_placed(slot) {
            true => self.on_slot(slot, "place", None),
            false => slot.handle.to_token_stream(),
        }
    }

    pub fn flag(&self, flag: &Ident) -> TokenStream {
        let this = self.this();
        code!(#this.flag(#flag))
    }

    pub fn op(&self, op: &Op, span: Span) -> TokenStream {
        let is_shadow = self.is_shadow();
        match op {
            Op::InPlace(..) if let Some(root) = &self.root => root.clone(),
            Op::Move(slot)
                if let PrintSide::Shadow(body) = self.side
                    && body.facts.given_away.contains(&slot.var) =>
            {
                self.value_of(slot)
            }
            Op::InPlace(slot, _) | Op::Move(slot) if is_shadow => self.variable(slot),
            Op::InPlace(slot, access) => self.in_place(slot, *access),
            Op::Move(slot) => self.on_slot_at(span, slot, "take", None),
            Op::MovePart(_, place) if is_shadow => self.expr(place),
            Op::MovePart(flag, place) => {
                let (flag, place) = (self.flag(flag), self.expr(place));
                code!(#flag.take_part(&raw const #place))
            }
            Op::Init(slot, value) => match (&slot.name, self.expr(value)) {
                (name, value) if is_shadow => code!(#name = #value),
                (_, value) => self.set(slot, value),
            },
            Op::Assign(slot, value) => {
                let (name, value) = (self.variable(slot), self.expr(value));
                // With this call on both sides, rustc reports a value of the wrong type once.
                let value = code!(__rt::value(#value));
                match self.is_shadow() {
                    true => quote_spanned!(span=> #name = #value),
                    false => self.assign(slot, value),
                }
            }
            Op::AssignPart(slot, place, value) => self.assign_part(slot, place, value, span),
            Op::Keep(slot @ Slot { name, .. }, borrow_kind, value) => {
                let holder = if is_shadow {
                    code!(&mut #name)
                } else {
                    self.place(slot)
                };
                let value = self.expr(if value.attrs.is_empty() {
                    value.without_parens()
                } else {
                    value
                });
                match borrow_kind {
                    BorrowKind::Shared => code!(__rt::lend(#holder, #value)),
                    BorrowKind::Unique => code!(__rt::lend_mut(#holder, #value)),
                    BorrowKind::Pinned => code!(__rt::lend_pinned(#holder, #value)),
                }
            }
            Op::Clear(Slot { name, .. }) if is_shadow => code!(#name = __rt::Temporary::EMPTY),
            Op::Clear(slot) => self.on_slot(slot, "end", None),
            Op::Pinned(Slot { name, .. }) if is_shadow => code!(__rt::pinned(&mut #name)),
            Op::Pinned(slot) => concat([self.place(slot), code!(.pinned())]),
            Op::Cont if is_shadow => code!(anchor_.cont()),
            Op::Cont => {
                let this = self.this();
                code!(#this.cont())
            }
            Op::Lent(slot) => self.variable(slot),
            Op::LentValue(slot) => self.value_of(slot),
            Op::Receiver(it) if let Some(name) = &it.captured => quote!(#name),
            Op::Receiver(it) => self.receiver(it),
            Op::Consume(Slot { name, .. }, normal::Consumed::Part, call) if is_shadow => {
                // Without `mut`, rustc rejects a method that would change the copy.
                let call = self.expr(call);
                code!(({ let #name = #name; #call }))
            }
            Op::Consume(slot, _, call) => self.consume(slot, call),
            Op::Extract(it) => self.extract(it),
            Op::Update(it) => self.update(it),
            Op::View(it) => self.view(it),
            Op::Named(slots, _, call) => match (self.check_filled(slots), self.expr(call)) {
                (checks, call) if checks.is_empty() => call,
                (checks, call) => code!(({ #checks #call })),
            },
            Op::Alias(names, value) => self.aliases(names, value),
            Op::Copied(copies, call) => {
                let copies = copies.iter().map(|(name, value)| match is_shadow {
                    true => quote!(#name),
                    false => concat([code!(#name =), self.expr(value)]),
                });
                let call = self.expr(call);
                code!(__rt::copied!(#(#copies),*; #call))
            }
            Op::Closure(captures, closure) => self.with_captures(captures, closure),
            Op::Suspending(it) => self.suspending(it, span, TokenStream::new()),
            Op::NoGuard(value) if self.is_shadow() => no_guard(&self.expr(value), span),
            Op::NoGuard(value) => self.expr(value),
        }
    }

    fn in_place(&self, slot: &Slot, access: Access) -> TokenStream {
        let (span, handle, is_checked) =
            (slot.name.span(), &slot.handle, self.machine().is_checked());
        let reference = match access {
            Access::Reference if is_checked => return self.on_slot_at(span, slot, "copied", None),
            Access::LikelyTransient if is_checked => match self.is_placed(slot) {
                true => self.on_slot_at(span, slot, "peek", None),
                false => quote_spanned!(span=> __rt::peek(&#handle)),
            },
            _ => self.on_slot_at(span, slot, "get", None),
        };
        quote_spanned!(span=> #reference.0)
    }

    fn assign(&self, slot: &Slot, value: TokenStream) -> TokenStream {
        match self.replay(slot) {
            Some(_) => {
                let (place, end) = (self.place(slot), self.end(slot));
                code!(#place.assign_after(#value, || { #end }))
            }
            None if slot.may_drop => self.on_slot(slot, "assign", Some(value)),
            None => self.set(slot, value),
        }
    }

    /// An assignment in place drops the old value. If the old value may have been moved, the switch needs
    /// its flag, or else the shadow has to prove that the value is still there.
    fn assign_part(&self, slot: &Slot, place: &Expr, value: &Expr, span: Span) -> TokenStream {
        let path = without_derefs(place.path());
        let mut moved: Vec<_> = match self.side {
            PrintSide::Shadow(body) | PrintSide::Switch(&Machine { body, .. }) => {
                body.facts.parts.iter().collect()
            }
            PrintSide::Outside => Vec::new(),
        };
        moved.retain(|it| it.var == slot.var && it.paths.iter().any(|it| overlap(it, &path)));
        let (tokens, value) = (self.expr(place), self.expr(value));
        let plain = quote_spanned!(span=> #tokens = #value);
        let is_inside =
            |part: &&Part| part.flag().is_some() && part.place.path().starts_with(&place.path());
        match () {
            _ if moved.is_empty() => plain,
            _ if !moved.iter().all(is_inside) && self.is_shadow() => code!(*&mut #tokens = #value),
            _ if !moved.iter().all(is_inside) || self.is_shadow() => plain,
            _ => self.refill(place, moved, &value),
        }
    }

    /// A macro writes a slot in place. So the shadow has to prove that the slot is not empty.
    pub fn check_filled(&self, slots: &[Slot]) -> TokenStream {
        let PrintSide::Shadow(body) = self.side else {
            return TokenStream::new();
        };
        let may_be_empty =
            |slot: &&Slot| slot.mutable && slot.may_drop && body.facts.emptied.contains(&slot.var);
        let names = slots.iter().filter(may_be_empty);
        let names = names.map(|slot| self.variable(slot));
        code!(#(let _ = &#names;)*)
    }

    /// The shadow's call of a macro whose operands use slots. Whatever the macro does with such an
    /// operand, it cannot borrow one that the switch moves, write one, or carry it off in a closure.
    pub fn confined(&self, it: &Operation, span: Span) -> TokenStream {
        let uses_slot = |operand: &Expr| operand.any(&|it| matches!(it.kind, ExprKind::Op(_)));
        let is_held = !matches!(it.form, Form::FormatArgs)
            && it.operands.iter().any(|(_, operand)| uses_slot(operand));
        let held = is_held.then(|| code!(__rt::drop(held_)));
        // The macro may leave an operand out, and a type that is noted there would stay unknown.
        let mut inner = self.clone();
        inner.noted = None;
        let operands = it.operands.iter().map(|(how, operand)| {
            let tokens = inner.operand(*how, operand);
            match how {
                _ if !uses_slot(operand) => tokens,
                Use::Value => code!(__rt::checked({ #held }, #tokens)),
                Use::Receiver => code!((#tokens)),
                _ => code!(*__rt::checked({ #held }, &(#tokens))),
            }
        });
        let call = self.filled(it, operands.collect(), span);
        match is_held {
            true => code!((match &&mut () { held_ => #call })),
            false => call,
        }
    }

    /// Evaluates `value` with a read-only name for each place. It does so in the guard of a `match`, where
    /// a binding is the matched place itself.
    fn aliases(&self, names: &[(syn::Ident, Expr)], value: &Expr) -> TokenStream {
        let mut inner = self.clone();
        inner.renames_self |= names.iter().any(|(name, _)| name == "self");
        let no_lints = no_lints();
        names.iter().rev().fold(inner.expr(value), |value, (name, place)| {
            let (name, place) = (inner.written(name), self.expr(place));
            code!(('alias: {
                #no_lints
                match *&#place { #name if true && break 'alias (#value) => __rt::unreachable(), _ => __rt::unreachable() }
            }))
        })
    }

    pub fn receiver(&self, it: &BoundReceiver) -> TokenStream {
        let args = numbered("arg", it.arity);
        let call = |root: Option<TokenStream>, place: &Expr| {
            let callee = self.rooted(root).callee(place, it.method.as_ref());
            // With the user's span, a panic in the method has the user's location.
            let span = it.span();
            quote_spanned!(span=> #callee(#(#args),*))
        };
        if self.is_shadow() {
            let call = call(None, &it.place);
            return code!(__rt::bind(|(#(#args,)*)| #call));
        }
        let site = |place| {
            let call = call(Some(code!(this_.0)), place);
            code!(__rt::receiver!(|this_, (#(#args,)*)| #call))
        };
        let (whole, place, handle) = (site(&it.place), self.expr(&it.place), self.place(&it.slot));
        match &it.flag {
            None => code!(#handle.bind(#whole)),
            Some(flag) => {
                let (flag, part) = (self.flag(flag), site(it.place.root()));
                code!(#handle.bind_part(#flag, || &raw const #place, #whole, #part))
            }
        }
    }

    /// The switch makes the call in a closure that leaves the block of its copy of the receiver. rustc
    /// accepts that only if the call moves or copies the receiver.
    fn consume(&self, slot: &Slot, call: &Expr) -> TokenStream {
        if self.is_shadow() {
            return self.expr(call);
        }
        let (mut inner, handle) = (self.clone(), self.place(slot));
        inner.lent.push((slot.var, hygienic("this_")));
        let call = inner.expr(call);
        code!(__rt::call_once({
            let mut this_ = __rt::captured(__rt::if_copy(#handle.ty()).kind_(), #handle);
            || #call
        }))
    }

    /// The switch copies each binding in a guard, and leaves before the arm would move it.
    fn extract(&self, it: &Extract) -> TokenStream {
        let (place, no_lints) = (self.expr(&it.place), no_lints());
        let typed = it.ty.as_ref().map(|ty| code!(let _: #ty = #place;));
        let typed = typed.map(never_runs);
        let arms = it.cases.iter().enumerate().map(|(index, own)| {
            let guard = Vec::from_iter(own.guard.iter().map(|guard| self.conjunct(guard)));
            let declared = own.guard.iter().flat_map(Expr::bindings).map(|it| it.ident);
            let declared: Vec<_> = declared.collect();
            let names = own.pattern.bindings.iter().map(|it| &it.ident);
            let value = |members: Vec<_>| {
                case(index, it.cases.len(), code!((#(#members,)* #(#declared,)*)))
            };
            if self.is_shadow() || !own.pattern.may_move() {
                let pattern = self.pattern(&own.pattern);
                let value = value(names.map(|it| quote!(#it)).collect());
                return code!(#pattern #(if #guard)* => #value,);
            }
            let alternative = |(pattern, flags): &(syn::Pat, normal::Flags)| {
                let take = |name| match flags.iter().find(|(own, _)| own == name) {
                    Some((_, flag)) => {
                        let owner = flag
                            .as_ref()
                            .map_or_else(|| self.place(&it.slot), |it| self.flag(it));
                        code!(#owner.take_part(&raw const #name))
                    }
                    None => code!(__rt::read(&raw const #name)),
                };
                let value = value(names.clone().map(take).collect());
                let guard = or_true(&guard);
                code!(#pattern if #guard && break 'bound #value => __rt::unreachable(),)
            };
            own.alternatives.iter().map(alternative).collect()
        });
        match self.is_shadow() {
            true => code!(({ #typed #no_lints match #place { #(#arms)* } })),
            false => {
                let is_total =
                    (it.cases.last()).is_some_and(|it| pattern::takes_all(&it.pattern, &it.guard));
                let rest = (!is_total).then(|| code!(_ => __rt::unreachable()));
                code!(('bound: { #typed match #place { #(#arms)* #rest } }))
            }
        }
    }

    /// A condition that `&&` may follow.
    fn conjunct(&self, condition: &Expr) -> TokenStream {
        match self.expr(condition) {
            tokens if condition.has_let() => tokens,
            tokens => code!((#tokens)),
        }
    }

    fn view(&self, it: &View) -> TokenStream {
        let (place, pattern) = (self.expr(&it.place), self.pattern(&it.pattern));
        let value = self.expr(&it.value);
        let guard = self.all(&it.guard);
        match it.binds {
            true => {
                code!((match #place { #pattern #(if #guard)* => __rt::Some(#value), _ => __rt::None }))
            }
            false => code!(__rt::view!(#place, #pattern #(if #guard)* => #value)),
        }
    }

    /// The switch puts the value together from the new fields and the bytes of the base around them.
    fn update(&self, it: &Update) -> TokenStream {
        let literal = &it.literal;
        let (Form::Struct(path, members), [fields @ .., (_, place)]) =
            (&literal.form, &*literal.operands)
        else {
            return TokenStream::new();
        };
        let mut values = self.all(fields.iter().map(|(_, it)| it));
        let (init, base) = (self.all(&it.init), self.expr(place));
        let any = code!(#path { #(#members: __rt::any(),)* ..__rt::any() });
        let typed = never_runs(code!(__rt::typed(__rt::type_of(&raw const #base), #any);));
        if !self.is_shadow() {
            let (flag, names) = (self.flag(&it.flag), numbered("field", members.len()));
            let values = code!(#(__rt::typed(__rt::type_of(&raw const #base.#members), #values),)*);
            let given =
                code!(#(__rt::given(&raw const #base.#members, &__rt::MaybeUninit::new(#names))),*);
            return code!((match ({ #typed }, #values) {
                ((), #(#names,)*) => { #(#init;)* #flag.take_base(&raw const #base, [#given]) }
            }));
        }
        // A temporary such as `Default::default()` gets its type only from the literal.
        let typed = it.init.is_some().then_some(typed);
        let check = self.check(&Check::Shape("no_destructor_", place.clone()));
        let check = code!(#typed #check);
        match values.last_mut() {
            Some(last) => *last = code!(__rt::first(#last, { #(#init;)* #check })),
            None => return code!(({ #(#init;)* #check #path { ..#base } })),
        }
        values.push(base);
        let value = self.filled(literal, values, here());
        code!((#value))
    }

    /// The temporaries of the shadow's arguments end before the call, as the switch's do.
    pub fn closure_call(&self, closure: &Expr, args: &[Expr], span: Span) -> TokenStream {
        let (field, closure) = (quote_spanned!(closure.span=> .__call), self.base(closure));
        if !self.is_shadow() {
            let args = self.all(args);
            return located(span, || {
                let this = self.this();
                code!(#this.call_closure(&#closure #field, (#(#args,)*)))
            });
        }
        let args = args.iter().map(|arg| match self.expr(arg) {
            tokens if arg.is_place() || arg.moved_slot().is_some() => tokens,
            tokens => code!({ #tokens }),
        });
        let args = group(Delimiter::Parenthesis, span, quote!(#(#args),*));
        code!((#closure #field) #args)
    }

    pub fn jump(&self, it: &Jump, span: Span) -> TokenStream {
        // Only the normaliser makes a jump with a scoped value, out of the user's arm.
        let value = it.value.as_deref().and_then(|value| match &value.kind {
            ExprKind::Scoped(arm) if matches!(&arm.kind, ExprKind::Block(it) if it.is_empty()) => {
                None
            }
            ExprKind::Scoped(_) if value.may_diverge(true) => Some(reachable(self.expr(value))),
            _ => Some(self.expr(value)),
        });
        let has_value = value.is_some();
        let (keyword, target) = match it.kind {
            JumpKind::Return => (quote_spanned!(span=> return), None),
            JumpKind::Break(target) => (quote_spanned!(span=> break), Some(target)),
            JumpKind::Continue(target) => (quote_spanned!(span=> continue), Some(target)),
        };
        let native = self.targets.iter().rfind(|(own, _)| Some(*own) == target);
        let label = match (native, self.side) {
            (Some((_, label)), _) => it.label.clone().or(label.clone()),
            (None, PrintSide::Switch(machine)) if !self.in_closure => {
                if target.is_none() && self.returns_as_written {
                    return quote!(#keyword #value);
                }
                let value = value.unwrap_or_else(|| code!(()));
                return located(span, || match target.map(|it| machine.targets[&it]) {
                    None => self.deliver(Dest::Return, value),
                    Some(to) if matches!(it.kind, JumpKind::Continue(_)) => {
                        self.goto(to.on_continue)
                    }
                    Some(to) => self.leave(to, value, has_value),
                });
            }
            (None, _) => target.map(label_of),
        };
        quote!(#keyword #label #value)
    }
}
