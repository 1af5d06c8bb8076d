//! The signature that a suspending function of the runtime would have under `#[suspend]`.
//!
//! ```text
//! fn wait<'c, 's, T: 'c>(&'s self, cont: Cont<'c, (&'s (),)>) -> Outcome<'c, &'s T>
//! fn wait<T>(&self) -> &T
//! ```

use std::mem::take;

use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, GenericParam, Lifetime, PathArguments, ReceiverKind, ReturnType};
use syn::{Signature, Type, TypeParamBound, WherePredicate};

/// Removes the hidden parameter, its lifetimes and the `Outcome`. It gives `None` if one is missing.
pub fn narrow(sig: &mut Signature) -> Option<()> {
    let mut lifetimes = ContLifetimes(Vec::new());
    lifetimes.visit_fn_arg(sig.inputs.last()?);
    sig.inputs.pop();
    let ReturnType::Type(arrow, outcome) = &sig.output else {
        return None;
    };
    let Type::Path(outcome) = &**outcome else {
        return None;
    };
    let PathArguments::AngleBracketed(types) = &outcome.path.segments.last()?.arguments else {
        return None;
    };
    let GenericArgument::Type(result) = types.args.last()? else {
        return None;
    };
    sig.output = ReturnType::Type(*arrow, Box::new(result.clone()));
    lifetimes.visit_signature_mut(sig);
    Some(())
}

/// Collects the lifetimes of the hidden parameter, and then erases them.
struct ContLifetimes(Vec<Lifetime>);

impl Visit<'_> for ContLifetimes {
    fn visit_lifetime(&mut self, it: &Lifetime) {
        self.0.push(it.clone());
    }
}

fn retain<T, P: Default>(list: &mut Punctuated<T, P>, keeps: impl FnMut(&T) -> bool) {
    *list = take(list).into_iter().filter(keeps).collect();
}

impl ContLifetimes {
    fn erase_from<P: Default>(&self, bounds: &mut Punctuated<TypeParamBound, P>) {
        retain(
            bounds,
            |bound| !matches!(bound, TypeParamBound::Lifetime(it) if self.0.contains(it)),
        );
    }
}

impl VisitMut for ContLifetimes {
    fn visit_generics_mut(&mut self, generics: &mut syn::Generics) {
        retain(
            &mut generics.params,
            |param| !matches!(param, GenericParam::Lifetime(it) if self.0.contains(&it.lifetime)),
        );
        for param in &mut generics.params {
            match param {
                GenericParam::Lifetime(it) => retain(&mut it.bounds, |it| !self.0.contains(it)),
                GenericParam::Type(it) => self.erase_from(&mut it.bounds),
                GenericParam::Const(_) => {}
            }
        }
        if let Some(clause) = &mut generics.where_clause {
            for predicate in &mut clause.predicates {
                if let WherePredicate::Type(it) = predicate {
                    self.erase_from(&mut it.bounds);
                }
            }
            retain(
                &mut clause.predicates,
                |predicate| !matches!(predicate, WherePredicate::Type(it) if it.bounds.is_empty()),
            );
        }
    }

    fn visit_receiver_mut(&mut self, it: &mut syn::Receiver) {
        if let ReceiverKind::Reference(_, lifetime, _) = &mut it.kind {
            lifetime.take_if(|it| self.0.contains(it));
        }
    }

    fn visit_type_reference_mut(&mut self, it: &mut syn::TypeReference) {
        it.lifetime.take_if(|it| self.0.contains(it));
        visit_mut::visit_type_reference_mut(self, it);
    }

    fn visit_type_impl_trait_mut(&mut self, it: &mut syn::TypeImplTrait) {
        self.erase_from(&mut it.bounds);
        visit_mut::visit_type_impl_trait_mut(self, it);
    }
}
