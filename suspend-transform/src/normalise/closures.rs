//! What closures capture.
//!
//! A closure is first given the slots that it names, as native variables. After that rustc captures as it
//! does for any closure. A suspending closure also makes slots of the captures that it may move: its switch
//! is called more than once, so rustc would not let the switch move a capture.

use proc_macro2::Span;

use super::closure_uses::*;
use super::moves::jumps_or_makes_temporary;
use super::patterns::is_variant;
use super::{BodyInProgress, Normaliser, SlotUsage, Storage};
use crate::analyse::{PlaceUse, by_variable, methods, uses_of};
use crate::model::*;
use crate::normal::{self, Action, Capture, Check, Op, Owned, Ownership};
use crate::tokens::{here, name_of};

fn with_fields(place: Expr, fields: &[syn::Member]) -> Expr {
    let field = |base: Expr, member: &syn::Member| {
        Expr::generated(base.span, ExprKind::Field(Box::new(base), member.clone()))
    };
    fields.iter().fold(place, field)
}

impl Normaliser {
    /// The uses of the variables that a closure does not declare. A generated variable is older than
    /// any closure that uses it before being normalised, and a guard's binding stands for its view.
    pub fn uses_from_outside(&self, body: &Expr, first_var: VarId) -> Vec<(VarId, Vec<PlaceUse>)> {
        let mut uses = uses_of(body, Use::Value);
        uses.retain(|one| one.var < first_var || one.var >= self.first_generated);
        for one in &mut uses {
            if let Some(view) = self.body.views.get(&one.var).and_then(Expr::root_var) {
                (one.var, one.fields, one.id) = (view, Vec::new(), Some(ExprId::default()));
            }
        }
        by_variable(uses)
    }

    /// Gives a plain or suspending closure each slot that it names, and then normalises its body.
    ///
    /// With `text` in a slot:
    ///
    /// | The closure | Gets |
    /// |---|---|
    /// | `move \|\| text.len()` | A native `text`, moved out of the slot just before it is made |
    /// | `\|\| text.len()` | A borrow of the slot (`Capture::Lent`), which pins the frame |
    /// | `\|\| drop(text)`, as the last use | The same borrow, through which it may empty the slot |
    /// | `\|\| unknown!(text)` | The slot under its own name (`Op::Named`), since a macro cannot be rewritten |
    pub fn closure(&mut self, expr: &mut Expr) {
        let (id, span) = (expr.id, expr.span);
        let runs_once = matches!(&expr.kind, ExprKind::Closure(it) if it.runs_once);
        let (mut captures, mut outer, mut named) = (Vec::new(), Vec::new(), Vec::new());
        let is_bare = matches!(&expr.kind, ExprKind::Suspending(it) if it.is_bare);
        if let ExprKind::Suspending(it) = &mut expr.kind
            && is_bare
            && it.is_move
        {
            captures = self.take_guessed_fields(it, span);
        }
        let (is_move, first_var, body, is_plain) = match &mut expr.kind {
            ExprKind::Closure(it) => (it.is_move, it.first_var, &mut it.body, true),
            ExprKind::Suspending(it) => (it.is_move, it.body.first_var, &mut it.body.value, false),
            _ => return,
        };
        let inits = (!is_move && (is_plain || is_bare))
            .then(|| self.take_fields(id, span, body, first_var));
        for (var, uses) in self.uses_from_outside(body, first_var) {
            let Some(storage) = self.body.storage.get(&var).cloned() else {
                continue;
            };
            // A closure that moves a part of what a `Box` holds takes the whole `Box`.
            let is_boxed = self.var(var).class == Class::Boxed;
            let is_value = |one: &PlaceUse| match one.how {
                Use::Value => one.is_whole() || is_boxed && is_plain,
                Use::Consumed if is_plain => one.is_whole(),
                Use::Matched => {
                    // Of a struct, the closure takes only the fields that the pattern binds.
                    let takes_all = |it: &Pattern| {
                        it.may_move()
                            && (is_boxed || is_variant(&it.syntax) || !has_unbound_part(&it.syntax))
                    };
                    one.is_whole() && is_plain && is_matched(body, var, &takes_all)
                }
                _ => false,
            };
            let is_last = !self.liveness.is_used_after(id, var, &[]);
            let is_taken = uses.iter().any(is_value) || self.is_consumed_in(body, &uses);
            let may_move = is_last && !self.var(var).owns_nothing() && is_taken;
            let may_move = self.guess(may_move);
            // A `move` closure can copy a `&self` under its own name.
            let is_shared_self = self.var(var).is_self() && self.var(var).class == Class::Shared;
            let stays = if is_move { is_shared_self } else { !may_move };
            let needs_name = (uses.iter()).any(|one| one.is_hidden || one.id.is_none() && stays);
            let is_only_use = runs_once && is_last && !may_move && uses.len() == 1;
            match &storage {
                _ if needs_name && let Some(slot) = self.name_slot(var) => named.push(slot),
                _ if is_move && is_plain => {
                    captures.extend(self.take_used(&uses, is_last, body, span))
                }
                _ if is_move => captures.push(self.take_whole(var)),
                Storage::Lent(_) => continue,
                Storage::Slot(_)
                    if is_only_use && let Some(it) = self.bind_only_call(body, var) =>
                {
                    captures.push(Capture::Receiver(it))
                }
                Storage::Slot(slot) => {
                    let mut lent = slot.clone();
                    lent.handle = self.fresh_name(&name_of(&slot.name), slot.name.span());
                    self.note_usage(var, SlotUsage::Exposed);
                    self.body.facts.prefers_pinned = true;
                    self.body.facts.emptied.extend(may_move.then_some(var));
                    if uses.iter().any(PlaceUse::is_value) && self.body.macros == 0 {
                        self.body.moved.insert(var);
                        self.unwatch(var);
                    }
                    captures.push(Capture::Lent(slot.clone(), lent.handle.clone(), may_move));
                    self.body.storage.insert(var, Storage::Lent(lent));
                    outer.push((var, storage));
                    continue;
                }
            }
            outer.push((var, storage));
            self.body.storage.remove(&var);
        }

        if is_plain {
            let targets = std::mem::take(&mut self.body.targets);
            self.body.closures += 1;
            self.terminated(body);
            self.body.closures -= 1;
            self.body.targets = targets;
        } else {
            self.suspending(expr);
        }
        self.body.storage.extend(outer);
        if !captures.is_empty() {
            *expr = Op::Closure(captures, expr.take()).at(span);
        }
        if !named.is_empty() {
            *expr = Op::Named(named, true, expr.take()).at(span);
        }
        if let Some(inits) = inits.filter(|it| !it.is_empty()) {
            *expr = expr.take().after(inits);
        }
    }

    /// Gives a slot of its own to each field of a struct that a closure without `move` only passes on,
    /// and that is not used after it. The closure then captures that slot as it would the field.
    fn take_fields(
        &mut self,
        closure: ExprId,
        span: Span,
        body: &mut Expr,
        first_var: VarId,
    ) -> Vec<Stmt> {
        let mut taken = Vec::new();
        for (var, uses) in self.uses_from_outside(body, first_var) {
            let whole = Expr::local(var, &self.var(var).ident);
            if self.var(var).class != Class::Record || self.slot_of(&whole).is_none() {
                continue;
            }
            for one in &uses {
                let path = one.path();
                let is_alike = |other: &PlaceUse| {
                    !overlap(&other.path(), &path)
                        || other.how == Use::Value && other.direct && other.path() == path
                };
                let is_last = !self.liveness.is_used_after(closure, var, &path);
                let is_moved = is_last && is_passed(body, var, &path) && uses.iter().all(is_alike);
                if path.len() != 1 || !is_moved {
                    continue;
                }
                // The field is consumed at once or else `Copy`, so its slot only has to outlive the closure.
                let slot = self.temporary(&whole, 0, Action::Declare);
                rewrite_with_meanings(body, var, &mut |it| {
                    if is_place(it, var, &path) {
                        *it = slot.local();
                    }
                });
                let mut field = with_fields(whole.clone(), &one.fields);
                let subject = self.check_subject(&self.named_at(var, span));
                let checks = vec![
                    Check::Shape("captured_by_field_", subject.clone()),
                    Check::PassedAlone(subject, one.fields[0].clone(), span),
                ];
                self.visit(&mut field, Use::Value, None);
                let init = Op::Init(slot, field.inside(Template::Checked(checks)));
                taken.push(Stmt::of(init.at(whole.span)));
            }
        }
        taken
    }

    /// If `expr` calls a method on `var` at most once, which may consume it, gives that call its receiver.
    fn bind_only_call(&mut self, expr: &mut Expr, var: VarId) -> Option<normal::BoundReceiver> {
        match &mut expr.kind {
            ExprKind::Loop(_)
            | ExprKind::Closure(_)
            | ExprKind::Suspending(_)
            | ExprKind::Macro(_) => return None,
            ExprKind::Call(call)
                if matches!(call.callee.expr().kind, ExprKind::Local(own, _) if own == var)
                    && !call.args.iter().any(Expr::needs_signature)
                    && self.may_consume(call, None) =>
            {
                let (_, mut receiver) = self.bind(call, None);
                receiver.captured = Some(self.fresh_name("method", here()));
                self.call_with(call, receiver.clone());
                return Some(receiver);
            }
            _ => {}
        }
        let mut children = expr.children_mut().into_iter();
        children.find_map(|child| self.bind_only_call(child, var))
    }

    /// Whether the name of a method leaves no doubt that this call consumes a whole variable.
    /// `Op::Consume` has rustc confirm it.
    pub fn evidently_consumes(&self, call: &Call) -> bool {
        let Callee::Method(receiver, method) = &call.callee else {
            return false;
        };
        let ExprKind::Local(var, _) = receiver.kind else {
            return false;
        };
        let Var { class, mutable, .. } = *self.var(var);
        methods::always_consumes(method, class, mutable || var < self.first_declared)
            && (call.args.iter())
                .all(|it| it.is_closure() || !it.suspends && !jumps_or_makes_temporary(it))
    }

    fn is_consumed_in(&self, body: &Expr, uses: &[PlaceUse]) -> bool {
        let var = uses[0].var;
        let is_spawned = self.var(var).class == Class::Spawned;
        (is_spawned || uses.iter().any(|one| one.how == Use::Consumed))
            && body.any(&|it| match &it.kind {
                ExprKind::Call(it) => {
                    it.callee.expr().root_var() == Some(var) && self.evidently_consumes(it)
                }
                _ => false,
            })
    }

    /// The variable, which rustc reports at `span`.
    fn named_at(&self, var: VarId, span: Span) -> Expr {
        let mut ident = self.var(var).ident.clone();
        ident.set_span(ident.span().located_at(span));
        Expr::local(var, &ident)
    }

    fn take_whole(&mut self, var: VarId) -> Capture {
        let (it, is_outside) = (self.var(var), var < self.first_declared);
        let binding = Binding::new(var, it.ident.clone(), it.mutable || is_outside);
        let mut value = Expr::local(var, &it.ident);
        self.visit(&mut value, Use::Value, None);
        Capture::Whole(binding, value)
    }

    /// What a plain `move` closure takes of `var`. If it uses only fields, that depends on types: it
    /// takes those fields of a struct, but all of a pointer.
    fn take_used(
        &mut self,
        uses: &[PlaceUse],
        is_last: bool,
        body: &mut Expr,
        span: Span,
    ) -> Vec<Capture> {
        let (var, it) = (uses[0].var, self.var(uses[0].var));
        let is_whole = it.owns_nothing() || uses.iter().any(uses_all);
        let is_struct = it.class == Class::Record || !is_last;
        if has_only_fields(uses) && !is_whole && self.guess(is_struct) {
            return self.take_each_field(uses, "captured_by_field_", body, span);
        }
        let check = (!is_whole).then(|| self.confirm_whole(var, body, span));
        (check.flatten().into_iter().chain([self.take_whole(var)])).collect()
    }

    /// Has rustc confirm that a `move` closure takes all of `var`, though it uses only parts. No check is
    /// needed if the closure tests a variant of `var`, since it then takes the whole enum.
    pub fn confirm_whole(&mut self, var: VarId, body: &Expr, span: Span) -> Option<Capture> {
        let whole = self.named_at(var, span);
        if is_only_ignored(body, var) {
            let name = &self.var(var).ident;
            let message = format!(
                "#[suspend] cannot leave `{name}` out of this `move` closure, which only matches it against `_`: remove that, or write `&{name}` to capture it"
            );
            self.refuse(span, &message);
        }
        (!is_matched(body, var, &|it| is_variant(&it.syntax)))
            .then(|| Capture::Check(Check::Shape("captured_whole_", self.check_subject(&whole))))
    }

    /// Gives a `move` closure a variable for each field that it uses. `question` names the `Check::Shape`
    /// which confirms that the type around a field lets the field be captured alone.
    pub fn take_each_field(
        &mut self,
        uses: &[PlaceUse],
        question: &'static str,
        body: &mut Expr,
        span: Span,
    ) -> Vec<Capture> {
        let (var, mut captures) = (uses[0].var, Vec::new());
        let whole = self.named_at(var, span);
        let mut paths: Vec<&PlaceUse> = uses.iter().collect();
        paths.sort_by_key(|one| one.fields.len());
        let mut taken: Vec<(&PlaceUse, Expr)> = Vec::new();
        for one in paths {
            let is_inside = |(other, _): &(&PlaceUse, _)| overlap(&other.path(), &one.path());
            if !taken.iter().any(is_inside) {
                taken.push((one, with_fields(whole.clone(), &one.fields)));
            }
        }
        for (one, place) in &taken {
            for container in place.containers() {
                captures.push(Capture::Check(Check::Shape(
                    question,
                    self.check_subject(container),
                )));
            }
            captures.push(Capture::Check(Check::Borrow(self.check_subject(place))));
            if question == "captured_by_field_" {
                let check = Check::TakenAlone(self.check_subject(&whole), one.fields.clone());
                captures.push(Capture::Check(check));
            }
            // The closure changes its own variable, which rustc would not count as a use of this `mut`.
            let may_write =
                |one: &PlaceUse| matches!(one.how, Use::Write | Use::Unique | Use::Receiver);
            if self.var(var).mutable && uses.iter().any(may_write) {
                let unique = self.check_subject(&place.clone().borrowed(Use::Unique));
                captures.push(Capture::Check(Check::Borrow(unique)));
            }
        }
        captures.push(Capture::Check(Check::CapturesFields(span)));
        for (one, mut place) in taken {
            let (binding, path) = (self.generated("field", span).binding(), one.path());
            rewrite_with_meanings(body, var, &mut |it| {
                if is_place(it, var, &path) {
                    *it = Expr::local(binding.var, &binding.ident).with_id(it.without_parens().id);
                }
            });
            self.visit(&mut place, Use::Value, None);
            captures.push(Capture::Field(binding, place));
        }
        captures
    }

    /// Normalises a suspending closure as a body of its own, and lists the captures that it owns.
    ///
    /// In `|| { send(text).suspend; count + 1 }`, if `text` is not used afterwards, the first arm of the
    /// switch may move it. So `text` becomes a slot of the closure's frame, and is listed in `owned`.
    /// A variable that is used afterwards, as `count` may be, is left for rustc to capture by reference.
    fn suspending(&mut self, expr: &mut Expr) {
        let (id, span) = (expr.id, expr.span);
        let ExprKind::Suspending(it) = expr.take().kind else {
            return;
        };
        let mut inner = BodyInProgress {
            storage: self.body.storage.clone(),
            views: self.body.views.clone(),
            ..BodyInProgress::default()
        };
        inner
            .storage
            .retain(|_, storage| matches!(storage, Storage::Lent(_)));
        let (mut candidates, mut taken) = (Vec::new(), Vec::new());
        for (var, uses) in self.uses_from_outside(&it.body.value, it.body.first_var) {
            let declared = self.var(var).clone();
            let source = self.check_subject(&self.named_at(var, span));
            let has_value = uses.iter().any(PlaceUse::is_value);
            let is_slot = match it.is_move {
                _ if uses.iter().any(|one| one.is_hidden) => false,
                true if declared.owns_nothing() => declared.class == Class::Unique && has_value,
                true => has_value || uses.iter().all(|one| one.id.is_some()),
                false => {
                    (has_value || self.is_consumed_in(&it.body.value, &uses))
                        && !declared.owns_nothing()
                        && !self.liveness.is_used_after(id, var, &[])
                }
            };
            if self.guess(is_slot) {
                let slot = self.slot_for(var);
                inner.storage.insert(var, Storage::Slot(slot.clone()));
                inner.captures.insert(var, it.is_move);
                self.unwatch(var);
                let may_write = |one: &&PlaceUse| match one.how {
                    Use::Write | Use::Unique => one.direct,
                    Use::Value | Use::Inspect => false,
                    _ => declared.mutable,
                };
                let place = |one: &PlaceUse| match declared.mutable {
                    true => source.clone(),
                    false => with_fields(source.clone(), &one.fields),
                };
                let written = uses.iter().find(may_write).map(place);
                candidates.push((slot, source, written));
            } else if it.is_move {
                taken.push(source);
            }
        }

        let outer = std::mem::replace(&mut self.body, inner);
        let mut body = self.body_of(it.body);
        let inner = std::mem::replace(&mut self.body, outer);
        let own = |(slot, source, written): (normal::Slot, _, _)| {
            let only_reads = inner.usage.get(&slot.var) == Some(&SlotUsage::Read);
            let how = match it.is_move {
                true => Ownership::Moved(inner.moved.contains(&slot.var)),
                false if only_reads && inner.moved.contains(&slot.var) => Ownership::Used,
                false => Ownership::MovedOrBorrowed(written),
            };
            Owned { slot, source, how }
        };
        let owned: Vec<_> = candidates.into_iter().map(own).collect();
        // A name from outside a lone `suspending!` must be a variable: a constant gives a new value at each
        // use, where a slot has one value.
        let outside = owned.iter().map(|it| &it.slot);
        let outside = outside.filter(|it| it.var < self.first_declared && it.name != "self");
        let checks = outside.map(|it| Action::Check(Vec::new(), Check::Variable(it.name.clone())));
        body.term = body.term.after(checks.collect());
        let closure = normal::Suspending {
            id: ExprId(self.fresh_id()),
            path: it.path,
            is_move: it.is_move,
            output: it.output,
            owned,
            taken,
            body,
        };
        *expr = Op::Suspending(closure).at(span);
    }
}

/// Calls `change` with each expression in `body`. It reaches the meaning of a macro but not its tokens, so
/// each macro that names `var` is marked to be replaced by its meaning.
pub fn rewrite_with_meanings(body: &mut Expr, var: VarId, change: &mut impl FnMut(&mut Expr)) {
    body.rewrite(&mut |expr| {
        if let ExprKind::Macro(it) = &mut expr.kind {
            it.is_rewritten |= it.mentions.iter().any(|it| it.var == var);
        }
        change(expr);
    });
}
