//! Statements: their table, `let` in all its forms, and plain uses of variables.

use super::capture::ClosureKind;
use super::expr::{CONTROL, borrow_operator, referent};
use super::flow::{Loan, Owner, Variable};
use super::pattern::{Cover, Scrutinee};
use super::place::Place;
use super::{Generator, Rule};
use crate::tree::{Node, Role};
use crate::ty::{Access, Ty};

pub const STATEMENTS: &[Rule] = &[
    ("", 8, |g, _| g.let_data()),
    ("", 7, |g, _| g.pause()),
    ("", 8, |g, _| g.use_variable()),
    ("", 14, |g, _| g.expression_statement()),
    ("", 26, |g, ty| g.control_statement(ty)),
    ("let-borrow", 10, |g, _| g.held(Generator::let_borrow)),
    ("let-extended", 3, |g, _| g.held(Generator::let_extended)),
    ("let-pattern", 6, |g, _| g.let_pattern()),
    ("let-else", 3, |g, _| g.let_else()),
    ("deferred-init", 2, |g, _| g.deferred_init()),
    ("held-closure", 4, |g, _| {
        g.held(|g| g.let_closure(ClosureKind::Plain))
    }),
    ("await", 1, |g, _| g.held(Generator::let_future)),
    ("early-exit", 4, |g, _| g.exit_if(Generator::exit_block)),
    ("assignment", 7, |g, _| g.assignment()),
    ("refill", 3, |g, _| g.refill()),
    ("repoint", 8, |g, _| g.repoint()),
    ("compound-assignment", 4, |g, _| g.compound_assignment()),
    ("destructuring-assignment", 2, |g, _| {
        g.destructuring_assignment()
    }),
    ("assert", 2, |g, _| g.assert()),
    ("write", 1, |g, _| g.write_text()),
    ("generated-call", 30, |g, _| g.callee_statement()),
    ("suspending-closure", 8, |g, _| {
        g.held(|g| g.let_closure(ClosureKind::Suspending))
    }),
    ("closure-queue", 4, |g, _| g.closure_queue()),
    ("user-macro", 4, |g, _| g.macro_statement()),
    ("capturing-macro", 3, |g, _| g.capturing_macro()),
    ("macro-exit", 2, |g, _| g.macro_return()),
    ("promotion", 2, |g, _| g.held(Generator::let_promoted)),
    ("dyn", 3, |g, _| g.held(Generator::let_object)),
    ("packed", 1, |g, _| {
        g.held(|g| g.let_name(&Ty::Packed, Generator::value))
    }),
    ("packed", 8, |g, _| g.packed_statement()),
];

impl Generator<'_> {
    /// The statements of an inner block: at least `least`, and more while there is fuel.
    pub fn statements(&mut self, least: usize) -> Option<Vec<Node>> {
        let mut statements = Vec::new();
        while statements.len() < least
            || (statements.len() < 3 && self.at.fuel > 0 && self.chance(55))
        {
            statements.push(self.statement()?);
        }
        if self.chance(30) {
            statements.extend(self.attempt(|this| this.statement_with(Self::use_variable)));
        }
        Some(statements)
    }

    pub fn statement(&mut self) -> Option<Node> {
        if let Some(violation) = self.mutation() {
            return Some(violation);
        }
        self.statement_with(|this| this.choose(STATEMENTS, &Ty::Unit))
    }

    pub fn statement_with(
        &mut self,
        write: impl FnOnce(&mut Self) -> Option<Node>,
    ) -> Option<Node> {
        let start = self.at.flow.mark();
        self.at.fuel -= 1;
        let node = write(self)?;
        self.at.flow.drop_temporaries(start);
        Some(node.with_role(Role::Statement))
    }

    pub fn pause(&mut self) -> Option<Node> {
        self.claim_suspension()
            .then(|| Node::text("pause().suspend;"))
    }

    fn control_statement(&mut self, unit: &Ty) -> Option<Node> {
        (self.at.fuel > 0).then_some(())?;
        Some(Node::new(
            "$x",
            [self.typed(unit, |this| this.choose(CONTROL, unit))?],
        ))
    }

    fn expression_statement(&mut self) -> Option<Node> {
        let ty = match (self.rng.u32(..10), &self.callee) {
            (0..3, Some(callee)) => callee.result.clone(),
            (0..6, _) => Ty::Unit,
            (6..8, _) => Ty::Int,
            _ => self.familiar_type(),
        };
        self.at.fuel = self.at.fuel.max(1);
        match ty {
            Ty::Int => Some(Node::new("show(&$u);", [self.compound(&ty)?])),
            Ty::Unit => Some(Node::new("$x", [self.compound(&ty)?])),
            _ => Some(Node::new("$e;", [self.expr(&ty)?])),
        }
    }

    /// Logs, calls or drops a place. Those that hold a borrow come first, to keep it alive.
    pub fn use_variable(&mut self) -> Option<Node> {
        let borrower = self
            .chance(60)
            .then(|| self.find(Access::Read, |place| place.ty.borrows()));
        let place = borrower
            .flatten()
            .or_else(|| self.find(Access::Read, |_| true))?;
        self.use_place(place)
    }

    fn use_place(&mut self, place: Place) -> Option<Node> {
        if place.ty.borrows_until_dropped() && self.chance(25) {
            self.access(&place, Access::Move)?;
            return Some(Node::text(format!("drop({});", place.text)));
        }
        match &place.ty {
            Ty::Closure { .. } => Some(Node::new("show(&$u);", [self.call_closure(&place)?])),
            Ty::Dyn => Some(Node::new(
                "show(&$u);",
                [self.call_object(&place, Access::Read)?],
            )),
            Ty::Packed if self.chance(70) => self.use_packed(&place),
            Ty::Later(_) if self.claim_suspension() => {
                self.access(&place, Access::Move)?;
                Some(Node::new("$o.await;", [Node::text(place.text)]))
            }
            ty => {
                ty.is_ordinary()
                    .then(|| self.access(&place, Access::Read))??;
                Some(Node::text(format!("show(&{});", place.text)))
            }
        }
    }

    /// The `let` that `declare` writes and, often, other statements and then a use of its variable.
    fn held(&mut self, declare: fn(&mut Self) -> Option<Node>) -> Option<Node> {
        let index = self.at.flow.variables.len();
        self.at.fuel += 1;
        let mut parts = vec![self.statement_with(declare)?];
        if self.chance(65) {
            parts.extend(self.statements(0)?);
            parts.extend(self.pause_and_use(|place| place.variable == index));
        }
        Some(Node::join(parts, "\n"))
    }

    /// A suspension and then a use of a wanted place, each if it can be written. It costs no fuel.
    pub fn pause_and_use(&mut self, wanted: impl Fn(&Place) -> bool) -> Vec<Node> {
        let fuel = self.at.fuel;
        let pause = self.attempt(|this| this.statement_with(Self::pause));
        let use_it = |this: &mut Self| {
            let place = this.find(Access::Read, |place| {
                wanted(place) && place.ty.pointee() != Some(&Ty::Dyn)
            })?;
            this.use_place(place)
        };
        let used = self.attempt(|this| this.statement_with(use_it));
        self.at.fuel = fuel;
        pause.into_iter().chain(used).collect()
    }

    fn let_data(&mut self) -> Option<Node> {
        let ty = match self.callee.as_ref().map(|callee| callee.result.clone()) {
            Some(result) if self.chance(25) => result,
            _ if self.chance(30) => self.familiar_type(),
            _ => self.data_type(),
        };
        self.let_name(&ty, Self::expr)
    }

    fn let_borrow(&mut self) -> Option<Node> {
        let ty = self.borrowing_type();
        self.let_name(&ty, Self::expr)
    }

    fn let_future(&mut self) -> Option<Node> {
        let ty = self.simple_type().inside(Ty::Later);
        self.let_name(&ty, Self::expr)
    }

    fn let_extended(&mut self) -> Option<Node> {
        let ty = self.borrowing_type();
        (ty != Ty::Guard).then_some(())?;
        self.let_name(&ty, |this, ty| {
            let node = this.extending(ty)?;
            let owner = Owner::Extended(this.at.flow.variables.len());
            this.at.flow.held.push(Loan::of_whole(owner));
            Some(node)
        })
    }

    /// An initialiser whose borrows are of temporaries that live as long as the variable.
    fn extending(&mut self, ty: &Ty) -> Option<Node> {
        if !ty.borrows() {
            return self.expr(ty);
        }
        let block = |this: &mut Self| {
            this.block_with(ty, |this| {
                let mut parts = this.statements(0)?;
                parts.push(this.extending(ty)?);
                Some(parts)
            })
        };
        match (self.rng.u32(..10), referent(ty)) {
            (0, _) => block(self),
            (1, _) => self.either_way(block),
            (_, Some((target, access))) => Some(Node::new(
                format!("{}$u", borrow_operator(access)),
                [self.value(target)?],
            )),
            (_, None) => self.aggregate(ty, Self::extending),
        }
    }

    /// `let name = value;`, where `write` provides the value.
    pub fn let_name(
        &mut self,
        ty: &Ty,
        write: impl FnOnce(&mut Self, &Ty) -> Option<Node>,
    ) -> Option<Node> {
        let (node, value) = self.value_scrutinee(ty, write)?;
        outlives_statement(&value)?;
        let name = self.name_pattern(&value)?;
        let annotation = if self.chance(35) {
            format!(": {ty}")
        } else {
            String::new()
        };
        Some(Node::new(format!("let {name}{annotation} = $e;"), [node]))
    }

    fn let_pattern(&mut self) -> Option<Node> {
        let (node, value) = self.scrutinee(Cover::All)?;
        outlives_statement(&value)?;
        Some(Node::new(
            format!("let {} = $e;", self.pattern(&value, Cover::All)?),
            [node],
        ))
    }

    fn let_else(&mut self) -> Option<Node> {
        let (node, value) = self.scrutinee(Cover::Some)?;
        outlives_statement(&value)?;
        let exit = self.exit_block()?;
        let pattern = self.pattern(&value, Cover::Some)?;
        Some(Node::new(
            format!("let {pattern} = $s else $e;"),
            [node, exit],
        ))
    }

    /// `let name;`, and later an `if` that initialises it on one path or on both.
    fn deferred_init(&mut self) -> Option<Node> {
        let ty = self.data_type();
        let index = self.at.flow.variables.len();
        let mut variable = Variable::new(
            self.binding_name(index, None),
            ty.clone(),
            self.chance(30),
            Vec::new(),
        );
        let mut place = Place::of(index, &variable);
        let keyword = if variable.mutable { "let mut" } else { "let" };
        let annotation = if self.chance(50) {
            format!(": {ty}")
        } else {
            String::new()
        };
        let mut parts = vec![Node::text(format!("{keyword} {}{annotation};", place.text))];
        variable.retire();
        self.at.flow.variables.push(variable);

        place.writable = true;
        let initialise = |this: &mut Self| this.statement_with(|this| this.assign_to(&place));
        let branch = |this: &mut Self| {
            this.block_with(&Ty::Unit, |this| {
                Some([vec![initialise(this)?], this.statements(0)?].concat())
            })
        };
        parts.extend(
            self.chance(40)
                .then(|| self.attempt(|this| this.statement_with(Self::pause)))
                .flatten(),
        );
        parts.push(match self.rng.u32(..3) {
            0 => initialise(self)?,
            1 => Node::new("if $c $e", [self.condition()?, self.maybe_run(branch)?]),
            _ => self.either_way(branch)?,
        });
        Some(Node::join(parts, "\n"))
    }
}

/// Checks that a value borrows no temporary of its `let`.
pub fn outlives_statement(value: &Scrutinee) -> Option<()> {
    value
        .loans
        .iter()
        .all(|loan| loan.owner != Owner::Temporary)
        .then_some(())
}
