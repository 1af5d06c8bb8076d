//! The syntax of an operation, without its operands.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;

use crate::tokens::{hygienic, replace_tokens};

const HOLE: &str = "__suspend_hole";

#[derive(Clone)]
pub enum Template {
    /// The user's tokens, with a hole for each operand.
    Written(TokenStream),
    /// As `Written`, for the call of a macro. Only the macro's name says how it uses its operands.
    Macro(TokenStream),
    /// `__rt::name(operands)`
    Runtime(&'static str),
    Tuple,
    Borrow,
    BorrowMut,
    Not,
    Equal,
    Bool(bool),
    /// The operand as case `.0` of `.1`, in a balanced tree of `Ok` and `Err`.
    Case(usize, usize),
    /// The value inside the operand, which is one of this many cases.
    AnyCase(usize),
    /// A copy of a place if it is `Copy`, and else a borrow of it.
    Hold,
    /// The operand, converted for a `for` loop.
    Iterator,
    /// The next item of the operand, a place.
    Next,
    /// The operand, converted for `.await`.
    Future,
    /// `operand.await`, in an `async` block.
    Await,
    /// `Path { 0: a, 1: b }`, which only a tuple struct or variant accepts. The path comes first.
    Constructor,
    /// Only in a normal form: the operand, after these checks.
    Checked(Vec<crate::normal::Check>),
    /// The value of the second operand. The first is never evaluated, but gets the same type.
    Tied,
    /// `const { operand }`
    Constant,
    /// The operand, where this type is expected.
    Ascribed(TokenStream),
    /// `pin!`
    Pin,
    /// `cfg!(debug_assertions)`
    DebugAssertions,
    /// The panic of an `assert!` that has no message, with the text of its condition.
    AssertionFailed(String),
    /// `dbg!`, with the text of its operand.
    Debug(String),
    /// A closure that is told its signature by this bound.
    Signature(TokenStream),
    /// An `async` block that awaits the operands with this `join!`.
    Join(syn::Path, Option<Ident>),
    Select(Box<Select>),
}

/// An `async` block in which a `select!` only chooses. It gives the case of the branch, with the
/// whole output of its future. The operands are the conditions, and then the futures.
#[derive(Clone)]
pub struct Select {
    pub path: syn::Path,
    pub biased: Option<Ident>,
    pub branches: Vec<BranchTest>,
}

#[derive(Clone)]
pub enum BranchTest {
    /// A pattern without its bindings, and whether the branch has a condition.
    Future(syn::Pat, bool),
    /// `else`, `default` or `complete`.
    Otherwise(TokenTree),
}

impl Template {
    pub fn written(syntax: impl ToTokens) -> Self {
        Self::Written(syntax.into_token_stream())
    }
}

pub fn hole() -> TokenStream {
    hygienic(HOLE).into_token_stream()
}

/// Fills the holes of a written template in order.
pub fn fill(template: &TokenStream, parts: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let mut parts = parts.into_iter();
    replace_tokens(template.clone(), &mut |token| match token {
        TokenTree::Ident(ident) if ident == HOLE => Some(parts.next().unwrap_or_default()),
        _ => None,
    })
}
