//! Patterns.
//!
//! A pattern cannot move out of a slot, so where it might, it is first tested in a guard. There its
//! bindings are the matched places themselves, which are read out and flagged as moved:
//!
//! ```text
//! let (a, _) = pair;    let (a,) = 'parts: { match **pair_.get() {
//!                           (a, _) if break 'parts (pair_moved_.take_part(&a),) => ..
//! ```

use std::collections::HashMap;

use proc_macro2::{Delimiter, Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Pat;

use super::place::{Place, Root};
use super::{Access, Cx, Dest, Lowerer, Spill};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, either, group};

/// A replay has a branch for each combination of the constructors inside one variant.
const MAX_GROUPS: usize = 6;

/// The path to a constructor in a pattern, and the bindings directly in it with their flags.
type Group<'a> = (&'a [PatternStep], Vec<(Ident, Ident)>);

/// An arm as rustc will see it: the pattern, and a guard with the variables that it binds.
struct Test<'a> {
    pattern: &'a Pattern,
    guard: Option<TokenStream>,
    guard_bindings: Vec<&'a Binding>,
}

impl<'a> Test<'a> {
    fn of(pattern: &'a Pattern) -> Self {
        Self {
            pattern,
            guard: None,
            guard_bindings: Vec::new(),
        }
    }

    fn written(&self) -> TokenStream {
        let (pattern, guard) = (self.pattern, self.guard.iter());
        quote!(#pattern #(if #guard)*)
    }
}

fn bindings_of(condition: &Expr) -> Vec<&Binding> {
    match &condition.kind {
        Kind::And(left, right) => [bindings_of(left), bindings_of(right)].concat(),
        Kind::Let(pattern, _) => pattern.bindings.iter().collect(),
        _ => Vec::new(),
    }
}

fn has_let(condition: &Expr) -> bool {
    match &condition.kind {
        Kind::And(left, right) => has_let(left) || has_let(right),
        kind => matches!(kind, Kind::Let(..)),
    }
}

fn constructor(pat: &Pat) -> Option<String> {
    match pat {
        Pat::Struct(it) => Some(it.path.to_token_stream().to_string()),
        Pat::TupleStruct(it) => Some(it.path.to_token_stream().to_string()),
        _ => None,
    }
}

impl Match {
    pub fn arms_suspend(&self) -> bool {
        self.arms
            .iter()
            .any(|arm| arm.body.suspends || arm.guard.as_ref().is_some_and(|guard| guard.suspends))
    }
}

impl Lowerer<'_, '_> {
    /// Lowers what `patterns` are matched against. It has a root only if they may move out of it.
    pub(super) fn scrutinee(
        &mut self,
        expr: &Expr,
        patterns: &[&Pattern],
        cx: Cx,
        extended: Option<ScopeId>,
    ) -> Place {
        let has_ref = patterns.iter().any(|pattern| pattern.has_ref());
        let is_consumed =
            expr.is_borrow() || patterns.iter().all(|pattern| pattern.leaves_nothing());
        let is_reference = matches!(expr.without_parens().kind, Kind::Local(var, _) if self.var(var).class == Class::Reference);
        if !has_ref && (is_consumed && !expr.is_place() || is_reference && self.copyable(expr)) {
            return Place::native(self.value(expr, cx));
        }
        let is_unique = patterns.iter().any(|pattern| pattern.any(|pat| matches!(pat, Pat::Ident(it) if it.by_ref.is_some() && it.mutability.is_some())));
        let how = if is_unique { Use::Unique } else { Use::Matched };
        let mut place = self.place_in(expr, how, cx, extended);
        place
            .within
            .into_iter()
            .filter(|_| has_ref)
            .for_each(|slot| self.expose(slot));
        place
            .root
            .take_if(|_| self.shared.liveness.later(expr).covers);
        place
    }

    /// An equivalent scrutinee and arms that move nothing out of a slot. With `refutable`, there is
    /// one test, which may fail.
    fn extract(
        &mut self,
        place: Place,
        tests: &[Test],
        refutable: bool,
    ) -> (TokenStream, Vec<TokenStream>) {
        let has_macro = |test: &&Test| test.pattern.any(|pat| matches!(pat, Pat::Macro(_)));
        if let Some(test) = tests
            .iter()
            .find(has_macro)
            .filter(|_| place.root.is_some())
        {
            self.refuse_macro_pattern(test.pattern);
        }
        let moves = |test: &Test| test.pattern.bindings.iter().any(|binding| !binding.by_ref);
        let Some(root) = place.root.filter(|_| tests.iter().any(moves)) else {
            return (place.tokens, tests.iter().map(Test::written).collect());
        };
        let mut names: Vec<_> = tests
            .iter()
            .filter_map(|test| constructor(&test.pattern.syntax))
            .collect();
        names.dedup();
        let is_unit = |test: &Test| {
            matches!(test.pattern.syntax, Pat::Path(_) | Pat::Ident(_))
                && test.pattern.bindings.is_empty()
        };
        let is_enum = names.len() > 1 || tests.iter().any(is_unit);

        let (mut arms, mut patterns) = (TokenStream::new(), Vec::new());
        for (index, test) in tests.iter().enumerate() {
            let wrap = |tuple| {
                if refutable {
                    code!(__rt::Some(#tuple))
                } else {
                    either(index, tests.len(), tuple)
                }
            };
            let bindings = || {
                test.pattern
                    .bindings
                    .iter()
                    .chain(test.guard_bindings.iter().copied())
            };
            let names = bindings().map(|Binding { ident, mutable, .. }| {
                if *mutable {
                    code!(mut #ident)
                } else {
                    quote!(#ident)
                }
            });
            patterns.push(wrap(code!((#(#names,)*))));
            self.confirm_constants(test.pattern);
            for alternative in self.alternatives(test.pattern, false) {
                let mut takers = self.takers(&root, &alternative, is_enum);
                let values =
                    test.pattern
                        .bindings
                        .iter()
                        .map(|Binding { ident, by_ref, .. }| {
                            match takers.remove(&ident.to_string()) {
                                None if *by_ref => code!(__rt::detach(&#ident)),
                                Some(taker) => code!(#taker.take_part(&#ident)),
                                None => code!(__rt::read(&#ident)),
                            }
                        });
                let extra = test.guard_bindings.iter().map(|binding| &binding.ident);
                let (parts, guard) = (wrap(code!((#(#values,)* #(#extra,)*))), test.guard.iter());
                let guard = if test.guard_bindings.is_empty() {
                    code!(#((#guard) &&)*)
                } else {
                    code!(#(#guard &&)*)
                };
                arms.extend(
                    code!(#alternative if #guard break 'parts #parts => __rt::unreachable(),),
                );
            }
        }
        let (place, otherwise) = (
            place.tokens,
            if refutable {
                code!(__rt::None)
            } else {
                code!(__rt::unreachable())
            },
        );
        (
            code!(('parts: { match #place { #arms _ => #otherwise } })),
            patterns,
        )
    }

    fn refuse_macro_pattern(&mut self, pattern: &Pattern) {
        let span = syn::spanned::Spanned::span(&pattern.syntax);
        self.refuse(
            span,
            "#[suspend] cannot see what a macro in this pattern binds: write the pattern out",
        );
    }

    fn alternatives(&mut self, pattern: &Pattern, all: bool) -> Vec<Pattern> {
        pattern.alternatives(all).unwrap_or_else(|| {
            let message = format!(
                "#[suspend] expands a pattern into at most {} alternatives: split this arm",
                Pattern::MAX_ALTERNATIVES
            );
            self.refuse(syn::spanned::Spanned::span(&pattern.syntax), &message);
            Vec::new()
        })
    }

    /// Has rustc confirm that the capitalised names in a pattern bind nothing.
    fn confirm_constants(&mut self, pattern: &Pattern) {
        for name in &pattern.constants {
            let check = Template::new(self.imports())
                .fill([quote_spanned!(name.span()=> { use #name as _; })]);
            self.statement.checks.extend(check);
        }
    }

    /// For each binding that may move, what records the move: a flag, or the slot itself.
    fn takers(
        &mut self,
        root: &Root,
        pattern: &Pattern,
        is_enum: bool,
    ) -> HashMap<String, TokenStream> {
        let leaves = pattern.leaves();
        let may_be_refilled = !self.machine.slots[root.slot.0].assigned.is_empty()
            && !is_enum
            && !leaves
                .iter()
                .all(|leaf| leaf.path.first().is_none_or(|step| step.in_enum));
        if root.path.is_empty() && pattern.is_total() && !may_be_refilled {
            return leaves
                .iter()
                .map(|leaf| (leaf.ident.to_string(), self.handle(root.slot)))
                .collect();
        }
        // Bindings inside one variant are replayed together, since a second match could not read it.
        let mut takers = HashMap::new();
        let mut sites: Vec<(&[PatternStep], Vec<Group>)> = Vec::new();
        for leaf in &leaves {
            let flag = self.flag(root.slot);
            takers.insert(leaf.ident.to_string(), flag.to_token_stream());
            let variant = leaf.path.iter().position(|step| step.in_enum || is_enum);
            let (site, parent) = (
                &leaf.path[..variant.unwrap_or(leaf.path.len())],
                &leaf.path[..leaf.path.len().saturating_sub(1)],
            );
            if sites.last().is_none_or(|(known, _)| *known != site) {
                sites.push((site, Vec::new()));
            }
            let Some((_, groups)) = sites.last_mut() else {
                continue;
            };
            match groups.iter_mut().find(|(known, _)| *known == parent) {
                Some((_, group)) => group.push((leaf.ident.clone(), flag)),
                None => groups.push((parent, vec![(leaf.ident.clone(), flag)])),
            }
        }
        for (site, groups) in sites {
            if groups.len() > MAX_GROUPS {
                self.refuse(syn::spanned::Spanned::span(&pattern.syntax), "this pattern takes a local apart in too many places for #[suspend]: match in two steps");
                continue;
            }
            let (below, from_end) = (
                site.iter().map(|it| it.step.clone()).collect(),
                site.iter().any(|it| it.from_end),
            );
            let groups = groups.into_iter().map(|(_, group)| group).collect();
            self.add_part(
                root,
                below,
                from_end,
                Moved::Bindings(pattern.clone(), groups),
            );
        }
        takers
    }

    /// `let PATTERN = SCRUTINEE` in a native condition.
    pub(super) fn test_pattern(
        &mut self,
        pattern: &Pattern,
        scrutinee: &Expr,
        cx: Cx,
    ) -> (TokenStream, TokenStream) {
        let place = self.scrutinee(scrutinee, &[pattern], cx, None);
        self.extract_one(place, pattern, true)
    }

    fn extract_one(
        &mut self,
        place: Place,
        pattern: &Pattern,
        refutable: bool,
    ) -> (TokenStream, TokenStream) {
        let (scrutinee, patterns) = self.extract(place, &[Test::of(pattern)], refutable);
        (quote!(#(#patterns)*), scrutinee)
    }

    /// The left and the right side of a `let`.
    fn let_sides(&mut self, it: &Let, init: &Expr, cx: Cx) -> (TokenStream, TokenStream) {
        let (pattern, ty) = (&it.pattern, it.ty.iter());
        if pattern.single_binding().is_some() {
            self.unannotated = it.ty.is_none().then_some(init.id);
            return (
                quote_spanned!(it.span=> #pattern #(: #ty)*),
                self.value(init, cx),
            );
        }
        let place = self.scrutinee(
            init,
            &[pattern],
            cx,
            cx.extend.filter(|_| pattern.has_ref()),
        );
        let is_extracted =
            place.root.is_some() && pattern.bindings.iter().any(|binding| !binding.by_ref);
        let annotation = it
            .ty
            .as_ref()
            .filter(|_| is_extracted && init.local_place().is_some())
            .map(|ty| {
                let place = &place.tokens;
                code!(if false { let _: #ty = #place; })
            });
        let (pattern, mut init) = self.extract_one(place, pattern, it.otherwise.is_some());
        if let Some(annotation) = annotation {
            init = code!(({ #annotation #init }));
        }
        let ty = it.ty.iter().filter(|_| !is_extracted);
        (quote_spanned!(it.span=> #pattern #(: #ty)*), init)
    }

    pub(super) fn native_let(&mut self, it: &Let) -> TokenStream {
        let Some(init) = &it.init else {
            let (pattern, ty) = (&it.pattern, it.ty.iter());
            return quote_spanned!(it.span=> let #pattern #(: #ty)*;);
        };
        let (pattern, init) = self.let_sides(it, init, Cx::NATIVE);
        match &it.otherwise {
            Some(otherwise) => {
                let otherwise = self.value(otherwise, Cx::NATIVE);
                quote_spanned!(it.span=> let #pattern = (#init) else #otherwise;)
            }
            None => quote_spanned!(it.span=> let #pattern = #init;),
        }
    }

    /// Gives the bindings of `pattern` slots in `scope`. Returns the statements that fill them.
    pub(super) fn declare_bindings(&mut self, pattern: &Pattern, scope: ScopeId) -> TokenStream {
        if pattern.any(|pat| matches!(pat, Pat::Macro(_))) {
            self.refuse_macro_pattern(pattern);
        }
        self.confirm_constants(pattern);
        let outer = std::mem::replace(&mut self.scope, scope);
        let sets = pattern.bindings.iter().map(|Binding { var, ident, .. }| {
            let slot = match self.access.get(var) {
                Some(Access::Slot(slot)) if self.machine.slots[slot.0].scope == scope => *slot,
                _ => self.slot_for(*var, Role::Local),
            };
            let slot = self.handle(slot);
            code!(#slot.set(#ident);)
        });
        let sets = sets.collect();
        self.scope = outer;
        sets
    }

    /// Binds `pattern` to slots in `scope`, or jumps to `otherwise` if it does not match.
    pub(super) fn bind_place(
        &mut self,
        pattern: &Pattern,
        place: Place,
        scope: ScopeId,
        otherwise: Option<Label>,
    ) {
        place
            .within
            .into_iter()
            .filter(|_| pattern.has_ref())
            .for_each(|slot| self.expose(slot));
        let (left, right) = self.extract_one(place, pattern, otherwise.is_some());
        let sets = self.declare_bindings(pattern, scope);
        let statements = match otherwise.map(|label| self.jump(label)) {
            Some(jump) => code!(match #right { #left => { #sets } _ => #jump }),
            None => code!(match #right { #left => { #sets } }),
        };
        self.emit(statements);
    }

    /// Binds the next item of a `for` loop, or jumps to `exit`.
    pub(super) fn bind_item(&mut self, pattern: &Pattern, next: TokenStream, exit: Label) {
        let jump = self.jump(exit);
        let item = code!(match #next { __rt::Some(item) => item, __rt::None => #jump });
        if let Some(var) = pattern.single_binding() {
            let slot = self.slot_for(var, Role::Local);
            let slot = self.handle(slot);
            return self.emit(code!(#slot.set(#item);));
        }
        let mut place = Place::native(code!((#item)));
        if !pattern.leaves_nothing() {
            let slot = self.generated_slot("item", Role::Local, self.scope);
            let handle = self.handle(slot);
            self.emit(code!(#handle.set(#item);));
            place = self.slot_place(slot, handle);
        }
        self.bind_place(pattern, place, self.scope, None);
    }

    /// A `let` with a pattern, whose bindings outlive a suspension.
    pub(super) fn cut_let_pattern(&mut self, it: &Let, init: &Expr) {
        let block = self.scope;
        let (otherwise, done, first) = (
            self.label(),
            self.label(),
            self.machine.scopes[block.0].slots.len(),
        );
        self.temp_scope(Some(block), |this, cx| {
            let (left, right) = this.let_sides(it, init, cx);
            let sets = this.declare_bindings(&it.pattern, block);
            let declaration = match it.otherwise.as_ref().map(|_| this.jump(otherwise)) {
                Some(jump) => quote_spanned!(it.span=> let #left = (#right) else { #jump };),
                None => quote_spanned!(it.span=> let #left = #right;),
            };
            this.emit(code!({ #declaration #sets }));
        });
        if let Some(branch) = &it.otherwise {
            self.goto(done);
            self.start(otherwise);
            // Temporaries that the `let` extends end here if it fails.
            self.push(Line::End(
                self.machine.scopes[block.0].slots[first..].to_vec(),
            ));
            self.temp_scope(None, |this, cx| this.lower_into(branch, Dest::Discard, cx));
            self.reachable = false;
            self.arrive(done);
        }
    }

    /// The scrutinee, the patterns with their guards, and an arm to put last.
    fn arm_tests(
        &mut self,
        it: &Match,
        cx: Cx,
    ) -> (TokenStream, Vec<TokenStream>, Option<TokenStream>) {
        let patterns: Vec<_> = it.arms.iter().map(|arm| &arm.pattern).collect();
        let place = self.scrutinee(&it.scrutinee, &patterns, cx.operand(), None);
        let tests = it.arms.iter().map(|arm| Test {
            pattern: &arm.pattern,
            guard: arm
                .guard
                .as_ref()
                .map(|guard| self.native_condition(guard, Cx::NATIVE)),
            guard_bindings: arm.guard.iter().flat_map(bindings_of).collect(),
        });
        let tests: Vec<_> = tests.collect();
        // A name that was taken for a binding may be a constant, which leaves the match incomplete.
        let last = place
            .root
            .as_ref()
            .map(|_| code!(_ => __rt::unreachable(),));
        let (scrutinee, patterns) = self.extract(place, &tests, false);
        (scrutinee, patterns, last)
    }

    /// A `match` with no suspension in its arms.
    pub(super) fn native_match(&mut self, expr: &Expr, it: &Match, cx: Cx) -> TokenStream {
        let (scrutinee, patterns, last) = self.arm_tests(it, cx);
        let bodies: Vec<_> = it
            .arms
            .iter()
            .map(|arm| self.value(&arm.body, cx.terminating()))
            .collect();
        let arms = group(
            Delimiter::Brace,
            it.braces,
            quote_spanned!(expr.span=> #(#patterns => #bodies,)* #last),
        );
        quote_spanned!(expr.span=> match #scrutinee #arms)
    }

    pub(super) fn cut_match(&mut self, it: &Match, dest: Dest, cx: Cx) {
        let cx = Cx {
            spill: Spill::Suspension,
            ..cx
        };
        // A `&mut` that goes to a slot would count as borrowed in the later arms too.
        let lends = match &it.scrutinee.without_parens().kind {
            Kind::Local(var, _) => self.var(*var).class == Class::Reference,
            Kind::Operation(it) => matches!(
                (&it.form, &*it.operands),
                (Form::Borrow, [(Use::Unique, _)])
            ),
            _ => !it
                .arms
                .iter()
                .all(|arm| arm.pattern.leaves_nothing() || arm.pattern.bindings.is_empty()),
        };
        let needs_states = |arm: &Arm| {
            arm.guard.as_ref().is_some_and(|guard| {
                guard.suspends
                    || arm.body.suspends
                        && (has_let(guard) || lends && !arm.pattern.bindings.is_empty())
            })
        };
        if it.arms.iter().any(needs_states) {
            return self.match_arm_by_arm(it, dest, cx);
        }
        let (scrutinee, patterns, last) = self.arm_tests(it, cx);
        let (mut bodies, mut cut, mut falls_through) = (Vec::new(), Vec::new(), false);
        for arm in &it.arms {
            bodies.push(if arm.body.suspends {
                let (label, scope) = (self.label(), self.new_scope());
                cut.push((arm, label, scope));
                let (sets, jump) = (self.declare_bindings(&arm.pattern, scope), self.jump(label));
                let borrowed = arm
                    .pattern
                    .bindings
                    .iter()
                    .filter(|it| it.by_ref && arm.guard.is_some())
                    .map(|it| &it.ident);
                let borrowed: Vec<_> = borrowed.collect();
                code!(#(let #borrowed = __rt::detach(&#borrowed);)* #sets #jump)
            } else {
                let value = self.terminating_value(&arm.body, cx.terminating());
                falls_through |= dest != Dest::Return && !arm.body.diverges();
                match &arm.body.kind {
                    _ if arm.body.diverges() => code!(#value;),
                    Kind::Block(it)
                        if it.block.tail.is_none()
                            && it.label.is_none()
                            && matches!(dest, Dest::Join(_)) =>
                    {
                        let unit = self.store_unit(dest);
                        code!(#value; #unit)
                    }
                    _ => {
                        let value = self.checked(&arm.body, value, dest);
                        self.store(dest, value)
                    }
                }
            });
        }
        self.emit(code!(match #scrutinee { #(#patterns => { #bodies })* #last }));
        self.reachable &= falls_through;
        let done = self.label();
        for (arm, label, scope) in cut {
            self.goto(done);
            self.start(label);
            self.in_scope(scope, |this| {
                this.temp_scope(cx.extend, |this, cx| {
                    this.terminating_into(&arm.body, dest, cx)
                })
            });
        }
        self.arrive(done);
    }

    /// Tests one arm after another, because a guard suspends or keeps its bindings.
    fn match_arm_by_arm(&mut self, it: &Match, dest: Dest, cx: Cx) {
        let is_unique = it.arms.iter().any(|arm| arm.pattern.has_ref());
        let mut place = self.held_place(
            &it.scrutinee,
            if is_unique { Use::Unique } else { Use::Shared },
            cx,
        );
        place
            .root
            .take_if(|_| self.shared.liveness.later(&it.scrutinee).covers);
        let done = self.label();
        for arm in &it.arms {
            let (next, scope) = (self.label(), self.new_scope());
            self.in_scope(scope, |this| {
                match &arm.guard {
                    Some(guard) => this.guarded_arm(arm, guard, &place, next),
                    None => this.bind_place(&arm.pattern, place.clone(), scope, Some(next)),
                }
                this.temp_scope(cx.extend, |this, cx| {
                    this.terminating_into(&arm.body, dest, cx)
                });
            });
            self.goto(done);
            self.start(next);
        }
        self.reachable = false;
        self.arrive(done);
    }

    /// Runs the guard for each alternative that matches, with nothing moved until it holds.
    fn guarded_arm(&mut self, arm: &Arm, guard: &Expr, place: &Place, next: Label) {
        let scope = self.scope;
        self.declare_bindings(&arm.pattern, scope);
        let (chosen, mut views, mut accesses) = (self.label(), TokenStream::new(), Vec::new());
        for Binding { var, ident, .. } in &arm.pattern.bindings {
            let name = self.fresh_handle(&crate::tokens::name_of(ident), ident.span());
            let slot = self.new_slot(name.clone(), Role::Operand, scope);
            self.machine.slots[slot.0].may_drop = false;
            views.extend(code!(#name.set(__rt::if_reference(&#ident).guard_binding());));
            accesses.push((*var, Access::Borrowed(name, code!(.target()))));
        }
        self.machine.pinned = true;
        let alternatives = self.alternatives(&arm.pattern, true);
        for (index, alternative) in alternatives.iter().enumerate() {
            let retry = if index + 1 < alternatives.len() {
                self.label()
            } else {
                next
            };
            let (tokens, jump) = (&place.tokens, self.jump(retry));
            self.emit(code!('test: { match #tokens { #alternative if { #views break 'test } => {} _ => #jump } }));

            let owned: Vec<_> = accesses
                .iter()
                .map(|(var, view)| (*var, self.access.insert(*var, view.clone())))
                .collect();
            let first = self.machine.scopes[scope.0].slots.len();
            self.require(guard, scope, retry);
            self.access.extend(
                owned
                    .into_iter()
                    .filter_map(|(var, access)| Some((var, access?))),
            );

            self.bind_place(alternative, place.clone(), scope, Some(next));
            if retry != next {
                self.goto(chosen);
                self.start(retry);
                let of_guard = self.machine.scopes[scope.0].slots[first..].iter().copied();
                let bound = bindings_of(guard).into_iter().filter_map(|binding| {
                    match self.access.get(&binding.var) {
                        Some(Access::Slot(slot)) => Some(*slot),
                        _ => None,
                    }
                });
                self.push(Line::End(of_guard.chain(bound).collect()));
            }
        }
        self.arrive(chosen);
    }
}
