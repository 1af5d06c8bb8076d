//! Declares the variables of patterns.

use quote::ToTokens;
use syn::{Lit, Pat, Type};

use super::{Parser, Result, cfg};
use crate::model::*;
use crate::tokens::{contains_word, for_each_ident, is_capitalised, is_one_of, last_name, name_of};

pub fn split_type(pat: Pat) -> (Pat, Option<Type>) {
    match pat {
        Pat::Type(it) => (*it.pat, Some(*it.ty)),
        pat => (pat, None),
    }
}

pub fn class_of_reference(is_unique: bool) -> Class {
    match is_unique {
        true => Class::Unique,
        false => Class::Shared,
    }
}

/// `once` are the type parameters bounded by `FnOnce`.
pub fn class_of_type(ty: &Type, once: &[String]) -> Class {
    const SCALARS: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";
    match ty {
        Type::Group(it) => class_of_type(&it.elem, once),
        Type::Reference(it) => class_of_reference(it.mutability.is_some()),
        Type::Tuple(_) => Class::Record,
        Type::Path(it) if SCALARS.split(' ').any(|name| it.path.is_ident(name)) => Class::Scalar,
        _ => {
            const POINTERS: &str = "Arc Cow MutexGuard Pin Rc Ref RefMut";
            let last = match ty {
                Type::Path(it) => last_name(&it.path).map(name_of),
                _ => None,
            };
            let mut class = match last {
                Some(name) if name == "Box" => Class::Boxed,
                Some(name) if is_one_of(POINTERS, &name) => Class::Pointer,
                Some(_) => Class::Record,
                None => Class::Unknown,
            };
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
        syn::Expr::Reference(it) => class_of_reference(it.mutability.is_some()),
        syn::Expr::Struct(_) | syn::Expr::Tuple(_) => Class::Record,
        syn::Expr::Call(it) if contains_word(it.func.to_token_stream(), "Box") => Class::Boxed,
        syn::Expr::Call(it)
            if ["Arc", "Rc"]
                .iter()
                .any(|name| contains_word(it.func.to_token_stream(), name)) =>
        {
            Class::Pointer
        }
        syn::Expr::MethodCall(it) if it.method == "clone" => Class::Pointer,
        syn::Expr::MethodCall(it) if it.method == "spawn" || it.method == "spawn_local" => {
            Class::Spawned
        }
        syn::Expr::Cast(it) => class_of_type(&it.ty, &[]),
        syn::Expr::Lit(it) => match it.lit {
            Lit::Str(_) | Lit::ByteStr(_) | Lit::CStr(_) => Class::Shared,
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

fn resolve_cfg(pat: &mut Pat) -> Result<()> {
    let has_attributes = |pat: &Pat| matches!(pat, Pat::Struct(it) if it.fields.iter().any(|it| !it.attrs.is_empty()));
    if !pattern::any(pat, &has_attributes) {
        return Ok(());
    }
    if let Pat::Struct(it) = pat {
        it.fields = cfg::enabled(it.fields.clone(), |field| Some(&mut field.attrs))?;
    }
    (pattern::children_mut(pat).into_iter()).try_for_each(resolve_cfg)
}

impl Parser {
    /// A pattern that cannot fail, in which a lone name is a binding whatever its case. `class` is
    /// that of the whole value.
    pub fn irrefutable(&mut self, pat: Pat, class: Class, deferred: bool) -> Result<Pattern> {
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

    pub fn pattern(&mut self, pat: Pat) -> Result<Pattern> {
        self.declare_pattern(pat, false)
    }

    /// Records that a pattern which is matched against a shared reference binds shared references. A
    /// `&` or a `mut` in it would change that.
    pub fn bind_through(&mut self, pattern: &Pattern, scrutinee: &Expr) {
        let is_shared = match &scrutinee.without_parens().kind {
            ExprKind::Local(var, _) => self.vars[var.0].class == Class::Shared,
            ExprKind::Operation(it) => {
                matches!(
                    (&it.form, &*it.operands),
                    (Form::Borrow, [(Use::Shared, _)])
                )
            }
            _ => false,
        };
        let resets = |pat: &Pat| match pat {
            Pat::Ident(it) => it.mutability.is_some(),
            _ => matches!(pat, Pat::Reference(_) | Pat::Verbatim(_)),
        };
        if is_shared && !pattern::any(&pattern.syntax, &resets) {
            for binding in &pattern.bindings {
                self.vars[binding.var.0].class = Class::Shared;
            }
        }
    }

    /// A pattern cannot use a local, so a macro in it that is given the name of one is taken to bind that name.
    fn hide_names_in_macros(&mut self, pat: &Pat) {
        let Pat::Macro(it) = pat else {
            return (pattern::children(pat).into_iter())
                .for_each(|it| self.hide_names_in_macros(it));
        };
        for_each_ident(it.mac.tokens.clone(), &mut |name| {
            if name != "self" && self.names.resolve(&name).is_some() {
                self.names.bind(&name, None);
            }
        });
    }

    fn declare_pattern(&mut self, mut syntax: Pat, all_bind: bool) -> Result<Pattern> {
        resolve_cfg(&mut syntax)?;
        // A capitalised name is taken for a constant, unless the input mentions `non_snake_case`. A
        // constant that is taken for a binding is merely copied to a slot; rustc confirms the opposite
        // guess.
        let any_case = self.occurrences.contains_key("non_snake_case")
            && !pattern::any(&syntax, &|pat| matches!(pat, Pat::Or(_)));
        self.hide_names_in_macros(&syntax);
        let (mut bindings, mut constants) = (Vec::new(), Vec::new());
        pattern::for_each_name(&syntax, true, &mut |name, first| {
            let (by_ref, mutable) = (name.by_ref.is_some(), name.mutability.is_some());
            let ident = name.ident.clone();
            let marked = all_bind || by_ref || mutable || name.subpat.is_some();
            if ident == "None" {
            } else if !marked && !any_case && is_capitalised(&ident) {
                constants.push(ident);
            } else if first {
                let class = by_ref.then(|| class_of_reference(mutable));
                let mutable = mutable && !by_ref;
                let var = self.declare(ident.clone(), mutable, class.unwrap_or(Class::Unknown));
                let binding = Binding::new(var, ident, mutable);
                bindings.push(Binding { by_ref, ..binding });
            }
        });
        let mut pattern = Pattern::of(syntax, bindings);
        pattern.constants = constants;
        Ok(pattern)
    }
}
