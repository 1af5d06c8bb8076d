//! Patterns, and the values that they are matched against.

use super::Generator;
use super::expr::referent;
use super::flow::{Loan, Mark, Owner, Variable};
use super::place::Place;
use crate::tree::Node;
use crate::ty::{Access, Constructor, Ty};

/// A value that a pattern looks at.
#[derive(Clone)]
pub struct Scrutinee {
    pub ty: Ty,
    pub origin: Origin,
    /// The loans that the value holds.
    pub loans: Vec<Loan>,
}

#[derive(Clone)]
pub enum Origin {
    Place(Place),
    Temporary,
    /// It is behind a reference that the pattern has passed, so bindings are references too.
    Behind(Access),
}

/// Which values a pattern has to match.
#[derive(Clone, Copy, PartialEq)]
pub enum Cover {
    All,
    Some,
}

impl Scrutinee {
    /// A value that holds no loans of this function: a parameter, say.
    pub fn fresh(ty: &Ty) -> Self {
        Self {
            ty: ty.clone(),
            origin: Origin::Temporary,
            loans: Vec::new(),
        }
    }

    fn field(&self, name: &'static str, ty: &Ty) -> Self {
        let origin = match &self.origin {
            Origin::Place(place) => Origin::Place(place.field(name, ty)),
            other => other.clone(),
        };
        Self {
            ty: ty.clone(),
            origin,
            loans: self.loans.clone(),
        }
    }

    /// What a constructor pattern sees, which is the target of any references.
    pub fn peeled(&self) -> Self {
        match (referent(&self.ty), &self.origin) {
            (None, _) | (_, Origin::Place(_)) => self.clone(),
            (Some((target, access)), origin) => {
                let access = if let Origin::Behind(outer) = origin {
                    access.min(*outer)
                } else {
                    access
                };
                Self {
                    ty: target.clone(),
                    origin: Origin::Behind(access),
                    ..self.clone()
                }
                .peeled()
            }
        }
    }
}

/// How a name is bound: its prefix, and the borrow that it takes, if any.
type Mode = (&'static str, Option<Access>);

impl Generator<'_> {
    /// Something to match, of a type that patterns can usefully take apart.
    pub fn scrutinee(&mut self, cover: Cover) -> Option<(Node, Scrutinee)> {
        let wanted: fn(&Ty) -> bool = match cover {
            Cover::All => |ty| !ty.constructors().is_empty() && !ty.is_enum(),
            Cover::Some => |ty| ty.is_enum() || matches!(ty, Ty::Tuple(_) | Ty::Pair),
        };
        if self.chance(45)
            && let Some(place) = self.find(Access::Read, |place| wanted(&place.ty))
        {
            return self.place_scrutinee(place);
        }
        let item = self.familiar_type();
        let fresh = match cover {
            Cover::All => vec![
                Ty::Pair,
                Ty::Tuple(vec![item.clone(), Ty::Noisy]),
                item.inside(Ty::Array),
            ],
            Cover::Some => vec![
                Ty::Int,
                Ty::Shape,
                Ty::Shape,
                item.fallible(),
                item.inside(Ty::Option),
                item.reference(self.borrow_kind()).inside(Ty::Option),
                Ty::Tuple(vec![item.inside(Ty::Option), Ty::Noisy]),
            ],
        };
        let ty = match self.familiar_type_where(Access::Read, wanted) {
            Some(ty) if self.chance(50) => ty.reference(self.borrow_kind()),
            _ => self.pick(&fresh),
        };
        self.value_scrutinee(&ty, Self::value)
    }

    pub fn place_scrutinee(&mut self, place: Place) -> Option<(Node, Scrutinee)> {
        let start = self.at.flow.mark();
        self.access(&place, Access::Read)?;
        let scrutinee = self.scrutinee_since(start, &place.ty);
        Some((
            Node::text(&place.text),
            Scrutinee {
                origin: Origin::Place(place),
                ..scrutinee
            },
        ))
    }

    /// The value that `write` provides.
    pub fn value_scrutinee(
        &mut self,
        ty: &Ty,
        write: impl FnOnce(&mut Self, &Ty) -> Option<Node>,
    ) -> Option<(Node, Scrutinee)> {
        let start = self.at.flow.mark();
        let node = write(self, ty)?;
        Some((node, self.scrutinee_since(start, ty)))
    }

    fn scrutinee_since(&mut self, start: Mark, ty: &Ty) -> Scrutinee {
        let loans = if ty.borrows() {
            self.at.flow.loans_since(start)
        } else {
            Vec::new()
        };
        self.at.flow.release(start);
        Scrutinee {
            loans,
            ..Scrutinee::fresh(ty)
        }
    }

    /// Writes a pattern and declares its bindings.
    pub fn pattern(&mut self, value: &Scrutinee, cover: Cover) -> Option<String> {
        let first = self.at.flow.variables.len();
        match cover {
            Cover::Some => self.attempt(|this| this.destructure(value, cover, first)),
            Cover::All => None,
        }
        .or_else(|| self.subpattern(value, cover, first, None))
    }

    /// A pattern that binds the whole value to a name.
    pub fn name_pattern(&mut self, value: &Scrutinee) -> Option<String> {
        let mode = self.value_mode();
        self.binding(value, mode, self.at.flow.variables.len(), None)
    }

    /// `first` is the index of the whole pattern's first binding, and `field` a possible name.
    fn subpattern(
        &mut self,
        value: &Scrutinee,
        cover: Cover,
        first: usize,
        field: Option<&str>,
    ) -> Option<String> {
        let whole = self.at.flow.variables.len() == first && field.is_none();
        if self.chance(if whole { 60 } else { 30 })
            && let Some(parts) = self.attempt(|this| this.destructure(value, cover, first))
        {
            return Some(parts);
        }
        if self.chance(20) {
            return Some("_".to_owned());
        }
        let mode = self.mode(value);
        let named = self.attempt(|this| this.binding(value, mode, first, field));
        Some(named.unwrap_or_else(|| "_".to_owned()))
    }

    /// A pattern that looks inside the value.
    pub fn destructure(&mut self, value: &Scrutinee, cover: Cover, first: usize) -> Option<String> {
        let value = &value.peeled();
        match (&value.ty, cover) {
            (Ty::Bool, Cover::Some) => return Some(self.rng.bool().to_string()),
            (Ty::Int, Cover::Some) => {
                let range = match self.sometimes("constant", 25) {
                    true => format!("0..={}", self.define_constant(&Ty::Int)?),
                    false => self
                        .pick(&["0..=9", "10..=99", "(1 | 3 | 5..=15)"])
                        .to_owned(),
                };
                if self.chance(50) {
                    return Some(range);
                }
                return Some(format!(
                    "{} @ {range}",
                    self.binding(value, ("", None), first, None)?
                ));
            }
            (ty, Cover::All) if ty.is_enum() => return None,
            // Before an element of a variable has been moved, rustc may drop the array back to
            // front. The macro keeps to the order that the Reference gives.
            (Ty::Array(_), _) if matches!(value.origin, Origin::Place(_)) => return None,
            _ => {}
        }
        let constructor = self.rng.choice(value.ty.constructors())?;
        if cover == Cover::Some && self.chance(25) {
            return self.alternatives(value, &constructor, first);
        }
        self.constructor_pattern(value, &constructor, cover, first)
    }

    pub fn constructor_pattern(
        &mut self,
        value: &Scrutinee,
        constructor: &Constructor,
        cover: Cover,
        first: usize,
    ) -> Option<String> {
        let mut fields = Vec::new();
        let mut order = constructor.fields.clone();
        if constructor.has_names() && self.chance(30) {
            self.rng.shuffle(&mut order);
        }
        for (name, ty) in &order {
            if !fields.is_empty() && self.chance(20) {
                fields.push("..".to_owned());
                break;
            }
            let pattern = self.subpattern(&value.field(name, ty), cover, first, Some(name))?;
            fields.push(constructor.field(name, &pattern));
        }
        Some(constructor.pattern(&fields))
    }

    /// An or-pattern whose two sides bind the same names, perhaps in another order.
    fn alternatives(
        &mut self,
        value: &Scrutinee,
        left: &Constructor,
        first: usize,
    ) -> Option<String> {
        let right = self.rng.choice(value.ty.constructors())?;
        let mode = self.mode(value);
        let loans = self.bind_part(value, mode)?;
        if let Origin::Place(place) = &value.origin {
            // A closure captures each field that either side binds, and not the whole.
            for (name, ty) in left.fields.iter().chain(&right.fields) {
                self.note_capture(&place.field(name, ty), Access::Read);
            }
        }
        let mut sides = [left, &right].map(|side| vec!["_".to_owned(); side.fields.len()]);
        let mut free: Vec<_> = (0..right.fields.len()).collect();
        self.rng.shuffle(&mut free);
        for (index, (_, ty)) in left.fields.iter().enumerate() {
            if let Some(at) = free.iter().position(|&other| right.fields[other].1 == *ty)
                && self.chance(75)
            {
                let part = Scrutinee {
                    ty: ty.clone(),
                    loans: loans.clone(),
                    ..value.clone()
                };
                sides[0][index] = self.declare(part, mode, first, None);
                sides[1][free.remove(at)] = sides[0][index].clone();
            }
        }
        let side = |constructor: &Constructor, patterns: &[String]| {
            let fields = constructor.fields.iter().zip(patterns);
            let fields: Vec<_> = fields
                .map(|((name, _), text)| constructor.field(name, text))
                .collect();
            constructor.pattern(&fields)
        };
        Some(format!(
            "({} | {})",
            side(left, &sides[0]),
            side(&right, &sides[1])
        ))
    }

    fn value_mode(&mut self) -> Mode {
        (if self.chance(65) { "mut " } else { "" }, None)
    }

    fn mode(&mut self, value: &Scrutinee) -> Mode {
        match self.rng.u32(..10) {
            _ if matches!(value.origin, Origin::Behind(_)) => ("", None),
            0..2 => ("ref ", Some(Access::Read)),
            2 => ("ref mut ", Some(Access::Write)),
            _ => self.value_mode(),
        }
    }

    fn binding(
        &mut self,
        value: &Scrutinee,
        mode: Mode,
        first: usize,
        field: Option<&str>,
    ) -> Option<String> {
        let loans = self.bind_part(value, mode)?;
        Some(self.declare(
            Scrutinee {
                loans,
                ..value.clone()
            },
            mode,
            first,
            field,
        ))
    }

    /// Moves or borrows the value, and returns the loans that its binding holds.
    fn bind_part(&mut self, value: &Scrutinee, (_, borrow): Mode) -> Option<Vec<Loan>> {
        let start = self.at.flow.mark();
        let extended = Loan::of_whole(Owner::Extended(start.variables));
        match (&value.origin, borrow) {
            (Origin::Place(place), Some(access)) => self.borrow(place, access)?,
            (Origin::Place(place), None) => {
                (place.ty.is_copy() || place.variable >= self.at.floor).then_some(())?;
                self.access(place, place.by_value())?;
            }
            (Origin::Temporary, Some(_)) => self.at.flow.held.push(extended.clone()),
            _ => {}
        }
        let mut loans = self.at.flow.loans_since(start);
        self.at.flow.drop_temporaries(start);
        let lasting = |loan: &Loan| {
            if loan.owner == Owner::Temporary {
                extended.clone()
            } else {
                loan.clone()
            }
        };
        loans.extend(value.loans.iter().map(lasting));
        Some(loans)
    }

    fn declare(
        &mut self,
        value: Scrutinee,
        (prefix, borrow): Mode,
        first: usize,
        field: Option<&str>,
    ) -> String {
        let ty = match (value.origin, borrow) {
            (Origin::Behind(access), _) | (_, Some(access)) => value.ty.reference(access),
            _ => value.ty,
        };
        let name = self.binding_name(first, field);
        let loans = if ty.borrows() {
            value.loans
        } else {
            Vec::new()
        };
        self.at
            .flow
            .variables
            .push(Variable::new(name.clone(), ty, prefix == "mut ", loans));
        format!("{prefix}{name}")
    }

    /// A new name, that of the field, or one that shadows a variable below `first`.
    pub fn binding_name(&mut self, first: usize, field: Option<&str>) -> String {
        let reused = match field {
            Some(field) if field.starts_with(char::is_alphabetic) && self.chance(30) => {
                Some(field.to_owned())
            }
            _ if first > 0 && self.chance(10) => {
                Some(self.at.flow.variables[self.rng.usize(..first)].name.clone())
            }
            _ => None,
        };
        let siblings = &self.at.flow.variables[first..];
        let is_free =
            |name: &String| name != "self" && siblings.iter().all(|other| other.name != *name);
        reused
            .filter(is_free)
            .unwrap_or_else(|| format!("v{}", self.number()))
    }
}
