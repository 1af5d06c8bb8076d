//! Which places are used again later.
//!
//! The shadow is valid Rust, so a place that is used again has not been moved. Such a use needs no
//! machinery. A mistake here can cost only acceptance, since rustc refuses a move out of a slot
//! that is used in place. The one exception is `may_be_refilled`.

use std::collections::{HashMap, HashSet};

use crate::model::*;

/// What later code does with the place that an expression names.
#[derive(Clone, Copy, Default)]
pub struct Later {
    /// It uses some of the place, so the place is not moved as a whole.
    pub overlaps: bool,
    /// It uses all of the place, so no part is moved.
    pub covers: bool,
}

#[derive(Default)]
pub struct Liveness {
    later: HashMap<ExprId, Later>,
}

impl Liveness {
    pub fn of(unit: &Unit) -> Self {
        let mut walk = Walk {
            vars: &unit.vars,
            places: HashMap::new(),
            next_bit: 0,
            exits: HashMap::new(),
            loops: Vec::new(),
            closure_ends: Vec::new(),
            refilled: HashSet::new(),
            found: Self::default(),
        };
        walk.expr(&unit.body.value, Use::Value, &mut Live::default());
        walk.found
    }

    pub fn later(&self, place: &Expr) -> Later {
        self.later
            .get(&place.without_parens().id)
            .copied()
            .unwrap_or_default()
    }
}

/// A set of places that some path goes on to use, and of loops that some path goes round again.
#[derive(Clone, Default)]
struct Live(Vec<u64>);

impl Live {
    fn has(&self, bit: usize) -> bool {
        self.0
            .get(bit / 64)
            .is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    fn set(&mut self, bit: usize, on: bool) {
        self.0.resize(self.0.len().max(bit / 64 + 1), 0);
        self.0[bit / 64] = self.0[bit / 64] & !(1 << (bit % 64)) | u64::from(on) << (bit % 64);
    }

    fn keep(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| *own &= other);
    }

    fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| *own |= other);
    }
}

/// Walks backwards, turning what is live after a piece of code into what is live before it.
struct Walk<'a> {
    vars: &'a [Var],
    places: HashMap<VarId, Vec<(Vec<Step>, usize)>>,
    next_bit: usize,
    /// What is live after a `break` and after a `continue`.
    exits: HashMap<TargetId, (Live, Live)>,
    /// The bit and the first variable of each enclosing loop.
    loops: Vec<(usize, VarId)>,
    /// The first variable of each enclosing plain closure, and what is live after it is made.
    closure_ends: Vec<(VarId, Live)>,
    /// The pointers that later text assigns through.
    refilled: HashSet<(VarId, Vec<Step>)>,
    found: Liveness,
}

/// Whether the end of a branch may be a call that never returns, such as `exit(1)` or `bail!()`.
fn may_diverge(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Macro(_) => true,
        Kind::Operation(it) => matches!(it.form, Form::Bail),
        Kind::Call(it) => matches!(it.callee, Callee::Function(_)),
        Kind::Block(it) => ends_in_doubt(&it.block),
        _ => false,
    }
}

fn ends_in_doubt(block: &Block) -> bool {
    match (&block.tail, block.stmts.last()) {
        (Some(last), _) => may_diverge(last),
        (None, Some(Stmt::Expr(last, _))) => may_diverge(last),
        _ => false,
    }
}

impl Walk<'_> {
    fn bit(&mut self) -> usize {
        self.next_bit += 1;
        self.next_bit - 1
    }

    fn place(&mut self, expr: &Expr, var: VarId, path: Vec<Step>, how: Use, live: &mut Live) {
        let path = without_derefs(path);
        let needs_pointer = how == Use::Receiver && self.may_be_refilled(var, &path);
        // A closure captures once, however often its body uses the variable.
        let outside = self.closure_ends.iter().find(|(first, _)| var < *first);
        let after = outside.map_or(&*live, |(_, after)| after);
        let repeats = self.vars[var.0].assigned.is_empty()
            && self
                .loops
                .iter()
                .any(|(bit, first)| var < *first && after.has(*bit));
        let known = self.places.entry(var).or_default();
        let used = || {
            known
                .iter()
                .filter(|(other, bit)| after.has(*bit) && overlap(other, &path))
        };
        let later = Later {
            overlaps: needs_pointer || repeats || used().next().is_some(),
            covers: repeats || used().any(|(other, _)| other.len() <= path.len()),
        };
        self.found.later.insert(expr.without_parens().id, later);
        if how == Use::Matched {
            return;
        }
        let bit = self.bit_of(var, path);
        live.set(bit, true);
    }

    /// A method that consumes the contents of a `Box` would take the `Box`, which a later `*b = ..`
    /// still needs. Missing one would not be an error, so this does not follow the flow of control.
    fn may_be_refilled(&self, var: VarId, path: &[Step]) -> bool {
        let repeats = self.loops.iter().any(|(_, first)| var < *first);
        let refilled = &self.vars[var.0].refilled;
        let is_later = self.refilled.contains(&(var, path.to_vec()));
        is_later || repeats && refilled.iter().any(|other| other == path)
    }

    fn bit_of(&mut self, var: VarId, path: Vec<Step>) -> usize {
        let known = self.places.entry(var).or_default();
        if let Some((_, bit)) = known.iter().find(|(other, _)| *other == path) {
            return *bit;
        }
        known.push((path, self.next_bit));
        self.bit()
    }

    fn kill(&mut self, var: VarId, path: &[Step], live: &mut Live) {
        for (_, bit) in self
            .places
            .get(&var)
            .into_iter()
            .flatten()
            .filter(|(other, _)| overlap(other, path))
        {
            live.set(*bit, false);
        }
    }

    /// The indices of a place, and its root if that is not a local.
    fn operands_of_place(&mut self, mut at: &Expr, live: &mut Live) {
        loop {
            at = match &at.kind {
                Kind::Paren(base) | Kind::Field(base, _) | Kind::Deref(base) => base,
                Kind::Index(base, index) => {
                    self.expr(index, Use::Value, live);
                    base
                }
                Kind::Local(..) => return,
                _ => return self.expr(at, Use::Value, live),
            };
        }
    }

    fn expr(&mut self, expr: &Expr, how: Use, live: &mut Live) {
        if expr.is_place() {
            if let Some((var, path)) = expr.local_place() {
                self.place(expr, var, path, how, live);
            }
            return self.operands_of_place(expr, live);
        }
        if expr.diverges() {
            *live = Live::default();
        }
        match &expr.kind {
            Kind::Assign(place, value) => {
                match place.local_place() {
                    Some((var, path)) if !path.contains(&Step::Element) => {
                        self.kill(var, &without_derefs(path.clone()), live);
                        if path.last() == Some(&Step::Deref) {
                            self.refilled.insert((var, without_derefs(path)));
                        }
                    }
                    _ => self.expr(place, Use::Write, live),
                }
                self.expr(value, Use::Value, live);
            }
            Kind::Operation(it) if matches!(it.form, Form::Compare) => {
                let (compared, message) = it.operands.split_at(2);
                let mut failing = Live::default();
                it.implicit
                    .iter()
                    .flatten()
                    .for_each(|it| self.expr(it, Use::Inspect, &mut failing));
                message
                    .iter()
                    .rev()
                    .for_each(|(how, it)| self.expr(it, *how, &mut failing));
                live.add(&failing);
                compared
                    .iter()
                    .rev()
                    .for_each(|(how, it)| self.expr(it, *how, live));
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                let skipped = live.clone();
                self.expr(right, Use::Value, live);
                live.add(&skipped);
                self.expr(left, Use::Value, live);
            }
            Kind::If(it) => {
                let mut otherwise = live.clone();
                it.otherwise
                    .iter()
                    .for_each(|branch| self.branch(branch, &mut otherwise));
                if ends_in_doubt(&it.then) {
                    *live = Live::default();
                }
                self.block(&it.then, live);
                self.condition(&it.condition, &otherwise, live);
            }
            Kind::Match(it) => {
                let after = std::mem::take(live);
                let mut in_every_arm = None::<Live>;
                for arm in it.arms.iter().rev() {
                    let mut taken = after.clone();
                    self.branch(&arm.body, &mut taken);
                    if !arm.pattern.bindings.is_empty() {
                        in_every_arm
                            .get_or_insert_with(|| taken.clone())
                            .keep(&taken);
                    }
                    arm.guard
                        .iter()
                        .for_each(|guard| self.condition(guard, live, &mut taken));
                    live.add(&taken);
                }
                // Each arm moves its own bindings, so a use says something only if all go on to it.
                if it.scrutinee.local_place().is_some() {
                    let mut common = in_every_arm.unwrap_or_default();
                    self.expr(&it.scrutinee, Use::Matched, &mut common);
                    live.add(&common);
                } else {
                    self.expr(&it.scrutinee, Use::Matched, live);
                }
            }
            Kind::Loop(it) => self.looping(it, live),
            Kind::Block(it) => {
                if let Some((_, target)) = it.label {
                    self.exits.insert(target, (live.clone(), Live::default()));
                }
                self.block(&it.block, live);
            }
            Kind::Jump(it) => {
                match it.kind {
                    JumpKind::Break(target) => *live = self.exits[&target].0.clone(),
                    JumpKind::Continue(target) => *live = self.exits[&target].1.clone(),
                    JumpKind::Return => {}
                }
                it.value
                    .iter()
                    .for_each(|value| self.expr(value, Use::Value, live));
            }
            Kind::Closure(it) => {
                let mut inside = Live::default();
                self.closure_ends.push((it.first_var, live.clone()));
                self.expr(&it.body, Use::Value, &mut inside);
                self.closure_ends.pop();
                live.add(&inside);
            }
            Kind::Suspending(it) => {
                let mut inside = Live::default();
                let outer = (
                    std::mem::take(&mut self.closure_ends),
                    std::mem::take(&mut self.loops),
                );
                self.expr(&it.body.value, Use::Value, &mut inside);
                (self.closure_ends, self.loops) = outer;
                live.add(&inside);
            }
            kind => {
                let mut children = Vec::new();
                kind.for_each_child(&mut |how, child| children.push((how, child)));
                children
                    .into_iter()
                    .rev()
                    .for_each(|(how, child)| self.expr(child, how, live));
            }
        }
    }

    fn branch(&mut self, branch: &Expr, live: &mut Live) {
        if may_diverge(branch) {
            *live = Live::default();
        }
        self.expr(branch, Use::Value, live);
    }

    /// `live` is what holds when the condition does.
    fn condition(&mut self, condition: &Expr, otherwise: &Live, live: &mut Live) {
        match &condition.kind {
            Kind::And(left, right) => {
                self.condition(right, otherwise, live);
                self.condition(left, otherwise, live);
            }
            // A pattern moves nothing when it fails, so only the success says what it may move.
            Kind::Let(_, scrutinee)
                if scrutinee
                    .local_place()
                    .is_some_and(|(_, path)| !path.contains(&Step::Element)) =>
            {
                self.expr(scrutinee, Use::Matched, live);
                live.add(otherwise);
            }
            _ => {
                live.add(otherwise);
                self.expr(condition, Use::Value, live);
            }
        }
    }

    fn looping(&mut self, it: &Loop, live: &mut Live) {
        let after = std::mem::take(live);
        let bit = self.bit();
        if matches!(it.head, Head::For(..)) {
            live.add(&after);
        }
        live.set(bit, true);
        self.exits.insert(it.target, (after.clone(), live.clone()));
        self.loops.push((bit, it.first_var));
        self.block(&it.body, live);
        if let Head::While(condition) = &it.head {
            self.condition(condition, &after, live);
        }
        self.loops.pop();
        if let Head::For(_, iterable) = &it.head {
            live.add(&after);
            self.expr(iterable, Use::Value, live);
        }
    }

    fn block(&mut self, block: &Block, live: &mut Live) {
        block
            .tail
            .iter()
            .for_each(|tail| self.expr(tail, Use::Value, live));
        for stmt in block.stmts.iter().rev() {
            match stmt {
                Stmt::Let(it) => {
                    it.otherwise
                        .iter()
                        .for_each(|block| self.expr(block, Use::Value, &mut Live::default()));
                    it.init
                        .iter()
                        .for_each(|init| self.expr(init, it.pattern.use_of_init(), live));
                }
                Stmt::Expr(expr, _) => self.expr(expr, Use::Value, live),
                Stmt::Item(_) => {}
            }
        }
    }
}
