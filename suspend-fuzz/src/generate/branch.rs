//! Blocks, `if` and `match`.

use super::flow::{Flow, Loan, Mark, Owner};
use super::pattern::{Cover, Origin, Scrutinee};
use super::{Edition, Generator};
use crate::tree::{Node, Role};
use crate::ty::{Access, Ty};

/// The states in which paths reach one point, merged.
#[derive(Clone, Default)]
pub struct Join(pub Option<Flow>);

impl Join {
    pub fn add(&mut self, flow: Flow) {
        match &mut self.0 {
            Some(merged) => merged.merge(&flow),
            None => self.0 = Some(flow),
        }
    }
}

/// The head of an `if` or a `while`: the scope of its bindings, and the paths on which it fails.
pub struct Test {
    pub scope: Mark,
    pub failed: Join,
}

impl Generator<'_> {
    pub fn block(&mut self, ty: &Ty) -> Option<Node> {
        self.block_with(ty, |this| {
            let least = usize::from(*ty == Ty::Unit);
            let mut parts = this.statements(least)?;
            if *ty != Ty::Unit || this.chance(10) {
                parts.push(this.expr(ty)?);
            }
            Some(parts)
        })
    }

    /// A block of type `ty`, whose statements and tail `write` provides.
    pub fn block_with(
        &mut self,
        ty: &Ty,
        write: impl FnOnce(&mut Self) -> Option<Vec<Node>>,
    ) -> Option<Node> {
        let scope = self.at.flow.mark();
        let parts = write(self)?;
        if self.grammar.edition == Edition::E2024 && !ty.borrows() {
            self.at.flow.drop_temporaries(scope);
        }
        self.at.flow.close(scope, ty)?;
        Some(Node::new("{\n$e\n}", [Node::join(parts, "\n")]))
    }

    /// A `bool` whose temporaries are dropped as soon as it is known.
    pub fn condition(&mut self) -> Option<Node> {
        let start = self.at.flow.mark();
        let node = self.expr(&Ty::Bool)?;
        self.at.flow.drop_temporaries(start);
        Some(node)
    }

    pub fn start_test(&self) -> Test {
        Test {
            scope: self.at.flow.mark(),
            failed: Join::default(),
        }
    }

    pub fn may_fail(&self, test: &mut Test) {
        test.failed.add(self.at.flow.outside(test.scope));
    }

    pub fn plain_condition(&mut self, test: &mut Test) -> Option<Node> {
        let condition = self.condition()?;
        self.may_fail(test);
        Some(Node::new("$c", [condition]))
    }

    pub fn let_condition(&mut self, test: &mut Test) -> Option<Node> {
        let (node, value) = self.scrutinee(Cover::Some)?;
        self.may_fail(test);
        Some(Node::new(
            format!("let {} = $s", self.pattern(&value, Cover::Some)?),
            [node],
        ))
    }

    pub fn let_chain(&mut self, test: &mut Test) -> Option<Node> {
        (self.grammar.edition == Edition::E2024).then_some(())?;
        let mut binds = vec![true, self.chance(40)];
        binds.extend(self.chance(30).then(|| self.chance(50)));
        self.rng.shuffle(&mut binds);
        let mut links = Vec::new();
        for binds in binds {
            let link = if binds {
                self.let_condition(test)?
            } else {
                Node::new("$s", [self.plain_condition(test)?])
            };
            links.push(match links.is_empty() {
                true => link,
                false => Node::new(" && $e", [link]).with_role(Role::Optional),
            });
        }
        Some(Node::join(links, ""))
    }

    pub fn if_else(
        &mut self,
        ty: &Ty,
        head: fn(&mut Self, &mut Test) -> Option<Node>,
    ) -> Option<Node> {
        let mut test = self.start_test();
        let mut ends = Join::default();
        let head = head(self, &mut test)?;
        let then = self.branch(ty, test.scope, &mut ends, Self::block)?;
        self.at.flow = test.failed.0?;
        let scope = self.at.flow.mark();
        let otherwise = if *ty == Ty::Unit && self.chance(50) {
            ends.add(self.at.flow.clone());
            Node::text("")
        } else {
            let chains = self.at.fuel > 0 && self.chance(20);
            let block = self.branch(ty, scope, &mut ends, |this, ty| match chains {
                true => this.if_else(ty, Self::plain_condition),
                false => this.block(ty),
            })?;
            Node::new(" else $e", [block]).with_role(Role::Optional)
        };
        self.at.flow = ends.0?;
        Some(Node::new("if $e $e$e", [head, then, otherwise]))
    }

    /// An `if` and an `else`, whose blocks `write` provides.
    pub fn either_way(&mut self, write: impl Fn(&mut Self) -> Option<Node>) -> Option<Node> {
        let condition = self.condition()?;
        let before = self.at.flow.clone();
        let then = write(self)?;
        let after_then = std::mem::replace(&mut self.at.flow, before);
        let otherwise = write(self)?;
        self.at.flow.merge(&after_then);
        Some(Node::new("if $c $e else $e", [condition, then, otherwise]))
    }

    /// One branch, which either jumps away or ends `scope` with a value and is added to `ends`.
    fn branch(
        &mut self,
        ty: &Ty,
        scope: Mark,
        ends: &mut Join,
        write: impl FnOnce(&mut Self, &Ty) -> Option<Node>,
    ) -> Option<Node> {
        if self.chance(10)
            && let Some(exit) = self.attempt(Self::exit_block)
        {
            return Some(exit);
        }
        let node = write(self, ty)?;
        self.at.flow.close(scope, ty)?;
        ends.add(self.at.flow.clone());
        Some(node)
    }

    pub fn match_arms(&mut self, ty: &Ty) -> Option<Node> {
        let (node, value) = self.scrutinee(Cover::Some)?;
        let before = self.at.flow.clone();
        let first = before.variables.len();
        let peeled = value.peeled();
        let constructors = peeled.ty.constructors();
        let exhaustive = matches!(constructors.len(), 1 | 2) && self.chance(50);
        let mut ends = Join::default();
        let mut arms = Vec::new();
        let mut arm = |this: &mut Self, head: &dyn Fn(&mut Self) -> Option<Node>| {
            this.at.flow = before.clone();
            let head = head(this)?;
            let body = this.branch(ty, before.mark(), &mut ends, |this, ty| {
                match this.chance(50) {
                    true => this.typed(ty, |this| this.block(ty)),
                    false => this.expr(ty),
                }
            })?;
            arms.push(Node::new("$e => $e,", [head, body]).with_role(Role::Optional));
            Some(())
        };
        for _ in 0..self.rng.usize(..2) + usize::from(!exhaustive) {
            arm(self, &|this| this.guarded_pattern(&value, true))?;
        }
        if exhaustive {
            for constructor in &constructors {
                arm(self, &|this| {
                    this.constructor_pattern(&peeled, constructor, Cover::All, first)
                        .map(Node::text)
                })?;
            }
        } else {
            arm(self, &|this| {
                this.pattern(&value, Cover::All).map(Node::text)
            })?;
        }
        self.at.flow = ends.0?;
        Some(Node::new(
            "match $c {\n$e\n}",
            [node, Node::join(arms, "\n")],
        ))
    }

    /// A refutable pattern, perhaps with a guard. A guard can run twice, so it moves nothing.
    pub fn guarded_pattern(&mut self, value: &Scrutinee, may_bind: bool) -> Option<Node> {
        let first = self.at.flow.variables.len();
        let pattern = self.pattern(value, Cover::Some)?;
        let pattern = match pattern
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'))
        {
            Some(inner) if value.peeled().ty.is_enum() => inner.to_owned(),
            _ => pattern,
        };
        let guard = self
            .chance(55)
            .then(|| self.attempt(|this| this.guard(value, first, may_bind)))
            .flatten();
        Some(Node::new(
            pattern + "$e",
            [guard.unwrap_or_else(|| Node::text(""))],
        ))
    }

    fn guard(&mut self, value: &Scrutinee, first: usize, may_bind: bool) -> Option<Node> {
        let before = self.at.flow.clone();
        let held = &mut self.at.flow.held;
        held.extend(value.loans.iter().cloned());
        held.extend((first..before.variables.len()).map(|at| Loan::of_whole(Owner::Variable(at))));
        held.extend(
            before.variables[first..]
                .iter()
                .flat_map(|binding| binding.loans.clone()),
        );
        if let Origin::Place(place) = &value.origin {
            held.push(Loan::of(place, Access::Read));
        }
        // The arm does not use the bindings of a `let`, so they show only by when they are dropped.
        let (binds, count) = (may_bind && self.chance(30), before.variables.len());
        let condition = self.above(count, |this| match binds {
            true => this.let_condition(&mut this.start_test()),
            false => this.condition(),
        })?;
        (self.at.flow.variables[..count] == before.variables).then_some(())?;
        self.at.flow = before;
        Some(Node::new(" if $e", [condition]).with_role(Role::Optional))
    }
}
