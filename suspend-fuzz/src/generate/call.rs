//! Calls and operators, from a table of signatures.

use super::Generator;
use super::expr::{OPERANDS, borrow_operator, referent};
use super::flow::{Loan, Owner};
use super::place::{DEREF, Place};
use crate::tree::{Node, Role};
use crate::ty::Access::{Move, Read, Write};
use crate::ty::{Access, Ty};

/// How one hole of a call is filled.
#[derive(Clone)]
pub enum Input {
    /// Any expression.
    Value(Ty),
    /// An argument for a parameter that is not generic, so that references are coerced.
    Argument(Ty),
    /// The receiver of a method that takes `&self`, `&mut self` or `self`.
    Receiver(Ty, Access),
    /// An operand that the operator borrows.
    Operand(Ty),
}
use Input::{Argument, Operand, Receiver, Value};

/// A generated function, as its callers see it.
#[derive(Clone)]
pub struct Signature {
    /// The name, with any type arguments.
    pub name: String,
    pub suspends: bool,
    pub receiver: Option<Access>,
    /// The types, each with the number that links the parameter to its arguments.
    pub parameters: Vec<(Ty, u32)>,
    pub result: Ty,
}

pub type Call = (&'static str, Vec<Input>);

/// The calls that give a value of one particular type. `any` stands for a type parameter.
fn specific_calls(ty: &Ty, any: &Ty) -> Vec<Call> {
    let noisy = |access| Receiver(Ty::Noisy, access);
    let lent = |access| Argument(Ty::Noisy.reference(access));
    let (int, owned) = (|| Value(Ty::Int), || Value(Ty::Noisy));
    match ty {
        Ty::Unit => vec![
            ("$o.bump($e)", vec![noisy(Write), int()]),
            ("$o.slow_bump($e).suspend", vec![noisy(Write), int()]),
            ("alter($e, $e).suspend", vec![lent(Write), int()]),
            ("drop($e)", vec![Value(any.clone())]),
            ("consume($e).suspend", vec![Value(any.clone())]),
            (
                "std::mem::swap($e, $e)",
                vec![Value(any.inside(Ty::Mut)); 2],
            ),
        ],
        Ty::Bool => vec![
            ("$o.is_odd()", vec![noisy(Read)]),
            ("$o.exceeds($e)", vec![noisy(Read), lent(Read)]),
            ("$o == $o", vec![Operand(Ty::Noisy); 2]),
            ("$o < $o", vec![int(), int()]),
            ("$o % 2 == 0", vec![int()]),
            ("!$u", vec![Value(Ty::Bool)]),
        ],
        Ty::Int => vec![
            ("$o.peek()", vec![noisy(Read)]),
            ("$o.finish()", vec![noisy(Move)]),
            ("$o.slow_peek().suspend", vec![noisy(Read)]),
            ("$o.peek()", vec![Receiver(Ty::Pair, Move)]),
            ("$o.finish()", vec![Receiver(Ty::Pair, Read)]),
            ("read($e).suspend", vec![lent(Read)]),
            ("gather($e, $e, $e)", vec![owned(), lent(Read), owned()]),
            ("$o + $o", vec![int(), int()]),
        ],
        Ty::Noisy => vec![
            ("noisy($e)", vec![int()]),
            ("$o.step($e)", vec![noisy(Move), int()]),
            ("$o.slow_step($e).suspend", vec![noisy(Move), int()]),
            ("$o.step($e)", vec![Receiver(Ty::Pair, Write), int()]),
            ("$o.fork($e)", vec![noisy(Read), int()]),
            ("$o.step($e).step($e)", vec![noisy(Move), int(), int()]),
            ("$o + $o", vec![owned(), owned()]),
        ],
        Ty::Pair => vec![("$o.join($e)", vec![noisy(Move), owned()])],
        Ty::Text => vec![("$o + &$u", vec![Value(Ty::Text), Operand(Ty::Text)])],
        Ty::Ref(target) if **target == Ty::Noisy => vec![
            ("$o.itself()", vec![noisy(Read)]),
            ("$o.slow_itself().suspend", vec![noisy(Read)]),
            ("either($e, $e).suspend", vec![lent(Read), lent(Read)]),
        ],
        Ty::Mut(target) if **target == Ty::Noisy => {
            vec![("$o.bumped($e)", vec![noisy(Write), int()])]
        }
        Ty::Option(item) => match referent(item) {
            Some((target, Read)) => vec![
                (
                    "$o.as_ref()",
                    vec![Receiver(target.inside(Ty::Option), Read)],
                ),
                ("$o.first()", vec![Receiver(target.inside(Ty::Vec), Read)]),
            ],
            Some((target, _)) => vec![(
                "$o.as_mut()",
                vec![Receiver(target.inside(Ty::Option), Write)],
            )],
            None => vec![
                ("$o.take()", vec![Receiver(ty.clone(), Write)]),
                ("$o.pop()", vec![Receiver(item.inside(Ty::Vec), Write)]),
                ("$o.ok()", vec![Value(item.fallible())]),
                ("$o.or($e)", vec![Value(ty.clone()); 2]),
                ("offer($e)", vec![Value((**item).clone())]),
            ],
        },
        Ty::Result(value, error) if **error == Ty::Noisy => vec![
            ("check($e)", vec![Value((**value).clone())]),
            ("slow_check($e).suspend", vec![Value((**value).clone())]),
            (
                "$o.ok_or($e)",
                vec![Value(value.inside(Ty::Option)), owned()],
            ),
        ],
        _ => Vec::new(),
    }
}

/// The methods of `owner` that give a value of type `ty`.
fn methods(owner: &Ty, ty: &Ty) -> Vec<Call> {
    let this = |access| Receiver(owner.clone(), access);
    match (owner, ty) {
        (Ty::Vec(item), Ty::Unit) => {
            vec![("$o.push($e)", vec![this(Write), Value((**item).clone())])]
        }
        (Ty::Vec(_) | Ty::Text, Ty::Bool) => vec![("$o.is_empty()", vec![this(Read)])],
        (Ty::Vec(_) | Ty::Text, Ty::Int) => vec![("($o.len() as u32)", vec![this(Read)])],
        (Ty::Option(_), Ty::Bool) => vec![("$o.is_some()", vec![this(Read)])],
        (Ty::Result(..), Ty::Bool) => vec![("$o.is_ok()", vec![this(Read)])],
        (Ty::Tally, Ty::Unit) => vec![("$o.raise($e)", vec![this(Write), Value(Ty::Int)])],
        (Ty::Tally, Ty::Int) => vec![("$o.total($e)", vec![this(Move), Value(Ty::Int)])],
        _ => Vec::new(),
    }
}

impl Generator<'_> {
    /// A call into the prelude or the standard library, or an operator.
    pub fn library_call(&mut self, ty: &Ty) -> Option<Node> {
        let any = self.familiar_type();
        let mut calls = methods(&any, ty);
        if calls.is_empty() || self.chance(30) {
            calls = specific_calls(ty, &any);
        }
        if ty.is_data() && *ty != Ty::Unit && self.chance(15) {
            calls = vec![
                (
                    "std::mem::replace($e, $e)",
                    vec![Value(ty.inside(Ty::Mut)), Value(ty.clone())],
                ),
                (
                    "$o.unwrap_or($e)",
                    vec![Value(ty.inside(Ty::Option)), Value(ty.clone())],
                ),
            ];
        }
        let (template, inputs) = self.pick_call(calls, |call| call.0)?;
        Some(Node::new(template, self.inputs(&inputs)?))
    }

    /// A call of the case's other function.
    pub fn generated_call(&mut self, ty: &Ty) -> Option<Node> {
        let callee = self.callee.clone().filter(|callee| callee.result == *ty)?;
        (!callee.suspends || self.claim_suspension()).then(|| self.call(&callee))?
    }

    /// A statement that calls the other function, which few expressions would ask for by type.
    pub fn callee_statement(&mut self) -> Option<Node> {
        let result = self.callee.as_ref()?.result.clone();
        Some(Node::new("show(&$u);", [self.generated_call(&result)?]))
    }

    pub fn call(&mut self, callee: &Signature) -> Option<Node> {
        let mut parts = Vec::new();
        if callee.receiver.is_some() {
            parts.push(self.temporary(&Ty::Host)?);
        }
        for (ty, link) in &callee.parameters {
            parts.push(Node::new("$e, ", [self.argument(ty)?]).with_role(Role::Linked(*link)));
        }
        let receiver = if callee.receiver.is_some() { "$o." } else { "" };
        let holes = "$e".repeat(callee.parameters.len());
        let marker = if callee.suspends { ".suspend" } else { "" };
        Some(Node::new(
            format!("{receiver}{}({holes}){marker}", callee.name),
            parts,
        ))
    }

    /// Fills the holes of a call from left to right.
    pub fn inputs(&mut self, inputs: &[Input]) -> Option<Vec<Node>> {
        if let [Receiver(ty, Write), rest @ ..] = inputs
            && self.chance(40)
            && let Some(nodes) = self.attempt(|this| this.two_phase_inputs(ty, rest))
        {
            return Some(nodes);
        }
        let fill = |input: &Input| match input {
            Value(ty) => self.expr(ty),
            Argument(ty) => self.argument(ty),
            Receiver(ty, access) => self.receiver(ty, *access),
            Operand(ty) => self.operand(ty, Read),
        };
        inputs.iter().map(fill).collect()
    }

    /// A `&mut self` receiver that the arguments may read, as in `items.push(items.len())`.
    fn two_phase_inputs(&mut self, ty: &Ty, arguments: &[Input]) -> Option<Vec<Node>> {
        let place = self.find(Write, |place| place.ty == *ty)?;
        self.access(&place, Write)?;
        let reservation = self.at.flow.held.len();
        self.at.flow.held.push(Loan::of(&place, Read));
        let mut nodes = vec![Node::text(&place.stem)];
        nodes.extend(self.inputs(arguments)?);
        self.at.flow.held.remove(reservation);
        self.borrow(&place, Write)?;
        Some(nodes)
    }

    pub fn receiver(&mut self, ty: &Ty, access: Access) -> Option<Node> {
        if self.chance(if access == Move { 60 } else { 75 }) {
            let place = if access == Move {
                self.take_some(ty)
            } else {
                self.borrow_some(ty, access)
            };
            if let Some(place) = place {
                return Some(Node::text(place.stem));
            }
        }
        match self.rng.u32(..10) {
            _ if access == Move => self.value(ty),
            0..3 if self.at.fuel > 0 => self.compound(&ty.reference(access)),
            3..6 if self.at.fuel > 0 && (ty, access) == (&Ty::Noisy, Read) => {
                let guard = self.compound(&Ty::Guard)?;
                self.at.flow.held.push(Loan::of_whole(Owner::Temporary));
                Some(guard)
            }
            _ => self.choose(OPERANDS, &ty.reference(access)),
        }
    }

    /// An argument, which may rely on an implicit reborrow or a deref coercion.
    fn argument(&mut self, ty: &Ty) -> Option<Node> {
        if let Some((target, access)) = referent(ty)
            && self.chance(50)
            && let Some(place) = self.find(access, |place| {
                place.ty == *target && place.path.last() == Some(&DEREF)
            })
        {
            self.borrow(&place, access)?;
            let pointer = &place.text[DEREF.len()..];
            let is_pointer = |other: &Place| other.text == pointer && referent(&other.ty).is_some();
            if self.places().iter().any(is_pointer) {
                return Some(Node::text(pointer));
            }
            return Some(Node::text(format!("{}{pointer}", borrow_operator(access))));
        }
        self.expr(ty)
    }
}
