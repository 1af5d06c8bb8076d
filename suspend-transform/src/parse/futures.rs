//! The macros of tokio and `futures` that await or pin.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser as _};
use syn::{Attribute, Expr as Syn, Macro, Pat, Token};

use super::expr::cut;
use super::macros::{Meaning, arguments, name_and_span, with_arguments};
use super::{Parser, Result, Within, cfg};
use crate::model::*;
use crate::tokens::{is_one_of, name_of};

pub struct SelectBranch {
    pub attrs: Vec<Attribute>,
    /// A pattern and a future, or else `else`, `default` or `complete`.
    pub head: std::result::Result<(Pat, Syn), TokenTree>,
    pub condition: Option<Syn>,
    pub handler: Syn,
}

fn biased(input: ParseStream) -> syn::Result<Option<Ident>> {
    if !input.peek2(Token![;]) {
        return Ok(None);
    }
    let word = input.parse()?;
    input.parse::<Token![;]>()?;
    Ok(Some(word))
}

fn branch(input: ParseStream) -> syn::Result<SelectBranch> {
    let (attrs, mut condition) = (input.call(Attribute::parse_outer)?, None);
    let head = if input.peek2(Token![=>]) {
        Err(input.parse()?)
    } else {
        let pat = Pat::parse_multi_with_leading_vert(input)?;
        input.parse::<Token![=]>()?;
        let future = input.parse()?;
        if input.parse::<Option<Token![,]>>()?.is_some() {
            input.parse::<Token![if]>()?;
            condition = Some(input.parse()?);
        }
        Ok((pat, future))
    };
    input.parse::<Token![=>]>()?;
    let handler = Syn::parse_with_earlier_boundary_rule(input)?;
    input.parse::<Option<Token![,]>>()?;
    Ok(SelectBranch {
        attrs,
        head,
        condition,
        handler,
    })
}

/// The word `biased`, and the branches.
pub fn select_parts(mac: &Macro) -> syn::Result<(Option<Ident>, Vec<SelectBranch>)> {
    let parts = |input: ParseStream| {
        let biased = biased(input)?;
        let branches = std::iter::from_fn(|| (!input.is_empty()).then(|| branch(input)));
        Ok((biased, branches.collect::<syn::Result<Vec<_>>>()?))
    };
    parts.parse2(mac.tokens.clone())
}

/// Awaits a future whose operands leave no temporary behind.
fn awaited(span: Span, template: Template, operands: Vec<Expr>) -> Expr {
    let future = Expr::apply(span, template, operands).scoped();
    Expr::new(span, ExprKind::Await(Box::new(future)))
}

impl Parser {
    pub fn join(&mut self, mac: &Macro, span: Span) -> Result<Meaning> {
        let split = |input: ParseStream| Ok((biased(input)?, input.parse::<TokenStream>()?));
        let (biased, list) = split.parse2(mac.tokens.clone())?;
        let Some(mut futures) = arguments(&list) else {
            return Ok(None);
        };
        let confirmation = Confirmation::Joins(futures.len());
        if self.within != Within::Suspending {
            let operands: Vec<_> = futures.iter_mut().map(|it| (Use::Value, cut(it))).collect();
            let biased = biased.iter();
            let template = with_arguments(mac, quote::quote!(#(#biased;)* #(#futures),*));
            let call = self.operation(span, Form::Plain, Template::written(template), operands)?;
            return Ok(Some((call, confirmation)));
        }
        let futures = futures.into_iter().map(|future| self.expr(future));
        let futures = futures.collect::<Result<_>>()?;
        let template = Template::Join(mac.path.clone(), biased);
        Ok(Some((awaited(span, template, futures), confirmation)))
    }

    /// Lets `select!` only choose a branch, and runs the handlers in a `match` on its choice.
    pub fn select(&mut self, mac: &Macro, span: Span) -> Result<Meaning> {
        let Ok((biased, branches)) = select_parts(mac) else {
            return Ok(None);
        };
        let mut branches = cfg::enabled(branches, |branch| Some(&mut branch.attrs))?;
        let borrows = self.borrows_named_futures(mac, biased.is_some(), &branches);
        let (mut operands, mut confirmation) = (Vec::new(), Confirmation::None);
        for condition in branches.iter().filter_map(|it| it.condition.clone()) {
            operands.push(self.expr(condition)?);
        }
        for (_, future) in branches.iter_mut().filter_map(|it| it.head.as_mut().ok()) {
            let mut future = self.expr(cut(future))?;
            if matches!(future.kind, ExprKind::Local(..)) {
                (future, confirmation) = match borrows {
                    true => (future.borrowed(Use::Unique), Confirmation::SelectBorrows),
                    false => (future, Confirmation::SelectMoves),
                };
            }
            operands.push(future);
        }

        let (count, mut tests, mut arms) = (branches.len(), Vec::new(), Vec::new());
        for (index, branch) in branches.into_iter().enumerate() {
            arms.push(self.scoped(|this| {
                let pattern = match branch.head {
                    Ok((pat, _)) => {
                        let pattern = this.pattern(pat)?;
                        let test = pattern.binding_only(&|_| false);
                        tests.push(template::BranchTest::Future(
                            test,
                            branch.condition.is_some(),
                        ));
                        pattern
                    }
                    Err(word) => {
                        tests.push(template::BranchTest::Otherwise(word));
                        Pattern::tuple(&[])
                    }
                };
                let handler = this.expr(branch.handler)?;
                Ok(Arm::new(pattern.case(index, count), handler))
            })?);
        }
        arms.push(Arm::otherwise(span));
        let select = template::Select {
            path: mac.path.clone(),
            biased,
            branches: tests,
        };
        let choice = awaited(span, Template::Select(Box::new(select)), operands);
        let handled = Expr::matching(span, choice, arms).scoped();
        Ok(Some((handled, confirmation)))
    }

    /// Guesses whether this is the `select!` of `futures`, which needs futures that are fused.
    fn borrows_named_futures(
        &self,
        mac: &Macro,
        is_biased: bool,
        branches: &[SelectBranch],
    ) -> bool {
        let names = Vec::from_iter(mac.path.segments.iter().map(|it| name_of(&it.ident)));
        let has_word = |words| {
            (branches.iter().filter_map(|it| it.head.as_ref().err()))
                .any(|word| is_one_of(words, &word.to_string()))
        };
        let has_condition = branches.iter().any(|it| it.condition.is_some());
        if names[0] == "tokio" || is_biased || has_condition || has_word("else") {
            return false;
        }
        names[0].starts_with("futures")
            || names.iter().any(|name| name == "select_biased")
            || has_word("complete default")
            || self.occurrences.contains_key("fuse")
            || self.targets.iter().any(|target| target.is_loop)
                && self.occurrences.contains_key("ready")
    }

    /// `tokio::pin!(a)`, `tokio::pin! { let a = ..; }` and `futures::pin_mut!(a)` as `let`s.
    pub fn pin_statement(&mut self, mac: &Macro) -> Result<Option<Vec<Stmt>>> {
        let (name, _) = name_and_span(mac);
        if !is_one_of("pin pin_mut", &name) || self.names.local_macro(&name).is_some() {
            return Ok(None);
        }
        let by_name = |arg: Syn| match &arg {
            Syn::Path(it) => Some((it.path.get_ident()?.clone(), arg)),
            _ => None,
        };
        let by_let = |stmt: syn::Stmt| match stmt {
            syn::Stmt::Local(it) if let Pat::Ident(name) = it.pat.clone() => {
                Some((name.ident, *it.init?.expr))
            }
            _ => None,
        };
        let names = arguments(&mac.tokens).and_then(|all| all.into_iter().map(by_name).collect());
        let pins: Option<Vec<_>> = names.or_else(|| {
            let stmts = syn::Block::parse_within.parse2(mac.tokens.clone());
            stmts.ok()?.into_iter().map(by_let).collect()
        });
        let pin = |(name, value): (Ident, Syn)| {
            let operand = [(Use::Value, self.expr(value)?)];
            let meaning = Expr::operation(name.span(), Template::Pin, Form::Pin, operand);
            let mut call = self.opaque(with_arguments(mac, TokenStream::new()));
            call.meaning = Some((self.identified(meaning), Confirmation::Pins));
            let init = self.node(name.span(), ExprKind::Macro(Box::new(call)));
            let mut syntax = pattern::name(name, true, None);
            if let Pat::Ident(it) = &mut syntax {
                // With this span, a `mut` that is not needed gives no warning.
                it.mutability = Some(Token![mut](Span::mixed_site()));
            }
            let pattern = self.irrefutable(syntax, Class::Unknown, false)?;
            Ok(Stmt::Let(Box::new(Let::new(pattern, init))))
        };
        pins.map(|pins| pins.into_iter().map(pin).collect())
            .transpose()
    }
}
