//! Cuts a normal form into states. It decides nothing about what the code means.
//!
//! A slot ends where control leaves its scope: in line at the end of a block, at the start of the
//! state that a jump goes to, and in the runtime on a return or a failure. The frame records which
//! slots are full, so ending one that is empty does nothing.

mod leaves;
mod positions;
mod states;
mod unit_blocks;

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span};

use self::leaves::{Effects, Nesting};
use crate::machine::*;
use crate::model::{Callee, Expr, ExprKind, JumpKind, Stmt, TargetId, Template, VarId};
use crate::normal::{Action, Block, Body, End, Native, Op, Slot, Term};
use crate::tokens::{contains_word, generated_at};

/// A term, the slots that its pattern binds, and whether it needs a state of its own.
type ConditionalArm<'a> = (&'a Term, &'a [Slot], bool);
/// The loop that a macro may leave by a `break` or a `continue` in its expansion.
type MacroExitLoop<'a> = Option<Target<'a>>;

/// A loop or a labelled block that is open.
struct OpenTarget {
    id: TargetId,
    is_loop: bool,
    /// How many slots are in scope around it.
    depth: usize,
}

struct Lowerer<'a, 'c> {
    machine: Machine<'a>,
    closures: &'c mut Closures<'a>,
    name: Option<&'c Ident>,
    /// Where the next line goes.
    sequence: SequenceId,
    context: ContextId,
    /// The slot of the future that the innermost block awaits.
    awaited: Option<VarId>,
    /// The term that is being lowered is the last thing that a branch does.
    ends_branch: bool,
    is_reachable: bool,
    /// For each state: how many jumps go to it, and whether a slot may be borrowed at one.
    entries: Vec<(usize, bool)>,
    /// The slots in scope, as indices in `Machine::slots`.
    live: Vec<usize>,
    /// Where each open block begins in `live`.
    blocks: Vec<usize>,
    open: Vec<OpenTarget>,
    /// The slots that are certainly empty here, unless they are ever assigned.
    empty: HashSet<VarId>,
    /// Something may point into the frame here.
    is_exposed: bool,
    calls: usize,
}

/// `name` is that of the function, or `None` for a closure. Adds the closures inside to `closures`.
pub fn lower<'a>(body: &'a Body, name: Option<&Ident>, closures: &mut Closures<'a>) -> Machine<'a> {
    let machine = Machine {
        body,
        slots: Vec::new(),
        positions: Positions::default(),
        states: Vec::new(),
        arms: Vec::new(),
        sequences: Vec::new(),
        contexts: vec![Context::default()],
        targets: HashMap::new(),
        is_function: name.is_some(),
        lends: false,
        is_pinned: body.facts.prefers_pinned && name.is_some(),
        exits_early: false,
        has_try: false,
    };
    let mut this = Lowerer {
        machine,
        closures,
        name,
        sequence: SequenceId(0),
        context: ContextId(0),
        awaited: None,
        ends_branch: false,
        is_reachable: false,
        entries: Vec::new(),
        live: Vec::new(),
        blocks: Vec::new(),
        open: Vec::new(),
        empty: HashSet::new(),
        is_exposed: false,
        calls: 0,
    };
    let start = this.label();
    this.entries[0].0 = 1;
    this.start(start);
    this.term(&body.term, Dest::Return, false);
    this.number_arms();
    unit_blocks::resolve_types(&mut this.machine);
    this.machine
}

/// Lowers a suspending closure, and those inside it.
pub fn closure<'a>(closure: &'a Op, closures: &mut Closures<'a>) {
    if let Op::Suspending(it) = closure {
        let machine = lower(&it.body, None, closures);
        closures.insert(it.id, machine);
    }
}

impl<'a> Lowerer<'a, '_> {
    /// Puts the value of `term` in `dest`. If `is_sole`, nothing else gives `dest` a value or a type.
    fn term(&mut self, term: &'a Term, dest: Dest<'a>, is_sole: bool) {
        match term {
            Term::Leaf(leaf) => {
                let hidden = self.leaf(leaf);
                self.evaluate(dest, Value::Leaf(leaf), hidden, is_jump(leaf));
            }
            Term::Call(leaf, at) => {
                self.call(leaf, *at, dest, is_sole, matches!(dest, Dest::Return))
            }
            Term::Block(block) => self.scoped(|this| this.block(block, dest, is_sole)),
            Term::If(condition, both, comes_after) => {
                self.leaf(condition);
                let sequences = [self.new_sequence(), self.new_sequence()];
                self.push(Line::If(condition, sequences));
                let [then, otherwise] =
                    [0, 1].map(|at| (&both[at], &[][..], *comes_after && at == 1));
                self.branches(vec![then, otherwise], &sequences, dest);
            }
            Term::Match(scrutinee, arms) => {
                self.effects(|this, effects| {
                    this.scan(scrutinee, Nesting::default(), effects);
                    for guard in arms.iter().filter_map(|arm| arm.head.guard.as_ref()) {
                        let (is_optional, top) = (true, Nesting::default());
                        this.scan(guard, Nesting { is_optional, ..top }, effects);
                    }
                });
                let sequences: Vec<_> = arms.iter().map(|_| self.new_sequence()).collect();
                self.push(Line::Match(scrutinee, arms, sequences.clone()));
                let arms = arms.iter().map(|it| (&it.term, &*it.slots, it.comes_after));
                self.branches(arms.collect(), &sequences, dest);
            }
            Term::Loop(id, turn) => self.target(*id, true, dest, |this, target| {
                let (calls, head) = (this.calls, this.label());
                this.goto(head);
                this.start(head);
                this.ending_branch(false, |this| this.term(turn, Dest::Discard, false));
                this.goto(head);
                // The slots that a `continue` leaves end after the turn, where their types are known.
                this.start(target.on_continue);
                this.goto(head);
                let is_exposed = this.entries[head.0].1;
                this.machine.is_pinned |= is_exposed && this.calls > calls;
                this.entries[target.on_break.0].1 |= is_exposed;
            }),
            Term::Labelled(id, inner) => self.target(*id, false, dest, |this, target| {
                this.ending_branch(true, |this| this.term(inner, dest, false));
                this.goto(target.on_break);
            }),
            Term::Jump(JumpKind::Break(id) | JumpKind::Continue(id), value) => {
                let target = self.machine.targets[id];
                self.term(value, target.dest, false);
                if self.is_reachable {
                    self.leave(JumpKind::Break(*id));
                    self.push(Line::Goto(target.on_break));
                    self.is_reachable = false;
                }
            }
            Term::Jump(JumpKind::Return, value) => self.term(value, Dest::Return, false),
            Term::Typed(both, is_tied) => {
                let tied = if *is_tied { dest } else { Dest::Discard };
                self.push(Line::Typed(tied, &both[0]));
                self.term(&both[1], dest, is_sole);
            }
        }
    }

    /// `hidden` is the loop that a macro in the value may leave.
    fn evaluate(
        &mut self,
        dest: Dest<'a>,
        value: Value<'a>,
        hidden: MacroExitLoop<'a>,
        jumps: bool,
    ) {
        let is_unit = matches!(&value, Value::Leaf(it) if it.is_unit());
        match dest {
            Dest::Discard if is_unit => {}
            dest => self.push(Line::Evaluate(Evaluation {
                dest: if jumps { Dest::Discard } else { dest },
                value,
                hidden,
                jumps,
                ends_branch: self.ends_branch,
            })),
        }
        self.is_reachable &= !jumps && !matches!(dest, Dest::Return);
    }

    fn ending_branch(&mut self, ends_branch: bool, inside: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.ends_branch, ends_branch);
        inside(self);
        self.ends_branch = outer;
    }

    fn target(
        &mut self,
        id: TargetId,
        is_loop: bool,
        dest: Dest<'a>,
        inside: impl FnOnce(&mut Self, Target<'a>),
    ) {
        let (on_break, on_continue) = (self.label(), self.label());
        let target = Target {
            dest,
            on_break,
            on_continue,
        };
        self.machine.targets.insert(id, target);
        let depth = self.live.len();
        self.open.push(OpenTarget { id, is_loop, depth });
        let empty = self.empty.clone();
        inside(self, target);
        self.empty = empty;
        self.open.pop();
        self.start(on_break);
    }

    fn branches(&mut self, all: Vec<ConditionalArm<'a>>, sequences: &[SequenceId], dest: Dest<'a>) {
        let join = self.label();
        let before = (self.is_reachable, self.is_exposed, self.empty.clone());
        for ((term, slots, comes_after), sequence) in all.into_iter().zip(sequences) {
            (self.is_reachable, self.is_exposed, self.empty) = before.clone();
            self.sequence = *sequence;
            self.scoped(|this| {
                slots.iter().for_each(|slot| this.declare(slot));
                // The pattern's own variable would hide the one that macros are to find.
                let is_named = |slot: &Slot| this.machine.body.facts.is_named(slot.var);
                if comes_after || slots.iter().any(is_named) {
                    let own = this.label();
                    this.goto(own);
                    this.start(own);
                }
                this.ending_branch(true, |this| this.term(term, dest, false));
            });
            self.goto(join);
        }
        self.empty = before.2;
        self.start(join);
    }

    fn block(&mut self, block: &'a Block, dest: Dest<'a>, is_sole: bool) {
        let outer = self.context;
        if !block.items.is_empty() || block.unsafety.is_some() {
            let items = Some(&block.items).filter(|it| !it.is_empty());
            self.enter(items, block.unsafety.is_some());
        }
        self.blocks.push(self.live.len());
        self.awaited = positions::awaited_by(block);
        let has_no_end = matches!(&block.end, End::Native(it) if it.code.is_empty());
        for (index, action) in block.actions.iter().enumerate() {
            let is_last = has_no_end && index + 1 == block.actions.len();
            let returns = is_last && matches!(dest, Dest::Return);
            self.ending_branch(self.ends_branch && is_last, |this| {
                this.action(action, returns)
            });
        }
        match &block.end {
            End::Term(term) => self.term(term, dest, is_sole),
            End::Native(_)
                if has_no_end && (!self.is_reachable || matches!(dest, Dest::Discard)) => {}
            End::Native(it) => self.native(it, dest, is_sole),
        }
        self.blocks.pop();
        self.context = outer;
    }

    /// Lowers an action. `is_last` says that the function returns `()` right after it.
    fn action(&mut self, action: &'a Action, is_last: bool) {
        match action {
            Action::Param(index) => self.declare(&self.machine.body.params[*index].slot),
            Action::Declare(slot) | Action::Reserve(slot) => self.declare(slot),
            Action::Init(slot, term) => self.init(slot, term),
            Action::Let(it) => {
                it.slots.iter().for_each(|slot| self.declare(slot));
                let is_single = it.head.pattern.single_binding().is_some();
                if it.head.ty.is_some() && (is_single || it.value.is_none()) {
                    self.push(Line::Declare(it));
                }
                match (&it.value, &*it.slots) {
                    (Some(term), [slot]) if is_single && it.head.ty.is_some() => {
                        self.term(term, Dest::Typed(slot), false)
                    }
                    (Some(term), [slot]) if is_single => self.init(slot, term),
                    (Some(term), _) => self.term(term, Dest::Unpack(it), false),
                    (None, _) => {}
                }
            }
            // Only a recursive call becomes a tail call here. Any other keeps this frame, for the logical
            // stack to show.
            Action::Run(Term::Call(leaf, marker)) if is_last && self.is_recursive(leaf) => {
                self.call(leaf, *marker, Dest::Discard, false, true)
            }
            Action::Run(term) => self.term(term, Dest::Discard, false),
            Action::Macro(definition) => self.enter(Some(definition), false),
            Action::Check(..) => {}
        }
    }

    fn init(&mut self, slot: &'a Slot, term: &'a Term) {
        let is_sole = !self.machine.body.facts.typed.contains(&slot.var);
        self.term(term, Dest::Slot(slot), is_sole);
    }

    fn is_recursive(&self, leaf: &Expr) -> bool {
        let (ExprKind::Call(call), Some(name)) = (&leaf.kind, self.name) else {
            return false;
        };
        match &call.callee {
            Callee::Method(_, method) => method.name == *name,
            callee if let ExprKind::Atom(path, _) = &callee.expr().kind => {
                contains_word(path.clone(), &name.to_string())
            }
            _ => false,
        }
    }

    fn call(&mut self, leaf: &'a Expr, marker: Span, dest: Dest<'a>, is_sole: bool, is_tail: bool) {
        self.leaf(leaf);
        self.machine.is_pinned |= self.is_exposed;
        self.calls += 1;
        self.scoped(|this| {
            let is_direct = |slot: &Slot| {
                is_sole && slot.may_drop && this.machine.positions.placed.contains(&slot.var)
            };
            let (result, passed_on) = match dest {
                Dest::Discard => (None, None),
                Dest::Slot(slot) if is_direct(slot) => (Some(slot.clone()), None),
                _ => {
                    // The result is taken as soon as the callee has finished, so nothing has to end its slot.
                    let name = Ident::new(&format!("result{}", this.calls), generated_at(marker));
                    let var = VarId(usize::MAX - this.calls);
                    let mut slot = Slot::generated(var, name);
                    slot.may_drop = false;
                    this.declare(&slot);
                    (Some(slot.clone()), Some(slot))
                }
            };
            let (resume, is_reachable) = (this.label(), this.is_reachable);
            this.push(Line::Call(SuspendingCall {
                leaf,
                marker,
                result,
                resume,
                is_tail,
            }));
            // Counting two jumps keeps `number_arms` from merging a resume point into the state before it.
            this.entries[resume.0] = (2, this.is_exposed);
            this.machine.states[resume.0].is_resumed = true;
            this.start(resume);
            this.is_reachable = is_reachable;
            if let Some(result) = passed_on {
                this.evaluate(dest, Value::Result(result), None, false);
            }
        });
    }

    fn native(&mut self, code: &'a Native, dest: Dest<'a>, is_sole: bool) {
        let slot = |index: &usize| &self.machine.slots[*index];
        let is_made_native =
            |index: &usize| code.made_native.iter().any(|it| it.var == slot(index).var);
        let first_inner = match code.in_blocks {
            0 => self.live.len(),
            count => self.blocks[self.blocks.len() - count],
        };
        let (outer, inner) = self.live.split_at(first_inner);
        let outer = &outer[outer.iter().position(is_made_native).unwrap_or(first_inner)..];
        let ends = |index: &&usize| is_made_native(index) || self.may_be_full(**index);
        let [outer, inner]: [Vec<_>; 2] =
            [outer, inner].map(|all| all.iter().filter(ends).map(slot).cloned().collect());
        let (is_optional, top) = (code.code.has_let_else(), Nesting::default());
        let hidden = self.effects(|this, effects| {
            let mut scan = |_, it| this.scan(it, Nesting { is_optional, ..top }, effects);
            code.code.for_each_child(&mut scan)
        });
        self.empty
            .extend(outer.iter().chain(&inner).map(|slot| slot.var));
        let jumps = match (&code.code.tail, code.code.stmts.last()) {
            (Some(tail), _) => is_jump(tail),
            (None, last) => {
                !self.is_reachable || matches!(last, Some(Stmt::Expr(it, _)) if is_jump(it))
            }
        };
        let is_open = code.code.tail.is_none()
            && (matches!(dest, Dest::Return) || code.code.stmts.is_empty() && !is_sole);
        let tail = NativeTail {
            code,
            outer,
            inner,
            is_open,
        };
        self.evaluate(dest, Value::Native(tail), hidden, jumps);
    }

    fn leaf(&mut self, leaf: &'a Expr) -> Option<Target<'a>> {
        self.effects(|this, effects| this.scan(leaf, Nesting::default(), effects))
    }

    /// Accounts for what `scan` finds. Returns the loop that a macro may leave unseen.
    fn effects(&mut self, scan: impl FnOnce(&mut Self, &mut Effects)) -> Option<Target<'a>> {
        let mut effects = Effects::default();
        scan(self, &mut effects);
        let innermost = self.open.iter().rfind(|it| it.is_loop).map(|it| it.id);
        let hidden = innermost.filter(|_| effects.hides_jump);
        if let Some(id) = hidden {
            let jumps = [JumpKind::Break(id), JumpKind::Continue(id)];
            effects.jumps.extend(jumps.map(|it| (it, Vec::new())));
        }
        for (jump, mut tested) in effects.jumps {
            tested.retain(|var| self.empty.insert(*var));
            self.leave(jump);
            self.empty.retain(|var| !tested.contains(var));
        }
        self.empty.extend(effects.emptied);
        hidden.map(|id| self.machine.targets[&id])
    }
}

fn is_jump(leaf: &Expr) -> bool {
    match &leaf.without_parens().kind {
        ExprKind::Operation(it) => matches!(it.template, Template::Runtime("unreachable")),
        kind => matches!(kind, ExprKind::Jump(_)),
    }
}
