//! How a piece of code uses the variables declared outside it.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Member;

use crate::model::*;

pub struct PlaceUse<'a> {
    pub var: VarId,
    /// The fields that lead from the variable to the place, up to any dereference or index.
    pub fields: Vec<Member>,
    pub how: Use,
    /// The place as written. `None` for a name in a macro's tokens.
    pub expr: Option<&'a Expr>,
    /// The place is exactly what `fields` leads to.
    pub direct: bool,
}

impl PlaceUse<'_> {
    pub fn path(&self) -> Vec<Step> {
        self.fields.iter().map(Step::field).collect()
    }

    /// The place is the variable itself.
    pub fn is_whole(&self) -> bool {
        self.direct && self.fields.is_empty()
    }

    pub fn field_tokens(&self) -> TokenStream {
        let fields = &self.fields;
        quote!(#(.#fields)*)
    }
}

/// The uses in `expr`, in order, of the variables before `first_var`.
pub fn uses_of_outer(expr: &Expr, first_var: VarId) -> Vec<PlaceUse<'_>> {
    let mut uses = Vec::new();
    collect(expr, Use::Value, &mut uses);
    uses.retain(|it| it.var < first_var);
    uses
}

/// The uses of each variable together, in the order of their first.
pub fn by_variable(uses: Vec<PlaceUse<'_>>) -> Vec<(VarId, Vec<PlaceUse<'_>>)> {
    let (mut groups, mut index) = (Vec::new(), HashMap::new());
    for it in uses {
        let at = *index.entry(it.var).or_insert(groups.len());
        if at == groups.len() {
            groups.push((it.var, Vec::new()));
        }
        groups[at].1.push(it);
    }
    groups
}

fn collect<'a>(expr: &'a Expr, how: Use, uses: &mut Vec<PlaceUse<'a>>) {
    if let Kind::Macro(it) = &expr.kind {
        let mentions = it.mentions.iter().filter(|mention| !mention.labels);
        uses.extend(mentions.map(|mention| PlaceUse {
            var: mention.var,
            fields: mention.fields.clone(),
            how: Use::Shared,
            expr: None,
            direct: true,
        }));
    }
    if !expr.is_place() {
        let start = uses.len();
        expr.kind
            .for_each_child(&mut |how, child| collect(child, how, uses));
        // A closure inside uses what it captures in the way that it captures it.
        let (is_move, whole) = match &expr.kind {
            Kind::Closure(it) => (it.is_move, it.is_move),
            Kind::Suspending(it) => (it.is_move, true),
            _ => return,
        };
        for it in uses[start..].iter_mut().filter(|_| whole) {
            let moved = is_move || it.is_whole() && it.how == Use::Value;
            it.how = if moved { Use::Value } else { Use::Shared };
            (it.fields, it.direct) = (Vec::new(), true);
        }
        return;
    }
    let (mut at, mut fields, mut direct) = (expr, Vec::new(), true);
    loop {
        at = match &at.kind {
            Kind::Paren(base) => base,
            Kind::Field(base, member) => {
                fields.insert(0, member.clone());
                base
            }
            Kind::Deref(base) | Kind::Index(base, _) => {
                if let Kind::Index(_, index) = &at.kind {
                    collect(index, Use::Value, uses);
                }
                (fields, direct) = (Vec::new(), false);
                base
            }
            Kind::Local(var, _) => {
                return uses.push(PlaceUse {
                    var: *var,
                    fields,
                    how,
                    expr: Some(expr),
                    direct,
                });
            }
            _ => return collect(at, Use::Value, uses),
        };
    }
}
