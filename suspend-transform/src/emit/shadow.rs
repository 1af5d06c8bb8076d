//! The normal form as plain Rust, each slot a local and each suspension an ordinary call. rustc
//! checks it; it never runs.

use proc_macro2::{Delimiter, Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Pat;

use super::code::{PrintSide, Printer, declares_no_item, has_unknown_macro, reachable, with_items};
use super::pairs::label_of;
use crate::model::{Atom, Callee, Expr, ExprKind, Form, JumpKind, Template};
use crate::normal::*;
use crate::tokens::{code, contains_word, group, here, located, name_of};

/// Whether `term`, as the initialiser of a `let`, may extend a temporary. A slot's `set` would not.
fn may_extend(term: &Term) -> bool {
    match term {
        Term::Leaf(leaf) => leaf_may_extend(leaf),
        Term::Call(..) => false,
        Term::Block(it) => match &it.end {
            End::Term(end) => may_extend(end),
            End::Native(it) => it.code.tail.as_deref().is_some_and(leaf_may_extend),
        },
        Term::If(_, branches, _) => branches.iter().any(may_extend),
        _ => true,
    }
}

fn leaf_may_extend(leaf: &Expr) -> bool {
    match &leaf.kind {
        // A function may be the constructor of a tuple struct, whatever its name.
        ExprKind::Call(it) => {
            !matches!(it.callee, Callee::Method(..) | Callee::Bound(_))
                && it.args.iter().any(leaf_may_extend)
        }
        ExprKind::Operation(it) if matches!(it.template, Template::Macro(_)) => true,
        ExprKind::Operation(it) => {
            !matches!(it.form, Form::Try)
                && !matches!(
                    it.template,
                    Template::Iterator
                        | Template::Future
                        | Template::Bool(_)
                        | Template::Checked(_)
                )
        }
        ExprKind::Op(op) if let Op::Closure(_, closure) = &**op => {
            !matches!(&closure.kind, ExprKind::Closure(it) if it.head.is_some())
        }
        kind => {
            !matches!(
                kind,
                ExprKind::Atom(..) | ExprKind::Local(..) | ExprKind::Closure(_)
            ) && leaf.moved_slot().is_none()
        }
    }
}

/// Whether the parameters can be those of the shadow's closure, under their own names.
fn has_plain_params(body: &Body) -> bool {
    // The shadow begins with a stand-in for each local that macros name, which would hide a parameter of
    // that name.
    let hides_param = |local: &Slot| {
        (body.params.iter())
            .any(|it| it.slot.var != local.var && name_of(&it.slot.name) == name_of(&local.name))
    };
    if body.facts.named.iter().any(hides_param) {
        return false;
    }
    let mut term = &body.term;
    // The checks on the captures of a closure come first.
    while let Term::Block(it) = term {
        let count = it
            .actions
            .iter()
            .take_while(|it| matches!(it, Action::Param(_)))
            .count();
        match &it.end {
            End::Term(inner) if it.actions.iter().all(|it| matches!(it, Action::Check(..))) => {
                term = inner
            }
            _ => {
                return count == body.params.len()
                    && body.params.iter().all(|it| it.attrs.is_empty());
            }
        }
    }
    false
}

/// `term` without the generated blocks that hold nothing else.
fn bare(term: &Term) -> &Term {
    match term {
        Term::Block(it)
            if let End::Term(inner) = &it.end
                && it.actions.is_empty()
                && is_generated(it) =>
        {
            bare(inner)
        }
        term => term,
    }
}

fn is_generated(it: &Block) -> bool {
    it.braces.is_none() && it.unsafety.is_none() && it.attrs.is_empty() && it.items.is_empty()
}

fn is_closure(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Closure(_))
        || matches!(expr.op(), Some(Op::Closure(..) | Op::Suspending(_)))
}

/// Whether `leaf` calls a path with names, literals and closures only, and so has no temporary to end.
fn lends_no_temporary(leaf: &Expr) -> bool {
    let is_path = |it: &Expr| matches!(it.kind, ExprKind::Atom(_, Atom::Item | Atom::Constructor));
    let is_plain = |it: &Expr| match (&it.kind, it.op()) {
        (_, Some(Op::Cont | Op::Move(_))) => true,
        (_, Some(Op::Closure(_, closure))) => {
            matches!(&closure.kind, ExprKind::Closure(it) if it.head.is_some())
        }
        // A macro that counts as a literal may be anything.
        (ExprKind::Atom(tokens, Atom::Literal), _) => tokens.clone().into_iter().count() == 1,
        _ => is_path(it),
    };
    let ExprKind::Call(call) = &leaf.kind else {
        return false;
    };
    leaf.attrs.is_empty()
        && matches!(&call.callee, Callee::Function(it) if is_path(it))
        && call.args.iter().all(is_plain)
}

fn calls_closure(leaf: &Expr) -> bool {
    matches!(&leaf.kind, ExprKind::Call(it) if matches!(it.callee, Callee::Closure(_)))
}

fn binding(slot: &Slot) -> TokenStream {
    let name = &slot.name;
    let keyword = slot.mutable.then(|| quote_spanned!(name.span()=> mut));
    quote!(#keyword #name)
}

impl Printer<'_> {
    /// The patterns of the shadow's parameters. If they cannot be the user's own names, they are `names`,
    /// and the body binds the user's names to them.
    pub fn name_params(&mut self, names: Vec<Ident>) -> Vec<TokenStream> {
        self.params = names;
        match self.side {
            PrintSide::Shadow(body) if has_plain_params(body) => {
                self.params.clear();
                body.params.iter().map(|it| binding(&it.slot)).collect()
            }
            _ => self.params.iter().map(|it| quote!(#it)).collect(),
        }
    }

    /// `term` as the end of a generated block, which needs no braces of its own there.
    pub fn unbraced(&self, term: &Term) -> TokenStream {
        match term {
            Term::Leaf(leaf) if leaf.is_unit() => TokenStream::new(),
            Term::Leaf(leaf) if matches!(leaf.kind, ExprKind::Paren(_)) => {
                self.statement_or_tail(leaf)
            }
            Term::Block(it)
                if is_generated(it)
                    && !matches!(&it.end, End::Native(it) if !declares_no_item(&it.code)) =>
            {
                self.inside(it)
            }
            term => self.term(term),
        }
    }

    pub fn term(&self, term: &Term) -> TokenStream {
        match term {
            Term::Leaf(leaf) if leaf.is_unit() => code!({}),
            Term::Leaf(leaf) => self.expr(leaf),
            Term::Call(leaf, _) if calls_closure(leaf) => self.expr(leaf),
            Term::Call(leaf, marker) => {
                let (call, wait) = (self.expr(leaf), Ident::new("suspend", *marker));
                located(*marker, || match lends_no_temporary(leaf) {
                    true => code!(#call.#wait()),
                    false => code!({ #call }.#wait()),
                })
            }
            Term::Block(block) => self.scope(block),
            Term::If(condition, branches, _) => {
                let condition = self.expr(condition);
                let [then, otherwise] = branches.each_ref().map(|it| self.unbraced(it));
                let otherwise = (!otherwise.is_empty()).then(|| code!(else { #otherwise }));
                code!(if #condition { #then } #otherwise)
            }
            Term::Match(scrutinee, arms) => {
                let arms = arms.iter().enumerate().map(|(index, arm)| {
                    let head = self.arm_head(scrutinee, index, &arm.head);
                    let names: Vec<_> = arm.rest.iter().map(|(slot, _)| &slot.name).collect();
                    let parts = arm.rest.iter().map(|(_, part)| part);
                    let (attrs, term) = (&arm.head.attrs, self.unbraced(&arm.term));
                    let held = self.watch(&arm.slots);
                    code!(#attrs #head { #held #(#names = #parts; let _ = &#names;)* #term })
                });
                let scrutinee = self.scrutinee(scrutinee);
                code!(match #scrutinee { #(#arms)* })
            }
            Term::Loop(target, turn) => {
                let turn = self.next_item(turn).unwrap_or_else(|| self.unbraced(turn));
                let label = label_of(*target);
                code!(#label: loop { #turn })
            }
            Term::Labelled(target, inner) => {
                let (label, inner) = (label_of(*target), self.unbraced(inner));
                code!(#label: { #inner })
            }
            Term::Jump(kind, value) => match (kind, self.operand_term(value, true)) {
                (JumpKind::Return, value) => code!(return #value),
                (JumpKind::Break(target) | JumpKind::Continue(target), value) => {
                    let label = label_of(*target);
                    code!(break #label #value)
                }
            },
            Term::Typed(both, is_tied) => {
                let [dead, live] = [self.term(&both[0]), self.unbraced(&both[1])];
                match is_tied {
                    true => code!(if false { __rt::impossible(); #dead } else { #live }),
                    false => code!({ if false { __rt::impossible(); let _ = #dead; } #live }),
                }
            }
        }
    }

    /// The turn of a `for` loop that gives each item a plain name.
    fn next_item(&self, turn: &Term) -> Option<TokenStream> {
        let Term::Match(next, arms) = bare(turn) else {
            return None;
        };
        let is_next = |it: &Expr| matches!(&it.kind, ExprKind::Operation(it) if matches!(it.template, Template::Next));
        let ([some, none], None, true) = (&**arms, next.op(), next.any(&is_next)) else {
            return None;
        };
        let is_name =
            |it: &Pat| matches!(it, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none());
        let is_named = matches!(&some.head.pattern.syntax, Pat::TupleStruct(it) if it.elems.iter().all(is_name));
        (is_named && some.rest.is_empty() && some.slots.len() == 1).then(|| {
            let (pattern, next) = (self.pattern(&some.head.pattern), self.expr(next));
            let (leave, held) = (self.unbraced(&none.term), self.watch(&some.slots));
            let body = self.unbraced(&some.term);
            code!(let #pattern = #next else { #leave }; #held #body)
        })
    }

    /// A term in the middle of generated code, which no lint is to call unreachable if it diverges.
    fn operand_term(&self, term: &Term, is_branch: bool) -> TokenStream {
        match term.may_diverge(is_branch) {
            true if let Term::Call(..) = bare(term) => {
                let call = self.term(bare(term));
                code!(__rt::reachable!(#call))
            }
            true => reachable(self.unbraced(term)),
            false => self.term(term),
        }
    }

    fn inside(&self, block: &Block) -> TokenStream {
        let (mut inner, mut actions) = (block.items.clone(), &*block.actions);
        while let [action, rest @ ..] = actions {
            actions = rest;
            inner.extend(match (action, rest) {
                (Action::Declare(declared), [Action::Init(slot, value), rest @ ..])
                    if declared.var == slot.var && !may_extend(value) =>
                {
                    actions = rest;
                    let (name, value) = (&slot.name, self.operand_term(value, false));
                    code!(let mut #name = #value;)
                }
                _ => self.action(action),
            });
            inner.extend(match (action, self.side) {
                (Action::Declare(slot) | Action::Reserve(slot), _) => self.watch([slot]),
                (Action::Let(it), _) if !contains_word(it.head.attrs.clone(), "deprecated") => {
                    self.watch(&it.slots)
                }
                (Action::Param(index), PrintSide::Shadow(body)) => {
                    self.watch([&body.params[*index].slot])
                }
                _ => TokenStream::new(),
            });
        }
        inner.extend(match &block.end {
            // Braces of the user's edition have to keep their own tail.
            End::Term(term) if block.braces.is_some() => self.term(term),
            End::Term(term) => self.unbraced(term),
            End::Native(native) => self.apart(&native.code),
        });
        inner
    }

    /// The code after the last suspension of a block. An item that a macro declares there cannot reach the
    /// earlier arms of the switch, so braces keep it from the earlier statements here too.
    fn apart(&self, code: &crate::model::Block) -> TokenStream {
        // Contents that check their slots' names have those braces already.
        match has_unknown_macro(code) && code.may_hide.is_empty() {
            true => group(Delimiter::Brace, code.braces, self.contents(code)),
            false => self.contents(code),
        }
    }

    fn scope(&self, block: &Block) -> TokenStream {
        let inner = self.under(&block.attrs).inside(block);
        let keyword = block.unsafety.map(|span| quote_spanned!(span=> unsafe));
        let inner = group(Delimiter::Brace, block.braces.unwrap_or_else(here), inner);
        let attrs = &block.attrs;
        let is_inner = matches!(&block.end, End::Native(it) if it.in_blocks == 2);
        // A second pair of braces ends the temporaries that outlive the user's braces.
        match block.braces.is_some() && !is_inner || !attrs.is_empty() {
            true => code!({ #attrs #keyword #inner }),
            false => quote!(#keyword #inner),
        }
    }

    fn action(&self, action: &Action) -> TokenStream {
        match action {
            Action::Param(index) => {
                let PrintSide::Shadow(body) = self.side else {
                    return TokenStream::new();
                };
                let Param { slot, attrs, .. } = &body.params[*index];
                let (name, binding) = (&slot.name, binding(slot));
                match self.params.get(*index) {
                    // Naming `self` inside the closure makes the closure capture all of it.
                    _ if name == "self" && slot.may_drop => code!(let _ = &#name;),
                    Some(value) if name != "self" => code!(#attrs let #binding = #value;),
                    _ => TokenStream::new(),
                }
            }
            Action::Declare(Slot { name, .. }) => code!(let mut #name;),
            Action::Reserve(Slot { name, .. }) => code!(let mut #name = __rt::Temporary::EMPTY;),
            Action::Init(Slot { name, .. }, value) => {
                let value = self.operand_term(value, false);
                code!(#name = #value;)
            }
            Action::Let(it) => {
                let (attrs, span) = (&it.head.attrs, it.head.span);
                let value = it.value.iter().map(|term| {
                    let value = self.term(term);
                    let is_moved =
                        matches!(term, Term::Leaf(_)) && it.head.pattern.single_binding().is_none();
                    match may_extend(term) || is_moved || it.head.ty.is_some() {
                        true => code!(__rt::value(#value)),
                        false => value,
                    }
                });
                let (pattern, ty) = (self.pattern(&it.head.pattern), it.head.ty.iter());
                quote_spanned!(span=> #attrs let #pattern #(: #ty)* #(= #value)*;)
            }
            Action::Run(Term::Leaf(leaf)) => {
                TokenStream::from_iter([self.statement_or_tail(leaf), code!(;)])
            }
            // With the user's span at both ends, an unused result is reported there.
            Action::Run(Term::Call(leaf, marker)) if !calls_closure(leaf) => {
                let call = self.expr(leaf);
                let first = call.clone().into_iter().next();
                let start = first.map_or(*marker, |it| marker.located_at(it.span()));
                // A closure among the arguments would be checked twice, and so would each inside that.
                let outcome = match leaf.any(&is_closure) {
                    true => group(
                        Delimiter::Parenthesis,
                        start,
                        located(*marker, || code!({ #call })),
                    ),
                    false => quote_spanned!(start=> __rt::discarded!(#call)),
                };
                quote_spanned!(*marker=> #outcome.suspend();)
            }
            Action::Run(term) => TokenStream::from_iter([self.term(term), code!(;)]),
            Action::Macro(definition) => definition.clone(),
            Action::Check(imports, check) => {
                let in_scope = |inner, items| with_items(items, inner);
                match check {
                    Check::Freeze(..) | Check::FreezeUnlessArray(..) | Check::Thaw(_) => {
                        self.check(check)
                    }
                    _ => imports.iter().rev().fold(self.check(check), in_scope),
                }
            }
        }
    }
}
