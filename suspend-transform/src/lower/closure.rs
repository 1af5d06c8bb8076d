//! Plain closures and `async` blocks that capture slots.
//!
//! The closure is made in a block that first binds what it captures. A `move` closure takes the
//! values, and its body stays as written. Any other borrows through `**x`, so rustc picks shared or
//! unique captures field by field, and takes only what it certainly uses as a value.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use super::{Access, Cx, Lowerer};
use crate::analyse::{PlaceUse, by_variable, uses_of_outer};
use crate::machine::steps;
use crate::model::*;
use crate::tokens::{code, is_2024, is_punct};

/// What comes before a closure.
#[derive(Default)]
pub struct Prelude {
    /// Patterns and the values that they take from slots.
    pub taken: Vec<(TokenStream, TokenStream)>,
    pub borrowed: TokenStream,
    /// The variables' access outside the closure.
    outside: Vec<(VarId, Access)>,
}

impl Lowerer<'_, '_> {
    /// If `held`, the captures are taken now, and the tokens make the closure after a suspension.
    pub(super) fn closure(&mut self, expr: &Expr, held: bool) -> TokenStream {
        let ambiguous = self.ambiguous_capture(expr).filter(|_| !held);
        let Some((var, members, root)) = ambiguous else {
            return self.closure_with(expr, held, None);
        };
        let Some(start) = self.stand_in_for(&root, &members, None, code!(route_or_whole)) else {
            return self.closure_with(expr, held, None);
        };
        self.expose(root.slot);
        let inside = Access::Captured(vec![(steps(&members), code!(this_.0 #(.#members)*))]);
        let outside = self.access.insert(var, inside);
        let closure = self.closure_with(expr, held, Some(var));
        self.access.extend(outside.map(|access| (var, access)));
        let bound = self.via(start, Default::default(), code!(), closure);
        code!(#bound.with(()))
    }

    /// The closure after its prelude. `settled` is a variable that needs none.
    fn closure_with(&mut self, expr: &Expr, held: bool, settled: Option<VarId>) -> TokenStream {
        let mut prelude = Prelude::default();
        let closure = match &expr.kind {
            Kind::Closure(it) => self.plain_closure(expr, it, settled, &mut prelude),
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

    pub(super) fn rebind(&mut self, var: VarId, inside: Option<Access>, prelude: &mut Prelude) {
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
            inside = Some(Access::Renamed(name.clone()));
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

    fn plain_closure(
        &mut self,
        expr: &Expr,
        it: &Closure,
        settled: Option<VarId>,
        prelude: &mut Prelude,
    ) -> TokenStream {
        let (mut forced, mut last_lines) = (TokenStream::new(), TokenStream::new());
        let mut captured = by_variable(uses_of_outer(&it.body, it.first_var));
        for (var, uses) in &mut captured {
            let (var, declared) = (*var, self.var(*var));
            if settled == Some(var)
                || matches!(self.access.get(&var), None | Some(Access::Renamed(_)))
            {
                continue;
            }
            if declared.owns_nothing() {
                // A `move` closure takes a reference, and not the fields behind it.
                uses.iter_mut()
                    .filter(|one| one.recaptured)
                    .for_each(|one| one.fields.clear());
            } else if self.closures == 0 {
                self.refuse_splits(it, var, uses, prelude);
            }
            if it.is_move {
                self.capture_by_move(expr, var, uses, prelude);
            } else if self.closures == 0 {
                self.capture_by_use(var, uses, &it.body, prelude);
            }
            // A macro may not use a name that it mentions, and a pattern may not use all of it.
            for one in uses
                .iter()
                .filter(|one| one.expr.is_none() || it.is_move && one.how == Use::Matched)
            {
                let (name, fields) = (&declared.ident, it.is_move.then(|| one.field_tokens()));
                forced.extend(code!(let _ = &#name #fields;));
                if it.is_move {
                    let place = self.var_place(var, name).tokens;
                    last_lines.extend(code!(let _ = &#place #fields;));
                }
            }
        }
        if !forced.is_empty() {
            self.shared.notes.before.insert(expr.id, forced);
        }
        let first_lines = match it.is_move {
            true => TokenStream::new(),
            false => self.in_capture_order(&captured),
        };

        self.closures += 1;
        let body = self.value(&it.body, Cx::NATIVE);
        self.closures -= 1;
        let mut head = it.head.clone();
        if !it.is_move && (settled.is_some() || !prelude.outside.is_empty()) && !is_2024(expr.span)
        {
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
        if !last_lines.is_empty() {
            // Captures are dropped in the order of their first uses, so these come last.
            quote_spanned!(expr.span=> #head { if true { #body } else { #last_lines __rt::unreachable() } })
        } else if first_lines.is_empty() {
            quote!(#head #body)
        } else {
            quote_spanned!(expr.span=> #head { #first_lines #body })
        }
    }

    /// rustc drops captures in the order in which their variables are first used. Where one has
    /// come to stand under several names, or is taken ahead of an inner closure, these statements
    /// keep that order.
    fn in_capture_order(&mut self, captured: &[(VarId, Vec<PlaceUse>)]) -> TokenStream {
        let is_borrowed =
            |tokens: &TokenStream| is_punct(tokens.clone().into_iter().next().as_ref(), '*');
        let (mut owned, mut is_reordered) = (Vec::new(), false);
        for (var, uses) in captured {
            if let Some(Access::Captured(parts)) = self.access.get(var) {
                let is_outermost = self.closures == 0;
                is_reordered |=
                    is_outermost && parts.len() > 1 || uses.iter().any(|one| one.recaptured);
                let is_used =
                    |part: &[Step]| is_outermost || uses.iter().any(|one| one.path() == part);
                let parts = parts
                    .iter()
                    .filter(|(part, _)| is_used(part))
                    .map(|(_, tokens)| tokens.clone());
                owned.extend(parts.filter(|it| !is_borrowed(it)));
                continue;
            }
            let is_moved = |one: &&PlaceUse| {
                matches!(one.how, Use::Value | Use::Receiver)
                    && one
                        .expr
                        .is_some_and(|it| it.root().1.len() == one.fields.len())
            };
            if let Some(one) = uses.iter().find(is_moved) {
                let place = self.var_place(*var, &self.var(*var).ident).tokens;
                owned.push([place, one.field_tokens()].into_iter().collect());
            }
        }
        let is_needed = is_reordered && owned.len() > 1;
        if is_needed {
            code!(#(let _ = &#owned;)*)
        } else {
            TokenStream::new()
        }
    }
}
