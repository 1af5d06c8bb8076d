//! Patterns that move out of slots.
//!
//! A pattern cannot move out of a slot, so where it might, it is first tested in a guard. There its
//! bindings are the matched places themselves, which are read out and flagged as moved:
//!
//! ```text
//! let (a, _) = pair;    let (a,) = 'parts: { match **pair_.get() {
//!                           (a, _) if break 'parts (pair_moved_.take_part(&a),) => ..
//! ```

use super::place::{Place, Root};
use super::{Cx, Lowerer};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, either};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashMap;
use syn::Pat;

/// A replay has a branch for each combination of the constructors inside one variant.
const MAX_GROUPS: usize = 6;

/// The path to a constructor in a pattern, and the bindings directly in it with their flags.
type Group<'a> = (&'a [PatternStep], Vec<(Ident, Ident)>);

/// How sure it is that a match takes its place apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Odds {
    /// There is one pattern, which is reached and matches on every path that stays in the scope.
    Certain,
    /// One of the patterns matches, if they are reached.
    Exhaustive,
    /// There is one pattern, which may fail.
    Refutable,
}

/// An arm as rustc will see it: the pattern, and a guard with the variables that it binds.
pub struct Test<'a> {
    pub pattern: &'a Pattern,
    pub guard: Option<TokenStream>,
    pub guard_bindings: Vec<&'a Binding>,
}

impl<'a> Test<'a> {
    fn of(pattern: &'a Pattern) -> Self {
        Self {
            pattern,
            guard: None,
            guard_bindings: Vec::new(),
        }
    }

    fn written(&self) -> TokenStream {
        let (pattern, guard) = (self.pattern, self.guard.iter());
        quote!(#pattern #(if #guard)*)
    }
}

fn constructor(pat: &Pat) -> Option<String> {
    match pat {
        Pat::Struct(it) => Some(it.path.to_token_stream().to_string()),
        Pat::TupleStruct(it) => Some(it.path.to_token_stream().to_string()),
        _ => None,
    }
}

/// Has rustc refuse to move elements with destructors out of an array. Where that may or may not
/// have happened, it drops the array in an order that depends on its own analysis of the flow.
fn refuse_elements(pattern: &Pattern, takers: &mut HashMap<String, TokenStream>) {
    for leaf in pattern.leaves() {
        if leaf.path.iter().any(|step| step.in_array) {
            let refusing = quote_spanned!(leaf.ident.span()=> __rt::Element);
            takers.insert(leaf.ident.to_string(), refusing);
        }
    }
}

impl Lowerer<'_, '_> {
    /// Lowers what `patterns` are matched against. It has a root only if they may move out of it.
    pub(super) fn scrutinee(
        &mut self,
        expr: &Expr,
        patterns: &[&Pattern],
        cx: Cx,
        extended: Option<ScopeId>,
    ) -> Place {
        let leaves_nothing = patterns.iter().all(|pattern| pattern.leaves_nothing());
        self.matched_place(expr, patterns, leaves_nothing, cx, extended)
    }

    /// The scrutinee of an `if let` before edition 2024, which outlives a test that fails.
    pub(super) fn lasting_scrutinee(&mut self, expr: &Expr, pattern: &Pattern, cx: Cx) -> Place {
        self.matched_place(expr, &[pattern], false, cx, None)
    }

    fn matched_place(
        &mut self,
        expr: &Expr,
        patterns: &[&Pattern],
        leaves_nothing: bool,
        cx: Cx,
        extended: Option<ScopeId>,
    ) -> Place {
        let has_ref = patterns.iter().any(|pattern| pattern.has_ref());
        let is_consumed = expr.is_borrow() || leaves_nothing;
        let is_reference = matches!(expr.without_parens().kind, Kind::Local(var, _) if self.var(var).class == Class::Reference);
        if !has_ref && (is_consumed && !expr.is_place() || is_reference && self.copyable(expr)) {
            return Place::native(self.value_at_once(expr, cx));
        }
        let is_unique = patterns.iter().any(|pattern| pattern.any(|pat| matches!(pat, Pat::Ident(it) if it.by_ref.is_some() && it.mutability.is_some())));
        let how = if is_unique { Use::Unique } else { Use::Matched };
        let mut place = self.place_in(expr, how, cx, extended);
        place
            .within
            .into_iter()
            .filter(|_| has_ref)
            .for_each(|slot| self.expose(slot));
        place
            .root
            .take_if(|_| self.shared.liveness.later(expr).covers);
        place
    }

    /// An equivalent scrutinee and arms that move nothing out of a slot.
    pub(super) fn extract(
        &mut self,
        place: Place,
        tests: &[Test],
        odds: Odds,
    ) -> (TokenStream, Vec<TokenStream>) {
        let refutable = odds == Odds::Refutable;
        let has_macro = |test: &&Test| test.pattern.any(|pat| matches!(pat, Pat::Macro(_)));
        if let Some(test) = tests
            .iter()
            .find(has_macro)
            .filter(|_| place.root.is_some())
        {
            self.refuse_macro_pattern(test.pattern);
        }
        let moves = |test: &Test| test.pattern.bindings.iter().any(|binding| !binding.by_ref);
        let Some(root) = place.root.filter(|_| tests.iter().any(moves)) else {
            return (place.tokens, tests.iter().map(Test::written).collect());
        };
        let mut names: Vec<_> = tests
            .iter()
            .filter_map(|test| constructor(&test.pattern.syntax))
            .collect();
        names.dedup();
        let is_unit = |test: &Test| {
            matches!(test.pattern.syntax, Pat::Path(_) | Pat::Ident(_))
                && test.pattern.bindings.is_empty()
        };
        let is_enum = names.len() > 1 || tests.iter().any(is_unit);

        let (mut arms, mut patterns) = (TokenStream::new(), Vec::new());
        for (index, test) in tests.iter().enumerate() {
            let wrap = |tuple| {
                if refutable {
                    code!(__rt::Some(#tuple))
                } else {
                    either(index, tests.len(), tuple)
                }
            };
            let bindings = || {
                test.pattern
                    .bindings
                    .iter()
                    .chain(test.guard_bindings.iter().copied())
            };
            let names = bindings().map(|Binding { ident, mutable, .. }| {
                if *mutable {
                    code!(mut #ident)
                } else {
                    quote!(#ident)
                }
            });
            patterns.push(wrap(code!((#(#names,)*))));
            self.confirm_constants(test.pattern);
            for alternative in self.alternatives(test.pattern, false) {
                let mut takers = self.takers(&root, &alternative, is_enum);
                if odds != Odds::Certain {
                    refuse_elements(&alternative, &mut takers);
                }
                let values =
                    test.pattern
                        .bindings
                        .iter()
                        .map(|Binding { ident, by_ref, .. }| {
                            match takers.remove(&ident.to_string()) {
                                None if *by_ref => code!(__rt::detach(&#ident)),
                                Some(taker) => code!(#taker.take_part(&#ident)),
                                None => code!(__rt::read(&#ident)),
                            }
                        });
                let extra = test.guard_bindings.iter().map(|binding| &binding.ident);
                let (parts, guard) = (wrap(code!((#(#values,)* #(#extra,)*))), test.guard.iter());
                let guard = if test.guard_bindings.is_empty() {
                    code!(#((#guard) &&)*)
                } else {
                    code!(#(#guard &&)*)
                };
                arms.extend(
                    code!(#alternative if #guard break 'parts #parts => __rt::unreachable(),),
                );
            }
        }
        let (place, otherwise) = (
            place.tokens,
            if refutable {
                code!(__rt::None)
            } else {
                code!(__rt::unreachable())
            },
        );
        (
            code!(('parts: { match #place { #arms _ => #otherwise } })),
            patterns,
        )
    }

    pub(super) fn extract_one(
        &mut self,
        place: Place,
        pattern: &Pattern,
        odds: Odds,
    ) -> (TokenStream, TokenStream) {
        let (scrutinee, patterns) = self.extract(place, &[Test::of(pattern)], odds);
        (quote!(#(#patterns)*), scrutinee)
    }

    pub(super) fn refuse_macro_pattern(&mut self, pattern: &Pattern) {
        let span = syn::spanned::Spanned::span(&pattern.syntax);
        self.refuse(
            span,
            "#[suspend] cannot see what a macro in this pattern binds: write the pattern out",
        );
    }

    pub(super) fn alternatives(&mut self, pattern: &Pattern, all: bool) -> Vec<Pattern> {
        pattern.alternatives(all).unwrap_or_else(|| {
            let message = format!(
                "#[suspend] expands a pattern into at most {} alternatives: split this arm",
                Pattern::MAX_ALTERNATIVES
            );
            self.refuse(syn::spanned::Spanned::span(&pattern.syntax), &message);
            Vec::new()
        })
    }

    /// Has rustc confirm that the capitalised names in a pattern bind nothing.
    pub(super) fn confirm_constants(&mut self, pattern: &Pattern) {
        for name in &pattern.constants {
            let check = Template::new(self.imports())
                .fill([quote_spanned!(name.span()=> { use #name as _; })]);
            self.statement.checks.extend(check);
        }
    }

    /// For each binding that may move, what records the move: a flag, or the slot itself.
    pub(super) fn takers(
        &mut self,
        root: &Root,
        pattern: &Pattern,
        is_enum: bool,
    ) -> HashMap<String, TokenStream> {
        let leaves = pattern.leaves();
        let may_be_refilled = !self.machine.slots[root.slot.0].assigned.is_empty()
            && !is_enum
            && !leaves
                .iter()
                .all(|leaf| leaf.path.first().is_none_or(|step| step.in_enum));
        if root.path.is_empty() && pattern.is_total() && !may_be_refilled {
            return leaves
                .iter()
                .map(|leaf| (leaf.ident.to_string(), self.handle(root.slot)))
                .collect();
        }
        // Bindings inside one variant are replayed together, since a second match could not read it.
        let mut takers = HashMap::new();
        let mut sites: Vec<(&[PatternStep], Vec<Group>)> = Vec::new();
        for leaf in &leaves {
            let flag = self.flag(root.slot);
            takers.insert(leaf.ident.to_string(), flag.to_token_stream());
            let variant = leaf.path.iter().position(|step| step.in_enum || is_enum);
            let (site, parent) = (
                &leaf.path[..variant.unwrap_or(leaf.path.len())],
                &leaf.path[..leaf.path.len().saturating_sub(1)],
            );
            if sites.last().is_none_or(|(known, _)| *known != site) {
                sites.push((site, Vec::new()));
            }
            let Some((_, groups)) = sites.last_mut() else {
                continue;
            };
            match groups.iter_mut().find(|(known, _)| *known == parent) {
                Some((_, group)) => group.push((leaf.ident.clone(), flag)),
                None => groups.push((parent, vec![(leaf.ident.clone(), flag)])),
            }
        }
        for (site, groups) in sites {
            if groups.len() > MAX_GROUPS {
                self.refuse(syn::spanned::Spanned::span(&pattern.syntax), "this pattern takes a local apart in too many places for #[suspend]: match in two steps");
                continue;
            }
            let (below, from_end) = (
                site.iter().map(|it| it.step.clone()).collect(),
                site.iter().any(|it| it.from_end),
            );
            let groups = groups.into_iter().map(|(_, group)| group).collect();
            self.add_part(
                root,
                below,
                from_end,
                Moved::Bindings(pattern.clone(), groups),
            );
        }
        takers
    }
}
