//! Patterns, and what they move.

use proc_macro2::Ident;
use syn::{Pat, PatIdent, Token};

use super::{Projection, VarId};
use crate::tokens::{here, hygienic};

#[derive(Clone)]
pub struct Pattern {
    pub syntax: Pat,
    /// In the order of declaration.
    pub bindings: Vec<Binding>,
    /// Capitalised names, taken to be constants or variants.
    pub constants: Vec<Ident>,
    /// The normaliser relies on its `Some`, `None`, `Ok` and `Err` being the standard ones.
    pub is_standard: bool,
}

#[derive(Clone)]
pub struct Binding {
    pub var: VarId,
    pub ident: Ident,
    pub by_ref: bool,
    pub mutable: bool,
}

impl Binding {
    pub fn new(var: VarId, ident: Ident, mutable: bool) -> Self {
        Self {
            var,
            ident,
            by_ref: false,
            mutable,
        }
    }
}

pub fn children(pat: &Pat) -> Vec<&Pat> {
    match pat {
        Pat::Ident(it) => it.subpat.iter().map(|(_, sub)| &**sub).collect(),
        Pat::Or(it) => it.cases.iter().collect(),
        Pat::Paren(it) => vec![&it.pat],
        Pat::Reference(it) => vec![&it.pat],
        Pat::Slice(it) => it.elems.iter().collect(),
        Pat::Struct(it) => it.fields.iter().map(|field| &*field.pat).collect(),
        Pat::Tuple(it) => it.elems.iter().collect(),
        Pat::TupleStruct(it) => it.elems.iter().collect(),
        _ => Vec::new(),
    }
}

/// The same children as [`children`]. A shorthand field is spelled out, so that it can be replaced.
pub fn children_mut(pat: &mut Pat) -> Vec<&mut Pat> {
    match pat {
        Pat::Ident(it) => it.subpat.iter_mut().map(|(_, sub)| &mut **sub).collect(),
        Pat::Or(it) => it.cases.iter_mut().collect(),
        Pat::Paren(it) => vec![&mut it.pat],
        Pat::Reference(it) => vec![&mut it.pat],
        Pat::Slice(it) => it.elems.iter_mut().collect(),
        Pat::Struct(it) => (it.fields.iter_mut())
            .map(|field| {
                field.colon_token.get_or_insert_default();
                &mut *field.pat
            })
            .collect(),
        Pat::Tuple(it) => it.elems.iter_mut().collect(),
        Pat::TupleStruct(it) => it.elems.iter_mut().collect(),
        _ => Vec::new(),
    }
}

/// Whether `test` holds for `pat` or for a pattern inside it.
pub fn any(pat: &Pat, test: &impl Fn(&Pat) -> bool) -> bool {
    test(pat) || children(pat).into_iter().any(|child| any(child, test))
}

/// Calls `visit` with each name in `pat`, and whether it is in the first alternative.
pub fn for_each_name<'a>(pat: &'a Pat, first: bool, visit: &mut impl FnMut(&'a PatIdent, bool)) {
    for (index, child) in children(pat).into_iter().enumerate() {
        let first = first && (index == 0 || !matches!(pat, Pat::Or(_)));
        for_each_name(child, first, visit);
    }
    if let Pat::Ident(name) = pat {
        visit(name, first);
    }
}

pub fn is_rest(pat: &Pat) -> bool {
    match pat {
        Pat::Rest(_) => true,
        Pat::Ident(it) => it.subpat.as_ref().is_some_and(|(_, sub)| is_rest(sub)),
        _ => false,
    }
}

/// The projection from `pat` to its child at `index`. `None` if the child matches the same place as `pat`.
pub fn projection_to(pat: &Pat, index: usize) -> Option<Projection> {
    let all = children(pat);
    let from_end = all.len() - index;
    Some(Projection::Field(match pat {
        Pat::Ident(_) | Pat::Paren(_) | Pat::Or(_) => return None,
        Pat::Struct(it) => return Some(Projection::field(&it.fields[index].member)),
        _ if is_rest(all[index]) => format!("{index}..-{from_end}"),
        _ if all[..index].iter().any(|it| is_rest(it)) => format!("-{from_end}"),
        _ => index.to_string(),
    }))
}

pub fn wild() -> Pat {
    let (attrs, underscore_token) = (Vec::new(), Token![_](here()));
    Pat::Wild(syn::PatWild {
        attrs,
        underscore_token,
    })
}

/// `name` or `name @ test`.
pub fn name(ident: Ident, mutable: bool, test: Option<Pat>) -> Pat {
    let test = test.map(|pat| match pat {
        Pat::Or(_) => Pat::Paren(syn::PatParen {
            attrs: Vec::new(),
            paren_token: syn::token::Paren(here()),
            pat: Box::new(pat),
        }),
        pat => pat,
    });
    Pat::Ident(PatIdent {
        attrs: Vec::new(),
        by_ref: None,
        mutability: mutable.then(|| Token![mut](ident.span())),
        ident,
        subpat: test.map(|pat| (Token![@](here()), Box::new(pat))),
    })
}

pub fn path_expr(path: impl Into<syn::Path>) -> syn::ExprPath {
    let (attrs, qself, path) = (Vec::new(), None, path.into());
    syn::ExprPath { attrs, qself, path }
}

/// `__rt::name`
pub fn runtime_path(name: Ident) -> syn::Path {
    let mut path = syn::Path::from(hygienic("__rt"));
    path.segments.push(name.into());
    path
}

impl Pattern {
    /// The most alternatives into which an or-pattern is expanded.
    pub const MAX_ALTERNATIVES: usize = 256;

    pub fn of(syntax: Pat, bindings: Vec<Binding>) -> Self {
        Self {
            syntax,
            bindings,
            constants: Vec::new(),
            is_standard: false,
        }
    }

    pub fn wild() -> Self {
        Self::of(wild(), Vec::new())
    }

    pub fn none() -> Self {
        let path = path_expr(runtime_path(hygienic("None")));
        Self::of(Pat::Path(path), Vec::new())
    }

    /// The pattern that is just the name of this binding.
    pub fn binding(it: &Binding) -> Self {
        Self::of(name(it.ident.clone(), false, None), vec![it.clone()])
    }

    /// A tuple of the variables, each bound by value even if it was bound by `ref` before.
    pub fn tuple(bindings: &[Binding]) -> Self {
        let by_value = |it: &Binding| Binding::new(it.var, it.ident.clone(), it.mutable);
        let name = |it: &Binding| name(it.ident.clone(), it.mutable, None);
        let syntax = Pat::Tuple(syn::PatTuple {
            attrs: Vec::new(),
            paren_token: syn::token::Paren(here()),
            elems: bindings.iter().map(name).collect(),
        });
        Self::of(syntax, bindings.iter().map(by_value).collect())
    }

    /// This pattern inside `Some`, `Ok` or `Err`.
    pub fn inside(self, variant: &str) -> Self {
        let syntax = Pat::TupleStruct(syn::PatTupleStruct {
            attrs: Vec::new(),
            qself: None,
            path: runtime_path(hygienic(variant)),
            paren_token: syn::token::Paren(here()),
            elems: [self.syntax].into_iter().collect(),
        });
        Self { syntax, ..self }
    }

    /// This pattern as case `index` of `count`.
    pub fn case(self, index: usize, count: usize) -> Self {
        let variants = case_variants(index, count);
        variants.into_iter().fold(self, Self::inside)
    }

    /// The variable, if the pattern is just `x` or `mut x`.
    pub fn single_binding(&self) -> Option<VarId> {
        match (&self.syntax, &*self.bindings) {
            (Pat::Ident(it), [only]) if it.subpat.is_none() && !only.by_ref => Some(only.var),
            _ => None,
        }
    }

    pub fn has_ref(&self) -> bool {
        self.bindings.iter().any(|binding| binding.by_ref)
    }

    pub fn has_alternatives(&self) -> bool {
        any(&self.syntax, &|pat| matches!(pat, Pat::Or(_)))
    }

    /// Whether `pat`, a part of this pattern, is a binding.
    pub fn is_binding(&self, pat: &Pat) -> bool {
        matches!(pat, Pat::Ident(it) if self.bindings.iter().any(|own| own.ident == it.ident))
    }

    /// The bindings in `pat`, a part of this pattern, that move what they match unless it is `Copy` or
    /// behind a reference. Each binding comes with its path from `pat`.
    pub fn leaves(&self, pat: &Pat) -> Vec<(Ident, Vec<Projection>)> {
        match pat {
            Pat::Ident(it) if it.by_ref.is_none() && self.is_binding(pat) => {
                return vec![(it.ident.clone(), Vec::new())];
            }
            Pat::Reference(_) => return Vec::new(),
            _ => {}
        }
        let mut all = Vec::new();
        for (index, child) in children(pat).into_iter().enumerate() {
            for (ident, path) in self.leaves(child) {
                all.push((
                    ident,
                    projection_to(pat, index).into_iter().chain(path).collect(),
                ));
            }
        }
        all
    }

    pub fn may_move(&self) -> bool {
        !self.leaves(&self.syntax).is_empty()
    }

    /// `pat`, a part of this pattern, once for each alternative that binds, in the order in which
    /// they are tried. `None` if there are too many.
    pub fn alternatives(&self, pat: &Pat) -> Option<Vec<Pat>> {
        if !any(pat, &|it| self.is_binding(it)) {
            return Some(vec![pat.clone()]);
        }
        let is_choice = matches!(pat, Pat::Or(_));
        let mut found = Vec::from_iter((!is_choice).then(|| pat.clone()));
        for (index, child) in children(pat).into_iter().enumerate() {
            let options = self.alternatives(child)?;
            if is_choice {
                found.extend(options);
            } else if any(child, &|it| matches!(it, Pat::Or(_))) {
                let with = |mut whole: Pat, option: &Pat| {
                    *children_mut(&mut whole)[index] = option.clone();
                    whole
                };
                found = (found.iter())
                    .flat_map(|whole| options.iter().map(|option| with(whole.clone(), option)))
                    .take(Self::MAX_ALTERNATIVES + 1)
                    .collect();
            }
            if found.len() > Self::MAX_ALTERNATIVES {
                return None;
            }
        }
        Some(found)
    }

    /// The pattern with only the `kept` bindings. It matches the same values.
    pub fn binding_only(&self, kept: &impl Fn(&Ident) -> bool) -> Pat {
        fn erase(pattern: &Pattern, pat: &mut Pat, kept: &impl Fn(&Ident) -> bool) {
            for child in children_mut(pat) {
                erase(pattern, child, kept);
            }
            if pattern.is_binding(pat)
                && let Pat::Ident(it) = pat
                && !kept(&it.ident)
            {
                *pat = it.subpat.take().map_or(wild(), |(_, test)| *test);
            }
        }
        let mut pat = self.syntax.clone();
        erase(self, &mut pat, kept);
        pat
    }
}

/// The variants, from the inside out, that make case `index` of `count` in a balanced tree.
pub fn case_variants(index: usize, count: usize) -> Vec<&'static str> {
    let half = count / 2;
    match count {
        0 | 1 => Vec::new(),
        _ if index < half => [case_variants(index, half), vec!["Ok"]].concat(),
        _ => [case_variants(index - half, count - half), vec!["Err"]].concat(),
    }
}

/// Whether an arm is a plain `_`.
pub fn takes_all(pattern: &Pattern, guard: &Option<super::Expr>) -> bool {
    matches!(pattern.syntax, Pat::Wild(_)) && guard.is_none()
}
