//! The label switch: a closure over the frame's slots, with one arm for each state.

use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::replay;
use crate::machine::*;
use crate::tokens::{MAX_TUPLE, code, located, replace_tokens};

/// Deeper scopes get space of their own, which keeps the layout within rustc's recursion limit.
const MAX_OVERLAP_DEPTH: usize = 8;

/// A tuple of `members`, nested if there are too many for one.
pub fn tuple_tree(mut members: Vec<TokenStream>) -> TokenStream {
    while members.len() > MAX_TUPLE {
        members = members
            .chunks(MAX_TUPLE)
            .map(|chunk| code!((#(#chunk,)*)))
            .collect();
    }
    code!((#(#members,)*))
}

fn one_of(mut members: Vec<TokenStream>) -> TokenStream {
    // A union nests once for each member, so its tuples are kept short.
    const WIDTH: usize = 8;
    let overlap = |chunk: &[TokenStream]| code!(__rt::OneOf((#(#chunk,)*)));
    while members.len() > WIDTH {
        members = members.chunks(WIDTH).map(overlap).collect();
    }
    overlap(&members)
}

pub struct Switch<'a> {
    machine: &'a Machine,
    /// The states that have an arm, in order.
    arms: Vec<Label>,
    /// The number of the arm for each label.
    numbers: Vec<usize>,
}

impl<'a> Switch<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        // A state that only jumps is left out, and its label stands for the one that it jumps to.
        let forwards = |label: Label| {
            let state = &machine.states[label.0];
            let mut lines = state.lines.iter().filter(|line| match line {
                Line::End(slots) => slots.iter().any(|slot| machine.slots[slot.0].may_drop),
                _ => true,
            });
            match (lines.next(), state.left.is_empty()) {
                (Some(Line::Goto(next)), true) if *next != label => Some(*next),
                _ => None,
            }
        };
        let last = |mut label: Label| {
            for _ in 0..machine.order.len() {
                let Some(next) = forwards(label) else { break };
                label = next;
            }
            label
        };
        let first = last(Label(0));
        let mut arms = vec![first];
        arms.extend(
            machine
                .order
                .iter()
                .filter(|label| **label != first && forwards(**label).is_none()),
        );
        let mut numbers = vec![0; machine.states.len()];
        arms.iter()
            .enumerate()
            .for_each(|(number, label)| numbers[label.0] = number);
        machine
            .order
            .iter()
            .for_each(|label| numbers[label.0] = numbers[last(*label).0]);
        Self {
            machine,
            arms,
            numbers,
        }
    }

    /// The method of the runtime that runs this switch.
    pub fn placement(&self) -> TokenStream {
        if self.machine.pinned {
            code!(pinned)
        } else {
            code!(on_stack)
        }
    }

    /// Tells the runtime how many labels there are.
    pub fn labels(&self) -> TokenStream {
        let count = Literal::usize_unsuffixed(self.arms.len());
        code!(__rt::Labels::<#count>)
    }

    pub fn closure(&self, is_move: bool, has_captures: bool) -> TokenStream {
        let of_role = |role| {
            self.machine
                .slots
                .iter()
                .filter(move |slot| slot.role == role)
                .map(binding)
                .collect()
        };
        let captures = has_captures
            .then(|| tuple_tree(of_role(Role::Capture)))
            .into_iter();
        let (params, locals) = (tuple_tree(of_role(Role::Param)), self.layout());
        let arms = self.arms.iter().map(|label| {
            let (number, arm) = (self.number(*label), self.arm(*label));
            code!(#number => { #arm })
        });
        let clean_up = self.ends((0..self.machine.slots.len()).map(SlotId).collect());
        let mut body = code!(match label_ { #(#arms)* _ => { #clean_up frame_.finished() } });
        if let Some(name) = &self.machine.captured_self {
            let this = proc_macro2::Ident::new("self", name.span());
            body = code!({ let mut #name = __rt::view(&raw const #this); #body });
        }
        let keyword = is_move.then(|| code!(move));
        let head =
            code!(#[inline(always)] #keyword |label_, frame_, #(#captures,)* #params, #locals|);
        if self.machine.may_hold_captures {
            // A `&mut` to a closure that is not `Unpin` does not claim to be the only one.
            return code!({ let shared_ = __rt::PhantomPinned; #head { let _ = &shared_; #body } });
        }
        code!(#head #body)
    }

    fn number(&self, label: Label) -> TokenStream {
        Literal::usize_unsuffixed(self.numbers[label.0]).into_token_stream()
    }

    /// The pattern that names the slots and flags, and from which rustc infers the frame's layout.
    fn layout(&self) -> TokenStream {
        let scopes = &self.machine.scopes;
        let mut members: Vec<Vec<TokenStream>> = vec![Vec::new(); scopes.len()];
        let mut inner: Vec<Vec<(Vec<TokenStream>, usize)>> = vec![Vec::new(); scopes.len()];
        // A scope is made after its parent, so this meets each one after its children.
        for (index, scope) in scopes.iter().enumerate().rev() {
            let slots = scope.slots.iter().map(|slot| &self.machine.slots[slot.0]);
            let slots = slots
                .filter(|slot| matches!(slot.role, Role::Local | Role::Operand))
                .map(binding);
            members[index].extend(slots.map(|slot| code!(__rt::Slot(#slot))));
            let children: Vec<_> = inner[index].drain(..).rev().collect();
            let mut depth = children.iter().map(|(_, depth)| *depth).max().unwrap_or(0);
            let children = children.into_iter().map(|(child, _)| child);
            if children.len() > 1 && depth < MAX_OVERLAP_DEPTH {
                let single = |mut child: Vec<_>| {
                    if child.len() == 1 {
                        child.remove(0)
                    } else {
                        tuple_tree(child)
                    }
                };
                members[index].push(one_of(children.map(single).collect()));
                depth += 1;
            } else {
                members[index].extend(children.flatten());
            }
            if let Some(parent) = scope.parent.filter(|_| !members[index].is_empty()) {
                inner[parent.0].push((std::mem::take(&mut members[index]), depth));
            }
        }
        let flags = self
            .machine
            .slots
            .iter()
            .flat_map(|slot| &slot.parts)
            .flat_map(Part::flags);
        tuple_tree(
            members
                .swap_remove(0)
                .into_iter()
                .chain(flags.map(|flag| code!(__rt::Moved(#flag))))
                .collect(),
        )
    }

    fn ends(&self, slots: Vec<SlotId>) -> TokenStream {
        let slots = self.machine.in_drop_order(slots);
        slots
            .into_iter()
            .map(|slot| replay::end(&self.machine.slots[slot.0], false))
            .collect()
    }

    fn arm(&self, label: Label) -> TokenStream {
        let state = &self.machine.states[label.0];
        let mut tokens = self.ends(state.left.clone());
        for (index, line) in state.lines.iter().enumerate() {
            let step = match line {
                Line::Code(statements) => {
                    tokens.extend(self.resolve(statements.clone()));
                    continue;
                }
                Line::End(slots) => {
                    tokens.extend(self.ends(slots.clone()));
                    continue;
                }
                Line::Goto(next) => {
                    let number = self.number(*next);
                    code!(frame_.goto(#number))
                }
                Line::Exit(step) => self.resolve(step.clone()),
            };
            if index + 1 == state.lines.len() {
                return quote!(#tokens #step);
            }
            tokens.extend(code!(return #step;));
        }
        code!(#tokens __rt::unreachable())
    }

    fn resolve(&self, tokens: TokenStream) -> TokenStream {
        replace_tokens(tokens, &mut |token| {
            let TokenTree::Ident(ident) = token else {
                return None;
            };
            Some(match self.machine.deferred_by(ident)? {
                Deferred::Code(tokens) => self.resolve(tokens.clone()),
                Deferred::Label(label) => self.number(*label),
                Deferred::Assign {
                    slot,
                    path,
                    place,
                    value,
                    span,
                } => located(*span, || {
                    replay::assign(
                        &self.machine.slots[slot.0],
                        path,
                        place,
                        &self.resolve(value.clone()),
                    )
                }),
            })
        })
    }
}

fn binding(slot: &Slot) -> TokenStream {
    let (keyword, name) = (slot.as_place.then(|| code!(mut)), &slot.name);
    quote!(#keyword #name)
}
