//! Calls whose receiver is moved or borrowed, depending on its type.
//!
//! ```text
//! x.finish(n)    x_.via((), |mut this_, mut call_, never_| {
//!                    call_ = |(), (arg0,)| { let _ = &this_; this_.0.finish(arg0) };
//!                    match never_ {}
//!                }).with((n,))
//! ```
//!
//! The inner closure may capture nothing but the stand-in. An argument stays inside it if it needs
//! only handles, which are passed in. Otherwise it is evaluated outside and passed as a parameter.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Member;

use super::place::{Place, Root};
use super::{Access, Cx, Lowerer, Spill, numbered};
use crate::analyse::{Constant, by_variable, constant, is_trivial, uses_of_outer};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, for_each_ident, name_of};

/// A replay has a branch for each combination of these moves, so their number is kept small.
const MAX_FIELD_SITES: usize = 4;

/// A struct or a tuple with just these fields, and the items that it needs.
pub fn mirror(fields: &[(&Member, TokenStream)], attributes: TokenStream) -> Option<TokenStream> {
    let index = |member: &Member| match member {
        Member::Unnamed(it) => Some(it.index as usize),
        Member::Named(_) => None,
    };
    let (members, values): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
    if members.iter().all(|member| index(member).is_none()) {
        let types = numbered("T", members.len());
        return Some(code!({
            #attributes struct Only<#(#types),*> { #(#members: #types),* }
            Only { #(#members: #values),* }
        }));
    }
    let indices = members
        .iter()
        .map(|member| index(member).filter(|index| *index < 64))
        .collect::<Option<Vec<_>>>()?;
    let element = |at| {
        indices
            .iter()
            .position(|index| *index == at)
            .map_or(code!(()), |found| values[found].clone())
    };
    let elements = (0..=*indices.iter().max()?).map(element);
    Some(code!((#(#elements,)*)))
}

fn first_var_of(closure: &Expr) -> Option<(VarId, bool)> {
    match &closure.kind {
        Kind::Closure(it) => Some((it.first_var, it.is_move)),
        Kind::Suspending(it) => Some((it.body.first_var, it.is_move)),
        _ => None,
    }
}

/// A native local that a closure argument captures: as a handle, or by value.
struct Native {
    var: VarId,
    moved: bool,
}

impl Lowerer<'_, '_> {
    pub(super) fn has_room_for_fields(&self, slot: SlotId) -> bool {
        let parts = self.machine.slots[slot.0].parts.iter();
        parts
            .filter(|part| matches!(part.how, Moved::Fields(..)))
            .count()
            < MAX_FIELD_SITES
    }

    /// The flag for moving these fields of a slot, if there can be one.
    pub(super) fn fields_flag(&mut self, root: &Root, members: Vec<Vec<Member>>) -> Option<Ident> {
        let same = |own: &[Vec<Member>]| {
            own.iter()
                .map(|path| steps(path))
                .eq(members.iter().map(|path| steps(path)))
        };
        let known = self.machine.slots[root.slot.0]
            .parts
            .iter()
            .find_map(|part| match &part.how {
                Moved::Fields(flag, own) if same(own) => Some(flag.clone()),
                _ => None,
            });
        if known.is_some() || !self.has_room_for_fields(root.slot) {
            return known;
        }
        let flag = self.flag(root.slot);
        let whole = Root {
            path: Vec::new(),
            ..root.clone()
        };
        self.add_part(
            &whole,
            Vec::new(),
            false,
            Moved::Fields(flag.clone(), members),
        );
        Some(flag)
    }

    /// Whether `arg` means the same inside a closure that is given only handles.
    fn needs_only_handles(&self, arg: &Expr, cx: Cx) -> bool {
        // Outside a function's body, the name of a callee may be that of a local.
        let may_be_local = |inner: &Expr| matches!(&inner.kind, Kind::Call(call) if matches!(&call.callee, Callee::Function(Expr { kind: Kind::Atom(path, _), .. }) if path.clone().into_iter().count() == 1));
        if self.shared.stands_alone && arg.any(&may_be_local) {
            return false;
        }
        if first_var_of(arg).is_some() {
            return self.captures_only_slots(arg);
        }
        let own = match &arg.kind {
            Kind::Local(var, _) => !self.is_native(*var),
            Kind::Operation(it) => {
                matches!(
                    it.form,
                    Form::Plain
                        | Form::Compare
                        | Form::Operator
                        | Form::Aggregate
                        | Form::Array
                        | Form::Repeat
                        | Form::Struct(..)
                        | Form::Borrow
                        | Form::Panic
                ) && it.operands.iter().all(|(how, _)| *how != Use::Receiver)
            }
            Kind::Jump(_)
            | Kind::Macro(_)
            | Kind::Assign(..)
            | Kind::Block(_)
            | Kind::If(_)
            | Kind::Loop(_) => false,
            _ => true,
        };
        let mut fine = own && !arg.suspends;
        let scoped = matches!(arg.kind, Kind::Scoped(_));
        let cx = if scoped {
            cx.before_suspension(true)
        } else {
            cx
        };
        arg.kind.for_each_child(&mut |how, child| {
            let root = child.root().0;
            let is_temporary = how != Use::Value && !matches!(root.kind, Kind::Local(..) | Kind::Atom(_, Atom::Item));
            let ends_early = is_temporary && cx.spill == Spill::No && constant(root) != Constant::Plain;
            let is_path = matches!(&arg.kind, Kind::Call(call) if std::ptr::eq(call.callee.expr(), child) && !matches!(call.callee, Callee::Method(..)))
                && matches!(child.kind, Kind::Atom(..));
            fine = fine && (is_path || !ends_early) && self.needs_only_handles(child, cx);
        });
        fine
    }

    /// The native locals that a closure literal captures, if they can be passed in.
    fn natives_of(&self, closure: &Expr) -> Option<Vec<Native>> {
        let (first_var, is_move) = first_var_of(closure)?;
        let names_unseen = |expr: &Expr| match &expr.kind {
            Kind::Macro(it) => {
                !it.hidden.is_empty()
                    || it.mentions.iter().any(|it| {
                        self.var(it.var).is_self() && !it.formatted
                            || it.labels && it.var < first_var && self.is_native(it.var)
                    })
            }
            _ => false,
        };
        if closure.any(&names_unseen) {
            return None;
        }
        let body = match &closure.kind {
            Kind::Closure(it) => &it.body,
            _ => closure,
        };
        let uses = by_variable(uses_of_outer(body, first_var));
        let natives = uses
            .into_iter()
            .filter(|(var, _)| self.is_native(*var))
            .map(|(var, uses)| {
                let whole = self.var(var).owns_nothing()
                    || uses
                        .iter()
                        .any(|it| it.fields.is_empty() && it.how != Use::Matched);
                (whole || !is_move).then_some(Native {
                    var,
                    moved: is_move,
                })
            });
        natives.collect()
    }

    /// Which arguments stay inside the closure, and the native locals that they capture.
    fn split_arguments(
        &self,
        args: &[Expr],
        waits: bool,
        cx: Cx,
    ) -> Option<(Vec<bool>, Vec<Native>)> {
        let all_inside = !waits
            && args
                .iter()
                .all(|arg| arg.has_params() || self.needs_only_handles(arg, cx));
        let (mut inside, mut natives) = (Vec::new(), Vec::<Native>::new());
        for (index, arg) in args.iter().enumerate() {
            inside.push(all_inside || arg.has_params());
            let Some((first_var, is_move)) = first_var_of(arg).filter(|_| arg.has_params()) else {
                continue;
            };
            // The closure is made later than it was written, and its natives are passed earlier.
            let own: HashSet<_> = uses_of_outer(arg, first_var)
                .iter()
                .map(|it| it.var)
                .collect();
            let shares = |other: &Expr| {
                other.any(&|it| matches!(it.kind, Kind::Local(var, _) if own.contains(&var) && (self.var(var).mutable || self.is_native(var))))
            };
            let others = || args.iter().enumerate().filter(|(at, _)| *at != index);
            if is_move
                && !own.is_empty()
                && others().any(|(at, other)| shares(other) || at > index && other.suspends)
            {
                return None;
            }
            for native in self.natives_of(arg)? {
                if natives.iter().all(|known| known.var != native.var) {
                    natives.push(native);
                }
            }
        }
        Some((inside, natives))
    }

    /// What stands for these fields of a slot. `route` is the method that looks into a `Box`.
    pub(super) fn stand_in_for(
        &mut self,
        root: &Root,
        members: &[Member],
        flag: Option<Ident>,
        route: TokenStream,
    ) -> Option<TokenStream> {
        let handle = &root.handle;
        if members.is_empty() {
            return Some(handle.clone());
        }
        let mirror = members
            .iter()
            .rev()
            .try_fold(code!(part), |inner, member| {
                mirror(&[(member, inner)], TokenStream::new())
            })?;
        let flag = flag.or_else(|| self.fields_flag(root, vec![members.to_vec()]))?;
        Some(
            code!(#handle.contents().#route()#(.field(|it| &raw const it.#members))*.receiver(#flag, |part| #mirror)),
        )
    }

    /// `body` as a closure over the stand-in `this_`, which takes `params`. It is given the handles
    /// that it names, and the `values` that `patterns` bind.
    pub(super) fn via(
        &self,
        start: TokenStream,
        (mut values, mut patterns): (Vec<TokenStream>, Vec<TokenStream>),
        params: TokenStream,
        body: TokenStream,
    ) -> TokenStream {
        let mut seen = HashSet::new();
        for_each_ident(body.clone(), &mut |ident| {
            let name = ident.to_string();
            if let Some(handle) = self.handles.get(&name).filter(|_| seen.insert(name)) {
                values.push(quote!(#handle));
                patterns.push(code!(mut #handle));
            }
        });
        code! {
            #start.via((#(#values,)*), |mut this_, mut call_, never_| {
                call_ = |(#(#patterns,)*), (#params)| {
                    let _ = &this_;
                    #body
                };
                match never_ {}
            })
        }
    }

    /// Whether a closure literal captures nothing but slots.
    pub(super) fn captures_only_slots(&self, closure: &Expr) -> bool {
        self.natives_of(closure)
            .is_some_and(|natives| natives.is_empty())
    }

    /// Lowers the call through a stand-in, unless it is known not to move the receiver.
    pub(super) fn through_stand_in(
        &mut self,
        expr: &Expr,
        call: &Call,
        receiver: &Place,
        name: &TokenStream,
        is_held: bool,
        cx: Cx,
    ) -> Option<TokenStream> {
        let root = receiver
            .root
            .as_ref()
            .filter(|_| !self.shared.liveness.later(call.callee.expr()).overlaps)?;
        let (inside, natives) = self.split_arguments(&call.args, is_held, cx)?;
        let field = |step: &Projection| match step {
            Projection::Field(member) => Some(member.clone()),
            Projection::Deref => None,
        };
        let members = root.path.iter().map(field).collect::<Option<Vec<_>>>()?;
        let (start, this) = (
            self.stand_in_for(root, &members, None, code!(route))?,
            code!(this_.0 #(.#members)*),
        );
        let (mut env, mut patterns) = (Vec::new(), Vec::new());
        let params = numbered("arg", call.args.len() + 1);
        let was_inside = std::mem::replace(&mut self.in_stand_in, true);
        for Native { var, moved } in &natives {
            let ident = &self.var(*var).ident;
            if *moved {
                env.push(quote!(#ident));
                patterns.push(code!(mut #ident));
            } else {
                let handle = self.fresh(&name_of(ident), ident.span());
                self.access
                    .insert(*var, Access::Borrowed(handle.clone(), TokenStream::new()));
                env.push(code!(__rt::view(&raw const #ident)));
                patterns.push(code!(mut #handle));
            }
        }
        let mut args: Vec<_> = (call.args.iter().zip(&inside).zip(&params))
            .map(|((arg, inside), param)| {
                if *inside {
                    self.value(arg, cx)
                } else {
                    code!(#param)
                }
            })
            .collect();
        self.in_stand_in = was_inside;
        natives
            .iter()
            .for_each(|native| drop(self.access.remove(&native.var)));

        let outside: Vec<_> = call
            .args
            .iter()
            .zip(&inside)
            .filter(|(_, inside)| !**inside)
            .map(|(arg, _)| arg)
            .collect();
        let mut names: Vec<_> = params
            .iter()
            .zip(&inside)
            .filter(|(_, inside)| !**inside)
            .map(|(name, _)| name)
            .collect();
        if let Some(last) = params.last().filter(|_| call.marker.is_some()) {
            names.push(last);
            args.push(code!(#last));
        }

        let mut check = TokenStream::new();
        if !is_held && !outside.iter().all(|arg| is_trivial(arg)) {
            check = Self::quiet_derefs(&this, expr.span);
        }
        let invocation = match call.callee {
            Callee::Method(..) => quote_spanned!(expr.span=> #this #name(#(#args),*)),
            _ => quote_spanned!(expr.span=> (#this)(#(#args),*)),
        };
        let mut bound = self.via(
            start,
            (env, patterns),
            code!(#(#names,)*),
            code!(#check #invocation),
        );
        if is_held {
            self.machine.pinned = true;
            bound = self.keep(bound);
        }
        // The type of a call that is kept in a slot mentions the lifetimes of its arguments.
        let spill = if is_held && cx.spill == Spill::No {
            Spill::Order
        } else {
            cx.spill
        };
        let mut values = self.arguments_after(&outside, is_held, Cx { spill, ..cx });
        values.extend(call.marker.map(|_| code!(frame_.cont())));
        Some(quote_spanned!(expr.span=> #bound.with((#(#values,)*))))
    }
}
