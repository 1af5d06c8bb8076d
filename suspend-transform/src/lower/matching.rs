//! `let`, `match` and `for` patterns, and the slots of their bindings.

use proc_macro2::{Delimiter, TokenStream};
use quote::quote_spanned;
use syn::Pat;

use super::extract::{Odds, Test};
use super::place::Place;
use super::{Access, Cx, Dest, Lowerer, Spill};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, group};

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

impl Match {
    pub fn arms_suspend(&self) -> bool {
        self.arms
            .iter()
            .any(|arm| arm.body.suspends || arm.guard.as_ref().is_some_and(|guard| guard.suspends))
    }
}

impl Lowerer<'_, '_> {
    /// `let PATTERN = SCRUTINEE` in a native condition.
    pub(super) fn test_pattern(
        &mut self,
        pattern: &Pattern,
        scrutinee: &Expr,
        cx: Cx,
    ) -> (TokenStream, TokenStream) {
        let place = match cx.spill {
            Spill::No => self.scrutinee(scrutinee, &[pattern], cx, None),
            _ => self.lasting_scrutinee(scrutinee, pattern, cx),
        };
        self.extract_one(place, pattern, Odds::Refutable)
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
        let odds = match place.within.filter(|_| init.local_place().is_some()) {
            _ if it.otherwise.is_some() => Odds::Refutable,
            Some(slot) if slot < self.first_in_branch => Odds::Exhaustive,
            _ => Odds::Certain,
        };
        let (pattern, mut init) = self.extract_one(place, pattern, odds);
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
        let odds = otherwise.map_or(Odds::Certain, |_| Odds::Refutable);
        let (left, right) = self.extract_one(place, pattern, odds);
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
        let (scrutinee, patterns) = self.extract(place, &tests, Odds::Exhaustive);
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
                    None if matches!(arm.pattern.syntax, Pat::Wild(_)) => {}
                    None => this.bind_place(&arm.pattern, place.clone(), scope, Some(next)),
                }
                this.temp_scope(cx.extend, |this, cx| {
                    this.terminating_into(&arm.body, dest, cx)
                });
            });
            self.goto(done);
            if !self.machine.states[next.0].is_target {
                break;
            }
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
