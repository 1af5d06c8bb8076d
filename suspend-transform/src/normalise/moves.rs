//! The uses of a slot that may move it or a part of it: values, receivers and bases of literals.

use proc_macro2::Ident;

use super::{KeepScope, Normaliser, SlotUsage};
use crate::analyse::{Constant, constant, is_trivial, locks, makes_temporary, methods, uses_of};
use crate::model::*;
use crate::normal::{Action, BoundReceiver, Check, Consumed, Op, Part, Replay, Slot, Update};
use crate::tokens::here;

type Path = Vec<Projection>;

/// A slot out of which a place may be moved.
pub struct OwningSlot {
    pub slot: Slot,
    /// Fills the slot, if it is that of a temporary.
    init: Option<Expr>,
}

impl OwningSlot {
    /// `expr`, once the slot is filled.
    pub fn before(self, expr: Expr) -> Expr {
        match self.init {
            Some(init) => expr.after(vec![Stmt::of(init)]),
            None => expr,
        }
    }
}

/// Whether `expr` would mean something else in a closure.
pub fn jumps_or_makes_temporary(expr: &Expr) -> bool {
    makes_temporary(expr)
        || expr.any(&|it| match &it.kind {
            ExprKind::Operation(it) => matches!(it.form, Form::Try | Form::Bail),
            ExprKind::Macro(it) => it.meaning.is_none() && it.may_return,
            kind => matches!(kind, ExprKind::Jump(_)),
        })
}

/// Whether `expr` is a `format_args!` with something to format.
fn formats_arguments(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Macro(it) => it.meaning.iter().any(|(it, _)| formats_arguments(it)),
        ExprKind::Operation(it) if matches!(it.form, Form::FormatArgs) => {
            !it.implicit.is_empty() || it.operands.iter().any(|it| constant(&it.1) == Constant::No)
        }
        _ => false,
    }
}

/// Whether any of `args` may use `place`, which is in `var`.
fn names_place(args: &[Expr], var: VarId, place: &Expr) -> bool {
    let path = without_derefs(place.path());
    let mut uses = args.iter().flat_map(|arg| uses_of(arg, Use::Value));
    uses.any(|one| one.var == var && (one.id.is_none() || overlap(&one.path(), &path)))
}

impl Normaliser {
    /// Whether `place` is in a temporary that has to be kept.
    pub fn needs_slot(&self, place: &Expr, kept: KeepScope) -> bool {
        let root = place.root();
        self.scope_to_keep(root, kept).is_some()
            && !root.is_borrow()
            && constant(root) != Constant::Plain
    }

    /// Whether the syntax allows a move out of `place` that concerns a slot.
    pub fn may_own(&self, place: &Expr, kept: KeepScope) -> bool {
        let owns = match self.slot_of(place) {
            Some(slot) => {
                let is_view = (self.body.views.values()).any(|it| it.root_var() == Some(slot.var));
                !self.var(slot.var).owns_nothing() && !self.body.never_runs && !is_view
            }
            None => self.needs_slot(place, kept),
        };
        owns && !place.is_indexed()
    }

    /// Makes `place`, for which `may_own` or `needs_slot` holds, a place in a slot.
    pub fn owner(&mut self, place: &mut Expr, how: Use, kept: KeepScope) -> OwningSlot {
        let (root, mut init) = (place.root_mut(), None);
        if let Some(scope) = self.scope_to_keep(root, kept) {
            let slot = self.adopt(root, scope).unwrap_or_else(|| {
                let (slot, value) = self.kept_value(root, scope, kept, Action::Declare);
                init = Some(Op::Init(slot.clone(), value).at(root.span));
                slot
            });
            *root = slot.local();
        }
        let slot = self.slot_of(place).expect("`may_own` holds");
        self.in_place(place, how, None);
        self.body.facts.emptied.insert(slot.var);
        OwningSlot { slot, init }
    }

    pub fn part(&mut self, slot: &Slot, place: &Expr, below: Vec<Path>, replay: Replay) {
        let path = without_derefs(place.path());
        let from_slot = |below| [path.clone(), below].concat();
        self.body.facts.parts.push(Part {
            var: slot.var,
            place: place.clone(),
            paths: below.into_iter().map(from_slot).collect(),
            replay,
            imports: self.imports.clone(),
        });
    }

    pub fn flag(&mut self, slot: &Slot) -> Ident {
        let stem = format!("{}moved", slot.handle);
        self.fresh_name(&stem, here())
    }

    /// The flag for moving `place` as one value. Unless it `can_move`, it may be behind a pointer.
    fn flag_of(&mut self, slot: &Slot, place: &Expr, can_move: bool) -> Ident {
        let is_it = |part: &&mut Part| part.var == slot.var && part.place.path() == place.path();
        for part in self.body.facts.parts.iter_mut().filter(is_it) {
            if let Replay::Value(flag, known) = &mut part.replay {
                *known |= can_move;
                return flag.clone();
            }
        }
        let flag = self.flag(slot);
        let replay = Replay::Value(flag.clone(), can_move);
        self.part(slot, place, vec![Vec::new()], replay);
        flag
    }

    pub fn move_whole(&mut self, slot: Slot) -> Expr {
        if !self.body.never_runs {
            self.note_usage(slot.var, SlotUsage::Read);
            self.body.facts.emptied.insert(slot.var);
            self.unwatch(slot.var);
            if self.body.macros == 0 {
                self.body.moved.insert(slot.var);
            }
        }
        slot.moved()
    }

    /// Whether `place`, which is used by value, is the last use of a variable that may be a `&mut`.
    pub fn may_give_away(&self, place: &Expr) -> bool {
        let may_be_unique = |var| matches!(self.var(var).class, Class::Unique | Class::Unknown);
        place.path().is_empty()
            && place.root_var().is_some_and(may_be_unique)
            && !self.liveness.later(place.without_parens().id).overlaps
    }

    /// Makes `place`, which is used by value, a move out of a slot if it may be one.
    pub fn moved(&mut self, place: &mut Expr, kept: KeepScope) -> bool {
        if let Some(slot) = self.slot_of(place).filter(|_| place.path().is_empty()) {
            self.note_if_copied(slot.var, place);
            if self.may_give_away(place) {
                self.body.facts.given_away.insert(slot.var);
            }
            *place.root_mut() = self.move_whole(slot);
            return true;
        }
        if !self.may_own(place, kept) || self.later(place).overlaps {
            return false;
        }
        let (owner, span) = (self.owner(place, Use::Value, kept), place.span);
        let flag = self.flag_of(&owner.slot, place, true);
        let check = |pointer: &Expr| Check::NoReborrow(pointer.clone(), place.clone());
        let checks = Template::Checked(place.containers().into_iter().map(check).collect());
        *place = owner.before(Op::MovePart(flag, place.take()).at(span).inside(checks));
        true
    }

    /// Whether `place` is in a capture of a suspending closure without `move`.
    fn is_lent_or_taken(&self, place: &Expr) -> bool {
        (place.root_var()).is_some_and(|var| self.body.captures.get(&var) == Some(&false))
    }

    /// Whether a call may move its receiver out of a slot, so that rustc has to be asked.
    ///
    /// Asking about a slot or a field of a slot is harmless. For a deeper place, the generated code needs
    /// the move to be possible even if it does not happen, so there the name of the method decides.
    pub fn may_consume(&mut self, call: &Call, kept: KeepScope) -> bool {
        let (place, method) = match &call.callee {
            Callee::Method(place, method) => (place, Some(method)),
            Callee::Function(place) if !matches!(place.kind, ExprKind::Atom(..)) => (place, None),
            _ => return false,
        };
        let var = place.root_var();
        let is_excluded = var.is_some_and(|var| {
            self.is_lent_or_taken(place) && !self.evidently_consumes(call)
                || !call.args.iter().any(|arg| arg.suspends) && names_place(&call.args, var, place)
        });
        if !self.may_own(place, kept) || is_excluded || self.later(place).overlaps {
            return false;
        }
        let is_user_variable =
            var.is_some_and(|var| var < self.first_generated && !self.var(var).is_self());
        let may_move = match (method, &*place.path()) {
            _ if self.is_lent_or_taken(place) => true,
            // A closure gets its signature only if it is written in the call itself. The call then cannot
            // go through a `BoundReceiver`, so the name of the method decides.
            _ if call.args.iter().any(Expr::needs_signature) => {
                let can_be_enclosed = |arg: &Expr| {
                    arg.is_closure()
                        || arg.needs_signature()
                        || arg.suspends
                        || !jumps_or_makes_temporary(arg)
                };
                call.args.iter().all(can_be_enclosed)
                    && method.is_some_and(|it| match is_user_variable || !place.path().is_empty() {
                        true => methods::consumes(it),
                        false => !methods::borrows_with_closure(it),
                    })
            }
            (None, [] | [Projection::Field(_)]) => true,
            (None, _) => false,
            (Some(it), []) if is_user_variable && !call.args.iter().all(is_trivial) => {
                // A variable without `mut` is not changed in place, so it may be an entry or a builder.
                let is_constant =
                    |var| !self.var(var).mutable && !names_place(&call.args, var, place);
                !methods::likely_borrows(it) || methods::changes(it) && var.is_some_and(is_constant)
            }
            (Some(it), []) => !methods::borrows(it),
            (Some(it), [Projection::Field(_)]) => !methods::likely_borrows(it),
            (Some(it), _) => methods::consumes(it),
        };
        self.guess(may_move)
    }

    /// Gives a call its receiver, for which `may_consume` holds.
    pub fn bind(&mut self, call: &mut Call, kept: KeepScope) -> (OwningSlot, BoundReceiver) {
        let arity = call.args.len() + usize::from(call.marker.is_some());
        let method = match &call.callee {
            Callee::Method(_, method) => Some(method.clone()),
            _ => None,
        };
        let mut place = call.callee.expr_mut().take();
        let owner = self.owner(&mut place, Use::Unique, kept);
        let slot = owner.slot.clone();
        if place.path().is_empty() && method.as_ref().is_none_or(locks::releases) {
            self.unwatch(slot.var);
        }
        let can_move = place.path().len() > 1
            || method.as_ref().is_some_and(methods::consumes)
            || place.path() == [Projection::Deref];
        let flag = (!place.path().is_empty()).then(|| self.flag_of(&slot, &place, can_move));
        if flag.is_none() {
            self.part(&slot, &place, vec![Vec::new()], Replay::Nothing);
        }
        let receiver = BoundReceiver {
            slot,
            place,
            flag,
            method,
            arity,
            captured: None,
        };
        (owner, receiver)
    }

    /// A bound receiver is dereferenced only after the arguments have been evaluated. Where that could
    /// be observed, has rustc confirm that the pointers on the way to it dereference without a side effect.
    pub fn call_with(&mut self, call: &mut Call, receiver: BoundReceiver) {
        if !call.args.iter().all(is_trivial) {
            let checks = receiver.pure_derefs();
            call.args[0] = call.args[0].take().inside(Template::Checked(checks));
        }
        call.callee = Callee::Bound(receiver.into_expr());
    }

    /// A slot that holds just `place`, which is moved into it if it is only a part of one.
    fn whole_owner(&mut self, place: &mut Expr, kept: KeepScope) -> OwningSlot {
        if place.path().is_empty() {
            let owner = self.owner(place, Use::Unique, kept);
            self.part(&owner.slot, place, vec![Vec::new()], Replay::Nothing);
            return owner;
        }
        self.visit(place, Use::Value, kept);
        let slot = self.generated("receiver", place.span);
        self.innermost().operands.push(slot.clone());
        let init = Some(Op::Init(slot.clone(), place.take()).at(place.span));
        OwningSlot { slot, init }
    }

    /// Normalises a call in a leaf. Its receiver is the hard part: only types say whether `text.finish()`
    /// moves the slot `text`.
    ///
    /// | The receiver | Becomes |
    /// |---|---|
    /// | Is used again later, or is no slot | The place itself |
    /// | May be consumed | A `BoundReceiver`, through which rustc decides between a move and a borrow |
    /// | May be consumed, and the macro has to guess | An `Op::Consume`, which needs a move or a copy to compile |
    pub fn call(&mut self, expr: &mut Expr, kept: KeepScope) {
        let ExprKind::Call(call) = &mut expr.kind else {
            return;
        };
        let mut owner = None;
        let may_consume = !self.body.postponed.contains(&expr.id) && self.may_consume(call, kept);
        let mut consumed = None;
        let is_guessed = call.args.iter().any(Expr::needs_signature)
            || self.is_lent_or_taken(call.callee.expr());
        if may_consume && is_guessed {
            let place = call.callee.expr_mut();
            let holds = match place.path().is_empty() {
                true => Consumed::Whole,
                false => Consumed::Part,
            };
            let whole = self.whole_owner(place, kept);
            *place = Op::Lent(whole.slot.clone()).at(place.span);
            self.unwatch(whole.slot.var);
            (consumed, owner) = (Some((whole.slot.clone(), holds)), Some(whole));
        } else if may_consume {
            let (filled, receiver) = self.bind(call, kept);
            self.call_with(call, receiver);
            owner = Some(filled);
        } else {
            match &mut call.callee {
                Callee::Method(place, method) if self.slot_of(place).is_some() => {
                    self.in_place(place, Use::Receiver, Some(method));
                    self.place(place, Use::Receiver, kept);
                }
                Callee::Function(it) if matches!(it.kind, ExprKind::Atom(..)) => {}
                Callee::Method(place, _) if self.needs_slot(place, kept) => {
                    owner = Some(self.owner(place, Use::Receiver, kept));
                    self.place(place, Use::Receiver, kept);
                }
                Callee::Method(place, _) | Callee::Function(place) => {
                    self.place(place, Use::Receiver, kept)
                }
                Callee::Closure(place) => self.place(place, Use::Shared, kept),
                Callee::Constructor(_) | Callee::Bound(_) => {}
            }
        }
        for arg in &mut call.args {
            if call.marker.is_some() && formats_arguments(arg) {
                let message = "#[suspend] cannot keep the temporaries of `format_args!` while this call is suspended: use `format!`";
                self.refuse(arg.span, message);
            }
            self.visit(arg, Use::Value, kept);
        }
        if let Some(marker) = call.marker
            && !matches!(call.callee, Callee::Closure(_))
        {
            call.args.push(Op::Cont.at(marker));
        }
        if self.body.constructors.contains(&expr.id) {
            call.args.insert(0, call.callee.expr_mut().take());
            let operands = std::mem::take(&mut call.args);
            *expr = Expr::apply(expr.span, Template::Constructor, operands);
        } else if let Some(owner) = owner {
            let call = expr.take();
            *expr = owner.before(match consumed {
                Some((slot, holds)) => Op::Consume(slot, holds, call).at(expr.span),
                None => call,
            });
        }
    }

    /// `Path { fields, ..base }`
    pub fn update(&mut self, expr: &mut Expr, kept: KeepScope) {
        let span = expr.span;
        let ExprKind::Operation(it) = &mut expr.kind else {
            return;
        };
        let (Form::Struct(path, members), [fields @ .., (_, base)]) = (&it.form, &mut *it.operands)
        else {
            return;
        };
        for (_, field) in fields {
            self.visit(field, Use::Value, kept);
        }
        let is_temporary = self.slot_of(base).is_none();
        if !self.may_own(base, kept) || !is_temporary && self.later(base).covers {
            return self.place(base, Use::Inspect, kept);
        }
        let owner = self.owner(base, Use::Value, kept);
        let flag = self.flag(&owner.slot);
        let replay = Replay::Base(flag.clone(), path.clone(), members.clone());
        self.part(&owner.slot, base, vec![Vec::new()], replay);
        let (init, literal) = (owner.init, it.clone());
        *expr = Op::Update(Update {
            flag,
            init,
            literal,
        })
        .at(span);
    }
}
