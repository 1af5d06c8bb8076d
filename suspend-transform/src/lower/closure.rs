//! Plain closures and `async` blocks that capture slots.
//!
//! The closure is made in a block that first binds what it captures. A `move` closure takes the
//! values, and its body stays as written. Any other borrows through `**x`, so rustc picks shared or
//! unique captures field by field, and takes only what it certainly uses as a value.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

use super::stand_in::mirror;
use super::{Access, Cx, Lowerer};
use crate::analyse::{PlaceUse, by_variable, uses_of_outer};
use crate::model::*;
use crate::tokens::{code, is_2024, name_of};

/// What comes before a closure.
#[derive(Default)]
pub struct Prelude {
    /// Patterns and the values that they take from slots.
    taken: Vec<(TokenStream, TokenStream)>,
    borrowed: TokenStream,
    /// The variables' access outside the closure.
    outside: Vec<(VarId, Access)>,
}

impl Lowerer<'_, '_> {
    /// If `held`, the captures are taken now, and the tokens make the closure after a suspension.
    pub(super) fn closure(&mut self, expr: &Expr, held: bool) -> TokenStream {
        let mut prelude = Prelude::default();
        let closure = match &expr.kind {
            Kind::Closure(it) => self.plain_closure(expr, it, &mut prelude),
            Kind::Suspending(it) => self.suspending(expr, it, &mut prelude),
            _ => TokenStream::new(),
        };
        self.access.extend(prelude.outside);
        let (patterns, values): (Vec<_>, Vec<_>) = prelude.taken.into_iter().unzip();
        let borrowed = prelude.borrowed;
        if held && !values.is_empty() {
            let values = self.keep(code!((#(#values,)*)));
            code!(({ let (#(#patterns,)*) = #values; #borrowed #closure }))
        } else if values.is_empty() && borrowed.is_empty() {
            closure
        } else {
            code!(({ #(let #patterns = #values;)* #borrowed #closure }))
        }
    }

    fn rebind(&mut self, var: VarId, inside: Option<Access>, prelude: &mut Prelude) {
        let outside = match inside {
            Some(access) => self.access.insert(var, access),
            None => self.access.remove(&var),
        };
        prelude.outside.extend(outside.map(|access| (var, access)));
    }

    /// Binds a native local to `value`, to stand for `var` in a `move` closure.
    pub(super) fn move_in(&mut self, var: VarId, value: TokenStream, prelude: &mut Prelude) {
        let mut name = self.var(var).ident.clone();
        let mut inside = None;
        if self.var(var).is_self() {
            name = self.fresh("self", name.span());
            inside = Some(Access::Captured(vec![(Vec::new(), name.to_token_stream())]));
        }
        prelude.taken.push((code!(mut #name), value));
        self.rebind(var, inside, prelude);
    }

    /// Moves or copies all of a variable that is not native.
    pub(super) fn take_var(&mut self, var: VarId) -> TokenStream {
        let it = self.var(var);
        match self.access.get(&var) {
            Some(Access::Slot(slot)) => {
                let handle = self.handle(*slot);
                code!(#handle.take())
            }
            Some(Access::Borrowed(name, call)) if it.owns_nothing() => code!(#name #call.take()),
            _ => self.var_place(var, &it.ident).tokens,
        }
    }

    fn plain_closure(&mut self, expr: &Expr, it: &Closure, prelude: &mut Prelude) -> TokenStream {
        let (mut forced, mut forced_here) = (TokenStream::new(), Vec::new());
        for (var, uses) in by_variable(uses_of_outer(&it.body, it.first_var)) {
            if self.is_native(var) {
                continue;
            }
            // A macro may not use a name that it mentions, and a pattern may not use all of it.
            let uncertain = uses
                .iter()
                .filter(|one| one.expr.is_none() || it.is_move && one.how == Use::Matched);
            for one in uncertain {
                let (name, fields) = (
                    &self.var(var).ident,
                    if it.is_move {
                        one.field_tokens()
                    } else {
                        quote!()
                    },
                );
                forced.extend(code!(let _ = &#name #fields;));
                forced_here.extend(it.is_move.then_some((var, fields)));
            }
            if it.is_move {
                self.capture_by_move(expr, var, &uses, prelude);
            } else if self.closures == 0 {
                self.capture_by_use(var, &uses, prelude);
            }
        }
        let forced_here = forced_here.into_iter().map(|(var, fields)| {
            let place = self.var_place(var, &self.var(var).ident).tokens;
            code!(let _ = &#place #fields;)
        });
        let forced_here: TokenStream = forced_here.collect();
        if !forced.is_empty() {
            self.shared.notes.captures.insert(expr.id, forced);
        }

        self.closures += 1;
        let body = self.value(&it.body, Cx::NATIVE);
        self.closures -= 1;
        let mut head = it.head.clone();
        if !prelude.borrowed.is_empty() && !is_2024(expr.span) {
            // Before 2021 a closure would capture `x` itself, which ends with this block.
            head = (head.into_iter().enumerate())
                .map(|(index, mut token): (usize, TokenTree)| {
                    if index == 0 {
                        token.set_span(Span::mixed_site().located_at(token.span()));
                    }
                    token
                })
                .collect();
        }
        if forced_here.is_empty() {
            quote!(#head #body)
        } else {
            quote_spanned!(expr.span=> #head { #forced_here #body })
        }
    }

    fn capture_by_move(
        &mut self,
        expr: &Expr,
        var: VarId,
        uses: &[PlaceUse],
        prelude: &mut Prelude,
    ) {
        let it = self.var(var);
        if it.owns_nothing() || uses.iter().any(|one| one.fields.is_empty()) {
            let value = self.take_var(var);
            return self.move_in(var, value, prelude);
        }
        let mut members = Vec::new();
        for member in uses.iter().map(|one| &one.fields[0]) {
            if members
                .iter()
                .all(|known| Step::field(known) != Step::field(member))
            {
                members.push(member.clone());
            }
        }
        let root = self.var_place(var, &it.ident).root;
        let value = root.and_then(|root| {
            let flag = self.fields_flag(&root, members.clone())?;
            let fields: Vec<_> = members
                .iter()
                .map(|member| (member, code!(#flag.take_part(&raw const whole.#member))))
                .collect();
            let (handle, mirror, whole) = (root.handle, mirror(&fields)?, code!(whole));
            let paths = uses.iter().map(PlaceUse::field_tokens);
            let probe = quote_spanned!(expr.span=> move || { #(let _ = &#whole #paths;)* });
            Some(code!(#handle.fields().capture(|whole| #mirror, |whole| #probe)))
        });
        let value = value.unwrap_or_else(|| {
            let message = format!("#[suspend] cannot tell which parts of `{}` this `move` closure captures: bind them with `let` before the closure", it.ident);
            self.refuse(expr.span, &message)
        });
        self.move_in(var, value, prelude);
    }

    fn capture_by_use(&mut self, var: VarId, uses: &[PlaceUse], prelude: &mut Prelude) {
        let it = self.var(var);
        let path_of = |one: &PlaceUse| {
            if one.expr.is_some() {
                one.path()
            } else {
                Vec::new()
            }
        };
        let whole = self.var_place(var, &it.ident);
        whole.within.into_iter().for_each(|slot| self.expose(slot));
        let mut parts: Vec<(Vec<Step>, TokenStream)> = Vec::new();
        for one in uses {
            let path = one.path();
            let is_last = one
                .expr
                .is_some_and(|place| !self.shared.liveness.later(place).overlaps);
            let has_wider = uses
                .iter()
                .any(|other| path_of(other).len() < path.len() && overlap(&path_of(other), &path));
            let movable = whole.root.is_some()
                || it.class == Class::Reference && path.is_empty() && whole.within.is_some();
            if one.how != Use::Value
                || !one.direct
                || !is_last
                || has_wider
                || !movable
                || parts.iter().any(|(known, _)| *known == path)
            {
                continue;
            }
            let take = match whole.root.clone().filter(|_| !path.is_empty()) {
                Some(mut root) => {
                    root.path = one
                        .fields
                        .iter()
                        .cloned()
                        .map(crate::machine::Projection::Field)
                        .collect();
                    let flag = self.value_flag(&root);
                    code!(|part| #flag.take_part(part))
                }
                None => {
                    let value = self.take_var(var);
                    code!(|_| #value)
                }
            };
            let (name, place, fields) = (
                self.fresh(&name_of(&it.ident), Span::mixed_site()),
                &whole.tokens,
                one.field_tokens(),
            );
            let changed = uses.iter().any(|other| {
                overlap(&other.path(), &path)
                    && matches!(
                        other.how,
                        Use::Unique | Use::Write | Use::Receiver | Use::Matched
                    )
            });
            let method = if changed {
                code!(capture_mut)
            } else {
                code!(capture)
            };
            prelude.taken.push((
                code!(mut #name),
                code!(__rt::if_copy(&raw const #place #fields).#method(#take)),
            ));
            parts.push((path, code!(#name.0)));
        }
        let is_taken =
            |one: &PlaceUse| parts.iter().any(|(part, _)| path_of(one).starts_with(part));
        if !uses.iter().all(is_taken) {
            let name = self.fresh(&name_of(&it.ident), Span::mixed_site());
            prelude.borrowed.extend(match self.access.get(&var) {
                Some(Access::Borrowed(handle, call)) => {
                    code!(let mut #name = #handle #call; let #name = #name.get();)
                }
                _ => {
                    let handle = whole.within.map(|slot| self.handle(slot));
                    code!(let #name = #handle.get();)
                }
            });
            parts.push((Vec::new(), code!(**#name)));
        }
        self.rebind(var, Some(Access::Captured(parts)), prelude);
    }
}
