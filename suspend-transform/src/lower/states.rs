//! Builds the states of a machine, and the scopes of its slots.

use proc_macro2::TokenStream;

use super::Lowerer;
use crate::machine::*;
use crate::model::JumpKind;
use crate::normal::Slot;

impl<'a> Lowerer<'a, '_> {
    pub fn new_sequence(&mut self) -> SequenceId {
        self.machine.sequences.push(Vec::new());
        SequenceId(self.machine.sequences.len() - 1)
    }

    pub fn label(&mut self) -> Label {
        let (lines, state) = (self.new_sequence(), State::default());
        self.machine.states.push(State { lines, ..state });
        self.entries.push((0, false));
        Label(self.entries.len() - 1)
    }

    pub fn push(&mut self, line: Line<'a>) {
        self.machine.sequences[self.sequence.0].push((self.context, line));
    }

    /// Continues in the state `label`. Code that cannot be reached gets an arm too, for its types.
    pub fn start(&mut self, label: Label) {
        let (jumps, is_exposed) = self.entries[label.0];
        (self.is_reachable, self.is_exposed) = (jumps > 0, is_exposed);
        self.sequence = self.machine.states[label.0].lines;
        self.machine.arms.push(label);
    }

    fn arrive(&mut self, label: Label) {
        let (jumps, is_exposed) = &mut self.entries[label.0];
        *jumps += 1;
        *is_exposed |= self.is_exposed;
    }

    pub fn goto(&mut self, label: Label) {
        if std::mem::take(&mut self.is_reachable) {
            self.arrive(label);
            self.push(Line::Goto(label));
        }
    }

    /// Accounts for a jump from here, if it is to a state.
    pub fn leave(&mut self, jump: JumpKind) {
        let (JumpKind::Break(id) | JumpKind::Continue(id)) = jump else {
            return;
        };
        let Some(open) = self.open.iter().find(|it| it.id == id) else {
            return;
        };
        let target = self.machine.targets[&id];
        let label = match (jump, target.dest) {
            (JumpKind::Break(_), Dest::Return) => return,
            (JumpKind::Break(_), _) => target.on_break,
            _ => target.on_continue,
        };
        let mut left = self.live[open.depth..].to_vec();
        left.retain(|index| self.may_be_full(*index));
        self.machine.states[label.0].left.extend(left);
        self.arrive(label);
    }

    /// Opens a context for the rest of the current block.
    pub fn enter(&mut self, items: Option<&'a TokenStream>, is_unsafe: bool) {
        self.machine.contexts.push(Context {
            parent: self.context,
            items,
            is_unsafe,
        });
        self.context = ContextId(self.machine.contexts.len() - 1);
    }

    pub fn declare(&mut self, slot: &Slot) {
        let Machine {
            positions, body, ..
        } = &mut self.machine;
        let floor = self.live.last().map_or(0, |last| positions.floors[*last]);
        positions.add(slot, floor, body, self.awaited == Some(slot.var));
        self.live.push(self.machine.slots.len());
        self.machine.slots.push(slot.clone());
    }

    /// Whether the slot may have something to drop here.
    pub fn may_be_full(&self, index: usize) -> bool {
        let (slot, facts) = (&self.machine.slots[index], &self.machine.body.facts);
        let is_empty = self.empty.contains(&slot.var)
            && !facts.reassigned.contains(&slot.var)
            && facts.flagged(slot.var).is_empty();
        slot.may_drop && !is_empty
    }

    /// Runs `inside` in a scope of its own, and ends the slots that it declares.
    pub fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let depth = self.live.len();
        inside(self);
        let own = self.live.split_off(depth);
        let full = own.iter().rev().filter(|index| self.may_be_full(**index));
        let full = Vec::from_iter(full.map(|index| self.machine.slots[*index].clone()));
        if self.is_reachable && !full.is_empty() {
            self.push(Line::End(full));
        }
        for index in own {
            self.empty.remove(&self.machine.slots[index].var);
        }
    }

    /// The state that `label` only jumps to.
    fn forwards(&self, label: Label) -> Option<Label> {
        let state = &self.machine.states[label.0];
        match &*self.machine.sequences[state.lines.0] {
            [(_, Line::Goto(next))]
                if state.left.is_empty() && *next != label && !state.is_resumed =>
            {
                Some(*next)
            }
            _ => None,
        }
    }

    /// Leaves out the states that need no arm of their own, and numbers the rest.
    pub fn number_arms(&mut self) {
        let mut arms: Vec<Label> = Vec::new();
        for label in std::mem::take(&mut self.machine.arms) {
            let (state, jumps) = (&self.machine.states[label.0], self.entries[label.0].0);
            let own = state.lines.0;
            let previous = arms.last().map(|it| self.machine.states[it.0].lines.0);
            let continues = |previous: &usize| {
                let last = self.machine.sequences[*previous].last();
                jumps == 1
                    && state.left.is_empty()
                    && matches!(last, Some((_, Line::Goto(to))) if *to == label)
            };
            if let Some(previous) = previous.filter(continues) {
                let lines = std::mem::take(&mut self.machine.sequences[own]);
                self.machine.sequences[previous].pop();
                self.machine.sequences[previous].extend(lines);
            } else if jumps > 0 || !self.machine.sequences[own].is_empty() {
                arms.push(label);
            }
        }
        // A chain of states that only jump ends within as many steps as there are states, or never.
        let end_of = |label: Label| {
            let chain = std::iter::successors(Some(label), |it| self.forwards(*it));
            let end = chain
                .take(arms.len())
                .find(|it| self.forwards(*it).is_none());
            end.filter(|_| label.0 != 0).unwrap_or(label)
        };
        let ends: Vec<_> = arms.iter().map(|it| (*it, end_of(*it))).collect();
        let kept = ends.iter().filter(|(own, end)| own == end);
        self.machine.arms = kept.map(|it| it.0).collect();
        let (mut resume_points, mut joins) = (1.., (1..).map(|it: i32| -it));
        for label in &self.machine.arms[1..] {
            let state = &mut self.machine.states[label.0];
            let number = if state.is_resumed {
                resume_points.next()
            } else {
                joins.next()
            };
            state.number = number.unwrap_or_default();
        }
        for (own, end) in ends {
            self.machine.states[own.0].number = self.machine.states[end.0].number;
        }
    }
}
