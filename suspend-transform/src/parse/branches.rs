//! The runtime's own `select!`, `join!` and `try_join!`, whose branches become closures.
//!
//! ```text
//! select! { Some(line) = lines.recv().suspend => echo(line), () = delay(d).suspend => break }
//!
//! {
//!     let mut finished = __rt::select(false, (
//!         __rt::branch(true, || lines.recv().suspend, |it| matches!(*it, Some(_))),
//!         __rt::timer_branch(true, || delay(d).suspend, |it| matches!(*it, ())),
//!     )).suspend;
//!     let mut value = None;
//!     match finished.0.take() { Some(Some(line)) => value = Some(echo(line)), _ => {} }
//!     match finished.1.take() { Some(()) => break, _ => {} }
//!     match value { Some(value) => value, None => panic!() }
//! }
//! ```
//!
//! The handlers are not the arms of one `match`, since a branch that cannot be cancelled may finish too.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr as Syn, Macro, Member, Pat, Stmt};

use super::futures::{SelectBranch, select_parts};
use super::macros::{arguments, name_and_span};
use super::sugar::ungroup;
use super::{Result, cfg, refuse};
use crate::tokens::{
    generated_at, hygienic, is_capitalised, is_one_of, is_punct, last_name, name_of,
};

/// The longest tuple of branches that the runtime accepts.
const MAX_BRANCHES: usize = 16;

/// Whether `expr` ends in a marker, or is a loop or a block without a value.
fn is_no_future(expr: &Syn) -> bool {
    match ungroup(expr.clone()) {
        Syn::Await(_) => true,
        Syn::Field(it) => matches!(it.member, Member::Named(name) if name == "suspend"),
        Syn::ForLoop(_) | Syn::While(_) => true,
        Syn::Block(it) => match it.block.stmts.last() {
            Some(Stmt::Expr(tail, None)) => is_no_future(tail),
            last => matches!(last, Some(Stmt::Expr(..) | Stmt::Local(_))),
        },
        _ => false,
    }
}

/// What the call stands for, if it is one of the runtime's macros. The macros of tokio and `futures` take
/// futures, so a bare name is taken for the runtime's if a branch ends in `.suspend` or `.await`. rustc
/// confirms the guess.
pub fn desugar(mac: &Macro) -> Result<Option<Syn>> {
    let (name, span) = name_and_span(mac);
    let segments = &mac.path.segments;
    let is_named = segments.len() > 1 && name_of(&segments[0].ident) == "suspend_runtime";
    let is_foreign =
        segments.len() > 1 && is_one_of("futures futures_util tokio", &name_of(&segments[0].ident));
    // Only the generated call `name!(@of_suspend_runtime)`, which confirms the guess, begins with `@`.
    let is_confirmation = is_punct(mac.tokens.clone().into_iter().next().as_ref(), '@');
    if is_foreign || is_confirmation || !is_one_of("join select try_join", &name) {
        return Ok(None);
    }
    let (count, body) = if name == "select" {
        let (biased, branches) = match select_parts(mac) {
            Err(error) if is_named => return Err(error.into()),
            Err(_) => return Ok(None),
            Ok(parts) => parts,
        };
        let mut waits = branches.iter().filter_map(|it| it.head.as_ref().ok());
        if !is_named && !waits.any(|(_, wait)| is_no_future(wait)) {
            return Ok(None);
        }
        let branches = cfg::enabled(branches, |branch| Some(&mut branch.attrs))?;
        (
            branches.iter().filter(|it| it.head.is_ok()).count(),
            select(span, biased.is_some(), branches)?,
        )
    } else {
        let Some(calls) =
            arguments(&mac.tokens).filter(|it| is_named || it.iter().any(is_no_future))
        else {
            return Ok(None);
        };
        let (function, here) = (syn::Ident::new(&name, span), generated_at(span));
        (
            calls.len(),
            quote_spanned!(here=> __rt::#function((#(|| #calls,)*)).suspend),
        )
    };
    if !(1..=MAX_BRANCHES).contains(&count) {
        return refuse(
            span,
            &format!("`{name}!` takes from 1 to {MAX_BRANCHES} branches"),
        );
    }
    let path = &mac.path;
    let block =
        quote_spanned!(generated_at(span)=> { let () = #path!(@of_suspend_runtime); #body });
    Ok(Some(syn::parse2(block)?))
}

/// Turns each binding into `_`, so that the pattern only tests a value, and lists the names that it has removed.
#[derive(Default)]
struct Unbind(Vec<syn::Ident>);

impl VisitMut for Unbind {
    fn visit_pat_mut(&mut self, pat: &mut Pat) {
        match pat {
            Pat::Ident(syn::PatIdent {
                subpat: Some((_, inner)),
                ..
            }) => {
                *pat = Pat::clone(inner);
                self.visit_pat_mut(pat);
            }
            Pat::Ident(it) if !is_capitalised(&it.ident) => {
                let mut name = it.ident.clone();
                name.set_span(generated_at(name.span()));
                self.0.push(name);
                *pat = syn::parse_quote!(_)
            }
            _ => visit_mut::visit_pat_mut(self, pat),
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }
}

/// Whether the branch is, by its name, a call that only waits for a time. A wrong guess skips the handler of a
/// branch without a value, when another branch has finished too.
fn is_timer(wait: &Syn) -> bool {
    let call = match wait {
        Syn::Await(it) => &*it.base,
        Syn::Field(it) => &*it.base,
        _ => return false,
    };
    matches!(call, Syn::Call(it) if matches!(&*it.func, Syn::Path(it)
        if last_name(&it.path).is_some_and(|name| is_one_of("delay delay_until sleep sleep_until", &name_of(name)))))
}

fn select(span: Span, is_biased: bool, branches: Vec<SelectBranch>) -> Result<TokenStream> {
    let span = generated_at(span);
    let [finished, value, output] = ["finished", "value", "output"].map(hygienic);
    let (mut conditions, mut waits, mut handlers) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_value = false;
    let mut otherwise = quote_spanned!(span=> ::core::panic!("every branch of this `select!` is disabled, and it has no `else`"));
    for SelectBranch {
        head,
        condition,
        handler,
        ..
    } in branches
    {
        let (pat, wait) = match head {
            Ok(head) => head,
            Err(word) if word.to_string() == "else" => {
                otherwise = handler.into_token_stream();
                continue;
            }
            Err(word) => {
                return refuse(word.span(), "expected `pattern = call().suspend` or `else`");
            }
        };
        let (index, is_enabled) = (
            syn::Index::from(waits.len()),
            hygienic(&format!("enabled{}", waits.len())),
        );
        let condition = condition.map_or(quote_spanned!(span=> true), ToTokens::into_token_stream);
        conditions.push(quote_spanned!(span=> let #is_enabled: bool = #condition;));
        let mut test = pat.clone();
        let mut unbind = Unbind::default();
        unbind.visit_pat_mut(&mut test);
        // rustc rejects `name @ _` if the name is a constant, which the test would have had to compare.
        let names = unbind.0;
        let branch = match is_timer(&wait) {
            true => quote_spanned!(span=> timer_branch),
            false => quote_spanned!(span=> branch),
        };
        waits.push(quote_spanned!(span=>
            __rt::#branch(#is_enabled, || #wait, |#output| {
                #(let #names @ _ = ();)*
                match *#output { #test if true => true, _ => false }
            })
        ));
        // `if true` keeps lints from calling the assignment unreachable when the handler diverges. A plain
        // jump is left bare, since rustc has to see that it diverges.
        let is_jump = matches!(handler, Syn::Break(_) | Syn::Continue(_) | Syn::Return(_));
        has_value |= !is_jump;
        let handler = match is_jump {
            true => handler.into_token_stream(),
            false => {
                quote_spanned!(span=> #value = __rt::Handled::new(__rt::Some(if true { #handler } else { __rt::any() })))
            }
        };
        handlers.push(quote_spanned!(span=>
            match __rt::Finished::take(&mut #finished.#index) {
                __rt::Some(#pat) => #handler,
                _ => {}
            }
        ));
    }
    let wait = quote_spanned!(span=>
        #(#conditions)*
        let mut #finished = __rt::select(#is_biased, (#(#waits,)*)).suspend;
    );
    Ok(match has_value {
        false => quote_spanned!(span=> #wait #(#handlers)* #otherwise),
        true => quote_spanned!(span=>
            #wait
            let mut #value = __rt::Handled::new(__rt::None);
            #(#handlers)*
            match __rt::Handled::into_value(#value) {
                __rt::Some(#value) => #value,
                __rt::None => #otherwise,
            }
        ),
    })
}
