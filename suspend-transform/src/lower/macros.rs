//! Macros whose meaning is unknown.
//!
//! Such a macro keeps its tokens, and sees each slot under the variable's own name. In a match
//! guard that never succeeds, a binding is the matched place itself, read-only, and nothing moves:
//!
//! ```text
//! info!("{name}");    match *&**name_.get() { name if { info!("{name}"); false } && .. }
//! ```

use std::collections::HashSet;

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;

use super::{Access, Cx, Dest, Lowerer, Spill};
use crate::format::FORMATTING;
use crate::machine::*;
use crate::model::*;
use crate::tokens::is_one_of;
use crate::tokens::{code, contains_word, group, is_punct, name_of, unselfed};

/// Aliases nest, so a statement with more macro calls than this gives each its own.
const MAX_SHARED_CALLS: usize = 32;

/// What the statement being lowered needs around it.
#[derive(Default)]
pub struct Statement {
    /// The slots that it uses as places or assigns.
    pub touched: HashSet<SlotId>,
    /// Statements that never run, for rustc to confirm an assumption.
    pub checks: TokenStream,
    /// It calls a macro that may be one of the body's own.
    pub has_macro: bool,
    /// It calls a macro that may hide a jump out of this loop.
    may_jump: Option<TargetId>,
    /// Calls whose aliases are yet to be placed, by the index of their deferred code.
    calls: Vec<(usize, Vec<Alias>)>,
    /// Aliases for the definitions of the body's own macros.
    for_definitions: Vec<Alias>,
}

impl Statement {
    pub fn needs_nothing(&self) -> bool {
        self.checks.is_empty()
            && self.may_jump.is_none()
            && self.calls.is_empty()
            && !self.has_macro
    }
}

#[derive(Clone)]
struct Alias {
    var: VarId,
    name: TokenStream,
    place: TokenStream,
    slot: Option<SlotId>,
}

impl Lowerer<'_, '_> {
    fn alias(&mut self, var: VarId) -> Alias {
        let it = self.var(var);
        let touched = std::mem::take(&mut self.statement.touched);
        let place = self.var_place(var, &it.ident);
        self.statement.touched = touched;
        if let Some(slot) = place.within.filter(|_| !it.owns_nothing()) {
            self.expose(slot);
        }
        Alias {
            var,
            name: unselfed(it.ident.to_token_stream()),
            place: place.tokens,
            slot: place.within,
        }
    }

    /// `inner` with the aliases in scope. It is an expression, or statements if not `valued`.
    fn with_aliases(&self, aliases: &[Alias], inner: TokenStream, valued: bool) -> TokenStream {
        aliases.iter().rev().fold(inner, |inner, Alias { var, name, place, slot }| {
            let it = self.var(*var);
            let body = if valued { inner.clone() } else { code!({ #inner }) };
            match it.class {
                Class::Scalar if it.mutable && slot.is_some() => code!(({
                    let mut #name = #place;
                    let _back = __rt::write_back(&raw mut #place, &raw mut #name);
                    #body
                })),
                Class::Scalar | Class::Reference => code!((match __rt::read(&raw const #place) { #name => #body })),
                _ if valued => code!(('alias: {
                    match *&#place { #name if break 'alias (#inner) => __rt::unreachable(), _ => __rt::unreachable() }
                })),
                _ => code!((match *&#place { #name if { #inner false } && __rt::unreachable() => {} _ => {} })),
            }
            .into_iter()
            .chain(if valued { code!() } else { code!(;) })
            .collect()
        })
    }

    pub(super) fn opaque(&mut self, expr: &Expr, it: &Opaque, cx: Cx) -> TokenStream {
        if cx.spill == Spill::Suspension && !it.self_contained {
            let message = "#[suspend] cannot keep a temporary that this macro may leave behind across the suspension: bind the macro's value with `let` first";
            return self.refuse(expr.span, message);
        }
        let in_closure = self.closures > 0 || self.in_stand_in;
        if it
            .hidden
            .iter()
            .any(|var| self.foreign.contains(var) || in_closure && !self.is_native(*var))
        {
            return self.refuse(expr.span, "#[suspend] cannot let a closure capture a local through a macro: pass the local as an argument");
        }
        self.statement.has_macro |= self.around.has_macros();
        if self.closures == 0 && !it.diverges {
            self.machine.exits_early = true;
            self.statement.may_jump = self
                .statement
                .may_jump
                .or(self.innermost_loop.filter(|_| !it.self_contained));
        }
        it.hidden.iter().for_each(|var| self.touch(*var));
        self.require_initialised(expr, it);

        let changed = self.changed_by(it, in_closure);
        let mut tokens = it.tokens.clone();
        let mut aliases = Vec::<Alias>::new();
        for mention in it
            .mentions
            .iter()
            .filter(|mention| !(in_closure && mention.labels))
        {
            let var = mention.var;
            if self.is_native(var)
                || changed.contains(&var)
                || aliases.iter().any(|alias| alias.var == var)
            {
                continue;
            }
            if self.var(var).is_self() {
                if it
                    .mentions
                    .iter()
                    .any(|other| other.var == var && !other.formatted)
                {
                    if !self.shared.has_own_self {
                        self.refuse(expr.span, "#[suspend] cannot give this macro a `self` that is held by value: write `let this = &self;` and name that");
                    }
                    continue;
                }
                tokens = unselfed(tokens);
            }
            aliases.push(self.alias(var));
        }
        if !changed.is_empty() {
            return self.lending(expr, &changed, &aliases, tokens);
        }
        if aliases.is_empty() {
            return tokens;
        }
        // In parentheses, a macro that would declare a variable of a slot's name is an error.
        let tokens = group(
            Delimiter::Parenthesis,
            proc_macro2::Span::mixed_site(),
            tokens,
        );
        if in_closure {
            return self.with_aliases(&aliases, tokens, true);
        }
        self.statement
            .calls
            .push((self.machine.deferred.len(), aliases));
        self.machine.defer(Deferred::Code(tokens))
    }

    /// Has the shadow confirm that the slots which a macro may assign hold values. The switch would
    /// drop the old value of a local that a definition names, and copies a number to its alias.
    fn require_initialised(&mut self, expr: &Expr, it: &Opaque) {
        let mut checks = TokenStream::new();
        for var in it.hidden.iter().filter(|var| !self.is_native(**var)) {
            let helper = self
                .var(*var)
                .is_replaceable()
                .then(|| var.borrowing_macro());
            checks.extend(helper.map(|helper| code!(#helper!();)));
        }
        for mention in it.mentions.iter().filter(|it| !self.is_native(it.var)) {
            let var = self.var(mention.var);
            let name = (var.deferred && var.owns_nothing()).then_some(&var.ident);
            checks.extend(name.map(|name| code!(let _ = &#name;)));
        }
        if !checks.is_empty() {
            self.shared.notes.before.insert(expr.id, checks);
        }
    }

    /// The `mut` variables that a macro looks as if it changed. A wrong guess costs only acceptance.
    fn changed_by(&self, it: &Opaque, in_closure: bool) -> Vec<VarId> {
        // A native local could be moved into the closure, and a jump could not leave it.
        let is_plain = |mention: &Mention| {
            !self.is_native(mention.var) || self.var(mention.var).owns_nothing()
        };
        if in_closure
            || it.self_contained
            || !it.hidden.is_empty()
            || !it.mentions.iter().all(is_plain)
        {
            return Vec::new();
        }
        let changed = it.mentions.iter().filter(|mention| {
            let declared = self.var(mention.var);
            let is_slot = matches!(self.access.get(&mention.var), Some(Access::Slot(_)));
            let looks_so =
                mention.may_change || mention.is_receiver && self.innermost_loop.is_none();
            is_slot
                && looks_so
                && declared.mutable
                && !declared.deferred
                && !declared.owns_nothing()
                && !declared.is_self()
        });
        let mut changed: Vec<_> = changed.map(|mention| mention.var).collect();
        changed.sort();
        changed.dedup();
        changed
    }

    /// Gives a macro native copies of the `changed` variables, and puts them back however it ends.
    /// The shadow confirms that nothing borrows them meanwhile.
    fn lending(
        &mut self,
        expr: &Expr,
        changed: &[VarId],
        aliases: &[Alias],
        call: TokenStream,
    ) -> TokenStream {
        let names: Vec<_> = changed.iter().map(|var| &self.var(*var).ident).collect();
        let before = self.shared.notes.before.entry(expr.id).or_default();
        before.extend(code!(#(let _ = &mut #names;)*));
        let places = changed
            .iter()
            .zip(&names)
            .map(|(var, name)| self.var_place(*var, name));
        let (places, handles): (Vec<_>, Vec<_>) = places
            .filter_map(|it| Some((it.tokens, it.root?.handle)))
            .unzip();
        let call = self.with_aliases(aliases, code!((#call)), true);
        code!(({
            #(let mut #names = __rt::read(&raw const #places);)*
            let mut value_ = __rt::None;
            let exit_ = frame_.enclosed(|| {
                value_ = __rt::Some(#call);
                frame_.stay()
            });
            #(#handles.restore(#names);)*
            match (value_, exit_) {
                (_, __rt::Err(panic_)) => __rt::resume_unwind(panic_),
                (__rt::Some(value_), _) => value_,
                (__rt::None, __rt::Ok(exit_)) => return exit_,
            }
        }))
    }

    fn touch(&mut self, var: VarId) {
        if let Some(Access::Slot(slot)) = self.access.get(&var) {
            self.statement.touched.insert(*slot);
        }
    }

    /// Puts `statements` where their macros find the locals, and where hidden jumps are caught.
    ///
    /// An alias goes around the whole statement, where it disturbs no temporary and no jump, unless
    /// the statement may change the slot: then it goes around the macro alone.
    pub(super) fn around_macros(&mut self, mut statements: TokenStream) -> TokenStream {
        let Statement {
            touched,
            calls,
            may_jump,
            for_definitions: mut outer,
            ..
        } = std::mem::take(&mut self.statement);
        let is_long = calls.len() > MAX_SHARED_CALLS;
        for (index, aliases) in calls {
            let may_change = |alias: &Alias| {
                is_long
                    || self.var(alias.var).mutable
                        && alias.slot.is_none_or(|slot| touched.contains(&slot))
            };
            let (narrow, wide): (Vec<_>, Vec<_>) = aliases.into_iter().partition(may_change);
            if let Deferred::Code(call) = &self.machine.deferred[index] {
                self.machine.deferred[index] =
                    Deferred::Code(self.with_aliases(&narrow, call.clone(), true));
            }
            outer.extend(wide);
        }
        outer.sort_by_key(|alias| alias.var);
        outer.dedup_by_key(|alias| alias.var);
        statements = self.with_aliases(&outer, statements, false);

        let Some((target, next)) = may_jump
            .map(|id| self.targets[&id])
            .and_then(|it| Some((it, it.next?)))
        else {
            return statements;
        };
        let stop = match target.dest {
            Dest::Discard => TokenStream::new(),
            dest => self.store_unit(dest),
        };
        let (leave, again) = (self.jump(target.exit), self.jump(next));
        code!({
            let mut pass_ = 0u8;
            while { pass_ += 1; pass_ == 1 } {
                #statements
                pass_ = 2;
            }
            match pass_ { 1 => { #stop #leave } 2 => #again, _ => {} }
        })
    }

    /// A `macro_rules!` of the body, with slots in place of the variables that it names.
    pub(super) fn macro_definition(&mut self, tokens: &TokenStream, vars: &[VarId]) -> TokenStream {
        let vars: Vec<_> = vars
            .iter()
            .copied()
            .filter(|var| !self.is_native(*var))
            .collect();
        if vars.is_empty() {
            tokens.clone()
        } else {
            self.substitute(tokens.clone(), &vars, 0)
        }
    }

    fn substitute(&mut self, tokens: TokenStream, vars: &[VarId], depth: usize) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut out = TokenStream::new();
        for (index, token) in tokens.iter().enumerate() {
            let before = |distance: usize| index.checked_sub(distance).map(|at| &tokens[at]);
            let named = |this: &Self, ident: &Ident| {
                vars.iter()
                    .copied()
                    .find(|var| this.var(*var).ident == *ident)
            };
            let callee = match before(2) {
                Some(TokenTree::Ident(name))
                    if is_punct(before(1), '!')
                        && !is_one_of("if while return in match", &name_of(name)) =>
                {
                    Some(name_of(name))
                }
                _ => None,
            };
            match token {
                // A matcher names nothing.
                TokenTree::Group(_) if depth == 1 && is_punct(tokens.get(index + 1), '=') => {
                    out.extend([token.clone()])
                }
                TokenTree::Group(it)
                    if callee.is_none_or(|name| name == "vec" || is_one_of(FORMATTING, &name)) =>
                {
                    out.extend(group(
                        it.delimiter(),
                        it.span(),
                        self.substitute(it.stream(), vars, depth + 1),
                    ));
                }
                TokenTree::Group(_) | TokenTree::Literal(_) => {
                    let text = token.to_string();
                    for var in vars {
                        let name = name_of(&self.var(*var).ident);
                        let formatted = crate::format::captures(&text)
                            .into_iter()
                            .any(|range| text[range] == name);
                        if formatted || contains_word(token.to_token_stream(), &name) {
                            self.alias_for_definition(*var, token);
                        }
                    }
                    out.extend([token.clone()]);
                }
                TokenTree::Ident(name)
                    if !is_punct(before(1), '$')
                        && (!is_punct(before(1), '.') || is_punct(before(2), '.'))
                        && !is_punct(tokens.get(index + 1), ':')
                        && let Some(var) = named(self, name) =>
                {
                    let place = self.var_place(var, name);
                    place.within.into_iter().for_each(|slot| self.expose(slot));
                    out.extend(place.tokens);
                }
                _ => out.extend([token.clone()]),
            }
        }
        out
    }

    fn alias_for_definition(&mut self, var: VarId, at: &TokenTree) {
        let it = self.var(var);
        if it.mutable || it.is_self() || self.closures > 0 {
            let message = format!(
                "#[suspend] cannot follow `{}` from one macro into another: pass it as an argument",
                it.ident
            );
            self.refuse(at.span(), &message);
        }
        let alias = self.alias(var);
        self.statement.for_definitions.push(alias);
    }
}
