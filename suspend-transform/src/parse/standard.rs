//! What the standard macros mean.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser as _};
use syn::{Expr as Syn, Lit, LitStr, Macro, Pat, Token};

use super::expr::cut;
use super::macros::{Meaning, arguments, find_suspension, guessed, name_and_span, with_arguments};
use super::{Parser, Result, Within};
use crate::format::{self, FORMATTING};
use crate::model::*;
use crate::tokens::{is_2024, is_one_of, name_of};

fn string_literal(expr: &Syn) -> Option<&LitStr> {
    match expr {
        Syn::Group(it) => string_literal(&it.expr),
        Syn::Lit(it) if let Lit::Str(text) = &it.lit => Some(text),
        _ => None,
    }
}

/// The variables that a format string names, with its hygiene.
pub fn captured_names(literal: &LitStr) -> Vec<Ident> {
    let text = literal.value();
    let mut seen = std::collections::HashSet::new();
    let names = format::captures(&text).into_iter().map(|name| &text[name]);
    let ident = |name| match name {
        "self" | "Self" | "super" | "crate" => Ident::new(name, literal.span()),
        _ if syn::parse_str::<Ident>(name).is_err() => Ident::new_raw(name, literal.span()),
        _ => Ident::new(name, literal.span()),
    };
    names.filter(|name| seen.insert(*name)).map(ident).collect()
}

/// The text of a macro's only argument, on one line.
fn argument_text(mac: &Macro, condition: &Syn) -> String {
    let source = mac.delimiter.span().join().source_text();
    let source = source.filter(|text| !["$", "//", "/*"].iter().any(|odd| text.contains(odd)));
    let source = (source.as_ref()).and_then(|text| text.get(1..text.len().checked_sub(1)?));
    let printed = condition.to_token_stream().to_string();
    let mut text = String::new();
    for line in source.unwrap_or(&printed).lines().map(str::trim) {
        if line.starts_with([')', ']']) && text.ends_with(',') {
            text.pop();
        }
        if !text.is_empty() && !text.ends_with(['(', '[']) && !line.starts_with(['.', ')', ']']) {
            text.push(' ');
        }
        text.push_str(line);
    }
    text.trim_end_matches([',', ' ']).replace(".suspend", "")
}

/// The operands of `vec![value; length]`.
fn repetition(tokens: &TokenStream) -> Option<[Syn; 2]> {
    let parts = |input: ParseStream| {
        let value = input.parse()?;
        input.parse::<Token![;]>()?;
        Ok([value, input.parse()?])
    };
    parts.parse2(tokens.clone()).ok()
}

impl Parser {
    pub fn standard_macro(&mut self, mac: &Macro) -> Result<Meaning> {
        let (name, span) = name_and_span(mac);
        if let Some(meaning) = self.replaced(mac, &name, span)? {
            return Ok(Some((meaning, Confirmation::Standard)));
        }
        let Some(args) = arguments(&mac.tokens) else {
            return Ok(None);
        };
        let suspends = |arg: &Syn| {
            self.within == Within::Suspending && find_suspension(arg.to_token_stream()).is_some()
        };
        let meaning = match (&*name, &*args) {
            ("assert_eq" | "assert_ne", [_, _, message @ ..]) if message.iter().any(suspends) => {
                self.comparison_with_late_message(mac, args)?
            }
            ("assert_eq" | "assert_ne", [_, _, ..]) => {
                self.formatting(mac, args, &[Use::Inspect; 2])?
            }
            ("write" | "writeln", [_, ..]) => self.formatting(mac, args, &[Use::Receiver])?,
            // Before 2021 a lone argument is the payload, not a format string.
            ("panic" | "unreachable", [lone])
                if string_literal(lone).is_none() && !matches!(lone, Syn::Macro(_)) =>
            {
                let template = guessed(mac, template::hole());
                self.operation(span, Form::Panic, template, [(Use::Value, lone.clone())])?
            }
            ("panic" | "unreachable", [_]) if !is_2024(span) => return Ok(None),
            _ if is_one_of(FORMATTING, &name) => self.formatting(mac, args, &[])?,
            _ => return Ok(None),
        };
        Ok(Some((meaning, Confirmation::NotRedefined)))
    }

    /// A call of `::core::name!`, in the edition of `mac`.
    fn standard_call(&mut self, name: &str, mac: &Macro, args: TokenStream) -> Result<Expr> {
        let (_, span) = name_and_span(mac);
        let mut call = with_arguments(mac, args);
        call.path = syn::Path::from(Ident::new("core", span));
        call.path.leading_colon = Some(Token![::](span));
        call.path.segments.push(Ident::new(name, span).into());
        self.macro_call(call)
    }

    /// The meaning of a macro that has to be the standard one.
    fn replaced(&mut self, mac: &Macro, name: &str, span: Span) -> Result<Option<Expr>> {
        let hole = template::hole();
        if name == "matches" {
            return self.matches_macro(mac, span);
        }
        if name == "vec"
            && let Some(operands) = repetition(&mac.tokens)
        {
            let template = Template::written(with_arguments(mac, quote!(#hole; #hole)));
            let operands = operands.map(|it| (Use::Value, it));
            let call = self.operation(span, Form::Plain, template, operands);
            return call.map(Some);
        }
        let Some(mut args) = arguments(&mac.tokens) else {
            return Ok(None);
        };
        let (form, how) = match (name, &*args) {
            ("vec", _) => (Form::Plain, Use::Value),
            ("pin", [_]) => (Form::Pin, Use::Value),
            ("addr_of", [_]) => (Form::RawBorrow, Use::Shared),
            ("addr_of_mut", [_]) => (Form::RawBorrow, Use::Unique),
            ("dbg", [value]) => {
                let template = Template::Debug(argument_text(mac, value));
                let call = Expr::apply(span, template, [self.expr(value.clone())?]);
                return Ok(Some(Expr { span, ..call }));
            }
            ("debug_assert" | "debug_assert_eq" | "debug_assert_ne", _) => {
                let always = name.trim_start_matches("debug_");
                let check = self.standard_call(always, mac, mac.tokens.clone())?;
                let enabled = Expr::apply(span, Template::DebugAssertions, []);
                return Ok(Some(Expr::only_if(enabled, check)));
            }
            ("assert", [condition, message @ ..]) => {
                let text = Template::AssertionFailed(argument_text(mac, condition));
                let fails = Expr::apply(span, Template::Not, [self.expr(condition.clone())?]);
                let mut fail = Expr::operation(span, text, Form::Panic, []);
                fail.span = span;
                // Before 2021 a lone argument may be any payload, for the `panic!` that is in scope.
                if matches!(message, [lone] if string_literal(lone).is_none()) && !is_2024(span) {
                    let mut call = with_arguments(mac, quote!(#(#message),*));
                    call.path = Ident::new("panic", span).into();
                    fail = self.macro_call(call)?;
                } else if !message.is_empty() {
                    fail = self.standard_call("panic", mac, quote!(#(#message),*))?;
                }
                return Ok(Some(Expr::only_if(fails, fail)));
            }
            _ => return Ok(None),
        };
        let operands: Vec<_> = args.iter_mut().map(|arg| (how, cut(arg))).collect();
        let template = Template::written(with_arguments(mac, quote!(#(#args),*)));
        self.operation(span, form, template, operands).map(Some)
    }

    /// `assert_eq!(a, b, message)` evaluates its message only after the comparison has failed. So it
    /// is `match (&a, &b) { (l, r) => if !(*l == *r) { assert_eq!(l, r, message) } }`, in which `l`
    /// and `r` are not compared again.
    fn comparison_with_late_message(&mut self, mac: &Macro, args: Vec<Syn>) -> Result<Expr> {
        let (name, span) = name_and_span(mac);
        let mut call = self.formatting(mac, args, &[Use::Inspect; 2])?;
        let sides = [self.generated("left", span), self.generated("right", span)];
        let (fails, mut borrows) = (name == "assert_ne", Vec::new());
        if let ExprKind::Operation(it) = &mut call.kind {
            for ((_, operand), side) in it.operands.iter_mut().zip(&sides) {
                let outcome = Expr::apply(span, Template::Bool(fails), []);
                let compared = Expr::runtime(span, "Compared", [self.read(side), outcome]);
                let written = std::mem::replace(operand, compared);
                borrows.push(written.parenthesised().borrowed(Use::Shared));
            }
        }
        let side = |it| (Use::Inspect, self.read(it).dereferenced());
        let compared = sides.each_ref().map(side);
        let mut test = Expr::operation(span, Template::Equal, Form::Comparison, compared);
        if !fails {
            test = Expr::apply(span, Template::Not, [test]);
        }
        let arm = Arm::new(Pattern::tuple(&sides), Expr::only_if(test, call));
        Ok(Expr::matching(span, Expr::tuple(span, borrows), vec![arm]))
    }

    /// A macro with a format string after the `leading` operands.
    pub fn formatting(&mut self, mac: &Macro, mut args: Vec<Syn>, leading: &[Use]) -> Result<Expr> {
        let (name, span) = name_and_span(mac);
        let (form, how) = match &*name {
            "panic" | "todo" | "unimplemented" | "unreachable" => (Form::Panic, Use::Inspect),
            "format_args" => (Form::FormatArgs, Use::Shared),
            "assert_eq" | "assert_ne" => (Form::AssertCompare, Use::Inspect),
            _ => (Form::Plain, Use::Inspect),
        };
        let text = args.get(leading.len()).and_then(string_literal);
        let mut implicit = text.map(captured_names).unwrap_or_default();
        let mut operands: Vec<_> = (leading.iter().zip(&mut args))
            .map(|(how, arg)| (*how, cut(arg)))
            .collect();
        for arg in args.iter_mut().skip(leading.len() + 1) {
            let value = match arg {
                Syn::Assign(named) => {
                    let name = named.left.to_token_stream().to_string();
                    implicit.retain(|captured| name_of(captured) != name.trim_start_matches("r#"));
                    &mut *named.right
                }
                positional => positional,
            };
            operands.push((how, cut(value)));
        }
        let hole = template::hole();
        let template = guessed(mac, quote!(#(#args),* #hole));
        let mut call = self.operation(span, form, template, operands)?;
        if let ExprKind::Operation(it) = &mut call.kind {
            it.implicit = (implicit.into_iter())
                .map(|name| (name.clone(), self.path(pattern::path_expr(name), false)))
                .filter(|(_, it)| matches!(it.kind, ExprKind::Local(..)))
                .collect();
        }
        Ok(match &*name {
            "assert_eq" | "assert_ne" | "format_args" | "write" | "writeln" => call,
            _ => call.scoped(),
        })
    }

    fn matches_macro(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        let parts = |input: ParseStream| {
            let scrutinee: Syn = input.parse()?;
            input.parse::<Token![,]>()?;
            let pat = Pat::parse_multi_with_leading_vert(input)?;
            let keyword: Option<Token![if]> = input.parse()?;
            let guard = keyword.map(|_| input.parse::<Syn>()).transpose()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((scrutinee, pat, guard))
        };
        let Ok((scrutinee, pat, guard)) = parts.parse2(mac.tokens.clone()) else {
            return Ok(None);
        };
        let answer = |it| Expr::apply(span, Template::Bool(it), []);
        let scrutinee = self.expr(scrutinee)?.parenthesised();
        let matching = self.arm(&scrutinee, pat, guard, |_| Ok(answer(true)))?;
        let arms = vec![matching, Arm::new(Pattern::wild(), answer(false))];
        Ok(Some(Expr::matching(span, scrutinee, arms)))
    }
}
