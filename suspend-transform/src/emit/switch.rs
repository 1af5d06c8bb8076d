//! The label switch: a closure over the frame's slots, with one arm for each state.

use proc_macro2::{Delimiter, Literal, TokenStream};
use quote::{ToTokens, quote};

use super::code::{Printer, Side, never_runs};
use crate::machine::*;
use crate::model::{Expr, Kind};
use crate::normal::{self, Flow, Op, Slot};
use crate::tokens::{MAX_TUPLE, code, group, hygienic};

/// Deeper scopes get space of their own, which keeps the layout within rustc's recursion limit.
const MAX_OVERLAP_DEPTH: usize = 8;

/// A tuple of `members`, nested if there are too many for one.
pub fn tuple_tree(mut members: Vec<TokenStream>) -> TokenStream {
    while members.len() > MAX_TUPLE {
        let chunks = members.chunks(MAX_TUPLE);
        members = chunks.map(|chunk| code!((#(#chunk,)*))).collect();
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

/// The call of the runtime that places the frame, and says how many labels and which result it has.
pub fn placement(machine: &Machine, returns: TokenStream, rest: &[TokenStream]) -> TokenStream {
    let method = match machine.is_pinned {
        true => code!(pinned),
        false => code!(on_stack),
    };
    let count = Literal::usize_unsuffixed(machine.arms.len());
    let layout = (!machine.is_checked()).then(|| code!(, &layout_));
    let early = machine.exits_early.then(|| code!(.or_early_()));
    code!(#method(__rt::Labels::<#count>, #returns #early #layout #(, #rest)*))
}

/// Declares what the placement of a frame and its switch both name.
pub fn hidden_layout(machine: &Machine) -> Option<TokenStream> {
    (!machine.is_checked()).then(|| code!(let layout_ = __rt::Hidden::LAYOUT;))
}

/// The pattern that names the slots and flags, and from which rustc infers the frame's layout.
fn layout(machine: &Machine) -> TokenStream {
    let Machine { scopes, body, .. } = machine;
    let is_own = |it: &&Slot| !body.is_param(it.var) && !body.facts.is_named(it.var);
    let mut members: Vec<Vec<TokenStream>> = vec![Vec::new(); scopes.len()];
    let mut inner: Vec<Vec<(Vec<TokenStream>, usize)>> = vec![Vec::new(); scopes.len()];
    // A scope is made after its parent, so this meets each one after its children.
    for (index, scope) in scopes.iter().enumerate().rev() {
        let slots = scope.slots.iter().filter(is_own);
        members[index].extend(slots.map(|Slot { handle, .. }| code!(__rt::Slot(#handle))));
        let children: Vec<_> = inner[index].drain(..).rev().collect();
        let mut depth = children.iter().map(|(_, depth)| *depth).max().unwrap_or(0);
        let children = children.into_iter().map(|(child, _)| child);
        if children.len() > 1 && depth < MAX_OVERLAP_DEPTH {
            let single = |mut child: Vec<_>| match child.len() {
                1 => child.remove(0),
                _ => tuple_tree(child),
            };
            members[index].push(one_of(children.map(single).collect()));
            depth += 1;
        } else {
            members[index].extend(children.flatten());
        }
        if let Some(parent) = scope.parent.filter(|_| !members[index].is_empty()) {
            inner[parent].push((std::mem::take(&mut members[index]), depth));
        }
    }
    let named = body.facts.named.iter().map(|slot| &slot.handle);
    let flags = named.chain(body.facts.parts.iter().filter_map(|it| it.flag()));
    let flags = flags.map(|flag| code!(__rt::Flagged(#flag)));
    tuple_tree(members.swap_remove(0).into_iter().chain(flags).collect())
}

impl<'a> Printer<'a> {
    pub fn machine(&self) -> &'a Machine<'a> {
        match self.side {
            Side::Switch(machine) => machine,
            _ => unreachable!("only a switch has lines"),
        }
    }

    /// The switch of a function, or of `closure`.
    pub fn switch(&self, machine: &Machine, closure: Option<&normal::Suspending>) -> TokenStream {
        let (body, mut first, mut entry) = (machine.body, TokenStream::new(), TokenStream::new());
        let mut params = Vec::new();
        for (index, normal::Param { slot, .. }) in body.params.iter().enumerate() {
            let mut name = slot.handle.clone();
            if body.facts.is_named(slot.var) {
                let handle = std::mem::replace(&mut name, hygienic(&format!("param{index}")));
                entry.extend(code!(#handle.set(#name.take());));
            }
            params.push(name.into_token_stream());
        }
        let owned = closure.iter().flat_map(|it| &it.owned).map(|it| &it.slot);
        let handles = owned.clone().map(|it| it.handle.to_token_stream());
        let captures = tuple_tree(handles.collect());
        let (params, slots) = (code!((#(#params,)*)), layout(machine));
        let mut inputs = code!(#params, #slots);
        if !machine.is_checked() {
            inputs = code!(#params, slots_);
            first.extend(code! {
                let (frame_, #slots) = (frame_.unbound(), slots_.typed(|slots| __rt::Hidden { slots, ..layout_ }));
            });
        }
        // The parameters of a function keep their lifetimes, which an `impl Trait` result may capture.
        if closure.is_some_and(|it| !it.owned.is_empty() || !body.params.is_empty()) {
            inputs = code!(captures_, params_, slots_);
            first.extend(code! {
                let (#captures, #params) = match (captures_, params_) {
                    places if true => __rt::unbound(places),
                    places => { __rt::impossible(); places }
                };
            });
        } else if closure.is_some() {
            inputs = code!((), #inputs);
        }
        for Slot { name, handle, .. } in &body.facts.named {
            first.extend(code!(let #handle = #handle.beside(&raw mut #name);));
        }

        let arms = machine.arms.iter().enumerate().map(|(number, label)| {
            let state = &machine.states[label.0];
            let mut left = state.left.clone();
            left.sort_by_key(|index| std::cmp::Reverse(*index));
            left.dedup();
            let ends = left.into_iter().map(|it| self.end(&machine.slots[it]));
            let entry = (number == 0).then_some(&entry);
            let lines = self.sequence(state.lines, ContextId(0), true);
            let number = Literal::usize_unsuffixed(number);
            code!(#number => { #entry #(#ends)* #lines })
        });
        let ends = machine.slots.iter().rev().filter(|it| it.may_drop);
        let ends = ends.map(|it| self.end(it));
        let split = owned.filter_map(|slot| {
            let (handle, replay) = (&slot.handle, self.replay(slot)?);
            Some(code!(#handle.end_if_split(#replay);))
        });
        let mut body =
            code!(match label_ { #(#arms)* _ => { #(#ends)* #(#split)* frame_.finished() } });

        let is_move = closure.is_none_or(|it| it.is_move);
        let holds_values = is_move && closure.is_some() || !machine.body.facts.named.is_empty();
        if holds_values {
            let taken = self.all(closure.iter().flat_map(|it| &it.taken));
            first.extend(code!(let _ = (&pinned_, #(&#taken),*);));
        }
        if !first.is_empty() {
            body = code!({ #first #body });
        }
        let keyword = is_move.then(|| code!(move));
        let switch = code!(#[inline(always)] #keyword |label_, frame_, #inputs| #body);
        // A `&mut` to a closure that is not `Unpin` does not claim to be the only pointer into it.
        match holds_values && closure.is_some() {
            true => code!({ let pinned_ = __rt::PhantomPinned; #switch }),
            false => switch,
        }
    }

    /// The lines of a sequence, inside the context `outer`. Its last line is a tail if `is_tail`.
    fn sequence(&self, sequence: SequenceId, outer: ContextId, is_tail: bool) -> TokenStream {
        let machine = self.machine();
        let lines = &machine.sequences[sequence.0];
        let (mut tokens, mut remaining) = (TokenStream::new(), lines.len());
        for run in lines.chunk_by(|a, b| a.0 == b.0) {
            let mut inner = TokenStream::new();
            for (context, line) in run {
                remaining -= 1;
                inner.extend(self.line(line, *context, is_tail && remaining == 0));
            }
            let enclosing =
                std::iter::successors(Some(run[0].0), |it| Some(machine.contexts[it.0].parent));
            for context in enclosing.take_while(|it| it.0 > outer.0) {
                let context = &machine.contexts[context.0];
                let (items, keyword) = (context.items, context.is_unsafe.then(|| code!(unsafe)));
                inner = code!(#keyword { #items #inner });
            }
            tokens.extend(inner);
        }
        if !lines.last().is_some_and(|(_, line)| line.is_exit()) {
            tokens.extend(code!(__rt::unreachable()));
        }
        tokens
    }

    fn line(&self, line: &Line, context: ContextId, is_tail: bool) -> TokenStream {
        let exit = |step: TokenStream| if is_tail { step } else { code!(return #step;) };
        match line {
            Line::Declare(it) => match (&*it.slots, &it.head.ty) {
                ([Slot { handle, .. }], ty) if it.head.pattern.single_binding().is_some() => {
                    code!(#handle.typed(__rt::PhantomData::<#ty>);)
                }
                _ => {
                    let unpack = self.deliver(Dest::Unpack(it), code!(__rt::any()));
                    never_runs(code!(#unpack;))
                }
            },
            Line::Evaluate(dest, value, hidden) => {
                let (before, value) = self.value(value, *dest);
                if matches!(dest, Dest::Return) && before.is_empty() && hidden.is_none() {
                    return exit(code!(frame_.ready(#value)));
                }
                let statement = match self.deliver(*dest, value) {
                    statement if before.is_empty() => code!(#statement;),
                    statement => code!({ #before #statement; }),
                };
                match hidden {
                    Some(target) => self.catch_jumps(*target, statement),
                    None => statement,
                }
            }
            Line::Typed(dest, flow) => {
                let value = match flow {
                    Flow::Call(leaf, _) => {
                        TokenStream::from_iter([self.expr(leaf), code!(.suspend())])
                    }
                    flow => self.flow(flow),
                };
                let typed = self.deliver(*dest, value);
                never_runs(code!(#typed;))
            }
            Line::End(slots) => slots.iter().map(|slot| self.end(slot)).collect(),
            Line::Goto(label) => {
                let number = self.number(*label);
                exit(code!(frame_.goto(#number)))
            }
            Line::Call(it) => {
                let (number, result) = (self.number(it.resume), &it.result.handle);
                let call = self.expr(it.leaf);
                let method = if it.is_tail { "tail_call" } else { "call" };
                // With the user's span, the call has the user's location.
                let (frame, method) = (code!(frame_), proc_macro2::Ident::new(method, it.marker));
                exit(quote::quote_spanned!(it.marker=> #frame.#method(#number, #result, #call)))
            }
            Line::Resumed(Slot { handle, .. }) => code!(#handle.resumed();),
            Line::If(condition, branches) => {
                let [then, otherwise] = branches.map(|it| self.sequence(it, context, is_tail));
                let condition = self.expr(condition);
                code!(if #condition { #then } else { #otherwise })
            }
            Line::Match(scrutinee, arms, sequences) => {
                let arms = arms.iter().zip(sequences).map(|(arm, lines)| {
                    let head = self.arm_head(scrutinee, 0, &arm.head);
                    let rest = arm.rest.iter().map(|(slot, part)| (&slot.handle, part));
                    let sets = rest.chain(arm.slots.iter().map(|slot| (&slot.handle, &slot.name)));
                    let sets = sets.map(|(handle, name)| code!(#handle.set(#name);));
                    let lines = self.sequence(*lines, context, is_tail);
                    code!(#head { #(#sets)* #lines })
                });
                let scrutinee = self.expr(scrutinee);
                code!(match #scrutinee { #(#arms)* })
            }
        }
    }

    /// The statements to put before a value, and the value.
    fn value(&self, value: &Value, dest: Dest) -> (TokenStream, TokenStream) {
        let tail = match value {
            Value::Result(Slot { handle, .. }) => {
                return (TokenStream::new(), code!(#handle.take()));
            }
            // A macro that declares something would lose it here, so it has to be an expression.
            Value::Leaf(leaf) if matches!(dest, Dest::Discard) && is_unknown_macro(leaf) => {
                let call = self.expr(leaf);
                return (TokenStream::new(), code!(match #call { _ => {} }));
            }
            Value::Leaf(leaf) => return (TokenStream::new(), self.expr(leaf)),
            Value::Native(tail) => tail,
        };
        let (mut printer, code) = (self.clone(), tail.code);
        printer.renames_self |= code.revived.iter().any(|it| it.name == "self");
        let leave = |slot: &Slot| {
            let handle = &slot.handle;
            match self.replay(slot) {
                _ if code.revived.iter().any(|it| it.var == slot.var) => {
                    let keyword = slot.mutable.then(|| code!(mut));
                    let name = printer.written(&slot.name);
                    code!(let #keyword #name = #handle.take();)
                }
                Some(_) => {
                    let end = self.end(slot);
                    code!(let _end = __rt::defer(|| { #end });)
                }
                None => code!(let _end = #handle.end_later();),
            }
        };
        let [outer, inner]: [TokenStream; 2] =
            [&tail.outer, &tail.inner].map(|slots| slots.iter().map(leave).collect());
        let unit = (tail.is_open && !matches!(dest, Dest::Discard)).then(|| code!(__rt::unit()));
        let mut contents = printer.contents(&code.code);
        contents.extend(unit);
        if code.in_blocks > 0 {
            let contents = quote!(#inner #contents);
            return (outer, group(Delimiter::Brace, code.code.braces, contents));
        }
        let is_bare = outer.is_empty() && code.code.stmts.is_empty() && !contents.is_empty();
        if !is_bare || matches!(dest, Dest::Discard) {
            contents = code!({ #outer #contents });
        }
        (TokenStream::new(), contents)
    }

    /// An expression that puts `value` in `dest`.
    pub fn deliver(&self, dest: Dest, value: TokenStream) -> TokenStream {
        match dest {
            Dest::Return => code!(return frame_.ready(#value)),
            Dest::Discard => value,
            Dest::Slot(Slot { handle, .. }) => code!(#handle.set(#value)),
            Dest::Typed(Slot { handle, .. }) => code!(#handle.set(__rt::value(#value))),
            Dest::Unpack(it) => {
                let set = |Slot { handle, name, .. }: &Slot| code!(#handle.set(#name););
                let sets = it.slots.iter().map(set);
                let (pattern, ty) = (self.pattern(&it.head.pattern), it.head.ty.iter());
                code!({ let #pattern #(: #ty)* = __rt::value(#value); #(#sets)* })
            }
        }
    }

    fn number(&self, label: Label) -> Literal {
        Literal::usize_unsuffixed(self.machine().states[label.0].number)
    }

    pub fn goto(&self, label: Label) -> TokenStream {
        let number = self.number(label);
        code!(return frame_.goto(#number))
    }

    /// `break value`
    pub fn leave(&self, target: Target, value: TokenStream, has_value: bool) -> TokenStream {
        let (delivery, goto) = (self.deliver(target.dest, value), self.goto(target.on_break));
        match target.dest {
            Dest::Return => delivery,
            Dest::Discard if !has_value => goto,
            _ => code!(({ #delivery; #goto })),
        }
    }

    /// Puts a statement in a native loop, which turns a `break` or a `continue` that a macro hides
    /// into a jump to a state.
    fn catch_jumps(&self, target: Target, statement: TokenStream) -> TokenStream {
        let again = self.goto(target.on_continue);
        let leave = self.leave(target, code!(__rt::unit()), false);
        code!('statement: {
            let mut again_ = false;
            let () = loop {
                if again_ { #again; }
                again_ = true;
                #statement
                break 'statement;
            };
            #leave;
        })
    }
}

fn is_unknown_macro(leaf: &Expr) -> bool {
    match leaf.op() {
        Some(Op::Named(_, _, call)) => is_unknown_macro(call),
        _ => matches!(&leaf.kind, Kind::Macro(it) if !it.self_contained),
    }
}
