//! Declares the variables of patterns.

use quote::ToTokens;
use syn::{Lit, Pat, Type};

use super::{Parser, Result, cfg};
use crate::model::*;
use crate::tokens::{for_each_ident, is_capitalised};

pub fn split_type(pat: Pat) -> (Pat, Option<Type>) {
    match pat {
        Pat::Type(it) => (*it.pat, Some(*it.ty)),
        pat => (pat, None),
    }
}

/// `once` are the type parameters bounded by `FnOnce`.
pub fn class_of_type(ty: &Type, once: &[String]) -> Class {
    const SCALARS: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";
    match ty {
        Type::Group(it) => class_of_type(&it.elem, once),
        Type::Reference(_) => Class::Reference,
        Type::Path(it) if SCALARS.split(' ').any(|name| it.path.is_ident(name)) => Class::Scalar,
        _ => {
            let mut class = Class::Unknown;
            for_each_ident(ty.to_token_stream(), &mut |ident| {
                if ident == "FnOnce" || once.iter().any(|name| ident == name) {
                    class = Class::CalledOnce;
                }
            });
            class
        }
    }
}

pub fn class_of_value(value: &syn::Expr) -> Class {
    match value {
        syn::Expr::Group(it) => class_of_value(&it.expr),
        syn::Expr::Reference(_) => Class::Reference,
        syn::Expr::Closure(_) => Class::Closure,
        syn::Expr::Cast(it) => class_of_type(&it.ty, &[]),
        syn::Expr::Lit(it) => match it.lit {
            Lit::Str(_) | Lit::ByteStr(_) | Lit::CStr(_) => Class::Reference,
            _ => Class::Scalar,
        },
        _ => Class::Unknown,
    }
}

/// The class of the values that a `for` loop takes from `iterable`.
pub fn class_of_items(iterable: &syn::Expr) -> Class {
    match iterable {
        syn::Expr::Range(it) => it.start.as_deref().map_or(Class::Unknown, class_of_value),
        _ => Class::Unknown,
    }
}

impl Parser {
    /// A pattern that cannot fail, in which a lone name is a binding whatever its case. `class` is
    /// that of the whole value.
    pub(super) fn irrefutable(
        &mut self,
        pat: Pat,
        class: Class,
        deferred: bool,
    ) -> Result<Pattern> {
        let lone = matches!(pat, Pat::Ident(_));
        let pattern = self.declare_pattern(pat, lone)?;
        for binding in &pattern.bindings {
            let var = &mut self.vars[binding.var.0];
            (var.mutable, var.deferred) = (var.mutable || deferred, deferred);
        }
        if let Some(var) = pattern.single_binding() {
            self.vars[var.0].class = class;
        }
        Ok(pattern)
    }

    pub(super) fn pattern(&mut self, pat: Pat) -> Result<Pattern> {
        self.declare_pattern(pat, false)
    }

    fn declare_pattern(&mut self, mut syntax: Pat, all_bind: bool) -> Result<Pattern> {
        if let Pat::Struct(it) = &mut syntax {
            let fields = cfg::enabled(it.fields.clone(), |field| Some(&mut field.attrs))?;
            it.fields = fields.into_iter().collect();
        }
        // Bindings are written in snake case unless the body allows otherwise. A constant that is
        // taken for a binding is merely copied to a slot; rustc confirms the opposite guess.
        let any_case = self.occurrences.contains_key("non_snake_case")
            && !Pattern {
                syntax: syntax.clone(),
                bindings: Vec::new(),
                constants: Vec::new(),
            }
            .any(|pat| matches!(pat, Pat::Or(_)));
        let (mut bindings, mut constants) = (Vec::new(), Vec::new());
        Pattern::for_each_name(&syntax, true, &mut |name, first| {
            let (by_ref, mutable) = (name.by_ref.is_some(), name.mutability.is_some());
            let ident = name.ident.clone();
            let marked = all_bind || by_ref || mutable || name.subpat.is_some();
            if ident == "None" {
            } else if !marked && !any_case && is_capitalised(&ident) {
                constants.push(ident);
            } else if first {
                let class = if by_ref {
                    Class::Reference
                } else {
                    Class::Unknown
                };
                let mutable = mutable && !by_ref;
                let var = self.declare(ident.clone(), mutable, class);
                bindings.push(Binding {
                    var,
                    ident,
                    by_ref,
                    mutable,
                });
            }
        });
        Ok(Pattern {
            syntax,
            bindings,
            constants,
        })
    }
}
