//! The pattern from which rustc infers the layout of a frame, and the arm that drops its slots.

use std::collections::HashSet;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::ToTokens;

use super::code::Printer;
use crate::machine::Machine;
use crate::normal::Slot;
use crate::tokens::{MAX_TUPLE, as_generated, code};

/// The core unrolls a switch of at most this many arms, in the order that `Counts` gives it.
const MAX_UNROLLED: usize = 32;

/// A tuple of `members`, nested if there are too many for one.
pub fn tuple_tree(mut members: Vec<TokenStream>) -> TokenStream {
    while members.len() > MAX_TUPLE {
        let chunks = members.chunks(MAX_TUPLE);
        members = chunks.map(|chunk| code!((#(#chunk,)*))).collect();
    }
    code!((#(#members,)*))
}

/// The switch's name for a slot that has a position. With the span of generated code it gets no lint.
pub fn handle_of(slot: &Slot) -> Ident {
    as_generated(&slot.handle)
}

fn row(positions: &[TokenStream]) -> TokenStream {
    if positions.len() <= MAX_TUPLE {
        return code!((#(#positions,)*));
    }
    let (first, second) = positions.split_at(positions.len() / 2);
    let split = Literal::usize_unsuffixed(first.len());
    let (first, second) = (row(first), row(second));
    code!(__rt::Halves::<#split, _, _>(#first, #second))
}

/// The pattern of each position after the parameters. The flags come last.
fn positions(machine: &Machine) -> Vec<TokenStream> {
    let (positions, facts) = (&machine.positions, &machine.body.facts);
    let shared = positions.shared.iter().map(Vec::as_slice);
    let slots = shared.chain(positions.futures.chunks(MAX_TUPLE));
    let slots = slots.map(|slots| match slots {
        [only] => handle_of(only).into_token_stream(),
        slots => {
            let handles = slots.iter().map(handle_of);
            code!((#(#handles),*))
        }
    });
    let named = facts.named.iter().map(|slot| &slot.handle);
    let flags = named.chain(facts.parts.iter().filter_map(|it| it.flag()));
    slots.chain(flags.map(ToTokens::to_token_stream)).collect()
}

pub fn pattern(machine: &Machine) -> TokenStream {
    row(&positions(machine))
}

/// Tells the runtime how many arms and positions there are, which arms are joins, whether one more
/// ends slots, and whether a frame that may move lends any.
pub fn counts(machine: &Machine) -> TokenStream {
    let arms = machine.arms.len();
    let positions = machine.body.params.len() + positions(machine).len();
    let counts = [arms, positions].map(Literal::usize_unsuffixed);
    let is_join = machine
        .arms
        .iter()
        .map(|it| machine.states[it.0].number < 0);
    let bits: String = is_join.rev().map(|it| if it { '1' } else { '0' }).collect();
    let joins = (bits.contains('1') && arms <= MAX_UNROLLED).then(|| format!("0b{bits}"));
    let joins: Option<Literal> = joins.and_then(|it| it.parse().ok());
    let (ends, lends) = (machine.ends_slots(), machine.lends && !machine.is_pinned);
    let is_plain = joins.is_none();
    let joins = joins.unwrap_or_else(|| Literal::u32_unsuffixed(0));
    let more = match (ends, lends) {
        (false, false) if is_plain => TokenStream::new(),
        (false, false) => code!(, #joins),
        (true, false) => code!(, #joins, true),
        (_, true) => code!(, #joins, #ends, true),
    };
    code!(__rt::Counts::<#(#counts),* #more>)
}

impl Printer<'_> {
    /// Ends the slots that the runtime cannot drop by their positions, each after those above it.
    pub fn clean_up(&self, split_captures: TokenStream) -> TokenStream {
        let machine = self.machine();
        let (floors, params) = (&machine.positions.floors, machine.body.params.len());
        let mut special = machine.ended_by_name();
        special.sort_by_key(|index| std::cmp::Reverse((floors[*index], *index)));
        let is_special: HashSet<_> = special.iter().collect();
        // `end_from` is needed only where a slot with a destructor lies above the slot that is ended.
        let is_above = |floor: usize, ceiling: usize| {
            let mut slots = machine.slots.iter().zip(floors).enumerate();
            let is_between = |(index, (slot, next)): (usize, (&Slot, &usize))| {
                slot.may_drop
                    && (floor + 1..=ceiling).contains(next)
                    && !is_special.contains(&index)
            };
            slots.any(is_between) || ceiling == usize::MAX && !machine.positions.futures.is_empty()
        };
        let (mut ends, mut ceiling) = (TokenStream::new(), usize::MAX);
        let this = self.this();
        for index in &special {
            let floor = floors[*index];
            if is_above(floor, ceiling) {
                let floor = Literal::usize_unsuffixed(params + floor);
                ends.extend(code!(#this.end_from(#floor);));
            }
            ends.extend(self.end(&machine.slots[*index]));
            ceiling = floor;
        }
        if !split_captures.is_empty() {
            ends.extend(code!(#this.end_from(0); #split_captures));
        }
        ends
    }
}
