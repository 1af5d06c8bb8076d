//! The patterns with which a replay moves again what the bindings of a pattern have moved.

use proc_macro2::Ident;
use syn::Pat;

use super::patterns::is_variant;
use crate::model::pattern::{children, children_mut, is_rest, projection_to, wild};
use crate::model::{Pattern, Projection};

/// `pat` with `_` for each part that does not lead to a binding in `names`.
fn reduced(mut pat: Pat, names: &[Ident]) -> Pat {
    fn reduce(pat: &mut Pat, names: &[Ident]) -> bool {
        let was_rest = is_rest(pat);
        let wanted = match pat {
            Pat::Ident(it) if names.contains(&it.ident) => {
                it.subpat.take_if(|_| !was_rest);
                true
            }
            Pat::Ident(it) => it.subpat.take().is_some_and(|(_, inner)| {
                *pat = *inner;
                reduce(pat, names)
            }),
            _ => (children_mut(pat).into_iter()).fold(false, |any, it| reduce(it, names) | any),
        };
        if !wanted && !matches!(pat, Pat::Rest(_)) {
            *pat = wild();
        }
        wanted
    }
    reduce(&mut pat, names);
    pat
}

/// The bindings of `pat` in groups that a replay moves together. The bindings in one variant of an enum
/// have to form one group, since a variant cannot be tested once a part of it has been moved.
pub fn groups(pattern: &Pattern, pat: &Pat, may_fail: bool) -> Vec<Vec<(Ident, Vec<Projection>)>> {
    let is_product = match pat {
        Pat::Struct(it) => !may_fail || it.path.segments.len() == 1,
        Pat::TupleStruct(_) => !may_fail,
        _ => matches!(pat, Pat::Tuple(_) | Pat::Paren(_)),
    };
    if !is_product {
        let mut leaves = pattern.leaves(pat);
        // Once any part of a variant is gone, nothing else can be moved out of its enum.
        if is_variant(pat) {
            leaves.iter_mut().for_each(|(_, path)| path.clear());
        }
        return Vec::from_iter(Some(leaves).filter(|it| !it.is_empty()));
    }
    let mut all = Vec::new();
    for (index, child) in children(pat).into_iter().enumerate() {
        for mut group in groups(pattern, child, may_fail) {
            for (_, path) in &mut group {
                path.splice(..0, projection_to(pat, index));
            }
            all.push(group);
        }
    }
    all
}

/// The arms of a `match` that moves the group `names` of `pat` again. `None` if there are too many.
///
/// If `W` is a struct, `W(Some(count), text)` may move `text` and only copy `count`. The value `may_change` after
/// that, to a `W` with `None`. So the arms are that pattern, and then `W(_, text)`.
pub fn replay_arms(
    pattern: &Pattern,
    pat: &Pat,
    names: &[Ident],
    may_change: bool,
) -> Option<Vec<(Pat, Vec<Ident>)>> {
    let mut tested = Vec::new();
    if may_change {
        inner_tests(
            pattern,
            &reduced(pat.clone(), names),
            names.len(),
            &mut tested,
        );
    }
    let count = 2_usize.saturating_pow(tested.len() as u32);
    let arm = |left_out: usize| {
        let is_left_out =
            |name| (0..tested.len()).any(|it| left_out >> it & 1 == 1 && tested[it].contains(name));
        let kept: Vec<_> = names
            .iter()
            .filter(|it| !is_left_out(it))
            .cloned()
            .collect();
        (!kept.is_empty()).then(|| (reduced(pat.clone(), &kept), kept))
    };
    (count <= Pattern::MAX_ALTERNATIVES).then_some(())?;
    let mut arms: Vec<_> = (0..count).filter_map(arm).collect();
    // The arm that is taken has to have each binding whose tests still pass, or that part would be dropped twice.
    arms.sort_by_key(|(_, kept)| std::cmp::Reverse(kept.len()));
    Some(arms)
}

/// Adds the bindings of each part of `pat` that may fail to match, and has fewer than all `count` of them.
fn inner_tests(pattern: &Pattern, pat: &Pat, count: usize, found: &mut Vec<Vec<Ident>>) {
    let names = Vec::from_iter(pattern.leaves(pat).into_iter().map(|(name, _)| name));
    let is_inner = names.len() < count;
    if is_inner
        && matches!(pat, Pat::Struct(_) | Pat::TupleStruct(_) | Pat::Slice(_))
        && !found.contains(&names)
    {
        found.push(names);
    }
    // Nothing in a variant can change once a part of it is gone.
    if !is_variant(pat) {
        (children(pat).into_iter()).for_each(|it| inner_tests(pattern, it, count, found));
    }
}
