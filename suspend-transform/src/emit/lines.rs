//! The lines inside the arms of a switch.

use proc_macro2::{Delimiter, Ident, Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::code::{
    Printer, concat, declares_no_item, is_unknown_macro, never_runs, reachable, with_items,
};
use super::layout;
use crate::analyse::drops_by_position;
use crate::machine::*;
use crate::model::{Expr, ExprKind, Jump, JumpKind};
use crate::normal::{Op, Slot, Term};
use crate::tokens::{code, group, here, located};

impl Printer<'_> {
    /// The lines of a sequence, inside the context `outer`. Its last line is a tail if `is_tail`.
    pub fn sequence(&self, sequence: SequenceId, outer: ContextId, is_tail: bool) -> TokenStream {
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
                if let Some(items) = context.items {
                    inner = with_items(items, inner);
                }
                if context.is_unsafe {
                    inner = code!(unsafe { #inner });
                }
            }
            tokens.extend(inner);
        }
        if !lines.last().is_some_and(|(_, line)| line.is_exit()) {
            tokens.extend(code!(__rt::unreachable()));
        }
        tokens
    }

    fn line(&self, line: &Line, context: ContextId, is_tail: bool) -> TokenStream {
        let exit = |value: TokenStream| {
            if is_tail {
                value
            } else {
                code!(return #value;)
            }
        };
        match line {
            Line::Declare(it) => match (&*it.slots, &it.head.ty) {
                ([slot], ty) if it.head.pattern.single_binding().is_some() => {
                    let ty = code!(__rt::PhantomData::<#ty>);
                    concat([self.on_slot(slot, "declare", Some(ty)), code!(;)])
                }
                _ => {
                    let unpack = self.deliver(Dest::Unpack(it), code!(__rt::any()));
                    never_runs(code!(#unpack;))
                }
            },
            Line::Evaluate(it) => match it.hidden {
                Some(target) => self.catch_jumps(target, self.evaluation(it, false)),
                None => self.evaluation(it, is_tail),
            },
            Line::Typed(dest, term) => {
                let value = match term {
                    Term::Call(leaf, _) => concat([self.expr(leaf), code!(.suspend())]),
                    term => self.term(term),
                };
                let typed = self.deliver(*dest, value);
                never_runs(code!(#typed;))
            }
            Line::End(slots) => slots.iter().map(|slot| self.end(slot)).collect(),
            Line::Goto(label) => {
                let (this, number) = (self.this(), self.number(*label));
                exit(code!(#this.goto(#number)))
            }
            Line::Call(it) => {
                let (number, call) = (self.number(it.resume), self.expr(it.leaf));
                let result = it.result.iter().map(layout::handle_of);
                let method = match (it.result.is_some(), it.is_tail) {
                    (true, false) => "call",
                    (true, true) => "tail_call",
                    (false, false) => "perform",
                    (false, true) => "tail_perform",
                };
                // With the user's span, the call has the user's location.
                let (this, method) = (
                    located(it.marker, || self.this()),
                    Ident::new(method, it.marker),
                );
                exit(quote_spanned!(it.marker=> #this.#method(#number, #(#result,)* #call)))
            }
            Line::If(condition, branches) => {
                let [then, otherwise] = branches.map(|it| self.sequence(it, context, is_tail));
                let condition = self.expr(condition);
                code!(if #condition { #then } else { #otherwise })
            }
            Line::Match(scrutinee, arms, sequences) => {
                let arms = arms.iter().zip(sequences).map(|(arm, lines)| {
                    let head = self.arm_head(scrutinee, 0, &arm.head);
                    let rest = arm.rest.iter().map(|(slot, part)| (slot, part));
                    let sets = rest.chain(arm.slots.iter().map(|slot| (slot, &slot.name)));
                    let sets = sets.map(|(slot, name)| self.set(slot, quote!(#name)));
                    let lines = self.sequence(*lines, context, is_tail);
                    code!(#head { #(#sets;)* #lines })
                });
                let scrutinee = self.expr(scrutinee);
                code!(match #scrutinee { #(#arms)* })
            }
        }
    }

    fn evaluation(&self, it: &Evaluation, is_tail: bool) -> TokenStream {
        let Evaluation {
            dest,
            jumps,
            ends_branch,
            ..
        } = *it;
        let may_diverge = |leaf: &Expr| !jumps && leaf.may_diverge(ends_branch);
        match &it.value {
            Value::Result(slot) => {
                let value = self.on_slot(slot, "take", None);
                let is_last = ends_branch || matches!(dest, Dest::Return);
                match is_last && !self.is_as_written(dest) {
                    true => self.conclude(dest, code!(__rt::reachable!(#value)), false, is_tail),
                    false => self.conclude(dest, value, false, is_tail),
                }
            }
            Value::Leaf(leaf) if is_tail && let Some(label) = self.destination(leaf) => {
                let (this, number) = (self.this(), self.number(label));
                code!(#this.goto(#number))
            }
            Value::Leaf(leaf) if is_tail && jumps && leaf.attrs.is_empty() => {
                self.statement_or_tail(leaf)
            }
            // What a macro declares would be lost to later code here, so the parentheses make it an expression.
            Value::Leaf(leaf) if matches!(dest, Dest::Discard) && is_unknown_macro(leaf) => {
                let call = self.expr(leaf);
                code!(#[allow(semicolon_in_expressions_from_macros)] if true { (#call); })
            }
            // Without the braces, an item that the macro declares would reach the earlier lines of the arm.
            Value::Leaf(leaf) if self.is_as_written(dest) && is_unknown_macro(leaf) => {
                let call = self.expr(leaf);
                self.conclude(dest, code!({ #call }), may_diverge(leaf), is_tail)
            }
            Value::Leaf(leaf) if matches!(dest, Dest::Discard) => self.conclude(
                dest,
                self.statement_or_tail(leaf),
                may_diverge(leaf),
                is_tail,
            ),
            Value::Leaf(leaf) => self.conclude(dest, self.expr(leaf), may_diverge(leaf), is_tail),
            Value::Native(tail) => self.native(it, tail, is_tail),
        }
    }

    /// The state that `leaf` does nothing but jump to.
    fn destination(&self, leaf: &Expr) -> Option<Label> {
        let targets = &self.machine().targets;
        match &leaf.kind {
            ExprKind::Jump(Jump {
                kind: JumpKind::Continue(to),
                ..
            }) => Some(targets[to].on_continue),
            ExprKind::Jump(Jump {
                kind: JumpKind::Break(to),
                value: None,
                ..
            }) => matches!(targets[to].dest, Dest::Discard).then_some(targets[to].on_break),
            _ => None,
        }
    }

    fn is_as_written(&self, dest: Dest) -> bool {
        self.returns_as_written && matches!(dest, Dest::Return)
    }

    /// The statement or the tail that puts `value` in `dest`.
    fn conclude(
        &self,
        dest: Dest,
        value: TokenStream,
        may_diverge: bool,
        is_tail: bool,
    ) -> TokenStream {
        let value = match dest {
            Dest::Return if self.returns_as_written && is_tail => return value,
            Dest::Discard if may_diverge => return code!(if true { #value; }),
            _ if may_diverge => reachable(value),
            _ => value,
        };
        match (dest, self.this()) {
            (Dest::Return, this) if is_tail => code!(#this.ready(#value)),
            _ => concat([self.deliver(dest, value), code!(;)]),
        }
    }

    /// The code after the last suspension of a block, once the slots that end with it have become
    /// native locals.
    fn native(&self, it: &Evaluation, tail: &NativeTail, is_tail: bool) -> TokenStream {
        let (mut printer, code, dest) = (self.clone(), tail.code, it.dest);
        printer.renames_self |= code.made_native.iter().any(|it| it.name == "self");
        let leave = |slot: &Slot| match self.replay(slot) {
            _ if code.made_native.iter().any(|it| it.var == slot.var) => {
                let keyword = slot.mutable.then(|| code!(mut));
                let (name, value) = (
                    printer.written(&slot.name),
                    self.on_slot(slot, "take", None),
                );
                code!(let #keyword #name = #value;)
            }
            Some(_) => {
                let end = self.end(slot);
                code!(let _end = __rt::defer(|| { #end });)
            }
            None => {
                let place = self.place(slot);
                code!(let _end = #place.end_later();)
            }
        };
        let [outer, inner]: [TokenStream; 2] =
            [&tail.outer, &tail.inner].map(|slots| slots.iter().map(leave).collect());
        let (block, is_discarded) = (&code.code, matches!(dest, Dest::Discard));
        let may_diverge = !it.jumps && block.may_diverge(it.ends_branch);
        let contents = || printer.contents(block);
        // The last line of an arm can leave its locals to the arm's own braces.
        let is_flat = is_tail && code.in_blocks == 0 && declares_no_item(block);
        if is_flat && (it.jumps || self.is_as_written(dest)) {
            return concat([outer, contents()]);
        }
        if is_flat
            && matches!(dest, Dest::Return)
            && let Some(last) = block.tail.as_deref()
        {
            if let ([], [slot], ExprKind::Local(var, _)) = (&*block.stmts, &*tail.outer, &last.kind)
                && slot.var == *var
                && last.attrs.is_empty()
            {
                return self.conclude(dest, self.on_slot(slot, "take", None), false, true);
            }
            let statements = block.stmts.iter().map(|it| printer.statement(it));
            let last = match printer.statement_or_tail(last) {
                tokens if last.diverges() => tokens,
                // The tokens are statements, so they need braces.
                tokens if matches!(last.op(), Some(Op::Named(..))) => {
                    self.conclude(dest, code!({ #tokens }), may_diverge, true)
                }
                tokens if drops_by_position(last) => {
                    self.conclude(dest, code!({ #tokens }), may_diverge, true)
                }
                tokens => self.conclude(dest, tokens, may_diverge, true),
            };
            return code!(#outer #(#statements)* #last);
        }
        let (before, value) = match code.in_blocks {
            0 if outer.is_empty()
                && block.stmts.is_empty()
                && !is_discarded
                && let Some(last) = block.tail.as_deref()
                && !drops_by_position(last)
                && !is_unknown_macro(last) =>
            {
                (None, printer.expr(last))
            }
            0 => (
                None,
                group(Delimiter::Brace, here(), concat([outer, contents()])),
            ),
            _ => (
                Some(outer),
                group(Delimiter::Brace, block.braces, concat([inner, contents()])),
            ),
        };
        let rest = if tail.is_open && !is_discarded && !self.is_as_written(dest) {
            // The block gives `()`, or else it diverges and may have any type.
            let statement =
                match may_diverge || matches!(dest, Dest::Return) && block.may_diverge(true) {
                    _ if block.is_empty() && tail.outer.is_empty() && tail.inner.is_empty() => {
                        TokenStream::new()
                    }
                    true => code!(if true #value),
                    false => code!(#value;),
                };
            let unit = match dest {
                Dest::Return => code!(__rt::unit()),
                _ => code!(__rt::inferred_unit()),
            };
            concat([statement, self.conclude(dest, unit, false, is_tail)])
        } else {
            self.conclude(dest, value, may_diverge, is_tail)
        };
        match before.filter(|it| !it.is_empty()) {
            Some(before) => code!({ #before #rest }),
            None => rest,
        }
    }

    /// An expression that puts `value` in `dest`.
    pub fn deliver(&self, dest: Dest, value: TokenStream) -> TokenStream {
        match dest {
            Dest::Return if self.returns_as_written => code!(return #value),
            Dest::Return => {
                let this = self.this();
                code!(return #this.ready(#value))
            }
            Dest::Discard => value,
            Dest::Slot(slot) => self.set(slot, value),
            Dest::Typed(slot) => self.set(slot, code!(__rt::value(#value))),
            Dest::Unpack(it) => {
                let sets = it
                    .slots
                    .iter()
                    .map(|it| self.set(it, it.name.to_token_stream()));
                let (pattern, ty) = (self.pattern(&it.head.pattern), it.head.ty.iter());
                code!({ let #pattern #(: #ty)* = __rt::value(#value); #(#sets;)* })
            }
        }
    }

    pub fn number(&self, label: Label) -> Literal {
        Literal::i32_unsuffixed(self.machine().states[label.0].number)
    }

    pub fn goto(&self, label: Label) -> TokenStream {
        let (this, number) = (self.this(), self.number(label));
        code!(return #this.goto(#number))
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
                if again_ { #again }
                if false { break }
                again_ = true;
                if true { #statement }
                break 'statement;
            };
            #leave
        })
    }
}
