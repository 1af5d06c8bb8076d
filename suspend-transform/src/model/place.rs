//! Places: chains of fields, dereferences and indices.

use syn::Member;

use super::{Expr, ExprKind, VarId};
use crate::tokens::name_of;

/// One link in the path from a place to a part of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Projection {
    Field(String),
    Deref,
    /// An index: what follows cannot be moved.
    Element,
}

impl Projection {
    pub fn field(member: &Member) -> Self {
        Self::Field(match member {
            Member::Named(ident) => name_of(ident),
            Member::Unnamed(index) => index.index.to_string(),
        })
    }
}

/// `b.f` and `(*b).f` are one place.
pub fn without_derefs(mut path: Vec<Projection>) -> Vec<Projection> {
    path.retain(|projection| *projection != Projection::Deref);
    path
}

/// Whether one path is a prefix of the other, so that the two places overlap.
pub fn overlap(a: &[Projection], b: &[Projection]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}

impl Expr {
    pub fn without_parens(&self) -> &Expr {
        match &self.kind {
            ExprKind::Paren(inner) => inner.without_parens(),
            _ => self,
        }
    }

    /// What this is a field, an element or the target of, or what its parentheses hold.
    pub fn base(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Paren(it)
            | ExprKind::Field(it, _)
            | ExprKind::Deref(it)
            | ExprKind::Index(it, _) => Some(it),
            _ => None,
        }
    }

    /// The expression at the bottom of a chain of bases.
    pub fn root(&self) -> &Expr {
        self.base().map_or(self, Self::root)
    }

    pub fn base_mut(&mut self) -> Option<&mut Expr> {
        match &mut self.kind {
            ExprKind::Paren(it)
            | ExprKind::Field(it, _)
            | ExprKind::Deref(it)
            | ExprKind::Index(it, _) => Some(it),
            _ => None,
        }
    }

    pub fn root_mut(&mut self) -> &mut Expr {
        match self.base() {
            Some(_) => self.base_mut().expect("it has a base").root_mut(),
            None => self,
        }
    }

    /// The projections from the root to this place.
    pub fn path(&self) -> Vec<Projection> {
        let mut path = self.base().map(Self::path).unwrap_or_default();
        path.extend(match &self.kind {
            ExprKind::Field(_, member) => Some(Projection::field(member)),
            ExprKind::Deref(_) => Some(Projection::Deref),
            ExprKind::Index(..) => Some(Projection::Element),
            _ => None,
        });
        path
    }

    /// The places that this one is a part of, from the root on.
    pub fn containers(&self) -> Vec<&Expr> {
        let base = self.without_parens().base();
        base.map(Self::prefixes).unwrap_or_default()
    }

    /// The containers, and then the place itself.
    pub fn prefixes(&self) -> Vec<&Expr> {
        [self.containers(), vec![self]].concat()
    }

    pub fn is_indexed(&self) -> bool {
        self.path().contains(&Projection::Element)
    }

    /// The variable, if this is a place in a local.
    pub fn root_var(&self) -> Option<VarId> {
        match self.root().kind {
            ExprKind::Local(var, _) => Some(var),
            _ => None,
        }
    }

    pub fn is_place(&self) -> bool {
        let bare = self.without_parens();
        bare.base().is_some() || matches!(bare.kind, ExprKind::Local(..))
    }
}
