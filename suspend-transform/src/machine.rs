//! A normal form that has been cut into states.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};

use crate::model::{Expr, ExprId, TargetId};
use crate::normal::{Arm, Body, Flow, Let, Native, Slot};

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
    /// The first is the outermost.
    pub scopes: Vec<Scope>,
    pub states: Vec<State>,
    /// The states that have an arm, in source order.
    pub arms: Vec<Label>,
    pub sequences: Vec<Vec<(ContextId, Line<'a>)>>,
    /// The first is empty.
    pub contexts: Vec<Context<'a>>,
    pub targets: HashMap<TargetId, Target<'a>>,
    pub is_function: bool,
    /// A slot may be borrowed across a suspension, so the frame cannot move.
    pub is_pinned: bool,
    /// The body has a `?`, or a macro that may hide one.
    pub exits_early: bool,
}

/// The slots of sibling scopes share their memory.
#[derive(Default)]
pub struct Scope {
    pub parent: Option<usize>,
    pub slots: Vec<Slot>,
}

#[derive(Default)]
pub struct State {
    pub lines: SequenceId,
    /// The slots of the scopes that jumps to this state leave, as indices in `Machine::slots`.
    pub left: Vec<usize>,
    /// The number of its arm.
    pub number: usize,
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
    Evaluate(Dest<'a>, Value<'a>, Option<Target<'a>>),
    /// Never runs.
    Typed(Dest<'a>, &'a Flow),
    End(Vec<Slot>),
    Goto(Label),
    Call(Call<'a>),
    /// Takes charge of a callee's result.
    Resumed(Slot),
    If(&'a Expr, [SequenceId; 2]),
    Match(&'a Expr, &'a [Arm], Vec<SequenceId>),
}

pub enum Value<'a> {
    Leaf(&'a Expr),
    /// A callee's result.
    Result(Slot),
    Native(Tail<'a>),
}

pub struct Tail<'a> {
    pub code: &'a Native,
    /// The slots that end among its locals: those that outlive its temporaries, and the others.
    pub outer: Vec<Slot>,
    pub inner: Vec<Slot>,
    /// It has no tail, and the steps before it may be what gives it its type by diverging.
    pub is_open: bool,
}

pub struct Call<'a> {
    pub leaf: &'a Expr,
    pub marker: Span,
    pub result: Slot,
    pub resume: Label,
    /// The function returns the result, and does nothing else.
    pub is_tail: bool,
}

impl Machine<'_> {
    /// Whether rustc checks the switch for borrows that outlast an arm, as well as the shadow. That is
    /// what lets the frame of a function move although its slots are used in place.
    pub fn is_checked(&self) -> bool {
        self.is_function && !self.is_pinned
    }
}

impl Line<'_> {
    /// Whether control never goes on after it.
    pub fn is_exit(&self) -> bool {
        match self {
            Self::Evaluate(dest, _, hidden) => matches!(dest, Dest::Return) && hidden.is_none(),
            Self::Goto(_) | Self::Call(_) | Self::If(..) | Self::Match(..) => true,
            Self::Declare(_) | Self::Typed(..) | Self::End(_) | Self::Resumed(_) => false,
        }
    }
}
