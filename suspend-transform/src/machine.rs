//! A normal form that has been cut into states.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Span, TokenStream};

use crate::model::{Expr, ExprId, TargetId, VarId};
use crate::normal::{Arm, Body, Let, Native, Slot, Term};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(pub usize);

/// The lines of a state, or of a branch inside one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SequenceId(pub usize);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ContextId(pub usize);

/// The machine of each suspending closure.
pub type Closures<'a> = HashMap<ExprId, Machine<'a>>;

pub struct Machine<'a> {
    pub body: &'a Body,
    /// The slots of the frame in the order of their declaration, the parameters among them.
    pub slots: Vec<Slot>,
    pub positions: Positions,
    pub states: Vec<State>,
    /// The states that have an arm, in source order.
    pub arms: Vec<Label>,
    pub sequences: Vec<Vec<(ContextId, Line<'a>)>>,
    /// Context 0 is the outermost: it has no items and is not `unsafe`.
    pub contexts: Vec<Context<'a>>,
    pub targets: HashMap<TargetId, Target<'a>>,
    pub is_function: bool,
    /// A slot may be borrowed across a suspension, so the frame cannot move.
    pub is_pinned: bool,
    /// A slot may be borrowed beyond the end of an arm, if only after the last suspension.
    pub lends: bool,
    /// The body has a `?`, or a macro that may hide one.
    pub exits_early: bool,
    /// The body has a `?` that no macro hides.
    pub has_try: bool,
}

/// Where the slots lie in the frame. These positions are counted from the first after the parameters.
#[derive(Default)]
pub struct Positions {
    /// The slots that share each position.
    pub shared: Vec<Vec<Slot>>,
    /// The slots of awaited futures, which lie above all others.
    pub futures: Vec<Slot>,
    /// The slots that have a position, the parameters among them. Any other is a capture of the switch.
    pub placed: HashSet<VarId>,
    /// For each of `Machine::slots`, the lowest position open to slots that are declared while it is in scope.
    pub floors: Vec<usize>,
}

#[derive(Default)]
pub struct State {
    pub lines: SequenceId,
    /// The slots of the scopes that jumps to this state leave, as indices in `Machine::slots`.
    pub left: Vec<usize>,
    /// A suspending call continues here.
    pub is_resumed: bool,
    /// The label of the state's arm. Resume points count up from 1, and other states down from -1.
    pub number: i32,
}

/// What a line takes from the blocks around it.
#[derive(Default)]
pub struct Context<'a> {
    pub parent: ContextId,
    pub items: Option<&'a TokenStream>,
    pub is_unsafe: bool,
}

/// A loop or a labelled block.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub dest: Dest<'a>,
    pub on_break: Label,
    pub on_continue: Label,
}

/// Where a value goes.
#[derive(Clone, Copy)]
pub enum Dest<'a> {
    Return,
    Discard,
    Slot(&'a Slot),
    /// The variable of a `let` that states its type.
    Typed(&'a Slot),
    Unpack(&'a Let),
}

pub enum Line<'a> {
    /// States the type that a `let` declares.
    Declare(&'a Let),
    Evaluate(Evaluation<'a>),
    /// The first half of a `Term::Typed`, which only gives slots their types and never runs.
    Typed(Dest<'a>, &'a Term),
    End(Vec<Slot>),
    Goto(Label),
    Call(SuspendingCall<'a>),
    If(&'a Expr, [SequenceId; 2]),
    Match(&'a Expr, &'a [Arm], Vec<SequenceId>),
}

pub struct Evaluation<'a> {
    pub dest: Dest<'a>,
    pub value: Value<'a>,
    /// The loop that a macro in the value may leave.
    pub hidden: Option<Target<'a>>,
    /// By its syntax, the value ends in a jump.
    pub jumps: bool,
    /// The evaluation is the last thing that a branch of an `if` or a `match`, or a labelled block, does.
    pub ends_branch: bool,
}

pub enum Value<'a> {
    Leaf(&'a Expr),
    /// A callee's result.
    Result(Slot),
    Native(NativeTail<'a>),
}

pub struct NativeTail<'a> {
    pub code: &'a Native,
    /// The slots that end with the native code: `outer` ones after its temporaries, `inner` ones before.
    pub outer: Vec<Slot>,
    pub inner: Vec<Slot>,
    /// The code has no tail, so its type is left to inference: `()`, or any type if an earlier action diverges.
    pub is_open: bool,
}

pub struct SuspendingCall<'a> {
    pub leaf: &'a Expr,
    pub marker: Span,
    /// Without a slot, the result is dropped.
    pub result: Option<Slot>,
    pub resume: Label,
    /// The function returns the result, and does nothing else.
    pub is_tail: bool,
}

impl Machine<'_> {
    /// Whether rustc checks the switch, and not only the shadow, for borrows that outlast an arm. This
    /// check lets the frame of a function move although its slots are used in place.
    pub fn is_checked(&self) -> bool {
        self.is_function && !self.is_pinned
    }

    /// The indices of the slots that the last arm has to end one by one: those that macros name, those
    /// that may have lost a part, and the parameters that are dropped before the bindings of an
    /// earlier one.
    pub fn ended_by_name(&self) -> Vec<usize> {
        let (body, mut special, mut has_local) = (self.body, Vec::new(), false);
        for (index, slot) in self.slots.iter().enumerate() {
            let is_param = body.is_param(slot.var);
            let is_named = body.facts.is_named(slot.var);
            let has_parts = !body.facts.flagged(slot.var).is_empty();
            if slot.may_drop && (is_named || has_parts || is_param && has_local) {
                special.push(index);
            }
            // Once a slot is ended by name, later parameters are too, since they have to be dropped before it.
            has_local |= !is_param || !special.is_empty();
        }
        special
    }

    /// Whether the switch needs an arm to end slots, because the runtime cannot drop them all.
    pub fn ends_slots(&self) -> bool {
        self.body.facts.parts.iter().any(|it| it.flag().is_some())
            || !self.ended_by_name().is_empty()
    }
}

impl Line<'_> {
    /// Whether control never reaches the line after this one.
    pub fn is_exit(&self) -> bool {
        match self {
            Self::Evaluate(it) => {
                (matches!(it.dest, Dest::Return) || it.jumps) && it.hidden.is_none()
            }
            Self::Goto(_) | Self::Call(_) | Self::If(..) | Self::Match(..) => true,
            Self::Declare(_) | Self::Typed(..) | Self::End(_) => false,
        }
    }
}
