//! Gives a macro the slots that it names, or replaces it by its meaning.
//!
//! The macro's own tokens run wherever they can. A function stores a slot that a macro names in its
//! switch, under the variable's own name. Where that cannot be done, the name is a read-only alias.
//! A formatting macro that only reads numbers and shared references gets copies of those.

use proc_macro2::{Ident, Span};

use super::{KeepScope, Normaliser, SlotUsage, Storage, Surroundings};
use crate::analyse::{PlaceUse, makes_temporary, uses_of};
use crate::model::*;
use crate::normal::{Check, End, Op, Term};
use crate::tokens::{hygiene_of, is_one_of, name_of};

impl Normaliser {
    /// Runs `visit`, and binds the aliases that the macros in `expr` turn out to need.
    pub fn with_aliases(&mut self, expr: &mut Expr, visit: impl FnOnce(&mut Self, &mut Expr)) {
        let outer = std::mem::take(&mut self.body.aliases);
        let statement = self.body.statement.replace(expr.id);
        visit(self, expr);
        self.body.statement = statement;
        let aliases = std::mem::replace(&mut self.body.aliases, outer);
        if !aliases.is_empty() {
            self.body.labelled += 1;
            expr.wrap(|it| Op::Alias(aliases, it).into());
        }
    }

    /// Whether `var` is a slot that can be stored under its own name.
    fn can_name(&self, var: VarId) -> bool {
        let name = name_of(&self.var(var).ident);
        let is_taken =
            (self.body.facts.named.iter()).any(|it| it.var != var && name_of(&it.name) == name);
        self.body.is_function
            && matches!(self.body.storage.get(&var), Some(Storage::Slot(_)))
            && !is_taken
            && !self.foreign.contains(&name)
    }

    /// Stores `var` under its own name, if that can be done.
    pub fn name_slot(&mut self, var: VarId) -> Option<crate::normal::Slot> {
        let slot = match self.body.storage.get(&var)? {
            Storage::Slot(slot) if self.can_name(var) => slot.clone(),
            _ => return None,
        };
        if !self.body.facts.is_named(var) {
            self.body.facts.named.push(slot.clone());
        }
        self.note_usage(var, SlotUsage::Exposed);
        Some(slot)
    }

    /// An item among statements. The locals that a `macro_rules!` names have to keep their names.
    pub fn definition(&mut self, item: &Item) {
        let ItemKind::Macro(vars) = &item.kind else {
            return;
        };
        for var in vars {
            if self.body.storage.contains_key(var) && self.name_slot(*var).is_none() {
                let name = self.var(*var).ident.clone();
                let message = format!(
                    "#[suspend] cannot keep the name `{name}` for a macro that is defined in the body: pass it as an argument"
                );
                self.refuse(name.span(), &message);
            }
        }
    }

    pub fn confirm(&mut self, call: &syn::Macro, confirmation: Confirmation) {
        let krates = match confirmation {
            Confirmation::Standard | Confirmation::NotRedefined => "alloc core std",
            Confirmation::Imported | Confirmation::Logs | Confirmation::Ensures => {
                "anyhow color_eyre eyre log serde_json tracing"
            }
            _ => "futures futures_util tokio",
        };
        let segments = &call.path.segments;
        let is_known = segments.len() > 1 && is_one_of(krates, &name_of(&segments[0].ident));
        if confirmation != Confirmation::None && !is_known {
            self.check(Check::Macro(call.path.clone(), confirmation));
        }
    }

    /// `if needs_arguments(block) { hand_in(arguments, block) }`. The block ends before the
    /// temporaries of the arguments, which it borrows.
    pub fn logging(&mut self, mut block: Expr, arguments: Expr, at: Surroundings) -> Term {
        self.statement_scope(|this, inner| {
            this.hold(&mut block, inner);
            let (span, block) = (block.span, this.held_place(&block).borrowed(Use::Unique));
            let asks = this.leaf(
                Expr::runtime(span, "needs_arguments", [block.clone()]),
                None,
            );
            let finish = Expr::runtime(span, "hand_in", [arguments, block]);
            let at = at.operand(this.depth());
            let then = this.scope(|this| End::Term(this.term(finish, at)));
            Term::If(asks, Box::new([then, Term::unit()]), false)
        })
    }

    /// Whether the macro's own tokens may fail to do in the switch what they did in the source.
    fn needs_meaning(&self, meaning: &Expr, confirmation: Confirmation, kept: KeepScope) -> bool {
        let leaves_state = |expr: &Expr| match &expr.kind {
            ExprKind::Jump(it) => match it.kind {
                JumpKind::Return => self.body.closures == 0,
                JumpKind::Break(to) | JumpKind::Continue(to) => self.body.targets.contains(&to),
            },
            _ => self.body.extended.contains_key(&expr.id),
        };
        // The value of a macro such as `vec!` or `pin!` may borrow its operands.
        let gives_value =
            confirmation != Confirmation::None && matches!(meaning.kind, ExprKind::Operation(_));
        let may_move = |one: &PlaceUse| {
            use Use::{Consumed, Matched, Receiver, Value};
            matches!(one.how, Value | Receiver | Consumed | Matched)
                && !self.var(one.var).owns_nothing()
                && one.id.is_some_and(|id| !self.liveness.later(id).covers)
        };
        let uses = uses_of(meaning, Use::Value);
        let is_slot = |one: &&PlaceUse| self.body.storage.contains_key(&one.var);
        let mut slots = uses.iter().filter(is_slot);
        confirmation == Confirmation::Pins
            || kept.is_some() && makes_temporary(meaning)
            || meaning.any(&leaves_state)
            || meaning.has_bare_closure()
            || slots.any(|one| gives_value || may_move(one) || !self.can_name(one.var))
    }

    /// Normalises the call of a macro in a leaf. With `text` and `count` in slots:
    ///
    /// | The call | Becomes |
    /// |---|---|
    /// | `vec![text]` | Its meaning, in which `text` is an ordinary operand |
    /// | `println!("{count}");`, with a scalar that never changes | `Op::Copied` around its own tokens |
    /// | `unknown!(text)` | `Op::Named` around its own tokens, or else `text` becomes an alias |
    pub fn macro_call(&mut self, expr: &mut Expr, kept: KeepScope) {
        let ExprKind::Macro(it) = &mut expr.kind else {
            return;
        };
        let meaning = it.meaning.take();
        if let Some((mut meaning, confirmation)) = meaning.clone()
            && self.guess(it.is_rewritten || self.needs_meaning(&meaning, confirmation, kept))
        {
            self.confirm(&it.call, confirmation);
            let is_trusted = confirmation == Confirmation::Standard;
            self.body.macros += usize::from(!is_trusted);
            self.visit(&mut meaning, Use::Value, kept);
            self.body.macros -= usize::from(!is_trusted);
            meaning.attrs = std::mem::take(&mut expr.attrs);
            return *expr = meaning;
        }

        let mut keeps_address = !it.self_contained;
        let mut used: Vec<_> = it.mentions.iter().map(|it| (it.var, it.labels)).collect();
        if let Some((meaning, _)) = &meaning {
            let uses = uses_of(meaning, Use::Value);
            let is_borrowed = |one: &PlaceUse| {
                !matches!(one.how, Use::Inspect | Use::Value) && !self.var(one.var).is_reference()
            };
            keeps_address = uses.iter().any(is_borrowed);
            used.iter_mut()
                .for_each(|(var, labels)| *labels = !uses.iter().any(|it| it.var == *var));
            let is_unknown = |it: &Expr| matches!(&it.kind, ExprKind::Macro(it) if it.meaning.is_none() && !it.diverges);
            let returns = |it: &Expr| matches!(&it.kind, ExprKind::Operation(it) if matches!(it.form, Form::Try | Form::Bail));
            it.self_contained = !meaning.any(&is_unknown);
            it.may_return = !it.self_contained || meaning.any(&returns);
        } else if kept.is_some() && !it.self_contained {
            self.refuse(expr.span, "#[suspend] cannot keep a temporary that this macro may leave behind across the suspension: bind the macro's value with `let` first");
        }
        used.extend(it.hidden.iter().map(|var| (*var, false)));
        let (mut named, is_self_contained) = (Vec::new(), it.self_contained);
        let only_reads =
            !keeps_address && is_self_contained && !it.may_return && it.hidden.is_empty();
        if only_reads
            && kept.is_none()
            && self.body.statement == Some(expr.id)
            && matches!(meaning, Some((_, Confirmation::NotRedefined)))
            && let Some(copies) = self.copies(&used)
        {
            return expr.wrap(|it| Op::Copied(copies, it).into());
        }
        for (var, is_label) in used {
            // The label in `info!(count = 1)` is no reason to store a variable `count` under its own name.
            let may_name = !is_label || !is_self_contained || self.body.facts.is_named(var);
            if may_name && let Some(slot) = self.name_slot(var) {
                named.push(slot);
            } else if !is_label {
                self.alias(var);
            }
        }
        for var in it.hidden.clone() {
            self.refuse_if_shadowed(var, expr.span);
        }
        if !named.is_empty() {
            named.sort_by_key(|slot| slot.var);
            named.dedup_by_key(|slot| slot.var);
            expr.wrap(|it| Op::Named(named, keeps_address, it).into());
        }
    }

    /// A copy of each slot that a macro names, if there is one and all are `Copy` and never change.
    fn copies(&mut self, used: &[(VarId, bool)]) -> Option<Vec<(Ident, Expr)>> {
        let mut slots = Vec::new();
        for (var, is_label) in used {
            let it = self.var(*var);
            let is_copy = matches!(it.class, Class::Scalar | Class::Shared) && !it.mutable;
            let keeps_name = !is_label && !it.is_self() && self.body.closures == 0;
            if self.body.storage.contains_key(var) || self.body.views.contains_key(var) {
                if !(keeps_name && self.can_name(*var) && self.guess(is_copy)) {
                    return None;
                }
                slots.push(*var);
            }
        }
        slots.sort();
        slots.dedup();
        let copy = |var| {
            let name = self.var(var).ident.clone();
            let mut value = Expr::local(var, &name);
            self.visit(&mut value, Use::Value, None);
            value.moved_slot().is_some().then_some((name, value))
        };
        let copies: Option<Vec<_>> = slots.into_iter().map(copy).collect();
        copies.filter(|it| !it.is_empty())
    }

    /// Refuses a macro whose definition names `var`, if a later variable has the same name. The shadow has
    /// to name the slot at the call, to prove that the macro cannot assign it while it is empty.
    fn refuse_if_shadowed(&mut self, var: VarId, span: Span) {
        let (it, is_slot) = (self.var(var), self.body.storage.contains_key(&var));
        let (name, mut later) = (&it.ident, self.vars[var.0 + 1..].iter());
        if is_slot && it.mutable && !it.owns_nothing() && later.any(|later| later.ident == *name) {
            let message = format!(
                "#[suspend] cannot follow `{name}` into this macro, since another variable has its name: pass it as an argument"
            );
            self.refuse(span, &message);
        }
    }

    fn alias(&mut self, var: VarId) {
        let name = self.var(var).ident.clone();
        let mut place = match self.body.views.get(&var) {
            Some(view) => view.clone(),
            None if self.body.storage.contains_key(&var) => Expr::local(var, &name),
            None => return,
        };
        let is_same = |it: &Ident| *it == name && hygiene_of(it.span()) == hygiene_of(name.span());
        if !self.body.aliases.iter().any(|(it, _)| is_same(it)) {
            self.place(&mut place, Use::Shared, None);
            self.body.aliases.push((name, place));
        }
    }
}
