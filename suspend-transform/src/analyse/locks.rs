//! Which values may be lock guards, so that rustc is asked about their types. Missing one loses only a warning.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{GenericArgument, PathArguments, Type};

use super::methods::{is_like, only_reads};
use crate::model::*;
use crate::tokens::{for_each_ident, is_one_of, is_word, name_of};

/// Well-known types that are not guards, and whose functions give none.
const PLAIN: &str = "Arc BTreeMap BTreeSet Bytes BytesMut Cell Cow Duration HashMap HashSet Instant \
                     Job PathBuf Range Rc RefCell Scope String Suspending Vec VecDeque bool char f32 \
                     f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

/// The span of the receiver, if `expr` is `x.lock()` or one of its kin. It may be unwrapped, and with
/// `unwrapped` it must be.
pub fn takes_lock(expr: &Expr, unwrapped: bool) -> Option<Span> {
    match &expr.without_parens().kind {
        ExprKind::Operation(it) if matches!(it.form, Form::Try) => {
            takes_lock(&it.operands[0].1, false)
        }
        ExprKind::Call(call)
            if let (Callee::Method(receiver, method), None) = (&call.callee, call.marker) =>
        {
            if is_like(method, "expect map_err unwrap unwrap_or_else") {
                return takes_lock(receiver, false);
            }
            let locks = "enter entered lock read write try_lock try_read try_write";
            (!unwrapped && call.args.is_empty() && is_like(method, locks)).then_some(receiver.span)
        }
        _ => None,
    }
}

/// Whether the method may take a guard by value.
pub fn releases(method: &Method) -> bool {
    super::methods::consumes(method) || is_like(method, "exit release unlock")
}

/// Whether a value of this type may be a guard, or an `Option`, `Result` or `Box` of one.
pub fn may_name_guard(ty: &Type) -> bool {
    let last = match ty {
        Type::Group(it) => return may_name_guard(&it.elem),
        Type::Paren(it) => return may_name_guard(&it.elem),
        Type::Path(it) if let Some(last) = it.path.segments.last() => last,
        _ => return matches!(ty, Type::Infer(_) | Type::Macro(_)),
    };
    let name = name_of(&last.ident);
    match &last.arguments {
        PathArguments::AngleBracketed(it)
            if is_one_of("Box Option Result", &name)
                && let Some(GenericArgument::Type(inner)) = it.args.first() =>
        {
            may_name_guard(inner)
        }
        // A single letter is a type parameter.
        _ => name.len() > 1 && !is_one_of(PLAIN, &name),
    }
}

/// Whether `ty` names only well-known types that are not guards.
pub fn is_plain_throughout(ty: &Type) -> bool {
    let mut is_plain = true;
    for_each_ident(ty.to_token_stream(), &mut |name| {
        let name = name_of(&name);
        is_plain &= is_one_of(PLAIN, &name) || is_one_of("Box Option Result", &name);
    });
    is_plain
}

/// Whether `value` may be a guard, or have one that a pattern can move out.
pub fn may_give_guard(value: &Expr, vars: &[Var]) -> bool {
    let inner = |it: &Expr| may_give_guard(it, vars);
    let mut may = false;
    value.for_each_result(&mut |result| {
        may |= match &result.kind {
            ExprKind::Local(var, _) => !vars[var.0].owns_nothing() && !vars[var.0].has_no_guard,
            ExprKind::Call(call) => match &call.callee {
                Callee::Constructor(_) => call.args.iter().any(inner),
                Callee::Function(path) => !is_of_plain_type(path) && !is_spawn(path),
                Callee::Method(receiver, method) if is_like(method, "expect unwrap") => {
                    inner(receiver)
                }
                Callee::Method(_, method) => {
                    let names = "chars into_bytes into_iter iter iter_mut launch lines parse spawn";
                    !only_reads(method) && !is_like(method, names)
                }
                _ => true,
            },
            ExprKind::Operation(it) => match it.form {
                Form::Try | Form::Aggregate | Form::Plain => {
                    !matches!(it.template, Template::Macro(_))
                        && it.operands.iter().any(|(_, it)| inner(it))
                }
                _ => false,
            },
            ExprKind::Macro(it) => match &it.meaning {
                Some((meaning, _)) => inner(meaning),
                None => !it.self_contained && !it.diverges,
            },
            ExprKind::Field(base, _) | ExprKind::Deref(base) => inner(base),
            kind => matches!(
                kind,
                ExprKind::Await(_) | ExprKind::Loop(_) | ExprKind::Op(_)
            ),
        }
    });
    may
}

/// Whether `path` is like `String::new`.
fn is_of_plain_type(path: &Expr) -> bool {
    let mut first = None;
    if let ExprKind::Atom(tokens, _) = &path.kind {
        for_each_ident(tokens.to_token_stream(), &mut |name| {
            first = first
                .take()
                .or(crate::tokens::is_capitalised(&name).then_some(name));
        });
    }
    first.is_some_and(|name| is_one_of(PLAIN, &name_of(&name)))
}

/// Whether `path` is like `thread::spawn`, which gives a handle.
fn is_spawn(path: &Expr) -> bool {
    matches!(&path.kind, ExprKind::Atom(tokens, _) if is_word(tokens.clone().into_iter().last().as_ref(), "spawn"))
}
