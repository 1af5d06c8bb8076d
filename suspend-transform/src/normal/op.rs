//! What a leaf does with slots. `emit::pairs` prints each operation for the shadow and the switch.

use proc_macro2::{Ident, Span, TokenStream};
use syn::{Member, Pat};

use super::{Body, Check, Slot};
use crate::model::{
    Binding, Expr, ExprId, ExprKind, Method, Operation, Pattern, Projection, VarId,
};

#[derive(Clone)]
pub enum Op {
    /// The slot as a place, out of which nothing is moved.
    InPlace(Slot, Access),
    /// Moves or copies the slot.
    Move(Slot),
    /// Moves or copies a place in a slot, with the flag of its [`Part`].
    MovePart(Ident, Expr),
    /// Gives a generated slot its one value.
    Init(Slot, Expr),
    Assign(Slot, Expr),
    /// Assigns the second expression to the first, a place in the slot.
    AssignPart(Slot, Expr, Expr),
    /// Puts a temporary in a slot, and borrows it.
    Keep(Slot, BorrowKind, Expr),
    /// Drops what an `Op::Keep` has put in the slot, if anything.
    Clear(Slot),
    /// Borrows an awaited future.
    Pinned(Slot),
    Receiver(BoundReceiver),
    /// The expression is a call whose receiver is the slot. It compiles only if it moves or copies the slot.
    Consume(Slot, Consumed, Expr),
    Extract(Extract),
    Update(Update),
    View(View),
    /// The expression is a macro that may use these slots by name. It may take their addresses if
    /// the flag is set.
    Named(Vec<Slot>, bool, Expr),
    /// Evaluates the expression with read-only names for places, which its macros need.
    Alias(Vec<(Ident, Expr)>, Expr),
    /// The expression is a macro that finds a native copy of each slot under its name.
    Copied(Vec<(Ident, Expr)>, Expr),
    /// The expression is a closure that captures slots.
    Closure(Vec<Capture>, Expr),
    /// Inside a closure, a slot that it has captured by reference.
    Lent(Slot),
    /// The same as a value, at its last use.
    LentValue(Slot),
    Suspending(Suspending),
    /// The hidden argument of a suspending call.
    Cont,
    /// Warns if the value is the guard of a lock.
    NoGuard(Expr),
}

/// Whether a use in place can leave a pointer into the frame behind.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The syntax rules a pointer out: the slot is an operand, a part of it is copied, or it is a reference
    /// and only its target is used.
    Transient,
    /// The name of a method or a macro suggests that no pointer is left.
    LikelyTransient,
    /// The slot is an immutable reference, and a receiver or the base of an index.
    Reference,
    Borrowed,
}

/// What the slot of an [`Op::Consume`] holds.
#[derive(Clone, Copy)]
pub enum Consumed {
    /// The receiver itself.
    Whole,
    /// A part that was moved or copied out of another slot. A write to a copy would be lost.
    Part,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BorrowKind {
    Shared,
    Unique,
    Pinned,
}

/// Makes a place the receiver of a call, which may move it. The arguments do not name its slot.
#[derive(Clone)]
pub struct BoundReceiver {
    pub slot: Slot,
    pub place: Expr,
    /// The flag of the [`Part`], unless the place is the whole slot.
    pub flag: Option<Ident>,
    /// Without a method, the place itself is called.
    pub method: Option<Method>,
    pub arity: usize,
    /// The name under which a closure has captured the call with its receiver.
    pub captured: Option<Ident>,
}

/// Matches a place in a slot, and moves the bindings out. Gives the case that has matched, with a
/// tuple of its bindings.
#[derive(Clone)]
pub struct Extract {
    pub slot: Slot,
    pub place: Expr,
    pub ty: Option<TokenStream>,
    pub cases: Vec<Case>,
}

#[derive(Clone)]
pub struct Case {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub alternatives: Vec<(Pat, Flags)>,
}

/// For each binding that may move: its flag, or `None` if that empties the whole slot.
pub type Flags = Vec<(Ident, Option<Ident>)>;

/// Matches a place, and gives `Some(value)` or `None`.
#[derive(Clone)]
pub struct View {
    pub place: Expr,
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    /// The bindings are real. If not, `value` sees them as a match guard would, and they move nothing.
    pub binds: bool,
    pub value: Expr,
}

/// A struct literal whose base is a place in a slot.
#[derive(Clone)]
pub struct Update {
    pub flag: Ident,
    /// Fills the slot after the fields have been evaluated, if the base is a temporary.
    pub init: Option<Expr>,
    pub literal: Operation,
}

#[derive(Clone)]
pub enum Capture {
    /// The closure has no `move`, and has the slot under this name. It can move the slot only if the
    /// flag is set.
    Lent(Slot, Ident, bool),
    /// The closure has no `move`, runs once, and has the slot only as the receiver of one call.
    Receiver(BoundReceiver),
    /// A `move` closure takes the whole variable, which this expression moves.
    Whole(Binding, Expr),
    /// A `move` closure takes a field, which it has under a new name.
    Field(Binding, Expr),
    Check(Check),
}

#[derive(Clone)]
pub struct Suspending {
    pub id: ExprId,
    /// The path of the macro, which the shadow marks as used.
    pub path: Option<syn::Path>,
    pub is_move: bool,
    pub output: Option<TokenStream>,
    /// The captures that are slots. The body names any other as the code around it does.
    pub owned: Vec<Owned>,
    /// The other variables that a `move` closure takes whole.
    pub taken: Vec<Expr>,
    pub body: Body,
}

#[derive(Clone)]
pub struct Owned {
    pub slot: Slot,
    /// The variable, outside the closure.
    pub source: Expr,
    pub how: Ownership,
}

#[derive(Clone)]
pub enum Ownership {
    /// By a `move` closure. Unless the flag is set, its body may name only parts of the variable.
    Moved(bool),
    /// The body moves or copies the variable, and at most reads it besides. So a copy will do.
    Used,
    /// It is moved unless it can be copied or reborrowed. Then it is borrowed, and mutably if the
    /// body writes this place in it.
    MovedOrBorrowed(Option<Expr>),
}

/// A part of a slot that may be moved out, and how to move it again when the rest is dropped.
#[derive(Clone)]
pub struct Part {
    pub var: VarId,
    /// The place that the move names.
    pub place: Expr,
    /// The paths from the slot to what is moved.
    pub paths: Vec<Vec<Projection>>,
    pub replay: Replay,
    /// The imports that a replay may need.
    pub imports: Vec<TokenStream>,
}

#[derive(Clone)]
pub enum Replay {
    /// The move empties the whole slot, so there is nothing to replay.
    Nothing,
    /// The place is moved as one value. If the `bool` is false, the place is a field that may not allow a
    /// move, such as one behind a pointer.
    Value(Ident, bool),
    /// The bindings of the first of these patterns that still matches, with the ids of their `match` and of their
    /// alternative in that. Of the alternatives of one `match`, only one is ever moved.
    Bindings(Ident, Vec<(Pat, Vec<Ident>)>, (ExprId, ExprId)),
    /// All but these fields, by `Path { fields, ..base }`.
    Base(Ident, TokenStream, Vec<Member>),
}

impl BoundReceiver {
    pub fn into_expr(self) -> Expr {
        let span = self.span();
        Op::Receiver(self).at(span)
    }

    pub fn span(&self) -> Span {
        (self.method.as_ref()).map_or(self.place.span, |it| it.name.span())
    }
}

impl Part {
    pub fn flag(&self) -> Option<&Ident> {
        match &self.replay {
            Replay::Nothing => None,
            Replay::Value(it, _) | Replay::Base(it, ..) | Replay::Bindings(it, ..) => Some(it),
        }
    }
}

impl From<Op> for ExprKind {
    fn from(op: Op) -> Self {
        Self::Op(Box::new(op))
    }
}

impl Op {
    pub fn at(self, span: Span) -> Expr {
        Expr::new(span, self.into())
    }

    /// The expressions in this operation, except those in checks and in the body of a `Suspending`.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::InPlace(..) | Self::Move(_) | Self::Pinned(_) | Self::Lent(_) => Vec::new(),
            Self::Clear(_) | Self::LentValue(_) | Self::Suspending(_) | Self::Cont => Vec::new(),
            Self::MovePart(_, it) | Self::Init(_, it) | Self::Assign(_, it) => vec![it],
            Self::Keep(.., it) | Self::Named(.., it) => vec![it],
            Self::Consume(.., it) | Self::NoGuard(it) => vec![it],
            Self::AssignPart(_, place, value) => vec![value, place],
            Self::Receiver(it) => vec![&it.place],
            Self::Extract(it) => {
                let guards = it.cases.iter().filter_map(|case| case.guard.as_ref());
                [&it.place].into_iter().chain(guards).collect()
            }
            Self::Update(it) => (it.init.iter())
                .chain(it.literal.operands.iter().map(|it| &it.1))
                .collect(),
            Self::View(it) => it.guard.iter().chain([&it.place, &it.value]).collect(),
            Self::Alias(names, it) | Self::Copied(names, it) => {
                names.iter().map(|(_, place)| place).chain([it]).collect()
            }
            Self::Closure(captures, it) => {
                let moves = captures.iter().filter_map(|capture| match capture {
                    Capture::Whole(_, value) | Capture::Field(_, value) => Some(value),
                    Capture::Receiver(it) => Some(&it.place),
                    _ => None,
                });
                moves.chain([it]).collect()
            }
        }
    }
}

impl Expr {
    pub fn op(&self) -> Option<&Op> {
        match &self.kind {
            ExprKind::Op(op) => Some(op),
            _ => None,
        }
    }

    /// Whether this is a native local or a slot, as a place.
    pub fn is_variable(&self) -> bool {
        matches!(self.kind, ExprKind::Local(..))
            || matches!(self.op(), Some(Op::InPlace(..) | Op::Lent(_)))
    }

    /// The slot, if this is just a move of one.
    pub fn moved_slot(&self) -> Option<&Slot> {
        match self.without_parens().op()? {
            Op::Move(slot) => Some(slot),
            _ => None,
        }
    }
}

impl Slot {
    /// A slot that the user's code cannot name.
    pub fn generated(var: VarId, name: Ident) -> Self {
        Self {
            var,
            handle: name.clone(),
            name,
            mutable: true,
            may_drop: true,
        }
    }

    pub fn moved(&self) -> Expr {
        Op::Move(self.clone()).at(self.name.span())
    }

    /// The variable as the source would name it.
    pub fn local(&self) -> Expr {
        Expr::local(self.var, &self.name)
    }
}
