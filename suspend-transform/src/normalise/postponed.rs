//! Receivers and other places that the source evaluates before an operand that suspends.

use proc_macro2::{Ident, TokenTree};

use super::derefs::{Called, pure_derefs};
use super::{Normaliser, SlotUsage, Surroundings};
use crate::analyse::{PlaceUse, mentions, uses_of};
use crate::model::*;
use crate::normal::{Access, Action, Check, Op, Term};
use crate::tokens::generated_at;

fn is_named_like_static(expr: &Expr) -> bool {
    let ExprKind::Atom(path, _) = &expr.kind else {
        return false;
    };
    matches!(path.clone().into_iter().last(), Some(TokenTree::Ident(it)) if !it.to_string().contains(char::is_lowercase))
}

impl Normaliser {
    /// Evaluates the root and the indices of a place now, so that the rest has no temporaries.
    pub fn settle(&mut self, place: &mut Expr, at: Surroundings) {
        match &mut place.kind {
            ExprKind::Paren(base) | ExprKind::Field(base, _) | ExprKind::Deref(base) => {
                self.settle(base, at)
            }
            ExprKind::Index(base, index) => {
                self.settle(base, at);
                if !matches!(index.kind, ExprKind::Atom(_, Atom::Literal)) {
                    self.hold(index, at);
                }
            }
            ExprKind::Local(..) => {}
            _ => {
                let slot = self.adopt(place, at.temps).unwrap_or_else(|| {
                    let (mut value, mut slot) = (place.clone(), None);
                    self.with_aliases(&mut value, |this, it| {
                        let (kept, leaf) =
                            this.kept_value(it, at.temps, Some(at.temps), Action::Declare);
                        (slot, *it) = (Some(kept), leaf);
                    });
                    let slot = slot.expect("it has been visited");
                    self.push(Action::Init(slot.clone(), Term::Leaf(value)));
                    slot
                });
                *place = slot.local();
            }
        }
    }

    /// As `settle`. A path is taken for a static, or a constant without a destructor, and borrowed.
    pub fn settle_borrowed(&mut self, place: &mut Expr, at: Surroundings) {
        let root = place.root_mut();
        if root.is_item() {
            self.check(Check::Lasting(root.clone()));
            let path = root.take();
            // A local stands in for the path while the indices are settled.
            *root = self.generated("static", path.span).local();
            self.settle(place, at);
            return *place.root_mut() = path;
        }
        self.settle(place, at);
    }

    /// Prepares a place that the source evaluates before the operands `later`. The normal form evaluates it
    /// after them, since only types tell how it is borrowed. Returns the check to make after `later`.
    pub fn postpone(
        &mut self,
        place: &mut Expr,
        method: Called,
        later: &[&Expr],
        at: Surroundings,
    ) -> Option<Check> {
        self.postpone_with(Check::Freeze, place, method, later, at)
    }

    /// As `postpone`, for the base of an index that suspends.
    pub fn postpone_base(
        &mut self,
        base: &mut Expr,
        index: &Expr,
        at: Surroundings,
    ) -> Option<Check> {
        // On a longer way to the base, the index could change a pointer that has been followed.
        let is_near = |var| {
            let path = base.path();
            path.is_empty() || path.len() == 1 && !base.is_indexed() && !self.var(var).mutable
        };
        let freeze = match base.root_var().is_some_and(is_near) {
            true => Check::FreezeUnlessArray,
            false => Check::Freeze,
        };
        self.postpone_with(freeze, base, None, &[index], at)
    }

    fn postpone_with(
        &mut self,
        freeze: fn(Ident, Expr) -> Check,
        place: &mut Expr,
        method: Called,
        later: &[&Expr],
        at: Surroundings,
    ) -> Option<Check> {
        *place = self.value(place.take(), at);
        self.settle_borrowed(place, at);
        for check in pure_derefs(place, method, |it| self.check_subject(it)) {
            self.check(check);
        }
        let mut element = place.clone();
        element.rewrite(&mut |it| {
            if let Some(slot) = it.moved_slot().cloned().filter(|_| it.op().is_some()) {
                let index = Op::InPlace(slot, Access::LikelyTransient).at(it.span);
                *it = Expr::runtime(it.span, "cloned", [index.borrowed(Use::Shared)]);
            }
        });
        if place.is_indexed() {
            for prefix in place.prefixes() {
                if let ExprKind::Index(base, _) = &prefix.without_parens().kind {
                    let base = self.check_subject(base);
                    self.check(Check::PureIndex(base));
                }
            }
            // An index that is out of bounds panics now.
            let element = element.clone().borrowed(Use::Shared);
            let bounds = self.leaf(Expr::runtime(place.span, "type_of", [element]), None);
            self.push(Action::Run(Term::Leaf(bounds)));
        }
        let var = place.root_var()?;
        later.iter().any(|it| mentions(it, var)).then(|| {
            let name = self.fresh_name("frozen", generated_at(place.span));
            let place = self.check_subject(&element);
            self.check(freeze(name.clone(), place));
            Check::Thaw(name)
        })
    }

    /// Whether `unsafe` code could write to `place` without rustc's knowledge: it may be in a `static mut`, behind a
    /// raw pointer, or in a local whose address has been taken.
    fn may_change_unseen(&self, place: &Expr) -> bool {
        let is_exposed = |var: VarId| {
            var < self.first_generated
                && self.var(var).mutable
                && self.body.usage.get(&var) == Some(&SlotUsage::Exposed)
        };
        self.in_unsafe
            && (place.root().is_item()
                || place.path().contains(&Projection::Deref)
                || place.root_var().is_some_and(is_exposed))
    }

    /// Evaluates the receiver of a call whose arguments suspend.
    pub fn receiver(&mut self, id: ExprId, call: &mut Call, at: Surroundings) -> Option<Check> {
        let args: Vec<_> = call.args.iter().collect();
        if self.in_unsafe
            && is_named_like_static(call.callee.expr())
            && !matches!(call.callee, Callee::Method(..))
        {
            let message = "#[suspend] cannot tell whether this is a `static mut`, which the arguments may change: bind it or them with `let` before the call";
            self.refuse(call.callee.expr().span, message);
        }
        let place = match &mut call.callee {
            Callee::Method(place, _) | Callee::Closure(place) => place,
            Callee::Function(place) if !matches!(place.kind, ExprKind::Atom(..)) => place,
            _ => return None,
        };
        *place = self.value(place.take(), at);
        // rustc lets an argument assign the receiver only if the receiver has been copied or moved.
        let path = without_derefs(place.path());
        let mut uses = args.iter().flat_map(|it| uses_of(it, Use::Value));
        let is_write = |one: &PlaceUse| matches!(one.how, Use::Write | Use::Unique);
        if uses.any(|one| {
            Some(one.var) == place.root_var() && is_write(&one) && overlap(&one.path(), &path)
        }) {
            *place = Expr::runtime(place.span, "value", [place.take()]);
        }
        if !place.is_indexed() {
            self.settle_borrowed(place, at);
        }
        if self.may_change_unseen(place) {
            let place = self.check_subject(place);
            self.check(Check::Shape("not_copied_", place));
        }
        if !self.may_consume(call, None) {
            self.body.postponed.insert(id);
            let args: Vec<_> = call.args.iter().collect();
            let method = match &call.callee {
                Callee::Method(_, it) => Some(it.clone()),
                _ => None,
            };
            let arity = args.len() + usize::from(call.marker.is_some());
            return self.postpone(
                call.callee.expr_mut(),
                method.as_ref().zip(Some(arity)),
                &args,
                at,
            );
        }
        if call.args.iter().any(Expr::needs_signature) {
            let place = call.callee.expr_mut();
            self.hold(place, at);
            *place = self.held_place(place);
            return None;
        }
        let (_, receiver) = self.bind(call, None);
        for check in receiver.pure_derefs() {
            self.check(check);
        }
        // The shadow's closure would take all of a `Box`, and drop it sooner than the switch does.
        for container in receiver.place.containers() {
            self.check(Check::Shape("not_boxed_", container.clone()));
        }
        let bound = receiver.into_expr();
        let slot = self.evaluate("method", bound.span, Term::Leaf(bound), at);
        call.callee = Callee::Bound(slot.moved());
        None
    }
}
