//! Gives each slot a position in the frame. Slots that are never in scope together can share one.
//!
//! A slot's position is above those of the slots that are in scope when it is declared. So dropping
//! what the positions hold, from the last to the first, drops the variables in Rust's order.

use crate::machine::Positions;
use crate::model::{ExprKind, VarId};
use crate::normal::{Action, Block, Body, End, Op, Slot, Term};
use crate::tokens::MAX_TUPLE;

/// The slot of the future that `block` awaits as its last act.
pub fn awaited_by(block: &Block) -> Option<VarId> {
    let (End::Term(Term::Call(call, _)), [Action::Declare(slot), Action::Init(_, Term::Leaf(_))]) =
        (&block.end, &*block.actions)
    else {
        return None;
    };
    let pins = |it: &_| matches!(it, ExprKind::Op(op) if matches!(**op, Op::Pinned(_)));
    call.any(&|it| pins(&it.kind)).then_some(slot.var)
}

impl Positions {
    /// Places a slot at `floor` or above.
    pub fn add(&mut self, slot: &Slot, floor: usize, body: &Body, is_awaited: bool) {
        let next = if body.is_param(slot.var) || body.facts.is_named(slot.var) {
            floor
        } else if is_awaited {
            // A future is often large, and is always the last slot, so all of them share their space.
            self.futures.push(slot.clone());
            floor
        } else {
            let has_room = |it: &usize| self.shared.get(*it).is_none_or(|it| it.len() < MAX_TUPLE);
            let position = (floor..).find(has_room).unwrap_or(floor);
            self.shared
                .resize(self.shared.len().max(position + 1), Vec::new());
            self.shared[position].push(slot.clone());
            position + 1
        };
        if !body.facts.is_named(slot.var) {
            self.placed.insert(slot.var);
        }
        self.floors.push(next);
    }
}
