//! Has rustc confirm that a place can be reached later than the source reaches it.

use crate::model::{Expr, Kind, Method};
use crate::normal::{Check, Receiver};

/// The method that is called on a place, and the number of its arguments.
pub type Called<'a> = Option<(&'a Method, usize)>;

/// The checks that only standard pointers are dereferenced on the way to `place`. `asked` makes a
/// leaf of each part of that way.
pub fn pure_way(place: &Expr, mut asked: impl FnMut(&Expr) -> Expr) -> Vec<Check> {
    let check = |step: &Expr| match &step.without_parens().kind {
        Kind::Field(base, field) => Some(Check::OwnField(asked(base), field.clone())),
        Kind::Deref(base) | Kind::Index(base, _) => Some(Check::PureDeref(asked(base), None)),
        _ => None,
    };
    place.steps().into_iter().filter_map(check).collect()
}

/// The same, and from there on to its `method`, or else to any target.
pub fn pure_derefs(
    place: &Expr,
    method: Called,
    mut asked: impl FnMut(&Expr) -> Expr,
) -> Vec<Check> {
    let mut checks = pure_way(place, &mut asked);
    checks.push(match method {
        Some((it, arity)) => Check::OwnMethod(asked(place), it.name.clone(), arity),
        None => Check::PureDeref(asked(place), None),
    });
    checks
}

impl Receiver {
    pub fn pure_derefs(&self) -> Vec<Check> {
        let method = self.method.as_ref().zip(Some(self.arity));
        pure_derefs(&self.place, method, Expr::clone)
    }
}
