//! Which places are used again later.
//!
//! In valid Rust a place that is used again has not been moved, so an earlier use needs no move out of its
//! slot. A mistake here can only make a valid program fail to compile, since rustc refuses a move out of a
//! slot that is used in place.

use std::collections::{HashMap, HashSet};

use crate::model::*;

/// What later code does with the place that an expression names.
#[derive(Clone, Copy, Default)]
pub struct Later {
    /// Later code uses some of the place, so the place is not moved as a whole.
    pub overlaps: bool,
    /// Later code uses all of the place, so no part is moved.
    pub covers: bool,
    /// The variable is named again, on whatever path.
    pub is_named: bool,
}

#[derive(Default)]
pub struct Liveness {
    later: HashMap<ExprId, Later>,
    /// For each closure, the variables and the fields in them of which some part is used after it.
    after_closure: HashSet<(ExprId, VarId, Vec<Projection>)>,
}

impl Liveness {
    pub fn of(unit: &Unit) -> Self {
        let vars = &unit.vars;
        let mut walk = BackwardWalk {
            vars,
            ..BackwardWalk::default()
        };
        walk.expr(&unit.body.value, Use::Value, &mut Live::default());
        walk.found
    }

    pub fn later(&self, place: ExprId) -> Later {
        self.later.get(&place).copied().unwrap_or_default()
    }

    /// Whether some of the part of `var` at `path` is used after the closure.
    pub fn is_used_after(&self, closure: ExprId, var: VarId, path: &[Projection]) -> bool {
        self.after_closure.contains(&(closure, var, path.to_vec()))
    }
}

/// A set of places that some path goes on to use, and of loops that some path goes round again.
type Live = bit_set::BitSet;

/// Walks backwards, turning what is live after a piece of code into what is live before it.
#[derive(Default)]
struct BackwardWalk<'a> {
    vars: &'a [Var],
    places: HashMap<VarId, Vec<(Vec<Projection>, usize)>>,
    bases: HashMap<VarId, Vec<Base>>,
    next_bit: usize,
    /// What is live after a `break` and after a `continue`.
    exits: HashMap<TargetId, (Live, Live)>,
    /// The bit and the first variable of each enclosing loop.
    loops: Vec<(usize, VarId)>,
    /// The variables that later text names.
    named: HashSet<VarId>,
    found: Liveness,
}

/// The base of a struct literal, which uses all the fields that the literal does not give.
struct Base {
    path: Vec<Projection>,
    given: Vec<Projection>,
    bit: usize,
}

impl Base {
    fn covers(&self, path: &[Projection]) -> bool {
        let field = path.strip_prefix(&*self.path).and_then(<[_]>::first);
        field.is_some_and(|it| !self.given.contains(it))
    }
}

/// Whether the end of a branch may be a call that never returns, such as `exit(1)` or `bail!()`.
fn may_diverge(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Macro(it) => it.meaning.as_ref().is_none_or(|(it, _)| may_diverge(it)),
        ExprKind::Operation(it) => matches!(it.form, Form::Bail),
        ExprKind::Call(it) => matches!(it.callee, Callee::Function(_)),
        ExprKind::Block(it) => block_may_diverge(it),
        _ => false,
    }
}

fn block_may_diverge(block: &Block) -> bool {
    match (&block.tail, block.stmts.last()) {
        (Some(last), _) => may_diverge(last),
        (None, last) => matches!(last, Some(Stmt::Expr(last, _)) if may_diverge(last)),
    }
}

impl BackwardWalk<'_> {
    fn bit(&mut self) -> usize {
        self.next_bit += 1;
        self.next_bit - 1
    }

    fn later(&self, var: VarId, path: &[Projection], after: &Live) -> Later {
        let mut loops = self.loops.iter().filter(|(_, first)| var < *first);
        let is_named = self.named.contains(&var) || loops.clone().next().is_some();
        let repeats = !self.vars[var.0].is_assigned && loops.any(|(bit, _)| after.contains(*bit));
        let mut bases = self.bases.get(&var).into_iter().flatten();
        let is_whole = repeats || bases.any(|it| after.contains(it.bit) && it.covers(path));
        let known = self.places.get(&var).into_iter().flatten();
        let mut used = known.filter(|(other, bit)| after.contains(*bit) && overlap(other, path));
        Later {
            overlaps: is_whole || used.clone().next().is_some(),
            covers: is_whole || used.any(|(other, _)| other.len() <= path.len()),
            is_named,
        }
    }

    fn place(&mut self, expr: &Expr, var: VarId, how: Use, live: &mut Live) {
        let path = without_derefs(expr.path());
        let later = self.later(var, &path, live);
        self.found.later.insert(expr.without_parens().id, later);
        self.named.insert(var);
        if how != Use::Matched {
            live.insert(self.bit_of(var, path));
        }
    }

    fn closure(&mut self, closure: &Expr, body: &Expr, live: &mut Live) {
        for one in super::uses_of(body, Use::Value) {
            for path in [Vec::new(), one.path()] {
                if self.later(one.var, &path, live).overlaps {
                    self.found.after_closure.insert((closure.id, one.var, path));
                }
            }
        }
        let (mut inside, outer) = (Live::default(), std::mem::take(&mut self.loops));
        self.expr(body, Use::Value, &mut inside);
        self.loops = outer;
        live.union_with(&inside);
    }

    fn bit_of(&mut self, var: VarId, path: Vec<Projection>) -> usize {
        let known = self.places.entry(var).or_default();
        if let Some((_, bit)) = known.iter().find(|(other, _)| *other == path) {
            return *bit;
        }
        known.push((path, self.next_bit));
        self.bit()
    }

    fn kill(&mut self, var: VarId, path: &[Projection], live: &mut Live) {
        for (other, bit) in self.places.get(&var).into_iter().flatten() {
            if overlap(other, path) {
                live.remove(*bit);
            }
        }
        for base in self.bases.get(&var).into_iter().flatten() {
            if base.covers(path) || base.path.starts_with(path) {
                live.remove(base.bit);
            }
        }
    }

    /// Operands that are evaluated in this order.
    fn operands(&mut self, all: &[(Use, &Expr)], live: &mut Live) {
        for (how, operand) in all.iter().rev() {
            self.expr(operand, *how, live);
        }
    }

    /// The indices of a place, and its root if that is not a local.
    fn operands_of_place(&mut self, place: &Expr, live: &mut Live) {
        if let ExprKind::Index(_, index) = &place.kind {
            self.expr(index, Use::Value, live);
        }
        match place.base() {
            Some(base) => self.operands_of_place(base, live),
            None if place.is_place() => {}
            None => self.expr(place, Use::Value, live),
        }
    }

    /// Turns `live`, the places that are used after `expr`, into those that are used from its start on.
    ///
    /// For `if c { g(x); return; } g(x)` the walk meets the last `g(x)` first, and adds `x`. The `return`
    /// empties the set for its branch, so the first `g(x)` is a last use too. The condition gets the union
    /// of both branches.
    fn expr(&mut self, expr: &Expr, how: Use, live: &mut Live) {
        if expr.is_place() {
            if let Some(var) = expr.root_var() {
                self.place(expr, var, how, live);
            }
            return self.operands_of_place(expr, live);
        }
        if expr.diverges() {
            *live = Live::default();
        }
        let mut children = Vec::new();
        expr.kind
            .for_each_child(&mut |how, child| children.push((how, child)));
        match &expr.kind {
            ExprKind::Assign(place, value) => {
                match place.root_var() {
                    Some(var) if !place.is_indexed() => {
                        self.named.insert(var);
                        self.kill(var, &without_derefs(place.path()), live);
                    }
                    _ => self.expr(place, Use::Write, live),
                }
                self.expr(value, Use::Value, live);
            }
            ExprKind::Operation(it) if matches!(it.form, Form::AssertCompare) => {
                let (compared, message) = children.split_at(2);
                let mut failing = Live::default();
                self.operands(message, &mut failing);
                live.union_with(&failing);
                self.operands(compared, live);
            }
            ExprKind::Operation(it)
                if let Form::Struct(_, members) = &it.form
                    && let [fields @ .., (Use::Matched, base)] = &*children
                    && let Some(var) = base.root_var() =>
            {
                self.expr(base, Use::Matched, live);
                let (path, bit) = (without_derefs(base.path()), self.bit());
                let given = members.iter().map(Projection::field).collect();
                self.bases
                    .entry(var)
                    .or_default()
                    .push(Base { path, given, bit });
                live.insert(bit);
                self.operands(fields, live);
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let skipped = live.clone();
                self.expr(right, Use::Value, live);
                live.union_with(&skipped);
                self.expr(left, Use::Value, live);
            }
            ExprKind::If(it) => {
                let mut otherwise = live.clone();
                if let Some(branch) = &it.otherwise {
                    self.branch(branch, &mut otherwise);
                }
                if block_may_diverge(&it.then) {
                    *live = Live::default();
                }
                self.block(&it.then, live);
                self.condition(&it.condition, &otherwise, live);
            }
            ExprKind::Match(it) => {
                let after = std::mem::take(live);
                let mut in_every_arm = None::<Live>;
                for arm in it.arms.iter().rev() {
                    let mut taken = after.clone();
                    self.branch(&arm.body, &mut taken);
                    if !arm.pattern.bindings.is_empty() {
                        let common = in_every_arm.get_or_insert_with(|| taken.clone());
                        common.intersect_with(&taken);
                    }
                    if let Some(guard) = &arm.guard {
                        self.condition(guard, live, &mut taken);
                    }
                    live.union_with(&taken);
                }
                // Each arm moves its own bindings, so a later use rules out a move only if every arm that
                // binds something leads to that use.
                if it.scrutinee.root_var().is_some() {
                    let mut common = in_every_arm.unwrap_or_default();
                    self.expr(&it.scrutinee, Use::Matched, &mut common);
                    live.union_with(&common);
                } else {
                    self.expr(&it.scrutinee, Use::Matched, live);
                }
            }
            ExprKind::Loop(it) => self.looping(it, live),
            ExprKind::Block(it) => {
                if let Some((_, target)) = it.label {
                    self.exits.insert(target, (live.clone(), Live::default()));
                }
                self.block(it, live);
            }
            ExprKind::Jump(it) => {
                match it.kind {
                    JumpKind::Break(target) => *live = self.exits[&target].0.clone(),
                    JumpKind::Continue(target) => *live = self.exits[&target].1.clone(),
                    JumpKind::Return => {}
                }
                self.operands(&children, live);
            }
            ExprKind::Closure(it) => self.closure(expr, &it.body, live),
            ExprKind::Suspending(it) => self.closure(expr, &it.body.value, live),
            ExprKind::Macro(it) if it.meaning.is_none() => {
                for one in super::uses_of(expr, how) {
                    self.named.insert(one.var);
                    if it.self_contained {
                        live.insert(self.bit_of(one.var, one.path()));
                    }
                }
            }
            _ => self.operands(&children, live),
        }
    }

    fn branch(&mut self, branch: &Expr, live: &mut Live) {
        if may_diverge(branch) {
            *live = Live::default();
        }
        self.expr(branch, Use::Value, live);
    }

    /// On entry `live` is what is live if the condition holds, and `otherwise` what is live if it fails.
    fn condition(&mut self, condition: &Expr, otherwise: &Live, live: &mut Live) {
        match &condition.kind {
            ExprKind::And(left, right) => {
                self.condition(right, otherwise, live);
                self.condition(left, otherwise, live);
            }
            // A pattern moves nothing when it fails, so only the success says what it may move.
            ExprKind::Let(_, scrutinee)
                if scrutinee.root_var().is_some() && !scrutinee.is_indexed() =>
            {
                self.expr(scrutinee, Use::Matched, live);
                live.union_with(otherwise);
            }
            _ => {
                live.union_with(otherwise);
                self.expr(condition, Use::Value, live);
            }
        }
    }

    fn looping(&mut self, it: &Loop, live: &mut Live) {
        let after = std::mem::take(live);
        let bit = self.bit();
        if matches!(it.head, LoopHead::For(..)) {
            live.union_with(&after);
        }
        live.insert(bit);
        self.exits.insert(it.target, (after.clone(), live.clone()));
        self.loops.push((bit, it.first_var));
        self.block(&it.body, live);
        if let LoopHead::While(condition) = &it.head {
            self.condition(condition, &after, live);
        }
        self.loops.pop();
        if let LoopHead::For(_, iterable) = &it.head {
            live.union_with(&after);
            self.expr(iterable, Use::Value, live);
        }
    }

    fn block(&mut self, block: &Block, live: &mut Live) {
        if let Some(tail) = &block.tail {
            self.expr(tail, Use::Value, live);
        }
        for stmt in block.stmts.iter().rev() {
            match stmt {
                Stmt::Let(it) => {
                    if let Some(block) = &it.otherwise {
                        self.expr(block, Use::Value, &mut Live::default());
                    }
                    if let Some(init) = &it.init {
                        self.expr(init, it.pattern.use_of_init(), live);
                    }
                }
                Stmt::Expr(expr, _) => self.expr(expr, Use::Value, live),
                Stmt::Item(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each place that `body` names in the parameter `x`: whether all of it is used later, some, or none.
    fn later_uses(body: &str) -> Vec<&'static str> {
        fn visit(expr: &Expr, liveness: &Liveness, found: &mut Vec<&'static str>) {
            if expr.root_var() != Some(VarId(0)) {
                return expr
                    .kind
                    .for_each_child(&mut |_, child| visit(child, liveness, found));
            }
            let later = liveness.later(expr.id);
            found.push(match (later.covers, later.overlaps) {
                (true, _) => "all",
                (_, true) => "some",
                _ => "none",
            });
        }
        let (unit, _) = crate::test_input::parsed(&format!("fn f(mut x: T) {{ {body} }}"));
        let mut found = Vec::new();
        visit(&unit.body.value, &Liveness::of(&unit), &mut found);
        found
    }

    #[test]
    fn only_the_last_use_has_none_after_it() {
        assert_eq!(later_uses("g(x); g(x);"), ["all", "none"]);
    }

    #[test]
    fn fields_are_told_apart() {
        assert_eq!(later_uses("g(x.a); g(x.b);"), ["none", "none"]);
        assert_eq!(later_uses("g(x); g(x.a);"), ["some", "none"]);
        assert_eq!(later_uses("g(x.a); g(x);"), ["all", "none"]);
    }

    #[test]
    fn a_branch_does_not_see_the_other_or_what_follows_its_return() {
        assert_eq!(
            later_uses("if c() { g(x); } else { g(x); }"),
            ["none", "none"]
        );
        assert_eq!(
            later_uses("if c() { g(x); return; } g(x);"),
            ["none", "none"]
        );
    }

    #[test]
    fn a_loop_repeats_a_use_unless_it_is_left() {
        assert_eq!(later_uses("loop { g(x); }"), ["all"]);
        assert_eq!(later_uses("loop { g(x); break; }"), ["none"]);
    }

    #[test]
    fn an_assignment_is_no_use_of_the_old_value() {
        assert_eq!(later_uses("g(x); x = new(); g(x);")[0], "none");
    }

    #[test]
    fn a_closure_uses_what_it_names() {
        assert_eq!(later_uses("g(x); h(|| x.len());")[0], "all");
    }
}
