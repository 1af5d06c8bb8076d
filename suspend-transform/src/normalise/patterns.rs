//! Matching a place whose bindings may move parts out of a slot.

use proc_macro2::{Ident, TokenStream};
use syn::Pat;

use super::replayed_patterns::{groups, replay_arms};
use super::{KeepScope, Normaliser};
use crate::analyse::makes_temporary;
use crate::model::pattern::{any, children, children_mut, is_rest};
use crate::model::*;
use crate::normal::{Case, Check, Extract, Op, Replay};
use crate::tokens::{here, is_capitalised, is_one_of, name_of};

const TOO_MANY_ALTERNATIVES: &str =
    "#[suspend] takes at most 256 alternatives in a pattern: split this arm";

/// `Some`, `Ok` or `Err`, if the pattern is one of those by its name.
pub fn standard_variant(pat: &Pat) -> Option<String> {
    let Pat::TupleStruct(it) = pat else {
        return None;
    };
    let name = name_of(&it.path.segments.last()?.ident);
    let is_bare = it.path.segments.len() == 1 || it.path.segments[0].ident == "__rt";
    (is_bare && it.elems.len() == 1 && is_one_of("Some Ok Err", &name)).then_some(name)
}

/// Whether the pattern is `Some(..)`, `Ok(..)`, `Err(..)` or `Type::Variant(..)`.
pub fn is_variant(pat: &Pat) -> bool {
    let path = match pat {
        Pat::Struct(it) => &it.path,
        Pat::TupleStruct(it) => &it.path,
        Pat::Path(it) => &it.path,
        _ => return false,
    };
    let mut names = path.segments.iter().rev().map(|it| &it.ident);
    let is_standard = |it: &Ident| is_one_of("Some Ok Err", &it.to_string());
    names.next().is_some_and(is_standard) || names.next().is_some_and(is_capitalised)
}

fn is_none(pat: &Pat) -> bool {
    matches!(pat, Pat::Ident(it) if it.ident == "None")
        || matches!(pat, Pat::Path(it) if it.path.segments[0].ident == "__rt")
}

/// Whether `pat`, a part of `pattern`, matches anything of its type.
fn cannot_fail(pattern: &Pattern, pat: &Pat) -> bool {
    use Pat::{Paren, Reference, Tuple, Wild};
    let is_product = |it: &Pat| matches!(it, Wild(_) | Tuple(_) | Paren(_) | Reference(_));
    !any(pat, &|it| !is_product(it) && !pattern.is_binding(it))
}

/// Calls `rest` with each part of `pat` that may leave something with a destructor unbound. Returns
/// false if such a part cannot be moved by a binding of its own, which only tuples and the variants of
/// `Option` and `Result` are sure to allow.
fn for_each_rest(pattern: &Pattern, pat: &mut Pat, rest: &mut dyn FnMut(&mut Pat) -> bool) -> bool {
    let binds = any(pat, &|it| pattern.is_binding(it));
    let is_open = matches!(pat, Pat::Tuple(_) | Pat::Paren(_)) || standard_variant(pat).is_some();
    match pat {
        Pat::Lit(_) | Pat::Range(_) | Pat::Reference(_) => true,
        Pat::Ident(_) if binds && pattern.is_binding(pat) => true,
        _ if is_open && !children(pat).into_iter().any(is_rest) => {
            (children_mut(pat).into_iter()).all(|it| for_each_rest(pattern, it, rest))
        }
        Pat::Or(_) if binds => {
            (children_mut(pat).into_iter()).all(|it| for_each_rest(pattern, it, &mut |_| false))
        }
        _ => !binds && rest(pat),
    }
}

/// Whether something with a destructor may be left of a value that matches `pattern`.
pub fn leaves_rest(pattern: &Pattern) -> bool {
    !for_each_rest(pattern, &mut pattern.syntax.clone(), &mut |_| false)
}

/// Whether a `let` in `condition` may leave a temporary, or the rest of one, to be dropped after its branch.
pub fn lets_leave_temporary(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::And(left, right) => lets_leave_temporary(left) || lets_leave_temporary(right),
        ExprKind::Let(pattern, value) => {
            makes_temporary(value)
                || !value.is_place() && !value.is_borrow() && leaves_rest(pattern)
        }
        _ => false,
    }
}

/// The code for these arms is right only if their `Some`, `None`, `Ok` and `Err` are the standard ones.
pub fn rely_on_standard(arms: &mut [Arm]) {
    for arm in arms {
        arm.pattern.is_standard = true;
    }
}

/// As `for_each_rest` for each arm of a `match`, which is given by its index.
pub fn for_each_rest_of(arms: &mut [Arm], rest: &mut dyn FnMut(usize, &mut Pat) -> bool) -> bool {
    let is_some = |pat: &Pat| standard_variant(pat).is_some_and(|name| name == "Some");
    let has_some = arms.iter().any(|arm| any(&arm.pattern.syntax, &is_some));
    let mut only_none_is_left = false;
    arms.iter_mut().enumerate().all(|(index, arm)| {
        let pattern = arm.pattern.clone();
        let is_empty = only_none_is_left && matches!(pattern.syntax, Pat::Wild(_));
        only_none_is_left |= arm.guard.is_none()
            && is_some(&pattern.syntax)
            && cannot_fail(&pattern, children(&pattern.syntax)[0]);
        let mut rest = |pat: &mut Pat| has_some && is_none(pat) || rest(index, pat);
        is_empty
            || !pattern.has_ref() && for_each_rest(&pattern, &mut arm.pattern.syntax, &mut rest)
    })
}

/// Whether nothing with a destructor is left of a value once any binding of `pat` has moved a part.
/// A type out of which a part is moved has no destructor itself.
fn is_total(pattern: &Pattern, pat: &Pat) -> bool {
    let is_leaf = |pat: &Pat| match pat {
        Pat::Ident(it) => it.by_ref.is_none() && pattern.is_binding(pat),
        _ => matches!(pat, Pat::Lit(_) | Pat::Range(_) | Pat::Reference(_)),
    };
    match (pat, &*children(pat)) {
        _ if is_leaf(pat) => true,
        (Pat::Struct(it), _) if it.rest.is_some() => false,
        // An array that may have been taken apart is dropped in another order, which only a replay gives.
        (Pat::Slice(_), [_, _, ..]) => false,
        (
            Pat::Struct(_) | Pat::TupleStruct(_) | Pat::Tuple(_) | Pat::Slice(_) | Pat::Paren(_),
            all,
        ) => matches!(all, [only] if is_total(pattern, only)) || all.iter().all(|it| is_leaf(it)),
        _ => false,
    }
}

/// How the arms use their scrutinee, apart from what they move.
fn use_by(arms: &[Arm]) -> Use {
    match arms.iter().any(|arm| arm.pattern.has_ref()) {
        true => Use::Matched,
        false => Use::Inspect,
    }
}

impl Normaliser {
    /// As `matched`, for the one pattern of a `let`.
    pub fn matched_once(
        &mut self,
        pattern: &mut Pattern,
        scrutinee: &mut Expr,
        ty: &mut Option<TokenStream>,
        may_fail: bool,
        kept: KeepScope,
    ) {
        let arm = |pattern| Arm::new(pattern, Expr::unit(here()));
        let mut arms = vec![arm(pattern.clone())];
        arms.extend(may_fail.then(|| arm(Pattern::wild())));
        self.matched(None, scrutinee, &mut arms, Some(ty), kept);
        *pattern = arms.swap_remove(0).pattern;
    }

    /// Rewrites a scrutinee, and the patterns and guards of its arms to suit. `ty` is the type that a
    /// `let` declares. `site` is given where one `match` of the source tests its place several times.
    pub fn matched(
        &mut self,
        site: Option<ExprId>,
        scrutinee: &mut Expr,
        arms: &mut [Arm],
        ty: Option<&mut Option<TokenStream>>,
        kept: KeepScope,
    ) {
        let (later, slot) = (self.later(scrutinee), self.slot_of(scrutinee));
        let may_move = arms.iter().any(|arm| arm.pattern.may_move())
            && self.may_own(scrutinee, kept)
            && !(later.covers && slot.is_some());
        let can_go_whole = match &slot {
            Some(slot) => !later.is_named && !self.body.captures.contains_key(&slot.var),
            None => true,
        };
        let goes_whole = may_move
            && can_go_whole
            && site.is_none()
            && scrutinee.path().is_empty()
            && arms.iter().all(|arm| arm.guard.is_none())
            && for_each_rest_of(arms, &mut |_, _| false);
        if goes_whole {
            rely_on_standard(arms);
            return self.visit(scrutinee, Use::Value, kept);
        }
        if may_move {
            let site = site.unwrap_or_else(|| ExprId(self.fresh_id()));
            return self.extract(site, scrutinee, arms, ty.and_then(Option::take), kept);
        }
        // `Inspect` is a guess for the argument of a macro, but certain for a scrutinee, even inside a macro.
        let macros = std::mem::take(&mut self.body.macros);
        self.place(scrutinee, use_by(arms), kept);
        self.body.macros = macros;
        self.plain_guards(arms);
    }

    /// Visits guards that do not suspend.
    pub fn plain_guards(&mut self, arms: &mut [Arm]) {
        for guard in arms.iter_mut().filter_map(|arm| arm.guard.as_mut()) {
            self.terminated(guard);
        }
    }

    /// Splits a `match` whose bindings may move parts out of a slot in two: an `Op::Extract` that does the
    /// moves and flags them, and a `match` on what that gives. The flags say what is left to drop.
    ///
    /// ```text
    /// match pair { (Some(name), _) => a, _ => b }
    ///
    /// match Extract(pair, [(Some(name), _) sets a flag, _]) { case 0 (name,) => a, case 1 () => b }
    /// ```
    fn extract(
        &mut self,
        site: ExprId,
        place: &mut Expr,
        arms: &mut [Arm],
        mut ty: Option<TokenStream>,
        kept: KeepScope,
    ) {
        if !place.is_place()
            && let Some(ty) = ty.take()
        {
            let id = place.id;
            *place = place.take().inside(Template::Ascribed(ty)).with_id(id);
        }
        let is_named_later = self.liveness.later(place.without_parens().id).is_named;
        let (owner, count) = (self.owner(place, use_by(arms), kept), arms.len());
        if place.path().is_empty() {
            self.unwatch(owner.slot.var);
        }
        let span = place.span;
        let mut cases = Vec::new();
        for (index, arm) in arms.iter_mut().enumerate() {
            let Some(alternatives) = arm.pattern.alternatives(&arm.pattern.syntax) else {
                return self.refuse(span, TOO_MANY_ALTERNATIVES);
            };
            if let Some(guard) = arm.guard.as_ref().filter(|it| lets_leave_temporary(it)) {
                self.refuse(guard.span, "#[suspend] cannot keep the temporaries of this guard while its arm runs: move the `if let` into the arm");
            }
            let mut taken = Vec::new();
            for pat in alternatives {
                let (mut flags, alternative) = (Vec::new(), ExprId(self.fresh_id()));
                // A part that a binding has only copied can still be used. The slot then has to count as
                // full, or the coroutine could change thread with a part that is not `Send`.
                let may_use_rest = is_named_later && arm.pattern.bindings.len() > 1;
                let takes_all =
                    place.path().is_empty() && is_total(&arm.pattern, &pat) && !may_use_rest;
                for group in groups(&arm.pattern, &pat, count > 1) {
                    let (names, paths): (Vec<_>, _) = group.into_iter().unzip();
                    let flag = (!takes_all).then(|| self.flag(&owner.slot));
                    flags.extend(names.iter().map(|name| (name.clone(), flag.clone())));
                    let may_change = is_named_later || arm.pattern.has_ref();
                    let Some(arms) = replay_arms(&arm.pattern, &pat, &names, may_change) else {
                        return self.refuse(span, TOO_MANY_ALTERNATIVES);
                    };
                    let replay = flag.map(|flag| Replay::Bindings(flag, arms, (site, alternative)));
                    self.part(&owner.slot, place, paths, replay.unwrap_or(Replay::Nothing));
                }
                taken.push((pat, flags));
            }
            self.check_bindings(&arm.pattern);
            let mut bindings = arm.pattern.bindings.clone();
            bindings.extend(arm.guard.iter().flat_map(Expr::bindings));
            self.plain_guards(std::slice::from_mut(arm));
            let case = Pattern::tuple(&bindings).case(index, count);
            cases.push(Case {
                pattern: std::mem::replace(&mut arm.pattern, case),
                guard: arm.guard.take(),
                alternatives: taken,
            });
        }
        self.body.labelled += 1;
        let extract = Extract {
            slot: owner.slot.clone(),
            place: place.take(),
            ty,
            cases,
        };
        *place = owner.before(Op::Extract(extract).at(span));
    }

    /// Makes sure that a pattern binds no more than its known bindings.
    pub fn check_bindings(&mut self, pattern: &Pattern) {
        if any(&pattern.syntax, &|it| matches!(it, Pat::Macro(_))) {
            let message =
                "#[suspend] cannot see what a macro in this pattern binds: write the pattern out";
            self.refuse(syn::spanned::Spanned::span(&pattern.syntax), message);
        }
        for name in &pattern.constants {
            self.check(Check::Constant(name.clone()));
        }
    }
}
