//! How a piece of code uses variables.

use std::collections::HashMap;

use syn::Member;

use super::methods;
use crate::model::*;

pub struct PlaceUse {
    pub var: VarId,
    /// The fields that lead from the variable to the place, up to any dereference or index.
    pub fields: Vec<Member>,
    pub how: Use,
    /// The place is exactly what `fields` leads to.
    pub direct: bool,
    /// The place as written, or `None` for a name that a macro is given.
    pub id: Option<ExprId>,
    /// The definition of a macro names the variable.
    pub is_hidden: bool,
}

impl PlaceUse {
    pub fn path(&self) -> Vec<Projection> {
        self.fields.iter().map(Projection::field).collect()
    }

    /// The place is the variable itself.
    pub fn is_whole(&self) -> bool {
        self.direct && self.fields.is_empty()
    }

    /// The whole variable is moved or copied.
    pub fn is_value(&self) -> bool {
        self.is_whole() && self.how == Use::Value
    }
}

/// The uses of all variables in `expr`, which is itself used as `how`. A receiver counts as a value
/// or as borrowed where the name of the method says so.
pub fn uses_of(expr: &Expr, how: Use) -> Vec<PlaceUse> {
    let mut uses = Vec::new();
    collect(expr, how, &mut uses);
    uses
}

/// Whether `expr` may use `var`.
pub fn mentions(expr: &Expr, var: VarId) -> bool {
    expr.any(&|it| match &it.kind {
        ExprKind::Local(own, _) => *own == var,
        ExprKind::Macro(it) => {
            it.hidden.contains(&var) || it.mentions.iter().any(|it| it.var == var)
        }
        _ => false,
    })
}

/// Groups the uses by variable, in the order of each variable's first use.
pub fn by_variable(uses: impl IntoIterator<Item = PlaceUse>) -> Vec<(VarId, Vec<PlaceUse>)> {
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

fn collect(expr: &Expr, how: Use, uses: &mut Vec<PlaceUse>) {
    if expr.is_place() {
        return collect_place(expr, how, uses);
    }
    let (start, mut receiver) = (uses.len(), Use::Receiver);
    match &expr.kind {
        ExprKind::Macro(it) if it.meaning.is_none() => {
            let by_name = |var, fields, is_hidden| PlaceUse {
                var,
                fields,
                how: Use::Shared,
                direct: true,
                id: None,
                is_hidden,
            };
            let named = it.mentions.iter().filter(|mention| !mention.labels);
            uses.extend(named.map(|it| by_name(it.var, it.fields.clone(), false)));
            uses.extend(it.hidden.iter().map(|var| by_name(*var, Vec::new(), true)));
        }
        ExprKind::Call(it) if let Callee::Method(_, method) = &it.callee => {
            if methods::borrows(method) {
                receiver = Use::Shared;
            } else if methods::consumes(method) {
                receiver = Use::Consumed;
            }
        }
        _ => {}
    }
    expr.kind.for_each_child(&mut |how, child| {
        let how = if how == Use::Receiver { receiver } else { how };
        collect(child, how, uses)
    });
    // A `move` closure inside uses by value what it captures.
    let closure = match &expr.kind {
        ExprKind::Closure(it) if it.is_move => None,
        ExprKind::Suspending(it) if it.is_move => Some(it),
        _ => return,
    };
    for it in &mut uses[start..] {
        (it.how, it.direct) = (Use::Value, true);
        it.id.get_or_insert_default();
        if closure.is_some_and(|closure| !closure.taken_by_field.contains(&it.var)) {
            it.fields.clear();
        }
    }
}

fn collect_place(place: &Expr, how: Use, uses: &mut Vec<PlaceUse>) {
    let (mut fields, mut direct, mut indices) = (Vec::new(), true, Vec::new());
    for prefix in place.prefixes() {
        match &prefix.without_parens().kind {
            ExprKind::Field(_, member) if direct => fields.push(member.clone()),
            ExprKind::Deref(_) => direct = false,
            ExprKind::Index(_, index) => {
                direct = false;
                indices.push(index);
            }
            _ => {}
        }
    }
    match place.root_var() {
        Some(var) => uses.push(PlaceUse {
            var,
            fields,
            how,
            direct,
            id: Some(place.without_parens().id),
            is_hidden: false,
        }),
        None => collect(place.root(), Use::Value, uses),
    }
    for index in indices {
        collect(index, Use::Value, uses);
    }
}
