//! Assignments. The right side is written first wherever it runs first.

use super::Generator;
use super::expr::referent;
use super::flow::{Loan, Owner};
use super::place::{Place, overlap};
use crate::tree::Node;
use crate::ty::{Access, Ty};

impl Generator<'_> {
    /// A place that may be assigned: most often, if there is one, a place that has been moved.
    fn destination(&mut self) -> Option<Place> {
        let mut places = self.places();
        places.retain(|place| place.writable && place.ty.is_data());
        let is_empty = |place: &&Place| !self.at.flow.is_initialised(place);
        let empty: Vec<_> = places.iter().filter(is_empty).cloned().collect();
        let refills = !empty.is_empty() && self.chance(60);
        self.rng.choice(if refills { empty } else { places })
    }

    pub fn assign_to(&mut self, place: &Place) -> Option<Node> {
        let value = self.expr(&place.ty)?;
        self.assign(place)?;
        Some(Node::new(format!("{} = $e;", place.text), [value]))
    }

    pub fn assignment(&mut self) -> Option<Node> {
        let place = self.destination()?;
        let ty = match place.ty.element() {
            Some(item) if self.chance(70) => item.clone(),
            _ if self.chance(85) => return self.assign_to(&place),
            _ => place.ty,
        };
        let value = self.expr(&ty)?;
        Some(Node::new("$e = $e;", [self.computed_place(&ty)?, value]))
    }

    /// A writable place that takes code to find: an element, or the target of a reference.
    fn computed_place(&mut self, ty: &Ty) -> Option<Node> {
        if let Some(element) = self.attempt(|this| this.element(ty, Access::Write)) {
            return Some(element);
        }
        self.chance(30).then_some(())?;
        Some(Node::new("*$u", [self.compound(&ty.inside(Ty::Mut))?]))
    }

    /// Moves a value out and puts another back, which a loop can do to an outer variable.
    pub fn refill(&mut self) -> Option<Node> {
        let place = self.above(0, |this| {
            this.find(Access::Move, |place| {
                place.writable && place.ty.is_data() && !place.ty.is_copy()
            })
        })?;
        self.access(&place, Access::Move)?;
        let Place { text, stem, .. } = &place;
        if place.ty == Ty::Noisy && self.chance(60) {
            let step = if self.suspends_here(50) {
                "slow_step($e).suspend"
            } else {
                "step($e)"
            };
            let amount = self.expr(&Ty::Int)?;
            self.assign(&place)?;
            return Some(Node::new(format!("{text} = {stem}.{step};"), [amount]));
        }
        let moves = if self.suspends_here(50) {
            format!("consume({text}).suspend;")
        } else {
            format!("drop({text});")
        };
        let mut parts = vec![Node::text(moves)];
        parts.extend(self.statements(0)?);
        parts.push(self.statement_with(|this| this.assign_to(&place))?);
        Some(Node::join(parts, "\n"))
    }

    /// Points a local reference at something else.
    pub fn repoint(&mut self) -> Option<Node> {
        let place = self.find(Access::Write, |place| {
            place.path.is_empty() && referent(&place.ty).is_some_and(|(target, _)| target.is_data())
        })?;
        // A reference without loans may be a parameter, whose lifetime is the caller's.
        (!self.at.flow.variables[place.variable].loans.is_empty()).then_some(())?;
        let is_older =
            |loan: &Loan| matches!(loan.owner, Owner::Variable(at) if at < place.variable);
        let (node, value) = (0..4).find_map(|_| {
            self.attempt(|this| {
                let written = this.value_scrutinee(&place.ty, Self::expr);
                written.filter(|(_, value)| value.loans.iter().all(is_older))
            })
        })?;
        // A closure would carry the new borrow out with it.
        (!self.at.body.is_closure).then(|| self.assign(&place))??;
        self.at.flow.variables[place.variable]
            .loans
            .extend(value.loans);
        Some(Node::new(format!("{} = $e;", place.text), [node]))
    }

    pub fn compound_assignment(&mut self) -> Option<Node> {
        let is_int = self.chance(60);
        let ty = if is_int { Ty::Int } else { Ty::Noisy };
        let destination = |this: &mut Self| match this.chance(65) {
            true => Some(Node::text(this.borrow_some(&ty, Access::Write)?.text)),
            false => this.computed_place(&ty),
        };
        if is_int {
            let value = self.expr(&Ty::Int)?;
            Some(Node::new(
                self.pick(&["$e += $e;", "$e ^= $e;"]),
                [destination(self)?, value],
            ))
        } else {
            Some(Node::new(
                "$e += $e;",
                [destination(self)?, self.expr(&Ty::Int)?],
            ))
        }
    }

    pub fn destructuring_assignment(&mut self) -> Option<Node> {
        let (a, b) = (self.destination()?, self.destination()?);
        let distinct = a.variable != b.variable || !overlap(&a.path, &b.path);
        let (first, second) = (&a.text, if distinct { &b.text } else { "_" });
        let tuple = vec![a.ty.clone(), b.ty.clone()];
        let mut forms = vec![
            (format!("({first}, {second})"), Ty::Tuple(tuple.clone())),
            (
                format!("({first}, {second}, ..)"),
                Ty::Tuple([tuple, vec![Ty::Noisy]].concat()),
            ),
        ];
        if a.ty == b.ty {
            forms.push((format!("[{first}, {second}]"), a.ty.inside(Ty::Array)));
        }
        if (&a.ty, &b.ty) == (&Ty::Noisy, &Ty::Noisy) {
            forms.push((format!("Pair {{ b: {first}, a: {second}, .. }}"), Ty::Pair));
        }
        let (left, ty) = self.pick(&forms);
        let value = self.value(&ty)?;
        self.assign(&a)?;
        if distinct {
            self.assign(&b)?;
        }
        Some(Node::new(left + " = $e;", [value]))
    }
}
