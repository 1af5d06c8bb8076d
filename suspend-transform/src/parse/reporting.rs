//! A suspension in the arguments of the macros of `log`, `tracing`, `anyhow` and `eyre`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser as _};
use syn::{Expr as Syn, LitStr, Macro, Token};

use super::macros::{
    Meaning, arguments, find_call, find_suspension, guessed, name_and_span, with_arguments,
};
use super::{Parser, Result, Within, refuse};
use crate::model::template::{fill, hole};
use crate::model::{self, *};
use crate::tokens::{generated_at, is_one_of, is_punct, name_of};

const NAMES: &str = "anyhow bail debug ensure error event eyre format_err info log trace warn";

/// Skips `name =`, `a.b = ?` or `name:% =`, if an argument starts so.
fn key(input: ParseStream) -> syn::Result<TokenStream> {
    let (ahead, mut key) = (input.fork(), Vec::new());
    while !ahead.peek(Token![=]) {
        match ahead.parse() {
            Ok(TokenTree::Punct(it)) if !".:?%".contains(it.as_char()) => return Ok(quote!()),
            Ok(token) => key.push(token),
            Err(_) => return Ok(quote!()),
        }
    }
    if ahead.peek(Token![==]) || ahead.peek(Token![=>]) {
        return Ok(quote!());
    }
    let has_sigil = ahead.peek2(Token![?]) || ahead.peek2(Token![%]);
    let length = key.len() + 1 + usize::from(has_sigil);
    (0..length).map(|_| input.parse::<TokenTree>()).collect()
}

/// The arguments of a logging macro with a hole for each value, the values of its fields, and those
/// of its message.
fn log_arguments(input: ParseStream) -> syn::Result<(TokenStream, [Vec<Syn>; 2])> {
    let (mut template, mut values) = (TokenStream::new(), [Vec::new(), Vec::new()]);
    let mut in_message = false;
    while !input.is_empty() {
        let key = key(input)?;
        let is_value = in_message || !key.is_empty();
        template.extend(key);
        if is_value {
            match input.parse()? {
                Syn::Lit(it) => it.to_tokens(&mut template),
                value => {
                    values[usize::from(in_message)].push(value);
                    template.extend(hole());
                }
            }
        } else {
            in_message = input.peek(LitStr);
        }
        while let Ok(token) = input.parse::<TokenTree>() {
            let is_last = is_punct(Some(&token), ',') || is_punct(Some(&token), ';');
            template.extend([token]);
            if is_last {
                break;
            }
        }
    }
    Ok((template, values))
}

impl Parser {
    /// The meaning of a logging or error macro whose arguments suspend. If they only `.await`, the macro
    /// needs a meaning only where an `async` block cannot hold the call, or would hide that it diverges.
    pub fn reporting_macro(&mut self, opaque: &model::Macro) -> Result<Meaning> {
        let (mac, (name, span)) = (&opaque.call, name_and_span(&opaque.call));
        let is_needed = self.within == Within::Suspending
            && is_one_of(NAMES, &name)
            && find_suspension(mac.tokens.clone()).is_some()
            && (name == "bail"
                || find_call(mac.tokens.clone()).is_some()
                || self.needs_frame(opaque));
        let segments = &mac.path.segments;
        let crates = "anyhow color_eyre eyre log tracing";
        if !is_needed || segments.len() > 1 && !is_one_of(crates, &name_of(&segments[0].ident)) {
            return Ok(None);
        }
        Ok(match &*name {
            "ensure" => self
                .ensure(mac, span)?
                .map(|it| (it, Confirmation::Ensures)),
            "anyhow" | "bail" | "eyre" | "format_err"
                if let Some(args) = arguments(&mac.tokens) =>
            {
                Some((self.error(mac, args)?, Confirmation::Imported))
            }
            "event" | "log" => self
                .logging(mac, span)?
                .map(|it| (it, Confirmation::Imported)),
            "debug" | "error" | "info" | "trace" | "warn" => {
                self.logging(mac, span)?.map(|it| (it, Confirmation::Logs))
            }
            _ => None,
        })
    }

    /// A macro that makes an error of its one argument, or of a format string and what follows it.
    fn error(&mut self, mac: &Macro, mut args: Vec<Syn>) -> Result<Expr> {
        let (name, span) = name_and_span(mac);
        let (form, leading) = match &*name {
            "bail" => (Form::Bail, &[][..]),
            "ensure" => (Form::Bail, &[Use::Value][..]),
            _ => (Form::Plain, &[][..]),
        };
        if matches!(&args[leading.len()..], [only] if !matches!(only, Syn::Lit(_))) {
            let holes = args.iter().map(|_| hole());
            let template = guessed(mac, quote!(#(#holes),*));
            return self.operation(
                span,
                form,
                template,
                args.drain(..).map(|it| (Use::Value, it)),
            );
        }
        let mut call = self.formatting(mac, args, leading)?;
        if let Some(ExprKind::Operation(it)) = call.children_mut().pop().map(|it| &mut it.kind) {
            it.form = form;
        }
        Ok(call)
    }

    /// `ensure!(condition, error)` is `if !condition { ensure!(false, error); unreachable() }`.
    fn ensure(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        let Some(mut args) = arguments(&mac.tokens).filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        if args.len() == 1 && find_call(mac.tokens.clone()).is_none() {
            return Ok(None);
        }
        if args.len() == 1 {
            let message = "#[suspend] cannot give `ensure!` the text of a condition that suspends: add a message, or bind the condition with `let` first";
            return refuse(span, message);
        }
        let condition = std::mem::replace(&mut args[0], syn::parse_quote!(false));
        let fails = self.expr(condition)?.inside(Template::Not);
        let stmts = vec![Stmt::of(self.error(mac, args)?)];
        let fail = Block::of(span, stmts, Some(Expr::unreachable(span)));
        Ok(Some(
            Expr::conditional(generated_at(span), fails, fail, None).parenthesised(),
        ))
    }

    /// Runs a logging macro in an `async` block, which pauses when the macro first evaluates an argument.
    /// The frame then evaluates all the arguments, those of the message first, and resumes the block.
    fn logging(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        let Ok((template, [fields, message])) = log_arguments.parse2(mac.tokens.clone()) else {
            return Ok(None);
        };
        if find_suspension(template.clone()).is_some() {
            return Ok(None);
        }
        let (count, first_field) = (fields.len() + message.len(), message.len());
        let block = self.enclosing_block(span, |this, end| {
            let name = &end.ident;
            let argument = |index| {
                let parts = (0..count).map(|at| match at == index {
                    true => quote_spanned!(generated_at(span)=> argument_),
                    false => quote!(_),
                });
                quote_spanned! {generated_at(span)=>
                    (*match __rt::arguments(&#name).await { (#(#parts,)*) => __rt::sized(argument_) })
                }
            };
            let written = (first_field..count).chain(0..first_field);
            let mut call = this.opaque(with_arguments(mac, fill(&template, written.map(argument))));
            call.self_contained = true;
            let call = this.node(span, ExprKind::Macro(Box::new(call)));
            Expr::runtime(span, "logged", [call, this.read(end)])
        });
        let borrow = |value| Ok(self.expr(value)?.parenthesised().borrowed(Use::Shared));
        let borrows: Vec<_> = message
            .into_iter()
            .chain(fields)
            .map(borrow)
            .collect::<Result<_>>()?;
        let operands = [block, Expr::tuple(span, borrows)].map(|it| (Use::Value, it));
        let mut call = Expr::operation(span, Template::Tuple, Form::Logging, operands);
        // The normaliser has to take this operation apart, even if the only marker is in a closure.
        call.suspends = true;
        Ok(Some(call.scoped()))
    }
}
