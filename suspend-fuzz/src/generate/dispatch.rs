//! Calls through the trait `Probe`, on type parameters and trait objects, and unsizing coercions.

use super::Generator;
use super::call::Call;
use super::call::Input::{Receiver, Value};
use super::expr::borrow_operator;
use super::place::Place;
use super::statement::outlives_statement;
use crate::tree::Node;
use crate::ty::Access::{Move, Read, Write};
use crate::ty::{Access, Ty};

impl Generator<'_> {
    /// A type that implements `Probe`, to be put behind the pointer that `access` stands for.
    fn implementor(&mut self, access: Access) -> Ty {
        // A box needs its contents to be `'static`, which the type parameter need not be.
        if self.at.generic && access != Move && self.chance(40) {
            return Ty::Parameter;
        }
        self.pick(&[Ty::Noisy, Ty::Noisy, Ty::Pair, Ty::Tally])
    }

    fn call_one_of(&mut self, calls: Vec<Call>) -> Option<Node> {
        let (template, inputs) = self.pick_call(calls, |call| call.0)?;
        Some(Node::new(template, self.inputs(&inputs)?))
    }

    /// A use of the bound on the function's type parameter.
    pub fn generic_call(&mut self, ty: &Ty) -> Option<Node> {
        self.at.generic.then_some(())?;
        let (this, int) = (|access| Receiver(Ty::Parameter, access), || Value(Ty::Int));
        self.call_one_of(match ty {
            Ty::Int => vec![
                ("$o.probe()", vec![this(Read)]),
                ("$o.slow_probe($e).suspend", vec![this(Read), int()]),
                (
                    "slow_spend($e, $e).suspend",
                    vec![Value(Ty::Parameter), int()],
                ),
            ],
            Ty::Unit => vec![
                ("$o.nudge($e)", vec![this(Write), int()]),
                ("$o.slow_nudge($e).suspend", vec![this(Write), int()]),
            ],
            Ty::Parameter => vec![("T::create($e)", vec![int()])],
            _ => return None,
        })
    }

    /// A method call on a trait object, or a call that coerces its first argument to one or to a slice.
    pub fn dynamic_call(&mut self, ty: &Ty) -> Option<Node> {
        let access = match ty {
            Ty::Int => Read,
            Ty::Unit => Write,
            _ => return None,
        };
        if let Some(object) = self.find(access, |place| place.ty == Ty::Dyn) {
            return self.call_object(&object, access);
        }
        let lent = Value(self.implementor(access).reference(access));
        let owned = Value(self.implementor(Move));
        let array = Value(self.simple_type().inside(Ty::Array).inside(Ty::Ref));
        let calls = match access {
            Read => vec![
                ("measure($e, $e)", lent.clone()),
                ("slow_measure($e, $e).suspend", lent),
                ("slow_unbox(Box::new($e), $e).suspend", owned),
                ("slow_count($e, $e).suspend", array),
            ],
            _ => vec![("slow_adjust($e, $e).suspend", lent)],
        };
        // A coercion site would make the branches of an `if` or a generic call expect the unsized type.
        let fuel = std::mem::take(&mut self.at.fuel);
        let (template, first) = self.pick_call(calls, |call| call.0)?;
        let mut arguments = self.inputs(&[first])?;
        self.at.fuel = fuel;
        arguments.push(self.expr(&Ty::Int)?);
        Some(Node::new(template, arguments))
    }

    /// Calls a method that reads or writes the trait object in `object`.
    pub fn call_object(&mut self, object: &Place, access: Access) -> Option<Node> {
        self.borrow(object, access)?;
        let stem = &object.stem;
        let template = match (access, self.suspends_here(60)) {
            (Read, true) => format!("{stem}.slow_probe($e).suspend"),
            (Read, false) => format!("{stem}.probe() + $o"),
            (_, true) => format!("{stem}.slow_nudge($e).suspend"),
            (_, false) => format!("{stem}.nudge($e)"),
        };
        Some(Node::new(template, [self.expr(&Ty::Int)?]))
    }

    /// A `let` whose type coerces its value, or each branch of it, to a trait object.
    pub fn let_object(&mut self) -> Option<Node> {
        let access = self.pick(&[Read, Write, Move]);
        let ty = match access {
            Move => Ty::Dyn.inside(Ty::Box),
            _ => Ty::Dyn.reference(access),
        };
        let pointer = |this: &mut Self| {
            let concrete = this.implementor(access);
            if access == Move {
                return Some(Node::new("Box::new($e)", [this.expr(&concrete)?]));
            }
            let place = this.borrow_some(&concrete, access)?;
            let operator = borrow_operator(access);
            Some(Node::text(format!("{operator}{}", place.text)))
        };
        let (node, value) = self.value_scrutinee(&ty, |this, ty| match this.chance(40) {
            true => this.either_way(|this| this.block_with(ty, |this| Some(vec![pointer(this)?]))),
            false => pointer(this),
        })?;
        outlives_statement(&value)?;
        let name = self.name_pattern(&value)?;
        Some(Node::new(format!("let {name}: {ty} = $e;"), [node]))
    }
}
