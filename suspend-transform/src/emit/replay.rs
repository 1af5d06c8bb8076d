//! Drops what is left of a slot out of which parts have been moved.
//!
//! ```text
//! this.place(pair_).end_rest([this.flag(pair_moved_)], |mut rest_| {
//!     if this.flag(pair_moved_).is_set() { moved_again!(rest_.0); }
//! });
//! ```

use proc_macro2::TokenStream;
use syn::Pat;

use super::code::{Printer, concat, with_items};
use crate::model::{Expr, Projection, overlap, pattern};
use crate::normal::{Part, Replay, Slot};
use crate::tokens::code;

/// Whether the two parts are never both moved.
fn exclude(a: &Part, b: &Part) -> bool {
    match (&a.replay, &b.replay) {
        // The flag of a base is set even if the struct literal has only copied fields.
        (Replay::Base(..), _) | (_, Replay::Base(..)) => false,
        _ if let Some(are_alternatives) = are_alternatives(a, b) => are_alternatives,
        // One flag stands for all bindings of a group, of which some may only have been copied.
        _ => (a.paths.iter()).all(|a| b.paths.iter().all(|b| overlap(a, b))),
    }
}

/// For the parts of one `match`, whether they belong to different alternatives of it.
fn are_alternatives(a: &Part, b: &Part) -> Option<bool> {
    match (&a.replay, &b.replay) {
        (Replay::Bindings(.., a), Replay::Bindings(.., b)) if a.0 == b.0 => Some(a.1 != b.1),
        _ => None,
    }
}

impl Printer<'_> {
    /// Drops the slot's value, if it has one.
    pub fn end(&self, slot: &Slot) -> TokenStream {
        let (handle, parts) = (
            self.place(slot),
            self.machine().body.facts.flagged(slot.var),
        );
        // rustc changes the order in which it drops an array, even on a path that moves nothing.
        let has_array = |part: &&Part| matches!(&part.replay, Replay::Bindings(_, arms, _) if pattern::any(&arms[0].0, &|it| matches!(it, Pat::Slice(_))));
        match self.replay(slot) {
            Some(replay) if parts.iter().any(has_array) => code!(#handle.end_split(#replay);),
            Some(replay) => code!(#handle.end_rest(#replay);),
            None => concat([self.on_slot(slot, "end", None), code!(;)]),
        }
    }

    /// The flags of the slot's parts, and the closure that moves the parts again. `None` if no part has a flag.
    pub fn replay(&self, slot: &Slot) -> Option<TokenStream> {
        let parts = self.machine().body.facts.flagged(slot.var);
        (!parts.is_empty()).then(|| self.replay_of(parts))
    }

    fn flag_of(&self, part: &Part) -> Option<TokenStream> {
        part.flag().map(|flag| self.flag(flag))
    }

    fn replay_of(&self, mut parts: Vec<&Part>) -> TokenStream {
        // A base is read whole, and a part has to be moved again before any that is inside it.
        parts.sort_by_key(|it| (!matches!(it.replay, Replay::Base(..)), it.paths[0].len()));
        let flags = parts.iter().map(|it| self.flag_of(it));
        let inner = self.rooted(Some(code!(rest_)));
        let moves = match &*parts {
            // The runtime replays only if a flag is up, unless a pattern has taken an array apart.
            [only] if matches!(only.replay, Replay::Value(_, true)) && only.imports.is_empty() => {
                let place = inner.expr(&only.place);
                code!(__rt::moved_again!(#place))
            }
            parts => inner.moves(parts),
        };
        let shape = code!(__rt::shape(__rt::type_of(&raw const rest_)));
        let is_field = |it: &&Part| matches!(it.place.path().first(), Some(Projection::Field(_)));
        let may_be_sealed = |it: &&Part| matches!(it.replay, Replay::Value(_, false));
        let open = match parts.iter().any(may_be_sealed) {
            true if parts.iter().all(is_field) => {
                code!(let rest_ = #shape.opened_(rest_); let mut rest_ = #shape.opened_(rest_);)
            }
            true => code!(#shape.not_boxed_();),
            false => TokenStream::new(),
        };
        code!([#(#flags),*], |mut rest_| unsafe { #open #moves })
    }

    /// `place = value`, where the place or `parts` of it may have been moved.
    pub fn refill(&self, place: &Expr, parts: Vec<&Part>, value: &TokenStream) -> TokenStream {
        let path = place.path();
        let is_whole =
            |part: &&Part| matches!(part.replay, Replay::Value(..)) && part.place.path() == path;
        let (whole, inside): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_whole);
        let mut inside: Vec<_> = inside.into_iter().cloned().collect();
        for part in &mut inside {
            part.place.rewrite(&mut |it| {
                if it.is_place() && it.path() == path {
                    *it = it.root().clone();
                }
            });
        }
        let (place, whole) = (self.expr(place), whole.iter().map(|it| self.flag_of(it)));
        let replay = self.replay_of(inside.iter().collect());
        code!(__rt::refill(({ || &raw mut #place }), #value, &[#(#whole),*], #replay))
    }

    /// rustc has to see that parts which exclude each other are moved on different paths.
    ///
    /// For parts `a` and `b` that exclude each other, and a third part `c`, this prints
    /// `if a.is_set() { move a } else { if b.is_set() { move b } } if c.is_set() { move c }`.
    fn moves(&self, parts: &[&Part]) -> TokenStream {
        let Some((first, rest)) = parts.split_first() else {
            return TokenStream::new();
        };
        let (excluded, others): (Vec<&Part>, Vec<_>) =
            rest.iter().partition(|it| exclude(first, it));
        // That a pattern is a variant is only a guess from its name, so the replay checks the excluded flags.
        let is_guessed = |it: &&&Part| are_alternatives(first, it).is_none();
        let unsure = excluded
            .iter()
            .filter(is_guessed)
            .map(|it| self.flag_of(it));
        let again = self.move_again(first);
        let again = code!(#(if #unsure.is_set() { __rt::cannot_replay() })* #again);
        let (flag, following) = (self.flag_of(first), self.moves(&others));
        if (excluded.iter()).any(|a| others.iter().any(|b| exclude(a, b))) {
            let otherwise = self.moves(rest);
            return code!(if #flag.is_set() { #again #following } else { #otherwise });
        }
        let otherwise = (!excluded.is_empty()).then(|| self.moves(&excluded));
        let otherwise = otherwise.iter();
        code!(if #flag.is_set() { #again } #(else { #otherwise })* #following)
    }

    fn move_again(&self, part: &Part) -> TokenStream {
        let place = self.expr(&part.place);
        let again = match &part.replay {
            Replay::Nothing => TokenStream::new(),
            // A `move` closure takes the field if it can, and else all of the value.
            Replay::Value(_, false) => {
                code!(__rt::forget_capture(__rt::type_of(&raw const #place), move || { let _ = &#place; });)
            }
            Replay::Value(_, true) => {
                code!(__rt::moved_again!(#place);)
            }
            Replay::Bindings(_, arms, _) => {
                let arms = arms
                    .iter()
                    .map(|(pattern, names)| code!(#pattern => __rt::forget((#(#names,)*)),));
                code!(match #place { #(#arms)* _ => __rt::cannot_replay() })
            }
            Replay::Base(_, path, members) => code! {
                __rt::forget(#path { #(#members: __rt::read(&raw const #place.#members),)* ..#place });
            },
        };
        (part.imports.iter().rev()).fold(again, |inner, items| with_items(items, inner))
    }
}
