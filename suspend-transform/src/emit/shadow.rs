//! The body as plain Rust, each suspension an ordinary call. rustc checks it; it never runs.

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use crate::machine::Notes;
use crate::model::*;
use crate::tokens::{code, group, located};

#[derive(Clone, Copy)]
pub struct Shadow<'a> {
    /// `None` prints a body without a suspension, which does run.
    notes: Option<&'a Notes>,
    /// The function returns a closure, which is boxed to give it a signature.
    boxes_result: bool,
}

impl<'a> Shadow<'a> {
    pub fn new(notes: &'a Notes, boxes_result: bool) -> Self {
        Self {
            notes: Some(notes),
            boxes_result,
        }
    }

    pub fn as_written(body: &Expr) -> TokenStream {
        Self {
            notes: None,
            boxes_result: false,
        }
        .last(body)
    }

    fn noted(self, test: impl FnOnce(&Notes) -> bool) -> bool {
        self.notes.is_some_and(test)
    }

    /// An expression that generated code puts at the end of a block. Braces that the user needed
    /// would be reported as unnecessary there.
    fn last(self, expr: &Expr) -> TokenStream {
        let tokens = self.expr(expr);
        if matches!(&expr.kind, Kind::Block(it) if it.block.stmts.is_empty()) {
            code!((#tokens))
        } else {
            tokens
        }
    }

    pub fn returned(self, value: &Expr) -> TokenStream {
        let value = self.last(value);
        if self.boxes_result {
            code!(__rt::Box::new(#value))
        } else {
            value
        }
    }

    pub fn closure(self, expr: &Expr, it: &Suspending) -> TokenStream {
        let inner = Self {
            boxes_result: false,
            ..self
        };
        let params = it.body.params.iter().map(|Param { pattern, ty }| {
            let ty = ty.iter();
            quote!(#pattern #(: #ty)*)
        });
        let (keyword, output, body) = (
            it.is_move.then(|| code!(move)),
            it.output.iter(),
            inner.last(&it.body.value),
        );
        let anchor = it
            .body
            .value
            .suspends
            .then(|| code!(let anchor_ = __rt::Anchor;));
        let forced = self.notes.and_then(|notes| notes.before.get(&expr.id));
        // In edition 2024 whatever the user's is, so that it captures just what it names.
        let span = Span::mixed_site().located_at(expr.span);
        let head = quote_spanned!(span=> #keyword |#(#params),*| #(-> #output)*);
        if !self.noted(|notes| notes.unique.contains(&expr.id)) {
            return quote_spanned!(span=> #head { #forced #anchor #body });
        }
        let (declared, captured) = (code!(let unique_ = __rt::Unique;), code!(let _ = &unique_;));
        quote_spanned!(span=> { #declared #head { #captured #forced #anchor #body } })
    }

    fn all<'e>(self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<TokenStream> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(self, expr: &Expr) -> TokenStream {
        let (attrs, mut tokens) = (&expr.attrs, self.bare(expr));
        if self.noted(|notes| notes.unpromoted.contains(&expr.id)) {
            tokens = code!(__rt::identity(#tokens));
        }
        if self.noted(|notes| notes.guards.contains(&expr.id)) {
            let warning = quote_spanned!(expr.start()=> guard_across_suspension);
            tokens = code!(__rt::inspected(#tokens, |guard| guard.#warning()));
        }
        if self.noted(|notes| notes.returned.contains(&expr.id)) {
            tokens = code!(returns_.result((#tokens,)));
        }
        if attrs.is_empty() {
            tokens
        } else {
            quote!(#attrs #tokens)
        }
    }

    fn bare(self, expr: &Expr) -> TokenStream {
        let span = expr.span;
        let pair = |left: &Expr, op: TokenStream, right: &Expr| {
            [self.expr(left), op, self.expr(right)]
                .into_iter()
                .collect()
        };
        match &expr.kind {
            Kind::Atom(tokens, _) => tokens.clone(),
            Kind::Local(_, ident) => ident.to_token_stream(),
            Kind::Paren(inner) => group(Delimiter::Parenthesis, span, self.expr(inner)),
            Kind::Field(base, member) => [self.expr(base), quote_spanned!(span=> .#member)]
                .into_iter()
                .collect(),
            Kind::Deref(base) => [quote_spanned!(span=> *), self.expr(base)]
                .into_iter()
                .collect(),
            Kind::Index(base, index) => [
                self.expr(base),
                group(Delimiter::Bracket, span, self.expr(index)),
            ]
            .into_iter()
            .collect(),
            Kind::Operation(it) => it.template.fill(
                self.all(it.operands.iter().map(|(_, operand)| operand))
                    .into_iter()
                    .chain([self.named(it)]),
            ),
            Kind::Call(it) => self.call(expr, it),
            Kind::Await(future) => enclose("awaited", self.expr(future.without_parens()), span),
            Kind::Assign(place, value) if self.noted(|notes| notes.assigned.contains(&expr.id)) => {
                let (place, value) = (self.expr(place), self.expr(value));
                let value = code!(__rt::assigned((#value,)));
                quote_spanned!(span=> #place = #value)
            }
            Kind::Assign(place, value) => pair(place, quote_spanned!(span=> =), value),
            Kind::Compound(place, op, value) => pair(place, op.clone(), value),
            Kind::And(left, right) => pair(left, quote_spanned!(span=> &&), right),
            Kind::Or(left, right) => pair(left, quote_spanned!(span=> ||), right),
            Kind::Let(pattern, scrutinee) => {
                [quote_spanned!(span=> let #pattern =), self.expr(scrutinee)]
                    .into_iter()
                    .collect()
            }
            Kind::Macro(it) => match (
                self.notes.and_then(|notes| notes.before.get(&expr.id)),
                &it.tokens,
            ) {
                (Some(before), call) => code!({ #before #call }),
                (None, call) => call.clone(),
            },
            Kind::Scoped(inner) => self.expr(inner),
            Kind::Sugar(written, meaning)
                if !meaning.suspends
                    && (self.notes.is_none() || !meaning.any(&Expr::is_closure)) =>
            {
                written.clone()
            }
            Kind::Sugar(_, meaning) => self.expr(meaning),
            Kind::Closure(_) | Kind::Suspending(_) => self.any_closure(expr),
            _ => self.control(expr),
        }
    }

    fn named(self, it: &Operation) -> TokenStream {
        let named = it
            .implicit
            .iter()
            .flatten()
            .filter(|name| self.noted(|notes| notes.named.contains(&name.id)));
        let names = self.all(named);
        quote!(#(, #names = #names)*)
    }

    fn any_closure(self, expr: &Expr) -> TokenStream {
        match &expr.kind {
            Kind::Closure(it) => {
                let (head, inner) = (
                    &it.head,
                    Self {
                        boxes_result: false,
                        ..self
                    },
                );
                match self.notes.and_then(|notes| notes.before.get(&expr.id)) {
                    Some(forced) => {
                        let body = inner.last(&it.body);
                        code!(#head { #forced #body })
                    }
                    None => [head.clone(), inner.expr(&it.body)].into_iter().collect(),
                }
            }
            Kind::Suspending(it) if self.notes.is_none() => it.written.clone(),
            Kind::Suspending(it) => {
                let (path, closure) = (&it.path, self.closure(expr, it));
                super::typed_closure(
                    code!(()),
                    code!({ use #path as _; } closure_.shadow(#closure)),
                )
            }
            _ => TokenStream::new(),
        }
    }

    fn call(self, expr: &Expr, call: &Call) -> TokenStream {
        let mut callee = self.expr(call.callee.expr());
        let mut args = self.all(&call.args);
        if self.noted(|notes| notes.frozen_receivers.contains(&expr.id)) {
            args = args
                .into_iter()
                .map(|arg| code!(__rt::while_borrowed(&#callee, #arg)))
                .collect();
        }
        if self.noted(|notes| notes.unextended.contains(&expr.id)) {
            callee = code!(({ #callee }));
        }
        match &call.callee {
            Callee::Method(_, name) => callee.extend(name.clone()),
            Callee::Closure(closure) => {
                let field = quote_spanned!(closure.span=> .__call);
                callee = code!((#callee #field));
            }
            _ => {}
        }
        let marker = call
            .marker
            .filter(|_| !matches!(call.callee, Callee::Closure(_)));
        args.extend(marker.map(|marker| located(marker, || code!(anchor_.cont()))));
        callee.extend(group(Delimiter::Parenthesis, expr.span, quote!(#(#args),*)));
        match marker {
            Some(marker) => quote_spanned!(marker=> #callee.suspend()),
            None => callee,
        }
    }

    fn control(self, expr: &Expr) -> TokenStream {
        let span = expr.span;
        match &expr.kind {
            Kind::If(it) => {
                let (condition, then, otherwise) = (
                    self.expr(&it.condition),
                    self.block(&it.then),
                    it.otherwise.iter().map(|branch| {
                        let tokens = self.expr(branch);
                        if self.noted(|notes| notes.returned.contains(&branch.id)) {
                            code!({ #tokens })
                        } else {
                            tokens
                        }
                    }),
                );
                quote_spanned!(span=> if #condition #then #(else #otherwise)*)
            }
            Kind::Match(it) => {
                let arms = it.arms.iter().map(
                    |Arm {
                         attrs,
                         pattern,
                         guard,
                         body,
                     }| {
                        let (guard, body) = (self.all(guard), self.expr(body));
                        quote_spanned!(span=> #attrs #pattern #(if #guard)* => #body,)
                    },
                );
                let (scrutinee, arms) = (
                    self.expr(&it.scrutinee),
                    group(Delimiter::Brace, it.braces, arms.collect()),
                );
                quote_spanned!(span=> match #scrutinee #arms)
            }
            Kind::Loop(it) => {
                let head = match &it.head {
                    Head::Forever => quote_spanned!(span=> loop),
                    Head::While(condition) => [quote_spanned!(span=> while), self.expr(condition)]
                        .into_iter()
                        .collect(),
                    Head::For(pattern, iterable) => {
                        [quote_spanned!(span=> for #pattern in), self.expr(iterable)]
                            .into_iter()
                            .collect()
                    }
                };
                let (label, body) = (it.label.iter(), self.block(&it.body));
                quote_spanned!(span=> #(#label:)* #head #body)
            }
            Kind::Block(it) => {
                let (label, block) = (
                    it.label.iter().map(|(label, _)| label),
                    self.block(&it.block),
                );
                let keyword = it.is_unsafe.then(|| quote_spanned!(span=> unsafe));
                quote_spanned!(span=> #(#label:)* #keyword #block)
            }
            Kind::Jump(it) => {
                let value = |value: &Expr| {
                    if it.kind == JumpKind::Return {
                        self.returned(value)
                    } else {
                        self.expr(value)
                    }
                };
                let (keyword, value) = (&it.tokens, it.value.as_deref().map(value));
                quote!(#keyword #value)
            }
            _ => TokenStream::new(),
        }
    }

    fn block(self, block: &Block) -> TokenStream {
        let statement = |stmt: &Stmt| match stmt {
            Stmt::Let(it) => {
                let Let {
                    attrs,
                    span,
                    pattern,
                    ..
                } = &**it;
                let (ty, init, otherwise) =
                    (it.ty.iter(), self.all(&it.init), self.all(&it.otherwise));
                let semi = quote_spanned!(it.semi=> ;);
                quote_spanned!(*span=> #attrs let #pattern #(: #ty)* #(= #init)* #(else #otherwise)* #semi)
            }
            Stmt::Expr(expr, semi) => {
                // A macro in braces needs no semicolon, but its template has parentheses.
                let is_block = matches!(
                    expr.kind,
                    Kind::If(_) | Kind::Match(_) | Kind::Loop(_) | Kind::Block(_) | Kind::Macro(_)
                );
                let semi = semi
                    .or((!is_block).then(Span::mixed_site))
                    .map(|span| quote_spanned!(span=> ;));
                let expr = self.expr(expr);
                quote!(#expr #semi)
            }
            Stmt::Item(it) => it.tokens.clone(),
        };
        let tokens = block
            .stmts
            .iter()
            .map(statement)
            .chain(self.all(block.tail.as_deref()));
        group(Delimiter::Brace, block.braces, tokens.collect())
    }
}

/// `__rt::function(inner)`, spanning from the start of `inner` to `end`.
fn enclose(function: &str, inner: TokenStream, end: Span) -> TokenStream {
    let start = inner
        .clone()
        .into_iter()
        .next()
        .map_or(end, |first| first.span());
    let (function, inner) = (
        proc_macro2::Ident::new(function, start),
        group(Delimiter::Parenthesis, end, inner),
    );
    quote_spanned!(start=> __rt::#function #inner)
}
