//! The normal form as plain Rust, each slot a local and each suspension an ordinary call. rustc
//! checks it; it never runs.

use proc_macro2::{Delimiter, TokenStream};
use quote::{quote, quote_spanned};

use super::code::{Printer, Side, quiet};
use super::pairs::label_of;
use crate::analyse::is_trivial;
use crate::model::{Callee, JumpKind, Kind};
use crate::normal::*;
use crate::tokens::{code, group, here, located};

/// Whether `flow`, as the initialiser of a `let`, may extend a temporary. A slot's `set` would not.
fn may_extend(flow: &Flow) -> bool {
    let Flow::Leaf(leaf) = flow else {
        return !matches!(flow, Flow::Call(..));
    };
    match &leaf.kind {
        Kind::Call(it) if it.args.is_empty() => false,
        Kind::Call(it) => !matches!(it.callee, Callee::Method(..) | Callee::Bound(_)),
        kind => !matches!(kind, Kind::Atom(..) | Kind::Closure(_)) && leaf.moved_slot().is_none(),
    }
}

impl Printer<'_> {
    pub fn flow(&self, flow: &Flow) -> TokenStream {
        match flow {
            Flow::Leaf(leaf) if leaf.is_unit() => code!({}),
            Flow::Leaf(leaf) => self.expr(leaf),
            Flow::Call(leaf, _) if matches!(&leaf.kind, Kind::Call(it) if matches!(it.callee, Callee::Closure(_))) => {
                self.expr(leaf)
            }
            Flow::Call(leaf, marker) => {
                let (call, wait) = (self.expr(leaf), quote_spanned!(*marker=> .suspend()));
                located(*marker, || code!({ let outcome_ = #call; outcome_ #wait }))
            }
            Flow::Block(block) => self.scope(block),
            Flow::If(condition, branches, _) => {
                let condition = self.expr(condition);
                let [then, otherwise] = branches.each_ref().map(|it| self.flow(it));
                code!(if #condition { #then } else { #otherwise })
            }
            Flow::Match(scrutinee, arms) => {
                let arms = arms.iter().enumerate().map(|(index, arm)| {
                    let head = self.arm_head(scrutinee, index, &arm.head);
                    let names: Vec<_> = arm.rest.iter().map(|(slot, _)| &slot.name).collect();
                    let parts = arm.rest.iter().map(|(_, part)| part);
                    let (attrs, flow) = (&arm.head.attrs, self.flow(&arm.flow));
                    code!(#attrs #head { #(#names = #parts; let _ = &#names;)* #flow })
                });
                let scrutinee = self.scrutinee(scrutinee);
                code!(match #scrutinee { #(#arms)* })
            }
            Flow::Loop(target, turn) => {
                let (label, turn) = (label_of(*target), self.flow(turn));
                code!(#label: loop { #turn })
            }
            Flow::Labelled(target, inner) => {
                let (label, inner) = (label_of(*target), self.flow(inner));
                code!(#label: { #inner })
            }
            Flow::Jump(kind, value) => match (kind, self.operand_flow(value)) {
                (JumpKind::Return, value) => code!(return #value),
                (JumpKind::Break(target) | JumpKind::Continue(target), value) => {
                    let label = label_of(*target);
                    code!(break #label #value)
                }
            },
            Flow::Typed(both, is_tied) => {
                let [dead, live] = both.each_ref().map(|it| self.flow(it));
                match is_tied {
                    true => code!(if false { __rt::impossible(); #dead } else { #live }),
                    false => code!({ if false { __rt::impossible(); let _ = #dead; } #live }),
                }
            }
        }
    }

    /// A flow in the middle of generated code, which no lint is to call unreachable if it diverges.
    fn operand_flow(&self, flow: &Flow) -> TokenStream {
        let tokens = self.flow(flow);
        match flow {
            Flow::Leaf(leaf) if is_trivial(leaf) => tokens,
            _ => code!(if true { #tokens } else { __rt::impossible(); __rt::any() }),
        }
    }

    fn scope(&self, block: &Block) -> TokenStream {
        let mut inner = block.items.clone();
        inner.extend(block.steps.iter().map(|step| self.step(step)));
        inner.extend(match &block.end {
            End::Flow(flow) => self.flow(flow),
            End::Native(native) => self.contents(&native.code),
        });
        let keyword = block.unsafety.map(|span| quote_spanned!(span=> unsafe));
        let inner = group(Delimiter::Brace, block.braces.unwrap_or_else(here), inner);
        let attrs = &block.attrs;
        let is_inner = matches!(&block.end, End::Native(it) if it.in_blocks == 2);
        // The temporaries that outlive the user's braces end with the ones around those.
        match block.braces.is_some() && !is_inner || !attrs.is_empty() {
            true => code!({ #attrs #keyword #inner }),
            false => quote!(#keyword #inner),
        }
    }

    fn step(&self, step: &Step) -> TokenStream {
        match step {
            Step::Param(index) => {
                let Side::Shadow(body) = self.side else {
                    return TokenStream::new();
                };
                let Param { slot, attrs, .. } = &body.params[*index];
                let (name, value) = (&slot.name, &self.params[*index]);
                let keyword = slot.mutable.then(|| quote_spanned!(name.span()=> mut));
                match name == "self" {
                    true => code!(let _ = &#name;),
                    false => code!(#attrs let #keyword #name = #value;),
                }
            }
            Step::Declare(Slot { name, .. }) => code!(let mut #name;),
            Step::Reserve(Slot { name, .. }) => code!(let mut #name = __rt::Temporary::EMPTY;),
            Step::Init(Slot { name, .. }, value) => {
                let value = self.operand_flow(value);
                code!(#name = #value;)
            }
            Step::Let(it) => {
                let (attrs, span) = (&it.head.attrs, it.head.span);
                let value = it.value.iter().map(|flow| {
                    let value = self.flow(flow);
                    let is_moved =
                        matches!(flow, Flow::Leaf(_)) && it.head.pattern.single_binding().is_none();
                    match may_extend(flow) || is_moved || it.head.ty.is_some() {
                        true => code!(__rt::value(#value)),
                        false => value,
                    }
                });
                let (pattern, ty) = (self.pattern(&it.head.pattern), it.head.ty.iter());
                quote_spanned!(span=> #attrs let #pattern #(: #ty)* #(= #value)*;)
            }
            Step::Run(Flow::Leaf(leaf)) => TokenStream::from_iter([self.standing(leaf), code!(;)]),
            Step::Run(flow) => {
                let has_arms = matches!(flow, Flow::Match(..) | Flow::If(..));
                let lints = has_arms.then(|| code!(#[allow(clippy::diverging_sub_expression)]));
                TokenStream::from_iter([lints.unwrap_or_default(), self.flow(flow), code!(;)])
            }
            Step::Macro(definition) => definition.clone(),
            Step::Check(imports, check) => {
                let quiet = quiet();
                let in_scope = |inner, items| code!(#quiet { #items #inner });
                match check {
                    Check::Freeze(..) | Check::Thaw(_) => self.check(check),
                    _ => imports.iter().rev().fold(self.check(check), in_scope),
                }
            }
        }
    }
}
