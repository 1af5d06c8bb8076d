//! Operations of which an operand suspends. The operands before it wait in slots.

use super::{Normaliser, Residue, Sink, Storage, Surroundings};
use crate::analyse::{Constant, PlaceUse, constant, is_trivial, mentions, uses_of};
use crate::model::*;
use crate::normal::{Access, Check, Op, Term};
use crate::tokens::contains_word;

/// Whether `expr` is the result of a suspension, whose type does not depend on what is expected.
fn is_result(expr: &Expr) -> bool {
    match &expr.without_parens().kind {
        ExprKind::Call(it) => it.marker.is_some(),
        ExprKind::Operation(it) if matches!(it.form, Form::Try) => is_result(&it.operands[0].1),
        kind => matches!(kind, ExprKind::Await(_)),
    }
}

/// Whether `expr` is a block that ends in literals, a borrow of which rustc promotes.
fn is_literal_block(expr: &Expr) -> bool {
    let is_plain = |tail: &Expr| constant(tail) == Constant::Plain;
    matches!(&expr.without_parens().kind, ExprKind::Block(it) if it.tail.as_deref().is_some_and(is_plain))
}

/// Whether `expr` is a literal, an item or a `const` block. A unit struct or variant is built instead.
fn is_constant_operand(expr: &Expr) -> bool {
    match &expr.without_parens().kind {
        ExprKind::Atom(tokens, Atom::Constructor) => contains_word(tokens.clone(), "const"),
        kind => matches!(kind, ExprKind::Atom(..)),
    }
}

fn is_list(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Operation(it) if matches!(it.form, Form::Aggregate))
}

/// The members of `arg` if it is a `&[a, b]` that suspends, since only the call gives them their type.
/// Otherwise `arg` itself.
fn borrowed_members(arg: &mut Expr) -> Vec<&mut Expr> {
    if !(arg.suspends && arg.is_borrow() && arg.children_mut().into_iter().all(|it| is_list(it))) {
        return vec![arg];
    }
    arg.suspends = false;
    let list = arg.children_mut().remove(0);
    list.suspends = false;
    list.children_mut()
}

impl Normaliser {
    /// The residue of `expr`, an operand of the expression `at`.
    pub fn value(&mut self, expr: Expr, at: Surroundings) -> Expr {
        self.value_and_origin(expr, at).0
    }

    /// As `value`. Also returns whether the value has gone through a slot that does not know the expected type.
    fn value_and_origin(&mut self, expr: Expr, at: Surroundings) -> (Expr, bool) {
        let (id, span, is_result) = (expr.without_parens().id, expr.span, is_result(&expr));
        let is_extended = self.body.extended.contains_key(&id);
        match self.residue(expr, at.operand(self.depth())) {
            // An extended temporary is looked up by its id, so the residue has to keep that id.
            Residue::Expr(it)
                if is_extended && it.without_parens().id != id && !is_literal_block(&it) =>
            {
                (Expr::runtime(span, "value", [it]).with_id(id), false)
            }
            Residue::Expr(expr) => (expr, false),
            Residue::Term(term) => {
                let slot = self.evaluate("result", span, term, at);
                (slot.moved().with_id(id), !is_result)
            }
        }
    }

    /// Evaluates an operand now, and leaves a move of its slot in its place.
    pub fn hold(&mut self, expr: &mut Expr, at: Surroundings) {
        let span = expr.span;
        *expr = self.value(expr.take(), at);
        if expr.moved_slot().is_none() {
            let leaf = self.leaf(expr.take(), Some(at.temps));
            *expr = self.evaluate("operand", span, Term::Leaf(leaf), at).moved();
        }
    }

    /// As `hold`. rustc makes an assigned tuple, array or constant only once it has the place.
    fn hold_members(&mut self, value: &mut Expr, at: Surroundings) {
        if is_list(value) {
            value.suspends = false;
            (value.children_mut().into_iter()).for_each(|it| self.hold(it, at));
        } else if self.in_unsafe || !is_constant_operand(value) {
            self.hold(value, at);
        }
    }

    /// Whether `expr` has the same value whenever it is evaluated, and nothing to drop.
    fn is_fixed(&mut self, expr: &Expr) -> bool {
        let is_fixed = match &expr.without_parens().kind {
            ExprKind::Local(var, _) => {
                self.var(*var).class == Class::Scalar && !self.var(*var).mutable
            }
            _ => constant(expr) == Constant::Plain && is_trivial(expr),
        };
        !expr.suspends && self.guess(is_fixed)
    }

    /// Whether `expr` is a closure that has to be written in its call, and only borrows.
    fn can_be_made_late(&self, expr: &Expr) -> bool {
        let (first_var, is_move) = match &expr.kind {
            ExprKind::Closure(it) => (it.first_var, it.is_move),
            ExprKind::Suspending(it) => (it.body.first_var, it.is_move),
            _ => return false,
        };
        let is_borrowed = |var| {
            let it = self.var(var);
            match is_move {
                true => it.owns_nothing() && !it.mutable,
                false => it.owns_nothing() || self.liveness.is_used_after(expr.id, var, &[]),
            }
        };
        let may_take =
            |one: &&PlaceUse| one.var < first_var && matches!(one.how, Use::Value | Use::Consumed);
        let uses = uses_of(expr, Use::Value);
        expr.needs_signature() && uses.iter().filter(may_take).all(|one| is_borrowed(one.var))
    }

    /// Evaluates the operands up to the last that suspends. Returns whether the operation has to be
    /// written once more, to give the slots their types. Then every operand is in a slot.
    fn operands(
        &mut self,
        mut list: Vec<(Use, &mut Expr)>,
        may_repeat: bool,
        at: Surroundings,
    ) -> bool {
        let Some(last) = list.iter().rposition(|(_, it)| it.suspends) else {
            return false;
        };
        let (mut repeats, mut afterwards) = (false, Vec::new());
        for index in 0..last {
            let ((how, operand), later) =
                list[index..].split_first_mut().expect("it is not the last");
            let later: Vec<&Expr> = later.iter().map(|(_, it)| &**it).collect();
            let var = operand.root_var().filter(|_| operand.path().is_empty());
            let immutable = var.filter(|var| !self.var(*var).mutable);
            let is_reference = immutable.is_some_and(|var| {
                self.var(var).class == Class::Unique && later.iter().any(|it| mentions(it, var))
            });
            match how {
                _ if self.is_fixed(operand) || self.can_be_made_late(operand) => {}
                // rustc reborrows a `&mut` argument in two phases, which a slot cannot do.
                Use::Value if is_reference => {
                    afterwards.extend(self.postpone(operand, None, &later, at))
                }
                Use::Value => {
                    repeats |= !is_result(operand);
                    self.hold(operand, at);
                }
                Use::Receiver => afterwards.extend(self.postpone(operand, None, &later, at)),
                _ if immutable.is_some() => {}
                _ => {
                    **operand = self.value(operand.take(), at);
                    if !operand.is_place() && !operand.is_item() {
                        self.settle(operand, at);
                        continue;
                    }
                    // A comparison of primitives copies its left side, and any other borrows it.
                    let mut held = operand.take().borrowed(Use::Shared);
                    if !may_repeat {
                        held = held.inside(Template::Hold);
                    }
                    self.hold(&mut held, at);
                    **operand = self.held_place(&held).dereferenced();
                }
            }
        }
        let (value, is_untold) = self.value_and_origin(list[last].1.take(), at);
        *list[last].1 = value;
        afterwards.into_iter().for_each(|check| self.check(check));
        let by_value = (list.iter()).all(|(how, _)| matches!(how, Use::Value | Use::Matched));
        if !(may_repeat && by_value && (repeats || is_untold)) {
            return false;
        }
        for (index, (how, operand)) in list.into_iter().enumerate() {
            let is_left = index >= last && how == Use::Value && !operand.needs_signature();
            if is_left && !self.is_fixed(operand) {
                self.hold(operand, at);
            }
            let slot = operand.moved_slot().map(|slot| slot.var);
            self.body.facts.typed.extend(slot);
        }
        true
    }

    /// The slot that `held` would move, as a place.
    pub fn held_place(&mut self, held: &Expr) -> Expr {
        let slot = held.moved_slot().expect("it has been held");
        self.body
            .storage
            .insert(slot.var, Storage::Slot(slot.clone()));
        slot.local()
    }

    /// The residue of a call, an operation, a place or an assignment: what is left to evaluate once each
    /// operand up to the last that suspends waits in a slot.
    ///
    /// `f(a(), b().suspend, c())` pushes the actions `Init(first, a())` and `Init(second, Call(b()))`, and
    /// leaves `f(Move(first), Move(second), c())`. If the operation may decide the types of those slots, a
    /// copy of it that never runs comes before the actions, as a `Term::Typed`.
    pub fn operation_residue(&mut self, mut expr: Expr, at: Surroundings) -> Residue {
        let mut afterwards = None;
        if let ExprKind::Call(call) = &mut expr.kind {
            if call.args.iter().any(|it| it.suspends) {
                afterwards = self.receiver(expr.id, call, at);
            } else {
                let callee = call.callee.expr_mut();
                *callee = self.value(callee.take(), at);
            }
            if let Callee::Closure(place) = &mut call.callee {
                self.settle(place, at);
                for pointer in place.prefixes() {
                    let pointer = self.check_subject(pointer);
                    self.check(Check::OneTarget(pointer));
                }
            }
        }
        let first_action = self.innermost().actions.len();
        let repeats = match &mut expr.kind {
            ExprKind::Call(it) => {
                let mut args: Vec<_> = it.args.iter_mut().collect();
                let last = args.pop().map(borrowed_members).unwrap_or_default();
                let args = args.into_iter().chain(last).map(|arg| (Use::Value, arg));
                self.operands(args.collect(), true, at)
            }
            ExprKind::Operation(it) => {
                let may_repeat = match it.form {
                    Form::Aggregate | Form::Struct(..) | Form::AssertCompare | Form::Panic => true,
                    Form::Plain | Form::FormatArgs => {
                        matches!(it.template, Template::Written(_) | Template::Macro(_))
                    }
                    _ => false,
                };
                let operands = it.operands.iter_mut().map(|(how, it)| (*how, it));
                self.operands(operands.collect(), may_repeat, at)
            }
            ExprKind::Index(base, index) if index.suspends => {
                afterwards = self.postpone_base(base, index, at);
                **index = self.value(index.take(), at);
                false
            }
            ExprKind::Assign(place, value) if !place.suspends => {
                let may_repeat = is_trivial(place);
                self.operands(vec![(Use::Value, value)], may_repeat, at)
            }
            ExprKind::Assign(place, value) => {
                self.hold_members(value, at);
                **place = self.value(place.take(), at);
                false
            }
            ExprKind::Compound(place, _, value) => {
                self.compound(place, value, at);
                false
            }
            kind => {
                kind.for_each_child_mut(&mut |_, child| *child = self.value(child.take(), at));
                false
            }
        };
        afterwards.into_iter().for_each(|check| self.check(check));
        expr.suspends = false;
        let marker = match &expr.kind {
            ExprKind::Call(it) => it.marker,
            _ => None,
        };
        if !repeats && marker.is_none() {
            return Residue::Expr(expr);
        }
        let term = |leaf| match marker {
            Some(marker) => Term::Call(leaf, marker),
            None => Term::Leaf(leaf),
        };
        // A closure that is written twice has two types, so the first result cannot be used.
        let mut has_closure = false;
        let repeated = repeats.then(|| {
            let mut copy = self.without_closures(&mut expr);
            has_closure = copy.children_mut().iter().any(|it| it.needs_signature());
            term(self.for_types(copy, Use::Value))
        });
        // The term is no longer the tail of the user's block, whose temporaries may outlive its variables.
        let keeps =
            at.keeps || marker.is_some() || repeats && (at.sink == Sink::Value || !at.is_outermost);
        let mut last = term(self.leaf(expr, keeps.then_some(at.temps)));
        if marker.is_some() {
            self.warn_of_guards();
        }
        if let Some(repeated) = repeated {
            let actions = self.innermost().actions.split_off(first_action);
            last = Term::Typed(Box::new([repeated, last.after(actions)]), !has_closure);
        }
        Residue::Term(last)
    }

    /// A copy of `expr` to give the slots of its operands their types. A plain closure may need those
    /// types, so in the copy an empty slot of the closure's type stands in for the closure.
    fn without_closures(&mut self, expr: &mut Expr) -> Expr {
        let mut copy = expr.clone();
        for (closure, copy) in expr.children_mut().into_iter().zip(copy.children_mut()) {
            if matches!(closure.kind, ExprKind::Closure(_)) && closure.needs_signature() {
                let slot = self.generated("closure", closure.span);
                *copy = slot.moved();
                let place = Op::InPlace(slot.clone(), Access::Transient).at(closure.span);
                let tie = Expr::runtime(place.span, "like", [place.borrowed(Use::Shared)]);
                *closure = Expr::apply(closure.span, Template::Tied, [tie, closure.take()]);
                self.innermost().operands.push(slot);
            }
        }
        copy
    }

    /// `place += value` evaluates the value first if both are primitives, and else the place. The
    /// normal form evaluates the value first, so they have to be primitives if that can be observed.
    fn compound(&mut self, place: &mut Expr, value: &mut Expr, at: Surroundings) {
        let is_observable = !is_trivial(place) && !self.is_fixed(value);
        // A borrow is not a primitive, so here the place is evaluated first.
        if is_observable && value.is_borrow() {
            let mut held = self
                .value(place.take(), at)
                .parenthesised()
                .borrowed(Use::Unique);
            self.hold(&mut held, at);
            *place = self.held_place(&held).dereferenced();
            return *value = self.value(value.take(), at);
        }
        if place.suspends && is_observable {
            self.hold(value, at);
        }
        *value = self.value(value.take(), at);
        *place = self.value(place.take(), at);
        if is_observable {
            for side in [place, value] {
                let side = self.check_subject(side);
                self.check(Check::Primitive(side));
            }
        } else if is_trivial(place) {
            for pointer in place.containers() {
                let check =
                    Check::PureDeref(self.check_subject(pointer), Some(self.check_subject(place)));
                self.check(check);
            }
        }
    }
}
