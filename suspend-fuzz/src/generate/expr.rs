//! Expressions: the tables of rules, and the rules that have no control flow.

use super::flow::{Loan, Owner};
use super::{Generator, Rule};
use crate::tree::{Node, Role};
use crate::ty::{Access, Ty};

/// Place expressions, used as values.
pub const PLACES: &[Rule] = &[
    ("", 8, |g, ty| Some(Node::text(g.take_some(ty)?.text))),
    ("index", 2, |g, ty| {
        ty.is_copy().then(|| g.element(ty, Access::Read))?
    }),
    ("dereference", 1, |g, ty| g.copy_through_reference(ty)),
    ("packed", 6, |g, ty| g.packed_field(ty)),
    ("static", 1, |g, ty| {
        (ty.is_copy() && g.chance(4)).then(|| g.static_place(ty))?
    }),
];

/// Value expressions that are made of others.
pub const VALUES: &[Rule] = &[
    ("", 8, |g, ty| g.construct(ty)),
    ("", 14, |g, ty| g.echo(ty)),
    ("", 12, |g, ty| g.choose(CONTROL, ty)),
    ("call", 34, |g, ty| g.library_call(ty)),
    ("generated-call", 20, |g, ty| g.generated_call(ty)),
    ("await", 3, |g, ty| g.awaited(ty)),
    ("async-block", 1, |g, ty| g.async_block(ty)),
    ("question-mark", 8, |g, ty| g.question_mark(ty)),
    ("short-circuit", 16, |g, ty| g.short_circuit(ty)),
    ("temporary-part", 3, |g, ty| g.part_of_temporary(ty)),
    ("struct-update", 14, |g, ty| g.struct_update(ty)),
    ("closure-argument", 5, |g, ty| g.call_with_closure(ty)),
    ("held-closure", 20, |g, ty| g.call_held_closure(ty)),
    ("format", 30, |g, ty| g.format(ty)),
    ("matches", 8, |g, ty| g.matches(ty)),
    ("suspending-closure", 6, |g, ty| {
        g.pass_suspending_closure(ty)
    }),
    ("user-macro", 10, |g, ty| g.macro_value(ty)),
    ("macro-exit", 4, |g, ty| g.macro_question_mark(ty)),
    ("constant", 3, |g, ty| g.constant(ty)),
    ("promotion", 12, |g, ty| g.promoted(ty)),
    ("dyn", 6, |g, ty| g.dynamic_call(ty)),
    ("generic", 14, |g, ty| g.generic_call(ty)),
];

/// Expressions that have blocks.
pub const CONTROL: &[Rule] = &[
    ("block", 3, |g, ty| g.block(ty)),
    ("if", 6, |g, ty| g.if_else(ty, Generator::plain_condition)),
    ("if-let", 4, |g, ty| g.if_else(ty, Generator::let_condition)),
    ("let-chain", 2, |g, ty| g.if_else(ty, Generator::let_chain)),
    ("match", 6, |g, ty| g.match_arms(ty)),
    ("labelled-block", 2, |g, ty| g.labelled_block(ty)),
    ("loop", 2, |g, ty| g.endless_loop(ty)),
    ("while", 2, |g, ty| g.while_loop(ty)),
    ("while-let", 2, |g, ty| g.while_let(ty)),
    ("for", 5, |g, ty| g.for_loop(ty)),
];

/// What can be borrowed, other than a named place. The type asked for is that of the reference.
pub const OPERANDS: &[Rule] = &[
    ("", 8, |g, ty| g.temporary(referent(ty)?.0)),
    ("index", 16, |g, ty| {
        referent(ty).and_then(|(ty, access)| g.element(ty, access))
    }),
    ("dereference", 1, |g, ty| {
        Some(Node::new("*$u", [g.compound(ty)?]))
    }),
    ("static", 1, |g, ty| match ty {
        Ty::Ref(target) if g.chance(50) => g.static_place(target),
        _ => None,
    }),
];

/// What a reference points to, and what it may do there.
pub fn referent(ty: &Ty) -> Option<(&Ty, Access)> {
    match ty {
        Ty::Ref(target) => Some((target, Access::Read)),
        Ty::Mut(target) => Some((target, Access::Write)),
        _ => None,
    }
}

pub fn borrow_operator(access: Access) -> &'static str {
    if access == Access::Read { "&" } else { "&mut " }
}

impl Generator<'_> {
    /// Any expression of type `ty`.
    pub fn expr(&mut self, ty: &Ty) -> Option<Node> {
        if self.chance(if self.at.fuel > 0 { 45 } else { 70 })
            && let Some(place) = self.typed(ty, |this| this.choose(PLACES, ty))
        {
            return Some(place);
        }
        self.value(ty)
    }

    /// An expression that is not a named place, so that borrowing it makes a temporary.
    pub fn value(&mut self, ty: &Ty) -> Option<Node> {
        if self.at.fuel > 0 && self.chance(80) {
            return self.compound(ty);
        }
        let has_short_call = matches!(ty, Ty::Unit | Ty::Bool | Ty::Int | Ty::Noisy);
        let suspends = has_short_call && self.suspends_here(25);
        self.typed(ty, |this| match ty {
            Ty::Unit if suspends => Some(Node::text("pause().suspend")),
            Ty::Bool if suspends => Some(Node::text("slow_flip().suspend")),
            Ty::Int if suspends => Some(Node::text(format!("echo({}u32).suspend", this.number()))),
            Ty::Noisy if suspends => Some(Node::text(format!("make({}).suspend", this.number()))),
            _ => this.construct(ty),
        })
    }

    /// A value expression that spends fuel.
    pub fn compound(&mut self, ty: &Ty) -> Option<Node> {
        (self.at.fuel > 0).then_some(())?;
        self.at.fuel -= 1;
        self.typed(ty, |this| this.choose(VALUES, ty))
    }

    /// Writes an expression of type `ty`, and keeps the loans that such a value can hold.
    pub fn typed(
        &mut self,
        ty: &Ty,
        write: impl FnOnce(&mut Self) -> Option<Node>,
    ) -> Option<Node> {
        let start = self.at.flow.mark();
        let node = write(self)?;
        if ty.borrows_until_dropped() {
            self.at.flow.prolong(start);
        } else if !ty.borrows() {
            self.at.flow.release(start);
        }
        Some(node.with_role(Role::Expr(ty.clone())))
    }

    /// A value that is borrowed where it stands.
    pub fn temporary(&mut self, ty: &Ty) -> Option<Node> {
        let value = self.value(ty)?;
        self.at.flow.held.push(Loan::of_whole(Owner::Temporary));
        Some(value)
    }

    /// Something of type `ty` that its context borrows: the operand of `&`, `==` or `format!`.
    pub fn operand(&mut self, ty: &Ty, access: Access) -> Option<Node> {
        if self.chance(70)
            && let Some(place) = self.borrow_some(ty, access)
        {
            return Some(Node::text(place.text));
        }
        self.choose(OPERANDS, &ty.reference(access))
    }

    /// Builds a value in the most direct way for its type.
    fn construct(&mut self, ty: &Ty) -> Option<Node> {
        Some(match ty {
            Ty::Box(item) => Node::new("Box::new($e)", [self.expr(item)?]),
            Ty::Later(item) => Node::new("later($e)", [self.expr(item)?]),
            Ty::Vec(item) => self.vec(item)?,
            Ty::Packed if self.chance(50) => self.packed_literal()?,
            Ty::Guard => Node::new("$o.guard()", [self.receiver(&Ty::Noisy, Access::Read)?]),
            // A promoted constant borrows nothing.
            Ty::Ref(target) if **target == Ty::Int && self.chance(30) => {
                Node::text(ty.literal(self.number()))
            }
            Ty::Ref(_) | Ty::Mut(_) => {
                let (target, access) = referent(ty)?;
                Node::new(
                    format!("{}$u", borrow_operator(access)),
                    [self.operand(target, access)?],
                )
            }
            _ if ty.constructors().is_empty() => Node::text(ty.literal(self.number())),
            _ => self.aggregate(ty, Self::expr)?,
        })
    }

    /// A struct, tuple, array or variant, whose fields `write` provides.
    pub fn aggregate(
        &mut self,
        ty: &Ty,
        write: fn(&mut Self, &Ty) -> Option<Node>,
    ) -> Option<Node> {
        let constructors = ty.constructors();
        let mut constructor = if self.chance(40) {
            constructors[0].clone()
        } else {
            self.pick(&constructors)
        };
        if constructor.has_names() && self.chance(30) {
            self.rng.shuffle(&mut constructor.fields);
        }
        let fields = &constructor.fields;
        let holes: Vec<_> = fields
            .iter()
            .map(|(name, _)| constructor.field(name, "$e"))
            .collect();
        let values: Option<Vec<_>> = fields.iter().map(|(_, ty)| write(self, ty)).collect();
        Some(Node::new(constructor.value(ty, &holes), values?))
    }

    fn echo(&mut self, ty: &Ty) -> Option<Node> {
        self.claim_suspension().then_some(())?;
        Some(Node::new("echo($e).suspend", [self.expr(ty)?]))
    }

    fn awaited(&mut self, ty: &Ty) -> Option<Node> {
        (ty.is_data() && self.claim_suspension()).then_some(())?;
        if *ty == Ty::Int && self.chance(50) {
            return Some(Node::new(
                "fetch($e).await",
                [self.expr(&Ty::Noisy.inside(Ty::Ref))?],
            ));
        }
        Some(Node::new("$o.await", [self.expr(&ty.inside(Ty::Later))?]))
    }

    fn copy_through_reference(&mut self, ty: &Ty) -> Option<Node> {
        (ty.is_copy() && ty.is_data() && self.chance(10)).then_some(())?;
        Some(Node::new("*$u", [self.compound(&ty.inside(Ty::Ref))?]))
    }

    fn short_circuit(&mut self, ty: &Ty) -> Option<Node> {
        (*ty == Ty::Bool).then_some(())?;
        let left = self.condition()?;
        let right = self.maybe_run(Self::condition)?;
        Some(Node::new(
            self.pick(&["$o && $o", "$o || $o"]),
            [left, right],
        ))
    }

    /// Moves a part out of a temporary, whose other parts live to the end of the statement.
    fn part_of_temporary(&mut self, ty: &Ty) -> Option<Node> {
        ty.is_data().then_some(())?;
        let mut wholes = vec![("$o.1", Ty::Tuple(vec![Ty::Noisy, ty.clone()]))];
        match ty {
            Ty::Noisy => wholes.extend([
                ("$o.a", Ty::Pair),
                ("$o.b", Ty::Pair),
                ("*$u", ty.inside(Ty::Box)),
            ]),
            Ty::Pair => wholes.push(("*$u", ty.inside(Ty::Box))),
            Ty::Int => wholes.push(("$o.n", Ty::Pair)),
            _ => {}
        }
        let (template, whole) = self.pick(&wholes);
        Some(Node::new(template, [self.value(&whole)?]))
    }

    fn struct_update(&mut self, ty: &Ty) -> Option<Node> {
        (*ty == Ty::Pair).then_some(())?;
        let mut fields = ty.constructors().remove(0).fields;
        let (name, field) = fields.remove(self.rng.usize(..fields.len()));
        let value = self.expr(&field)?;
        let base = match self.find(Access::Move, |place| place.ty == *ty) {
            Some(base) if self.chance(80) => {
                for (name, ty) in &fields {
                    let rest = base.field(name, ty);
                    self.access(&rest, rest.by_value())?;
                }
                Node::text(base.text)
            }
            _ => self.value(ty)?,
        };
        Some(Node::new(
            format!("Pair {{ {name}: $e, ..$o }}"),
            [value, base],
        ))
    }
}
