//! Places: slots, their parts, and temporaries.

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

use super::{Access, Cx, Lowerer, Spill};
use crate::analyse::{Constant, constant, takes_lock};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, group};

/// A place expression, to be evaluated once.
#[derive(Clone)]
pub struct Place {
    pub tokens: TokenStream,
    /// Set if moving out of the place would move out of a slot.
    pub root: Option<Root>,
    /// The slot that a borrow of the place may point into.
    pub within: Option<SlotId>,
}

#[derive(Clone)]
pub struct Root {
    pub slot: SlotId,
    /// The slot's handle. For a temporary, evaluating it fills the slot.
    pub handle: TokenStream,
    pub path: Vec<Projection>,
}

impl Place {
    pub fn native(tokens: TokenStream) -> Self {
        Self {
            tokens,
            root: None,
            within: None,
        }
    }

    fn project(self, tokens: TokenStream, step: Option<Projection>) -> Self {
        let root = self.root.zip(step).map(|(mut root, step)| {
            root.path.push(step);
            root
        });
        Self {
            tokens,
            root,
            within: self.within,
        }
    }
}

/// The same name at the place of a use, so that errors point there and rustc checks its hygiene.
pub fn respan(name: &Ident, span: Span) -> Ident {
    let mut name = name.clone();
    name.set_span(span);
    name
}

/// Writes a statement that has rustc vouch for the dereferences from a place.
type Check = fn(&TokenStream, Span) -> TokenStream;

/// What has to last of a place.
#[derive(Clone, Copy)]
struct Keep {
    /// The scope to which a `let` extends the temporary at its root.
    extended: Option<ScopeId>,
    /// It is used only after a suspension, and this checks the way there.
    held: Option<Check>,
}

impl Lowerer<'_, '_> {
    pub(super) fn slot_place(&mut self, slot: SlotId, handle: TokenStream) -> Place {
        self.machine.slots[slot.0].as_place = true;
        self.statement.touched.insert(slot);
        let span = handle
            .clone()
            .into_iter()
            .next()
            .map_or_else(Span::mixed_site, |first| first.span());
        let tokens = quote_spanned!(span=> (**#handle.get()));
        Place {
            tokens,
            root: Some(Root {
                slot,
                handle,
                path: Vec::new(),
            }),
            within: Some(slot),
        }
    }

    /// The place of a variable, as named by `ident`.
    pub(super) fn var_place(&mut self, var: VarId, ident: &Ident) -> Place {
        let span = ident.span();
        match self.access.get(&var).cloned() {
            None => Place::native(ident.to_token_stream()),
            Some(Access::Renamed(name)) => Place::native(name.to_token_stream()),
            Some(Access::Slot(slot)) => {
                let handle = respan(&self.machine.slots[slot.0].name, span).into_token_stream();
                let place = self.slot_place(slot, handle);
                if self.var(var).owns_nothing() {
                    Place {
                        root: None,
                        ..place
                    }
                } else {
                    place
                }
            }
            Some(Access::Borrowed(name, call)) => {
                let name = respan(&name, span);
                Place::native(quote_spanned!(span=> (**#name #call.get())))
            }
            Some(Access::Captured(_)) => Place::native(
                self.captured(var, &[], span)
                    .unwrap_or_else(|| ident.to_token_stream()),
            ),
        }
    }

    pub(super) fn captured(&self, var: VarId, path: &[Step], span: Span) -> Option<TokenStream> {
        let Some(Access::Captured(parts)) = self.access.get(&var) else {
            return None;
        };
        let (_, tokens) = parts.iter().find(|(part, _)| part == path)?;
        let at_use = |mut token: proc_macro2::TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        Some(group(
            Delimiter::Parenthesis,
            span,
            tokens.clone().into_iter().map(at_use).collect(),
        ))
    }

    /// Lowers `expr` as a place that is used at once.
    pub(super) fn place(&mut self, expr: &Expr, how: Use, cx: Cx) -> Place {
        self.place_in(expr, how, cx.operand(), None)
    }

    /// `extended` is the scope to which a `let` extends the temporary at the root of the place.
    pub(super) fn place_in(
        &mut self,
        expr: &Expr,
        how: Use,
        cx: Cx,
        extended: Option<ScopeId>,
    ) -> Place {
        let place = self.unexposed_place(
            expr,
            how,
            cx,
            Keep {
                extended,
                held: None,
            },
        );
        self.used(place, how)
    }

    fn used(&mut self, place: Place, how: Use) -> Place {
        if let (Some(slot), Use::Shared | Use::Unique | Use::Receiver) = (place.within, how) {
            self.expose(slot);
        }
        place
    }

    /// Lowers a place that is used only after a suspension, perhaps more than once. Its operands
    /// are evaluated now. Its dereferences and indexings happen late, so rustc is asked to confirm
    /// that they are the standard library's, which no one can observe.
    pub(super) fn held_place(&mut self, expr: &Expr, how: Use, cx: Cx) -> Place {
        self.checked_place(expr, how, cx, Self::quiet_derefs)
    }

    /// Lowers a field, an element or a target that is called as a suspending closure. The switch
    /// reaches it by shared reference, where the shadow may take a unique one, so both have to
    /// lead to the same value.
    pub(super) fn called_place(&mut self, expr: &Expr, cx: Cx) -> Place {
        self.checked_place(expr, Use::Shared, cx, |place, span| {
            quote_spanned!(span=> if false { __rt::derefs(&raw const #place).same().same().same().same().end(); })
        })
    }

    fn checked_place(&mut self, expr: &Expr, how: Use, cx: Cx, check: Check) -> Place {
        let cx = cx.operand().before_suspension(true);
        let place = self.unexposed_place(
            expr,
            how,
            cx,
            Keep {
                extended: None,
                held: Some(check),
            },
        );
        self.used(place, how)
    }

    /// Has rustc confirm that no `Deref` of the user's is on the way from `place`.
    pub(super) fn quiet_derefs(place: &TokenStream, span: Span) -> TokenStream {
        quote_spanned!(span=> if false { let _ = __rt::derefs(&raw const #place).quiet().quiet().quiet().quiet(); })
    }

    fn unexposed_place(&mut self, expr: &Expr, how: Use, cx: Cx, keep: Keep) -> Place {
        let span = expr.span;
        if self.closures > 0
            && let Some((var, path)) = expr.local_place()
            && let Some(tokens) = self.captured(var, &path, expr.root().0.span)
        {
            return Place::native(tokens);
        }
        match &expr.kind {
            Kind::Local(var, ident) => self.var_place(*var, ident),
            Kind::Paren(inner) => {
                let place = self.unexposed_place(inner, how, cx, keep);
                Place {
                    tokens: group(Delimiter::Parenthesis, span, place.tokens),
                    ..place
                }
            }
            Kind::Field(base, member) => {
                let base = self.base(base, how, cx, keep);
                let tokens = &base.tokens;
                let tokens = quote_spanned!(span=> #tokens.#member);
                base.project(tokens, Some(Projection::Field(member.clone())))
            }
            Kind::Deref(base) => {
                let base = self.base(base, how, cx, keep);
                let tokens = &base.tokens;
                let tokens = quote_spanned!(span=> *#tokens);
                base.project(tokens, Some(Projection::Deref))
            }
            Kind::Index(base, index) => self.element(base, index, span, how, cx, keep),
            _ => self.temporary(expr, how, cx, keep),
        }
    }

    /// The place that a field, a dereference or an index starts from.
    fn base(&mut self, base: &Expr, how: Use, cx: Cx, keep: Keep) -> Place {
        let mut place = self.unexposed_place(base, how, cx.operand(), keep);
        if matches!(base.without_parens().kind, Kind::Local(var, _) if self.var(var).class == Class::Reference)
        {
            place.within = None;
        }
        if let Some(check) = keep.held {
            self.emit(check(&place.tokens, base.span));
        }
        place
    }

    fn element(
        &mut self,
        base: &Expr,
        index: &Expr,
        span: Span,
        how: Use,
        cx: Cx,
        keep: Keep,
    ) -> Place {
        let base_cx = cx.before_suspension(index.suspends);
        let whole = !base.without_parens().is_place()
            || matches!(base.without_parens().kind, Kind::Local(..));
        let mut base = if !index.suspends
            || keep.held.is_some()
            || whole
            || matches!(how, Use::Receiver | Use::Matched)
        {
            let late = index.suspends.then_some(Self::quiet_derefs as Check);
            self.base(
                base,
                how,
                base_cx,
                Keep {
                    held: late.or(keep.held),
                    ..keep
                },
            )
        } else {
            let unique = matches!(how, Use::Unique | Use::Write);
            let place = self
                .place_in(
                    base,
                    if unique { Use::Unique } else { Use::Shared },
                    base_cx.operand(),
                    keep.extended,
                )
                .tokens;
            let reference = self.keep(if unique {
                code!(&mut #place)
            } else {
                code!(&#place)
            });
            Place::native(code!((*#reference)))
        };
        let mut index = self.value(index, cx.operand());
        let tokens = std::mem::take(&mut base.tokens);
        if keep.held.is_some() {
            let slot = self.generated_slot("index", Role::Local, cx.temps);
            let handle = self.handle(slot);
            let stored = self.slot_place(slot, handle.clone()).tokens;
            self.emit(code!(#handle.set(#index);));
            index = code!(__rt::Clone::clone(&#stored));
            // A bounds check fails now, as it would have.
            self.emit(quote_spanned!(span=> __rt::quiet_index(&raw const #tokens); let _ = &#tokens[#index];));
        }
        let index = group(Delimiter::Bracket, span, index);
        base.project(code!(#tokens #index), None)
    }

    /// A value where a place is needed.
    fn temporary(&mut self, expr: &Expr, how: Use, cx: Cx, keep: Keep) -> Place {
        let Some(scope) = keep
            .extended
            .or((cx.spill != Spill::No).then_some(cx.temps))
        else {
            return Place::native(self.value(expr, cx));
        };
        if let Kind::Atom(path, Atom::Item) = &expr.kind {
            // A static is a place. A constant is a temporary, so rustc has to confirm that it is
            // one that can be promoted, which has no destructor.
            if !self.around.is_unsafe() && how != Use::Unique {
                self.statement
                    .checks
                    .extend(quote_spanned!(expr.span=> if false { __rt::lasting(&#path); }));
            }
            return Place::native(path.clone());
        }
        let changed = matches!(how, Use::Unique | Use::Write);
        if !changed && constant(expr) == Constant::Plain {
            return Place::native(self.value(expr, cx));
        }
        let slot = self.temporary_slot(expr, scope);
        let handle = self.handle(slot);
        let filled = if let Some(call) = expr.suspending_call() {
            self.call_into(expr, call, slot, cx);
            handle
        } else {
            let value = self.value(expr, cx);
            if keep.held.is_some() {
                self.emit(code!(#handle.set(#value);));
                handle
            } else {
                code!(#handle.with(#value))
            }
        };
        self.declare_now(slot);
        if takes_lock(expr, true) {
            self.guards.insert(slot, expr.id);
        }
        self.slot_place(slot, filled)
    }

    pub(super) fn temporary_slot(&mut self, expr: &Expr, scope: ScopeId) -> SlotId {
        let has = |test: fn(&Kind) -> bool| expr.any(&|inner| test(&inner.kind));
        let borrows_and_calls = || {
            has(|kind| {
                matches!(
                    kind,
                    Kind::Operation(Operation {
                        form: Form::Borrow,
                        ..
                    })
                )
            }) && has(
                |kind| matches!(kind, Kind::Call(call) if !matches!(call.callee, Callee::Constructor(_))),
            )
        };
        let is_method_call =
            matches!(&expr.kind, Kind::Call(call) if matches!(call.callee, Callee::Method(..)));
        if !is_method_call
            && !expr.suspends
            && !has(|kind| matches!(kind, Kind::Local(..)))
            && !borrows_and_calls()
        {
            self.shared.notes.unpromoted.insert(expr.id);
        }
        self.generated_slot("temp", Role::Local, scope)
    }

    /// Moves or copies the value out of a place.
    pub(super) fn take(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        if let Kind::Local(var, ident) = &expr.kind
            && let Some(Access::Slot(slot)) = self.access.get(var)
        {
            self.guards.remove(slot);
            let handle = respan(&self.machine.slots[slot.0].name, ident.span());
            return quote_spanned!(ident.span()=> #handle.take());
        }
        let place = self.place(expr, Use::Value, cx);
        match place.root {
            Some(root) if !self.shared.liveness.later(expr).overlaps => {
                let (flag, place) = (self.value_flag(&root), place.tokens);
                quote_spanned!(expr.span=> #flag.take(&raw const #place))
            }
            _ => place.tokens,
        }
    }

    /// The flag that says whether the part at `root` has been moved out as a value.
    pub(super) fn value_flag(&mut self, root: &Root) -> Ident {
        let spelling = |path: &[Projection]| project(TokenStream::new(), path).to_string();
        let known = self.machine.slots[root.slot.0]
            .parts
            .iter()
            .find_map(|part| match &part.how {
                Moved::Value(flag)
                    if part.path.len() == root.path.len()
                        && spelling(&part.path) == spelling(&root.path) =>
                {
                    Some(flag.clone())
                }
                _ => None,
            });
        known.unwrap_or_else(|| {
            let flag = self.flag(root.slot);
            self.add_part(root, Vec::new(), false, Moved::Value(flag.clone()));
            flag
        })
    }

    pub(super) fn flag(&mut self, slot: SlotId) -> Ident {
        let stem = format!("{}moved", self.machine.slots[slot.0].name);
        self.fresh_handle(&stem, Span::mixed_site())
    }

    pub(super) fn add_part(&mut self, root: &Root, below: Vec<Step>, from_end: bool, how: Moved) {
        let imports = if matches!(how, Moved::Bindings(..) | Moved::Update(..)) {
            self.imports()
        } else {
            TokenStream::new()
        };
        let part = Part {
            path: root.path.clone(),
            below,
            from_end,
            how,
            context: (imports, self.around.is_unsafe()),
        };
        self.machine.slots[root.slot.0].parts.push(part);
    }
}
