//! Has rustc confirm that a place can be reached later than the source reaches it.

use crate::model::{Expr, ExprKind, Method};
use crate::normal::{BoundReceiver, Check};

/// The method that is called on a place, and the number of its arguments.
pub type Called<'a> = Option<(&'a Method, usize)>;

/// The checks that only standard pointers are dereferenced on the way to `place`. `check_subject` turns
/// each place on the way into a leaf.
pub fn pure_way(place: &Expr, mut check_subject: impl FnMut(&Expr) -> Expr) -> Vec<Check> {
    let check = |prefix: &Expr| match &prefix.without_parens().kind {
        ExprKind::Field(base, field) => Some(Check::OwnField(check_subject(base), field.clone())),
        ExprKind::Deref(base) | ExprKind::Index(base, _) => {
            Some(Check::PureDeref(check_subject(base), None))
        }
        _ => None,
    };
    place.prefixes().into_iter().filter_map(check).collect()
}

/// The checks of `pure_way`, and one for the way from `place` to its `method`, or else to any deref target.
pub fn pure_derefs(
    place: &Expr,
    method: Called,
    mut check_subject: impl FnMut(&Expr) -> Expr,
) -> Vec<Check> {
    let mut checks = pure_way(place, &mut check_subject);
    checks.push(match method {
        Some((it, arity)) => Check::OwnMethod(check_subject(place), it.name.clone(), arity),
        None => Check::PureDeref(check_subject(place), None),
    });
    checks
}

impl BoundReceiver {
    pub fn pure_derefs(&self) -> Vec<Check> {
        let method = self.method.as_ref().zip(Some(self.arity));
        pure_derefs(&self.place, method, Expr::clone)
    }
}
