//! The label switch: a closure over the frame's slots, with one arm for each state.

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::code::{PrintSide, Printer};
use super::layout::{self, tuple_tree};
use crate::machine::*;
use crate::normal::{self, Slot};
use crate::tokens::{code, hygienic};

impl<'a> Printer<'a> {
    pub fn machine(&self) -> &'a Machine<'a> {
        match self.side {
            PrintSide::Switch(machine) => machine,
            _ => unreachable!("only a switch has lines"),
        }
    }

    /// The switch of a function, or of `closure`.
    pub fn switch(&self, machine: &Machine, closure: Option<&normal::Suspending>) -> TokenStream {
        let (body, mut first, mut entry) = (machine.body, TokenStream::new(), TokenStream::new());
        let (this, mut params) = (self.this(), Vec::new());
        for (index, normal::Param { slot, .. }) in body.params.iter().enumerate() {
            let mut name = layout::handle_of(slot);
            if body.facts.is_named(slot.var) {
                name = hygienic(&format!("param{index}"));
                let handle = &slot.handle;
                entry.extend(code!(#handle.set(#this.take(#name));));
            }
            params.push(name.into_token_stream());
        }
        let owned = closure.iter().flat_map(|it| &it.owned).map(|it| &it.slot);
        let captures = tuple_tree(
            owned
                .clone()
                .map(|it| it.handle.to_token_stream())
                .collect(),
        );
        let (params, slots) = (code!((#(#params,)*)), layout::pattern(machine));
        let inputs = match closure {
            None if machine.is_checked() => code!(#params, #slots),
            // The parameters of a function keep their lifetimes, which an `impl Trait` result may capture.
            None => {
                first.extend(code!(let (#this, #slots) = __rt::unbound!(#this, slots_, layout_);));
                code!(#params, slots_)
            }
            Some(_) => {
                first.extend(code! {
                    let (#this, #slots, (#captures, #params)) = __rt::unbound!(#this, slots_, make, inputs_);
                });
                code!(inputs_, slots_)
            }
        };
        for Slot { name, handle, .. } in &body.facts.named {
            let flag = self.flag(handle);
            first.extend(code!(let #handle = #flag.beside(&raw mut #name, &pinned_);));
        }

        let arms = machine.arms.iter().enumerate().map(|(index, label)| {
            let state = &machine.states[label.0];
            let mut left = state.left.clone();
            left.sort_by_key(|index| std::cmp::Reverse(*index));
            left.dedup();
            let ends = left.into_iter().map(|it| self.end(&machine.slots[it]));
            let entry = (index == 0).then_some(&entry);
            let lines = self.sequence(state.lines, ContextId(0), true);
            (self.number(*label), code!(#entry #(#ends)* #lines))
        });
        let (labels, mut arms): (Vec<_>, Vec<_>) = arms.unzip();
        let mut labels: Vec<_> = labels.iter().map(ToTokens::to_token_stream).collect();
        if machine.ends_slots() {
            let split = owned.filter_map(|slot| {
                let (handle, replay) = (&slot.handle, self.replay(slot)?);
                Some(code!(#handle.end_if_split(#replay);))
            });
            let clean_up = self.clean_up(split.collect());
            labels.push(code!(_));
            arms.push(code!(#clean_up #this.finished()));
        } else if let Some(last) = labels.last_mut() {
            last.extend(code!(| _));
        }
        let is_short = arms.len() == 1;
        let mut body = match is_short {
            true => arms.remove(0),
            false => code!(match label_ { #(#labels => { #arms })* }),
        };

        let is_move = closure.is_none_or(|it| it.is_move);
        let taken = self.all(closure.iter().flat_map(|it| &it.taken));
        // A `&mut` to a closure that is not `Unpin` does not claim to be the only pointer into it.
        if is_move && closure.is_some() {
            first.extend(code!(let _ = (&make.pinned, #(&#taken),*);));
        }
        if !first.is_empty() || is_short {
            body = code!({ #first #body });
        }
        let keyword = is_move.then(|| code!(move));
        code!(#[inline(always)] #keyword |#this, label_, #inputs| #body)
    }
}
