//! A `match` of which an arm suspends.

use proc_macro2::Span;

use super::control::Then;
use super::guards::guard_needs_slots;
use super::patterns::{for_each_rest_of, rely_on_standard};
use super::{Normaliser, Residue, Surroundings};
use crate::model::*;
use crate::normal::{self, Action, End, Op, Rest, Term};
use crate::tokens::here;

impl Normaliser {
    pub fn matching(&mut self, mut it: Match, span: Span, at: Surroundings) -> Residue {
        if it.arms.iter().any(guard_needs_slots) {
            return Residue::Term(self.match_with_guards(it, at));
        }
        if it.arms.iter().any(|arm| arm.body.suspends) {
            return Residue::Term(self.match_term(None, it.scrutinee, it.arms, None, at));
        }
        it.scrutinee = self.value(it.scrutinee, at);
        Residue::Expr(Expr::new(span, ExprKind::Match(Box::new(it))).parenthesised())
    }

    /// Gives each part of a temporary that the arms leave unbound a binding and a slot of its own, so that
    /// the temporary itself needs no slot. Returns the new slots and bindings of each arm.
    fn take_apart(&mut self, value: &Expr, arms: &mut [Arm], at: Surroundings) -> Vec<Rest> {
        let mut rests = vec![Vec::new(); arms.len()];
        for_each_rest_of(arms, &mut |index, pat| {
            let name = self.fresh_name("unbound", here());
            let test = Some(pat.clone()).filter(|it| !matches!(it, syn::Pat::Wild(_)));
            *pat = pattern::name(name.clone(), false, test);
            rests[index].push(name);
            true
        });
        rely_on_standard(arms);
        // The first part is dropped first, so it is declared last.
        let mut declare = |name| (self.temporary(value, at.temps, Action::Declare), name);
        let all = |names: Vec<_>| names.into_iter().rev().map(&mut declare).collect();
        rests.into_iter().map(all).collect()
    }

    /// A `match` in which no guard suspends. `then`, if given, replaces the body of the first arm.
    pub fn match_term(
        &mut self,
        site: Option<ExprId>,
        scrutinee: Expr,
        mut arms: Vec<Arm>,
        mut then: Option<Then>,
        at: Surroundings,
    ) -> Term {
        let origin = self.guard_origin(Some(&scrutinee), None);
        let mut scrutinee = self.value(scrutinee, at);
        let is_path = scrutinee.is_item();
        let can_take_apart =
            !is_path && !scrutinee.is_place() && for_each_rest_of(&mut arms, &mut |_, _| true);
        let mut rests = Vec::new();
        if can_take_apart && self.guess(true) {
            let leaf = self.leaf(scrutinee.clone(), Some(at.temps));
            rests = self.take_apart(&scrutinee, &mut arms, at);
            scrutinee = match leaf.moved_slot() {
                Some(_) => leaf,
                // This `View` is printed as a block already.
                None if matches!(leaf.op(), Some(Op::View(it)) if !it.binds) => leaf,
                None => leaf.after(Vec::new()),
            };
            self.plain_guards(&mut arms);
        } else {
            match is_path {
                true => self.settle(&mut scrutinee, at),
                false => self.settle_borrowed(&mut scrutinee, at),
            }
            self.matched(site, &mut scrutinee, &mut arms, None, None);
        }

        let (mut rests, mut any_suspends, mut done) = (rests.into_iter(), false, Vec::new());
        for mut head in arms {
            let (body, pattern) = (head.body.take(), &head.pattern);
            let then = then.take();
            let comes_after = any_suspends && self.comes_after(&body, at);
            let suspends = body.suspends || then.is_some();
            any_suspends |= suspends;
            let mut slots = Vec::new();
            let term = self.scope(|this| {
                if suspends || comes_after {
                    this.check_bindings(pattern);
                    slots = this.declare_all(&pattern.bindings);
                    let first = this.first_generated;
                    this.watch(slots.iter().filter(|it| it.var < first), origin);
                }
                // If the arm made outer slots native, they would be dropped before its native bindings.
                let has_natives = slots.is_empty() && !pattern.bindings.is_empty();
                let ending = if has_natives { this.depth() } else { at.ending };
                End::Term(match then {
                    Some(then) => then(this, Surroundings { ending, ..at }),
                    None => this.full(body, at.sink, ending),
                })
            });
            done.push(normal::Arm {
                head,
                slots,
                rest: rests.next().unwrap_or_default(),
                comes_after,
                term,
            });
        }
        Term::Match(scrutinee, done)
    }
}
