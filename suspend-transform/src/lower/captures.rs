//! What a plain closure takes from slots, or borrows of them, before it is made.

use super::closure::Prelude;
use super::place::{Place, Root};
use super::stand_in::mirror;
use super::{Access, Lowerer};
use crate::analyse::{PlaceUse, patterns_on, splits};
use crate::machine::{Projection, project, steps};
use crate::model::*;
use crate::tokens::{code, name_of};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Member;

/// The fields and dereferences of a place without indices.
fn projections(place: &Expr) -> Vec<Projection> {
    match &place.kind {
        Kind::Paren(base) => projections(base),
        Kind::Field(base, member) => {
            [projections(base), vec![Projection::Field(member.clone())]].concat()
        }
        Kind::Deref(base) => [projections(base), vec![Projection::Deref]].concat(),
        _ => Vec::new(),
    }
}

/// What a `move` closure that uses `paths` captures of the value at `pointer`: a mirror of those
/// fields, or `all` of it if nothing can be moved out.
fn captured_fields(
    pointer: TokenStream,
    all: TokenStream,
    paths: &[(&[Member], &proc_macro2::Ident)],
) -> Option<TokenStream> {
    let mut fields: Vec<(&Member, TokenStream)> = Vec::new();
    for (path, flag) in paths {
        let member = path.first()?;
        if fields
            .iter()
            .any(|(known, _)| Step::field(known) == Step::field(member))
        {
            continue;
        }
        let below = paths
            .iter()
            .filter(|(other, _)| Step::field(&other[0]) == Step::field(member));
        let below: Vec<_> = below.map(|(other, flag)| (&other[1..], *flag)).collect();
        let pointer = code!(&raw const whole.#member);
        fields.push((
            member,
            match path.len() {
                1 => code!(#flag.take_part(#pointer)),
                _ => captured_fields(pointer, code!(|part| #flag.take_part(part)), &below)?,
            },
        ));
    }
    let mirror = mirror(&fields, code!(#[derive(__rt::Clone, __rt::Copy)]))?;
    Some(code!(__rt::route(#pointer).capture(#all, |whole| #mirror).chosen()))
}

/// A pointer whose target is `Copy` if those of all `pointers` are.
fn all_of(pointers: impl IntoIterator<Item = TokenStream>) -> Option<TokenStream> {
    let both = |first, second| code!(__rt::both(#first, #second));
    pointers.into_iter().reduce(both)
}

impl Lowerer<'_, '_> {
    /// Has rustc refuse a value with a destructor of which a `move` closure may take only a part,
    /// through a pattern.
    pub(super) fn refuse_splits(
        &mut self,
        it: &Closure,
        var: VarId,
        uses: &[PlaceUse],
        prelude: &mut Prelude,
    ) {
        for one in uses
            .iter()
            .filter(|one| (it.is_move || one.recaptured) && splits(&it.body, one))
        {
            let takes =
                |other: &PlaceUse| !other.is_matched() && (it.is_move || other.how == Use::Value);
            if !uses
                .iter()
                .any(|other| takes(other) && one.path().starts_with(&other.path()))
            {
                let (place, fields) = (
                    self.var_place(var, &self.var(var).ident).tokens,
                    one.field_tokens(),
                );
                prelude.taken.push((
                    code!(_),
                    code!(__rt::never_split(&raw const #place #fields)),
                ));
            }
        }
    }

    pub(super) fn capture_by_move(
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
        let mut paths: Vec<Vec<Member>> = Vec::new();
        for one in uses {
            if !paths
                .iter()
                .any(|known| one.path().starts_with(&steps(known)))
            {
                paths.retain(|known| !steps(known).starts_with(&one.path()));
                paths.push(one.fields.clone());
            }
        }
        if let Some(Access::Captured(_)) = self.access.get(&var) {
            return self.recapture(expr, var, &paths, prelude);
        }
        let value = self.var_place(var, &it.ident).root.and_then(|root| {
            // One flag serves for all, unless a field may be put back.
            let flags = match !it.assigned.is_empty() {
                true => paths
                    .iter()
                    .map(|path| self.fields_flag(&root, vec![path.clone()]))
                    .collect::<Option<Vec<_>>>()?,
                false => vec![self.fields_flag(&root, paths.clone())?; paths.len()],
            };
            let (handle, whole) = (root.handle, code!(whole));
            let flagged: Vec<_> = paths.iter().map(Vec::as_slice).zip(&flags).collect();
            let taken = captured_fields(
                code!(&raw const **#handle.get()),
                code!(|_| #handle.take()),
                &flagged,
            )?;
            let paths = paths.iter().map(|path| quote!(#(.#path)*));
            let probe =
                quote_spanned!(expr.span=> move || { #(let _ = &raw const #whole #paths;)* });
            Some(code!(#handle.captured(#taken, |whole| #probe)))
        });
        let value = value.unwrap_or_else(|| self.refuse_capture(expr, var));
        self.move_in(var, value, prelude);
    }

    pub(super) fn refuse_capture(&mut self, expr: &Expr, var: VarId) -> TokenStream {
        let name = &self.var(var).ident;
        let message = format!(
            "#[suspend] cannot tell how much of `{name}` this `move` closure captures: bind the fields with `let` before the closure"
        );
        self.refuse(expr.span, &message)
    }

    /// Moves fields on from a closure that has taken them one by one.
    pub(super) fn recapture(
        &mut self,
        expr: &Expr,
        var: VarId,
        paths: &[Vec<Member>],
        prelude: &mut Prelude,
    ) {
        let mut parts = Vec::new();
        for path in paths {
            let taken = (1..=path.len()).find_map(|length| {
                let (base, rest) = (
                    self.captured(var, &steps(&path[..length]), expr.span)?,
                    &path[length..],
                );
                Some(code!(#base #(.#rest)*))
            });
            let value = taken.unwrap_or_else(|| self.refuse_capture(expr, var));
            let name = self.fresh(&name_of(&self.var(var).ident), Span::mixed_site());
            prelude.taken.push((code!(mut #name), value));
            parts.push((steps(path), quote!(#name)));
        }
        self.rebind(var, Some(Access::Captured(parts)), prelude);
    }

    /// What a closure that uses `one` as a value takes the fields `unit` of `whole` from.
    pub(super) fn capture_source(
        &mut self,
        whole: &Place,
        one: &PlaceUse,
        unit: &[Member],
    ) -> Option<TokenStream> {
        let Some(root) = &whole.root else {
            let is_reference = self.var(one.var).class == Class::Reference && one.is_whole();
            return whole
                .within
                .filter(|_| is_reference)
                .map(|slot| self.handle(slot));
        };
        let flag =
            (one.direct && !one.recaptured && !unit.is_empty() && unit.len() == one.fields.len())
                .then(|| {
                    let path = unit.iter().cloned().map(Projection::Field).collect();
                    self.value_flag(&Root {
                        path,
                        ..root.clone()
                    })
                });
        let source = self.stand_in_for(root, unit, flag, code!(route_or_whole))?;
        if !one.recaptured || one.fields.is_empty() {
            return Some(source);
        }
        let (place, members) = (&whole.tokens, &one.fields);
        Some(code!({
            __rt::route(&raw const #place)#(.field(|it| &raw const it.#members))*.captured_alone();
            #source
        }))
    }

    /// A pointer whose target is `Copy` unless this use of `whole` moves something. It is never
    /// evaluated. `None` if the use is known to move nothing.
    fn moved_by(&self, whole: &Place, one: &PlaceUse, body: &Expr) -> Option<TokenStream> {
        let place = one
            .expr
            .filter(|place| !place.root().1.contains(&Step::Element))?;
        let later = self.shared.liveness.later(place);
        let value = match one.recaptured {
            true => [whole.tokens.clone(), one.field_tokens()]
                .into_iter()
                .collect(),
            false => project(whole.tokens.clone(), &projections(place)),
        };
        if one.how == Use::Value {
            let is_last = one.recaptured && !one.fields.is_empty() || !later.overlaps;
            return is_last.then(|| code!(&raw const #value));
        }
        if one.how != Use::Matched || later.covers || whole.root.is_none() || splits(body, one) {
            return None;
        }
        all_of(patterns_on(body, one).into_iter().filter_map(|pattern| {
            let names = pattern.bindings.iter().filter(|it| !it.by_ref);
            let moved = all_of(names.map(
                |Binding { ident, .. }| code!(__rt::if_reference(&raw const #ident).moved()),
            ))?;
            Some(code!({ loop {} match #value { #pattern => #moved, _ => loop {} } }))
        }))
    }

    pub(super) fn capture_by_use(
        &mut self,
        var: VarId,
        uses: &[PlaceUse],
        body: &Expr,
        prelude: &mut Prelude,
    ) {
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
        let mut units: Vec<(&[Member], &PlaceUse, Vec<TokenStream>)> = Vec::new();
        for one in uses {
            let is_split = |other: &PlaceUse| {
                one.path().starts_with(&other.path())
                    && other.fields.len() < one.fields.len()
                    && splits(body, other)
            };
            let moved = self.moved_by(&whole, one, body);
            let Some(moved) = moved.filter(|_| !uses.iter().any(is_split)) else {
                continue;
            };
            // The closure takes the widest place that it uses around a value that it moves.
            let around = uses
                .iter()
                .map(path_of)
                .filter(|other| one.path().starts_with(other));
            let unit = &one.fields[..around.map(|other| other.len()).min().unwrap_or(0)];
            match units.iter_mut().find(|it| steps(it.0) == steps(unit)) {
                Some((.., moves)) => moves.push(moved),
                None => units.push((unit, one, vec![moved])),
            }
        }
        let (mut parts, first): (Vec<(Vec<Step>, TokenStream)>, _) =
            (Vec::new(), prelude.taken.len());
        for (unit, one, moves) in units {
            let Some(source) = self.capture_source(&whole, one, unit) else {
                continue;
            };
            let name = self.fresh(&name_of(&it.ident), Span::mixed_site());
            let changes = |other: &PlaceUse| {
                overlap(&other.path(), &steps(unit))
                    && !matches!(other.how, Use::Shared | Use::Inspect)
            };
            let is_changed = uses
                .iter()
                .any(|other| changes(other) && (other.how != Use::Value || !other.is_whole()));
            let method = if is_changed {
                code!(capture_mut)
            } else {
                code!(capture)
            };
            let earlier = prelude.taken[first..]
                .iter()
                .filter_map(|(pattern, _)| pattern.clone().into_iter().last());
            let earlier = earlier.fold(
                code!(__rt::PhantomData::<()>),
                |rest, name| code!(__rt::and(&#name, #rest)),
            );
            let moved = all_of(moves);
            let probe = code!(__rt::if_copy(if false { #moved } else { __rt::null() }));
            prelude
                .taken
                .push((code!(mut #name), code!(#probe.#method(#source, #earlier))));
            parts.push((steps(unit), code!(#name.0 #(.#unit)*)));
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
