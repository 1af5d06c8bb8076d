//! A `match` of which a guard suspends.
//!
//! Such a guard runs between two tests of its pattern. The first test moves nothing, and gives the guard a
//! view of each binding that it uses. The second test makes the real bindings.
//!
//! ```text
//! match place { Some(x) if check(&x).suspend => body, rest }
//!
//! 'done: {
//!     if let Some((view,)) = View(place, Some(x), (hold(&x),)) && check(&*view).suspend {
//!         match place { Some(x) => break 'done body, _ => unreachable() }
//!     }
//!     match place { rest, _ => unreachable() }
//! }
//! ```

use super::closures::rewrite_with_meanings;
use super::control::Then;
use super::patterns::lets_leave_temporary;
use super::{Normaliser, Sink, Storage, Surroundings};
use crate::analyse::mentions;
use crate::model::*;
use crate::normal::{self, Action, Check, End, Op, Slot, Term, View};
use crate::tokens::{is_one_of, name_of};

/// Whether the guard suspends, or has a `let` whose bindings or temporaries need slots. An `Op::Extract` would
/// drop the temporaries before the arm.
pub fn guard_needs_slots(arm: &Arm) -> bool {
    let is_extracted = |guard| arm.pattern.may_move() && lets_leave_temporary(guard);
    (arm.guard.as_ref())
        .is_some_and(|it| it.suspends || it.has_let() && arm.body.suspends || is_extracted(it))
}

impl Normaliser {
    pub fn match_with_guards(&mut self, it: Match, at: Surroundings) -> Term {
        let is_unique = self.looks_unique(&it.scrutinee);
        let mut place = self.value(it.scrutinee, at);
        self.settle(&mut place, at);
        for check in super::derefs::pure_way(&place, |it| self.check_subject(it)) {
            self.check(check);
        }
        let is_total = |arms: &[Arm]| {
            (arms.last()).is_some_and(|it| pattern::takes_all(&it.pattern, &it.guard))
        };
        if !is_total(&it.arms) {
            let unguarded = it.arms.iter().filter(|arm| arm.guard.is_none());
            let patterns = unguarded.map(|arm| arm.pattern.clone()).collect();
            let tested = self.check_subject(&place);
            self.check(Check::Exhaustive(tested, patterns));
        }

        let (site, target) = (Some(ExprId(self.fresh_id())), TargetId(self.fresh_id()));
        let span = place.span;
        let tests = |this: &mut Self| {
            let mut groups = (it
                .arms
                .chunk_by(|a, b| !guard_needs_slots(a) && !guard_needs_slots(b)))
            .peekable();
            while let Some(group) = groups.next() {
                let mut group = group.to_vec();
                if guard_needs_slots(&group[0]) {
                    let term = this.arm_with_suspending_guard(
                        site,
                        &place,
                        is_unique,
                        group.remove(0),
                        target,
                        at,
                    );
                    this.push(Action::Run(term));
                    continue;
                }
                for arm in &mut group {
                    let value = Some(arm.body.take().scoped());
                    arm.body = Expr::jump(span, JumpKind::Break(target), value);
                }
                let is_last = groups.peek().is_none() && is_total(&group);
                if !is_last {
                    group.push(Arm::rest(Expr::unit(span)));
                }
                let term = this.statement_scope(|this, at| match &mut *group {
                    [only] if is_last && only.attrs.is_empty() => {
                        this.full(only.body.take(), at.sink, at.ending)
                    }
                    _ => this.match_term(site, place.clone(), group, None, at),
                });
                if is_last {
                    return End::Term(term);
                }
                this.push(Action::Run(term));
            }
            End::Term(Term::Leaf(Expr::unreachable(span)))
        };
        let tests = self.target(target, |this| this.scope(tests));
        Term::Labelled(target, Box::new(tests))
    }

    /// Whether the bindings of a `match` on `scrutinee` are likely to be `&mut`s.
    fn looks_unique(&mut self, scrutinee: &Expr) -> bool {
        let is_unique = match &scrutinee.without_parens().kind {
            ExprKind::Local(var, _) => self.var(*var).class == Class::Unique,
            ExprKind::Operation(it) => matches!(*it.operands, [(Use::Unique, _)]),
            ExprKind::Call(it) if let Callee::Method(_, method) = &it.callee => {
                let name = name_of(&method.name);
                name.ends_with("_mut") || is_one_of("entry", &name)
            }
            _ => false,
        };
        self.guess(is_unique)
    }

    /// Declares empty slots for the bindings of `pattern`, so that they are dropped after those of its guard.
    /// They stay out of sight until `bind_into`.
    fn declare_before_guard(&mut self, pattern: &Pattern, place: &Expr) -> Vec<Slot> {
        let tested = place.root_var().map(|var| name_of(&self.var(var).ident));
        let declare = |binding: &Binding| {
            if tested == Some(name_of(&binding.ident)) {
                self.refuse(binding.ident.span(), "#[suspend] cannot hide the matched variable from a guard with `if let`: rename this binding");
            }
            let name = pattern::name(binding.ident.clone(), binding.mutable, None);
            let by_value = Binding::new(binding.var, binding.ident.clone(), binding.mutable);
            let head = Let {
                init: None,
                ..Let::new(Pattern::of(name, vec![by_value]), place.clone())
            };
            let slot = self.slot_for(binding.var);
            self.innermost().variables.push(slot.clone());
            self.body.facts.emptied.insert(slot.var);
            let (slots, value) = (vec![slot.clone()], None);
            self.push(Action::Let(Box::new(normal::Let { head, slots, value })));
            slot
        };
        pattern.bindings.iter().map(declare).collect()
    }

    /// Fills `slots` with the bindings of `arm`, whose pattern is known to match `place`.
    fn bind_into(&mut self, slots: &[Slot], site: Option<ExprId>, place: Expr, mut arm: Arm) {
        let span = place.span;
        self.check_bindings(&arm.pattern);
        arm.body = Expr::tuple(span, slots.iter().map(Slot::local));
        let value = self.temp_scope(Sink::Value, self.depth(), |this, at| {
            this.match_term(
                site,
                place.clone(),
                vec![arm, Arm::otherwise(span)],
                None,
                at,
            )
        });
        let make = |_| {
            let var = self.generated("bound", span).var;
            self.slot_for(var)
        };
        let bound: Vec<_> = slots.iter().map(make).collect();
        let bindings: Vec<_> = bound.iter().map(Slot::binding).collect();
        self.push(Action::Let(Box::new(normal::Let {
            head: Let {
                init: None,
                ..Let::new(Pattern::tuple(&bindings), place)
            },
            slots: bound.clone(),
            value: Some(value),
        })));
        for (slot, bound) in slots.iter().zip(bound) {
            self.body
                .storage
                .insert(slot.var, Storage::Slot(slot.clone()));
            self.push(Action::Init(slot.clone(), Term::Leaf(bound.moved())));
        }
    }

    /// One arm whose guard suspends, as the `if let` of the module's example. Its body breaks to `target`.
    ///
    /// rustc runs a guard again for each alternative that matches, so `A(x) | B(x) if guard` becomes a loop
    /// in which `attempts` counts the alternatives that the guard has rejected:
    ///
    /// ```text
    /// loop {
    ///     if let Some((view,)) = View(place, A(x) | B(x) if is_next_attempt(&mut attempts), ..) {
    ///         if guard { match place { A(x) | B(x) if is_next_attempt(&mut attempts) => break 'done body, .. } }
    ///         fail_attempt(&mut attempts);
    ///         continue;
    ///     }
    ///     break;
    /// }
    /// ```
    fn arm_with_suspending_guard(
        &mut self,
        site: Option<ExprId>,
        place: &Expr,
        is_unique: bool,
        arm: Arm,
        target: TargetId,
        outer: Surroundings,
    ) -> Term {
        let (span, pattern) = (place.span, arm.pattern.clone());
        let mut guard = arm.guard.clone().unwrap_or_else(|| Expr::unit(span));
        let mut used = pattern.bindings.clone();
        used.retain(|it| mentions(&guard, it.var));
        // A `&mut` that the guard's view would borrow ends with the test, so it is bound for real.
        let is_ref_mut = |it: &Binding| it.by_ref && self.var(it.var).class == Class::Unique;
        let binds = is_unique || used.iter().any(is_ref_mut);
        let (mut views, mut values) = (Vec::new(), Vec::new());
        for binding in &used {
            let view = self.generated("view", span);
            let (mut seen, mut value) = (view.local(), Expr::local(binding.var, &binding.ident));
            if !binds {
                self.vars[view.var.0].is_view = true;
                seen = seen.dereferenced();
                value = Expr::apply(span, Template::Hold, [value.borrowed(Use::Shared)]);
            }
            rewrite_with_meanings(&mut guard, binding.var, &mut |it| {
                if matches!(it.kind, ExprKind::Local(var, _) if var == binding.var) {
                    *it = seen.clone();
                }
            });
            self.body.views.insert(binding.var, seen);
            views.push(view.binding());
            values.push(value);
        }

        self.statement_scope(|this, at| {
            let early = match guard.has_let() {
                true => this.declare_before_guard(&pattern, place),
                false => Vec::new(),
            };
            // rustc runs a guard once for each alternative that matches.
            let attempts = pattern.has_alternatives().then(|| {
                let start = Term::Leaf(Expr::runtime(span, "start_attempts", []));
                let slot = this.evaluate("attempts", span, start, at);
                this.held_place(&slot.moved())
            });
            let call = |name| {
                (attempts.clone()).map(|it| Expr::runtime(span, name, [it.borrowed(Use::Unique)]))
            };
            let turn = |this: &mut Self, at| {
                let (mut tested, mut test) = (place.clone(), pattern.clone());
                test.syntax = pattern.binding_only(&|name| used.iter().any(|it| it.ident == *name));
                this.place(&mut tested, Use::Matched, None);
                let is_next = call("is_next_attempt").map(|it| this.leaf(it, None));
                let view = Op::View(View {
                    place: tested,
                    pattern: test,
                    guard: is_next,
                    binds,
                    value: Expr::tuple(span, values),
                });
                let views = Pattern::tuple(&views).inside("Some");
                let head = Expr::new(span, ExprKind::Let(views, Box::new(view.at(span))));
                let bind: Then = Box::new(|this, at| {
                    let views = &mut this.body.views;
                    views.retain(|var, _| !used.iter().any(|it| it.var == *var));
                    let mut real = arm;
                    real.guard = call("is_next_attempt");
                    let body = Self::break_with(target, real.body.take(), outer);
                    // What the guard has used through a view is not unused.
                    let body: Then = Box::new(|this, at| {
                        for it in &used {
                            let binding = this.check_subject(&Expr::local(it.var, &it.ident));
                            this.check(Check::Borrow(binding));
                        }
                        body(this, at)
                    });
                    if !early.is_empty() {
                        this.bind_into(&early, site, place.clone(), real);
                        return body(this, at);
                    }
                    let arms = vec![real, Arm::otherwise(span)];
                    this.match_term(site, place.clone(), arms, Some(body), at)
                });
                let Some(fail) = call("fail_attempt") else {
                    let conjuncts = [vec![head], guard.into_conjuncts()].concat();
                    return this.chain(conjuncts, bind, at);
                };
                let again = *this.body.targets.last().expect("the loop is open");
                let guarded: Then = Box::new(|this, at| {
                    let tried = this.temp_scope(at.sink, at.ending, |this, at| {
                        this.chain(guard.into_conjuncts(), bind, at)
                    });
                    let failed = Term::Leaf(this.leaf(fail, None));
                    let next = Term::Leaf(Expr::jump(span, JumpKind::Continue(again), None));
                    next.after(vec![Action::Run(tried), Action::Run(failed)])
                });
                let found = Action::Run(this.chain(vec![head], guarded, at));
                Term::Leaf(Expr::jump(span, JumpKind::Break(again), None)).after(vec![found])
            };
            if attempts.is_none() {
                return turn(this, at);
            }
            let again = TargetId(this.fresh_id());
            let turn = this.target(again, |this| this.statement_scope(turn));
            Term::Loop(again, Box::new(turn))
        })
    }
}
