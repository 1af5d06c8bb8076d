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
    /// The use is a capture by a closure inside.
    pub recaptured: bool,
    /// As written, the place is matched against a pattern, and is behind a dereference or an index.
    is_matched: bool,
    is_indirect: bool,
}

impl PlaceUse<'_> {
    pub fn is_matched(&self) -> bool {
        self.is_matched
    }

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

/// The uses in `expr`, in the order of rustc's captures, of the variables before `first_var`.
pub fn uses_of_outer(expr: &Expr, first_var: VarId) -> Vec<PlaceUse<'_>> {
    let mut uses = uses_of(expr, Use::Value);
    uses.retain(|it| it.var < first_var);
    uses
}

/// The uses of all variables in `expr`, which is itself used as `how`.
pub fn uses_of(expr: &Expr, how: Use) -> Vec<PlaceUse<'_>> {
    let mut uses = Vec::new();
    collect(expr, how, &mut uses);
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
            recaptured: false,
            is_matched: false,
            is_indirect: false,
        }));
    }
    if let Kind::Assign(place, value) | Kind::Compound(place, _, value) = &expr.kind {
        collect(place, Use::Write, uses);
        return collect(value, Use::Value, uses);
    }
    if !expr.is_place() {
        let start = uses.len();
        expr.kind
            .for_each_child(&mut |how, child| collect(child, how, uses));
        // A closure inside uses what it captures in the way that it captures it.
        let (is_move, whole) = match &expr.kind {
            Kind::Closure(it) if it.is_move => (true, false),
            Kind::Suspending(it) => (it.is_move, true),
            _ => return,
        };
        for it in &mut uses[start..] {
            let moved = is_move || it.is_whole() && it.how == Use::Value;
            it.how = if moved { Use::Value } else { Use::Shared };
            (it.direct, it.recaptured) = (true, true);
            it.fields.retain(|_| !whole);
        }
        return;
    }
    let (mut at, mut fields, mut direct, mut indices) = (expr, Vec::new(), true, Vec::new());
    loop {
        at = match &at.kind {
            Kind::Paren(base) => base,
            Kind::Field(base, member) => {
                fields.insert(0, member.clone());
                base
            }
            Kind::Deref(base) | Kind::Index(base, _) => {
                if let Kind::Index(_, index) = &at.kind {
                    indices.push(index);
                }
                (fields, direct) = (Vec::new(), false);
                base
            }
            Kind::Local(var, _) => {
                break uses.push(PlaceUse {
                    var: *var,
                    fields,
                    how,
                    expr: Some(expr),
                    direct,
                    recaptured: false,
                    is_matched: how == Use::Matched,
                    is_indirect: !direct,
                });
            }
            _ => break collect(at, Use::Value, uses),
        };
    }
    for index in indices.into_iter().rev() {
        collect(index, Use::Value, uses);
    }
}

/// The patterns in `body` that a place is matched against. The base of a struct literal has none.
pub fn patterns_on<'a>(body: &'a Expr, matched: &PlaceUse) -> Vec<&'a Pattern> {
    fn search<'a>(expr: &'a Expr, place: ExprId, found: &mut Vec<&'a Pattern>) {
        let is_it = |scrutinee: &Expr| scrutinee.without_parens().id == place;
        let block = match &expr.kind {
            Kind::Block(it) => Some(&it.block),
            Kind::If(it) => Some(&it.then),
            Kind::Loop(it) => Some(&it.body),
            _ => None,
        };
        let statements = block.iter().flat_map(|block| &block.stmts);
        found.extend(statements.filter_map(|stmt| match stmt {
            Stmt::Let(it) if it.init.as_ref().is_some_and(is_it) => Some(&it.pattern),
            _ => None,
        }));
        match &expr.kind {
            Kind::Let(pattern, scrutinee) if is_it(scrutinee) => found.push(pattern),
            Kind::Match(it) if is_it(&it.scrutinee) => {
                found.extend(it.arms.iter().map(|arm| &arm.pattern));
            }
            kind => kind.for_each_child(&mut |_, child| search(child, place, found)),
        }
    }
    let mut found = Vec::new();
    if let Some(place) = matched.expr.filter(|_| matched.is_matched) {
        search(body, place.without_parens().id, &mut found);
    }
    found
}

/// Whether a closure with this `body` may capture less than all of a place that it matches. It
/// captures all of an enum, and all of a pointer through which it reads.
pub fn splits(body: &Expr, matched: &PlaceUse) -> bool {
    let takes_all = |pattern: &&Pattern| {
        pattern.is_total()
            || pattern.is_variant()
            || matched.is_indirect && !pattern.bindings.is_empty()
    };
    matched.is_matched
        && match &*patterns_on(body, matched) {
            [] => !matched.is_indirect,
            patterns => !patterns.iter().any(takes_all),
        }
}
