//! The verbs of lowering: slots, scopes, labels and lines.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{Access, Cx, Lowerer, Spill};
use crate::analyse::takes_lock;
use crate::machine::*;
use crate::model::{Expr, Pattern};
use crate::tokens::{code, here};

impl Lowerer<'_, '_> {
    pub(super) fn new_slot(&mut self, name: Ident, role: Role, scope: ScopeId) -> SlotId {
        let slot = SlotId(self.machine.slots.len());
        let parts = Vec::new();
        self.machine.slots.push(Slot {
            name,
            role,
            scope,
            rank: 0,
            may_drop: true,
            as_place: false,
            assigned: Vec::new(),
            among_temporaries: false,
            parts,
        });
        self.machine.scopes[scope.0].slots.push(slot);
        self.declare_now(slot);
        slot
    }

    /// Makes `slot` the latest of its scope, and so the first to be dropped.
    pub(super) fn declare_now(&mut self, slot: SlotId) {
        self.ranks += 1;
        self.machine.slots[slot.0].rank = self.ranks;
    }

    pub(super) fn generated_slot(&mut self, stem: &str, role: Role, scope: ScopeId) -> SlotId {
        let name = self.fresh_handle(stem, here());
        self.new_slot(name, role, scope)
    }

    pub(super) fn operand_slot(&mut self, stem: &str) -> SlotId {
        let slot = self.generated_slot(stem, Role::Operand, self.scope);
        self.machine.slots[slot.0].among_temporaries = self.in_outermost;
        slot
    }

    /// A slot for a number, a pointer or the like. Returns its handle.
    pub(super) fn plain_slot(&mut self, stem: &str, scope: ScopeId) -> TokenStream {
        let slot = self.generated_slot(stem, Role::Operand, scope);
        self.machine.slots[slot.0].may_drop = false;
        self.handle(slot)
    }

    /// Evaluates `value` now, for an operation that comes after a suspension.
    pub(super) fn keep(&mut self, value: TokenStream) -> TokenStream {
        let slot = self.operand_slot("arg");
        let slot = self.handle(slot);
        self.emit(code!(#slot.set(#value);));
        code!(#slot.take())
    }

    pub(super) fn new_scope(&mut self) -> ScopeId {
        let depth = self.machine.scopes[self.scope.0].depth + 1;
        self.machine.scopes.push(Scope {
            parent: Some(self.scope),
            depth,
            slots: Vec::new(),
        });
        ScopeId(self.machine.scopes.len() - 1)
    }

    /// Lowers code in `scope`, and then drops its locals.
    pub(super) fn in_scope<T>(&mut self, scope: ScopeId, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let lowered = lower(self);
        self.scope = outer;
        let mut locals = self.machine.scopes[scope.0].slots.clone();
        locals.retain(|slot| self.machine.slots[slot.0].role == Role::Local);
        if self.reachable {
            self.push(Line::End(locals));
        }
        lowered
    }

    /// Lowers code in a temporary scope of its own.
    pub(super) fn temp_scope<T>(
        &mut self,
        extend: Option<ScopeId>,
        lower: impl FnOnce(&mut Self, Cx) -> T,
    ) -> T {
        let temps = self.new_scope();
        self.in_scope(temps, |this| {
            lower(
                this,
                Cx {
                    temps,
                    spill: Spill::No,
                    extend,
                },
            )
        })
    }

    /// The slots of the current scope and of those around it, up to but without `outer`.
    fn slots_within(&self, outer: Option<ScopeId>) -> impl Iterator<Item = SlotId> {
        let scopes = std::iter::successors(Some(self.scope), |scope| {
            self.machine.scopes[scope.0].parent
        });
        let scopes = scopes.take_while(move |scope| Some(*scope) != outer);
        scopes.flat_map(|scope| self.machine.scopes[scope.0].slots.iter().copied())
    }

    /// A suspension may happen here, so the frame is pinned if something may point into it.
    pub(super) fn may_suspend(&mut self) {
        if !self.machine.pinned && !self.exposed.is_empty() {
            let pinned = self
                .slots_within(None)
                .any(|slot| self.exposed.contains(&slot));
            self.machine.pinned = pinned;
        }
    }

    pub(super) fn expose(&mut self, slot: SlotId) {
        if self.machine.slots[slot.0].role != Role::Capture {
            self.exposed.insert(slot);
        }
    }

    /// Notes that the bindings of `pattern` may hold a guard, if `value` takes a lock.
    pub(super) fn note_guard(&mut self, pattern: &Pattern, value: &Expr) {
        for binding in pattern.bindings.iter().filter(|_| takes_lock(value, false)) {
            if let Some(Access::Slot(slot)) = self.access.get(&binding.var) {
                self.guards.insert(*slot, value.id);
            }
        }
    }

    /// A label in the current scope. A jump to it drops the slots of the scopes that it leaves.
    pub(super) fn label(&mut self) -> Label {
        let state = State {
            scope: self.scope,
            is_target: false,
            left: Vec::new(),
            lines: Vec::new(),
        };
        self.machine.states.push(state);
        Label(self.machine.states.len() - 1)
    }

    fn aim_at(&mut self, label: Label) {
        let state = &self.machine.states[label.0];
        let left = self
            .slots_within(Some(state.scope))
            .filter(|slot| self.machine.slots[slot.0].may_drop);
        let mut left: Vec<_> = left.chain(state.left.iter().copied()).collect();
        left.sort();
        left.dedup();
        let state = &mut self.machine.states[label.0];
        (state.is_target, state.left) = (true, left);
    }

    /// An expression that jumps to `label`.
    pub(super) fn jump(&mut self, label: Label) -> TokenStream {
        self.aim_at(label);
        let number = self.machine.defer(Deferred::Label(label));
        code!(return frame_.goto(#number))
    }

    pub(super) fn goto(&mut self, label: Label) {
        if self.reachable {
            self.aim_at(label);
            self.push(Line::Goto(label));
            self.reachable = false;
        }
    }

    pub(super) fn start(&mut self, label: Label) {
        self.machine.order.push(label);
        self.reachable = true;
    }

    /// Continues at `label`, in a new state if anything jumps there.
    pub(super) fn arrive(&mut self, label: Label) {
        if self.machine.states[label.0].is_target {
            self.goto(label);
            self.start(label);
        }
    }

    /// Starts the state that a loop jumps back to.
    pub(super) fn loop_head(&mut self) -> Label {
        let head = self.label();
        self.goto(head);
        self.start(head);
        head
    }

    /// Makes a suspending call, and continues with its value in `result`.
    pub(super) fn suspend(
        &mut self,
        method: &str,
        marker: Span,
        result: SlotId,
        call: TokenStream,
    ) {
        self.may_suspend();
        if !self.guards.is_empty() {
            let held: Vec<_> = self
                .slots_within(None)
                .filter_map(|slot| self.guards.get(&slot).copied())
                .collect();
            self.shared.notes.guards.extend(held);
        }
        let next = self.label();
        let number = self.machine.defer(Deferred::Label(next));
        // The method has the span of the marker, which becomes the frame's location.
        let (frame, method, result) = (
            code!(frame_),
            Ident::new(method, marker),
            self.handle(result),
        );
        self.exit(quote_spanned!(marker=> #frame.#method(#number, #result, #call)));
        self.machine.states[next.0].is_target = true;
        self.start(next);
    }

    pub(super) fn push(&mut self, line: Line) {
        if let Some(current) = self.machine.order.last() {
            self.machine.states[current.0].lines.push(line);
        }
    }

    /// Appends statements to the current state.
    pub(super) fn emit(&mut self, statements: TokenStream) {
        let statements = self.surround(statements);
        self.push(Line::Code(statements));
    }

    /// Ends the current state.
    pub(super) fn exit(&mut self, step: TokenStream) {
        if self.needs_surrounding() {
            self.emit(code!(return #step;));
        } else {
            self.statement = Default::default();
            self.push(Line::Exit(step));
        }
        self.reachable = false;
    }
}
