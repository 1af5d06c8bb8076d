//! `#[suspend] async fn`, also after another macro has moved its body into an `async` block.
//!
//! ```text
//! #[async_trait]   fn f<'async_trait>(..) -> Pin<Box<dyn Future<Output = T>>> { Box::pin(async move { body }) }
//! #[tokio::main]   fn f(..) -> T { let body = async { body }; .. .block_on(body) }
//! ```
//!
//! The other passes see each as `async fn f(..) -> T { body }`, and treat it as a `blocking` function.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, ReturnType, Signature, Stmt, Type, TypeParamBound};

use super::function::Function;
use crate::tokens::{hygienic, is_one_of, last_name, name_of};

/// Stands for the `async` block in [`Wrapper::body`].
pub const HOLE: &str = "__suspend_async_block";

/// The future that runs a function's coroutine.
pub struct Future {
    /// The future is never `Send`.
    pub is_local: bool,
    /// The future may borrow. This is a guess, which rustc confirms if it is `false`.
    pub borrows: bool,
    pub wrapper: Option<Wrapper>,
}

/// The plain function that another macro has made of an `async fn`.
pub struct Wrapper {
    pub output: ReturnType,
    pub body: TokenStream,
}

/// If `function` was written as an `async fn`, makes it one again and describes its future.
pub fn recognise(function: &mut Function) -> Option<Future> {
    if function.options.blocking {
        return None;
    }
    let mut is_local = function.options.local.is_some() || function.attrs.iter().any(is_entry);
    let mut wrapper = None;
    if function.sig.asyncness.is_none() {
        let output = function.sig.output.clone();
        let body = match boxed_future(&function.sig) {
            Some((result, is_send)) => {
                let body = match function.body {
                    Some(_) => unwrap_body(function, boxed_block)?,
                    None => TokenStream::new(),
                };
                function.sig.output = ReturnType::Type(Default::default(), Box::new(result));
                is_local |= !is_send;
                body
            }
            None => {
                is_local = true;
                unwrap_body(function, blocked_on)?
            }
        };
        function.sig.asyncness = Some(Default::default());
        wrapper = Some(Wrapper { output, body });
    }
    if matches!(&function.sig.output, ReturnType::Type(_, ty) if is_unit(ty)) {
        function.sig.output = ReturnType::Default;
    }
    (function.options.blocking, function.options.is_polled) = (true, true);
    Some(Future {
        is_local,
        borrows: may_borrow(&function.sig),
        wrapper,
    })
}

fn is_unit(ty: &Type) -> bool {
    matches!(ty, Type::Tuple(it) if it.elems.is_empty())
}

/// `#[tokio::main]`, `#[tokio::test]` or the like, whose future stays on the thread that blocks on it.
fn is_entry(attr: &Attribute) -> bool {
    let name = last_name(attr.path()).filter(|_| attr.path().segments.len() > 1);
    name.is_some_and(|name| is_one_of("main test", &name_of(name)))
}

/// The output of the future that a method under `#[async_trait]` returns, and whether the future is `Send`.
fn boxed_future(sig: &Signature) -> Option<(Type, bool)> {
    struct OutputSearch(Option<(Type, bool)>);
    impl Visit<'_> for OutputSearch {
        fn visit_type_trait_object(&mut self, it: &syn::TypeTraitObject) {
            let traits = it.bounds.iter().filter_map(|bound| match bound {
                TypeParamBound::Trait(it) => it.path.segments.last(),
                _ => None,
            });
            let is_send = traits.clone().any(|it| it.ident == "Send");
            for segment in traits {
                if let syn::PathArguments::AngleBracketed(it) = &segment.arguments
                    && let Some(syn::GenericArgument::AssocType(output)) = it.args.first()
                {
                    self.0 = Some((output.ty.clone(), is_send));
                }
            }
        }
    }
    let mut lifetimes = sig.generics.lifetimes();
    lifetimes.find(|it| it.lifetime.ident == "async_trait")?;
    let mut search = OutputSearch(None);
    search.visit_return_type(&sig.output);
    search.0
}

/// Finds the `async` block that holds the user's code, if a block is the one that a macro writes.
type Finder = fn(&mut Block) -> Option<&mut Expr>;

/// `{ Box::pin(async move { .. }) }`
fn boxed_block(block: &mut Block) -> Option<&mut Expr> {
    match block.stmts.last_mut()? {
        Stmt::Expr(Expr::Call(call), None) => call.args.first_mut(),
        _ => None,
    }
}

/// `{ let body = async { .. }; .. }`, which ends as tokio's attributes end it.
fn blocked_on(block: &mut Block) -> Option<&mut Expr> {
    let [Stmt::Local(first), .., last] = &mut *block.stmts else {
        return None;
    };
    let is_body = matches!(&first.pat, syn::Pat::Ident(it) if it.ident == "body");
    let is_tokio =
        || (last.to_token_stream().to_string()).contains("\"Failed building the Runtime\"");
    let init = first.init.as_mut().filter(|_| is_body && is_tokio())?;
    Some(&mut init.expr)
}

/// Makes the `async` block that `find` gives the function's body. Returns what was around it.
fn unwrap_body(function: &mut Function, find: Finder) -> Option<TokenStream> {
    struct AsyncBlockSearch(Finder, Option<Block>);
    impl VisitMut for AsyncBlockSearch {
        fn visit_block_mut(&mut self, block: &mut Block) {
            if self.1.is_some() {
                return;
            }
            if let Some(expr) = (self.0)(block)
                && let Expr::Async(it) = expr
            {
                self.1 = Some(it.block.clone());
                return *expr = Expr::Verbatim(hygienic(HOLE).into_token_stream());
            }
            visit_mut::visit_block_mut(self, block);
        }

        fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    }
    let written = function.body.as_ref()?.to_token_stream();
    // Most bodies have no `async` in them, and so need no second parse.
    if !written.to_string().contains("async") {
        return None;
    }
    let (mut outer, mut search) = (
        syn::parse2::<Block>(written).ok()?,
        AsyncBlockSearch(find, None),
    );
    search.visit_block_mut(&mut outer);
    function.body = Some(as_group(&search.1?)?);
    Some(outer.into_token_stream())
}

fn as_group(block: &Block) -> Option<Group> {
    match block.to_token_stream().into_iter().next()? {
        TokenTree::Group(it) => Some(it),
        _ => None,
    }
}

/// Whether the type of a parameter shows, or may hide, a lifetime other than `'static`.
fn may_borrow(sig: &Signature) -> bool {
    struct BorrowSearch<'a>(&'a syn::Generics, bool);
    impl Visit<'_> for BorrowSearch<'_> {
        fn visit_lifetime(&mut self, it: &syn::Lifetime) {
            self.1 |= it.ident != "static";
        }

        fn visit_type(&mut self, ty: &Type) {
            match ty {
                Type::ImplTrait(it) => return self.1 |= !it.bounds.iter().any(is_static),
                Type::Macro(_) | Type::Verbatim(_) => self.1 = true,
                Type::Reference(it) => self.1 |= it.lifetime.is_none(),
                Type::Path(it) if let Some(first) = it.path.segments.first() => {
                    let mut own = self.0.type_params();
                    self.1 |= match own.find(|it| it.ident == first.ident) {
                        Some(own) => !own.bounds.iter().any(is_static),
                        None => looks_generic(&first.ident),
                    };
                }
                _ => {}
            }
            visit::visit_type(self, ty);
        }
    }
    // A declared lifetime counts as a borrow, so that the user can correct a wrong guess of `false`.
    let mut search = BorrowSearch(&sig.generics, sig.generics.lifetimes().next().is_some());
    for arg in &sig.inputs {
        match arg {
            FnArg::Receiver(_) => return true,
            FnArg::Typed(it) => search.visit_type(&it.ty),
        }
    }
    search.1
}

fn is_static(bound: &TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Lifetime(it) if it.ident == "static")
}

/// Whether a name may be a parameter of the `impl` or the trait around a function, which a macro cannot see.
fn looks_generic(name: &Ident) -> bool {
    let name = name_of(name);
    name == "Self" || !name.contains(char::is_lowercase)
}
