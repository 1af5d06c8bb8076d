//! Prints a leaf. Apart from its operations on slots, it has the same tokens on both sides.

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, Pat};

use super::closures::unparenthesised;
use crate::OutputParts;
use crate::machine::{Closures, Machine};
use crate::model::*;
use crate::normal::{self, BoundReceiver, Extract, Op};
use crate::tokens::{code, generated_at, group, is_punct, located, rename_self};

/// Which side of the table of pairs a `Printer` prints.
#[derive(Clone, Copy)]
pub enum PrintSide<'a> {
    Shadow(&'a normal::Body),
    Switch(&'a Machine<'a>),
    /// Outside any body, in code that runs.
    Outside,
}

#[derive(Clone)]
pub struct Printer<'a> {
    pub side: PrintSide<'a>,
    pub closures: &'a Closures<'a>,
    pub parts: OutputParts,
    /// The names that the shadow has for the parameters.
    pub params: Vec<Ident>,
    /// The variables that a closure inside the switch has borrowed, with its names for them.
    pub lent: Vec<(VarId, Ident)>,
    /// What stands for the slot at the root of a place.
    pub root: Option<TokenStream>,
    /// The loops and labelled blocks of the leaf that are open.
    pub targets: Vec<(TargetId, Option<Lifetime>)>,
    pub in_closure: bool,
    /// `self` is an ordinary local here, which cannot have that name.
    pub renames_self: bool,
    /// The function returns `()` or `!`, which its switch can return too. So `return` and the tail stay
    /// as they are.
    pub returns_as_written: bool,
    /// Only in the shadow of a function.
    pub noted: Option<super::locks::Noted>,
}

/// Keeps repeated code from giving warnings. A crate may forbid any lint but `warnings`, so generated code
/// cannot allow the others and has to avoid them, mostly by its spans.
pub fn no_lints() -> TokenStream {
    code!(#[allow(warnings)])
}

/// A statement or a tail with its own copy of the user's `items`, of which it may use none.
pub fn with_items(items: &TokenStream, inner: TokenStream) -> TokenStream {
    code!(#[allow(unused)] { #items #inner })
}

/// `value`, which may diverge, where the code after it is not to be called unreachable.
pub fn reachable(value: TokenStream) -> TokenStream {
    code!(if true { #value } else { __rt::never!() })
}

fn unknown_macro(leaf: &Expr) -> Option<&Macro> {
    match (leaf.op(), &leaf.kind) {
        (Some(Op::Named(_, _, call)), _) => unknown_macro(call),
        (_, ExprKind::Macro(it)) if !it.self_contained => Some(it),
        _ => None,
    }
}

/// Whether `leaf` is a macro that may expand to statements and items.
pub fn is_unknown_macro(leaf: &Expr) -> bool {
    unknown_macro(leaf).is_some()
}

/// Whether a statement or the tail of `block` is a macro that may declare an item.
pub fn has_unknown_macro(block: &Block) -> bool {
    let is_macro = |stmt: &Stmt| matches!(stmt, Stmt::Expr(it, _) if is_unknown_macro(it));
    block.stmts.iter().any(is_macro) || block.tail.as_deref().is_some_and(is_unknown_macro)
}

/// Whether the contents of `block` can join the statements before it without their braces.
pub fn declares_no_item(block: &Block) -> bool {
    !has_unknown_macro(block) && !block.stmts.iter().any(|it| matches!(it, Stmt::Item(_)))
}

/// Statements that rustc checks for their types alone.
pub fn never_runs(statements: TokenStream) -> TokenStream {
    let mut statements = Vec::from_iter(statements);
    statements.pop_if(|last| is_punct(Some(last), ';'));
    code!(__rt::never_runs!(#(#statements)*);)
}

/// Keeps the copy of a pattern from giving lints that its original does not.
struct Unlinted {
    /// Its bindings are only passed on, so a `mut` gets a span at which rustc does not call it unused.
    is_repeated: bool,
}

impl VisitMut for Unlinted {
    fn visit_pat_ident_mut(&mut self, it: &mut syn::PatIdent) {
        if let Some(keyword) = it.mutability.as_mut().filter(|_| self.is_repeated) {
            keyword.span = generated_at(keyword.span);
        }
        visit_mut::visit_pat_ident_mut(self, it);
    }

    fn visit_field_pat_mut(&mut self, it: &mut syn::FieldPat) {
        if let (syn::Member::Named(field), Pat::Ident(binding)) = (&it.member, &*it.pat)
            && binding.ident == *field
            && binding.subpat.is_none()
        {
            it.colon_token = None;
        }
        visit_mut::visit_field_pat_mut(self, it);
    }
}

/// Joins the parts that are not empty, since each join is a call into the compiler.
pub fn concat<const N: usize>(parts: [TokenStream; N]) -> TokenStream {
    parts.into_iter().filter(|it| !it.is_empty()).collect()
}

impl<'a> Printer<'a> {
    pub fn new(side: PrintSide<'a>, closures: &'a Closures<'a>, parts: OutputParts) -> Self {
        Self {
            side,
            closures,
            parts,
            params: Vec::new(),
            lent: Vec::new(),
            root: None,
            targets: Vec::new(),
            in_closure: false,
            renames_self: false,
            returns_as_written: false,
            noted: None,
        }
    }

    /// A printer for a body inside this one, which no jump leaves.
    pub fn inner(&self, side: PrintSide<'a>, in_closure: bool) -> Self {
        let mut inner = self.clone();
        (inner.side, inner.in_closure, inner.targets) = (side, in_closure, Vec::new());
        inner.returns_as_written = false;
        inner
    }

    /// A printer for places, with `root` in place of their slot.
    pub fn rooted(&self, root: Option<TokenStream>) -> Self {
        Self {
            root,
            ..self.clone()
        }
    }

    pub fn is_shadow(&self) -> bool {
        matches!(self.side, PrintSide::Shadow(_))
    }

    /// The user's tokens, which may name `self`.
    pub fn written(&self, tokens: impl ToTokens) -> TokenStream {
        match self.renames_self {
            true => rename_self(tokens.into_token_stream()),
            false => tokens.into_token_stream(),
        }
    }

    pub fn all<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<TokenStream> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn expr(&self, expr: &Expr) -> TokenStream {
        concat([expr.attrs.clone(), self.bare(expr)])
    }

    /// Prints `expr` where Rust expects a place. The shadow forces a move of a slot there with a block.
    pub fn base(&self, expr: &Expr) -> TokenStream {
        let tokens = self.expr(expr);
        match expr.moved_slot() {
            Some(slot) if self.is_shadow() => located(slot.name.span(), || code!(({ #tokens }))),
            _ => tokens,
        }
    }

    pub fn operand(&self, how: Use, expr: &Expr) -> TokenStream {
        match how {
            Use::Value => self.expr(expr),
            _ => self.base(expr),
        }
    }

    fn bare(&self, expr: &Expr) -> TokenStream {
        let span = expr.span;
        let binary = |left, op, right| concat([self.expr(left), op, self.expr(right)]);
        match &expr.kind {
            ExprKind::Atom(tokens, _) => tokens.clone(),
            ExprKind::Local(_, ident) => self.written(ident),
            ExprKind::Paren(inner) => group(Delimiter::Parenthesis, span, self.expr(inner)),
            ExprKind::Field(base, member) => {
                concat([self.base(base), quote_spanned!(span=> .#member)])
            }
            ExprKind::Deref(base) => concat([quote_spanned!(span=> *), self.base(base)]),
            ExprKind::Index(base, index) => {
                let (base, index) = (self.base(base), self.expr(index));
                quote_spanned!(span=> #base[#index])
            }
            ExprKind::Operation(it) => located(span, || self.operation(it, span)),
            ExprKind::Call(it) => self.call(it, span),
            ExprKind::Assign(place, value) => binary(place, quote_spanned!(span=> =), value),
            ExprKind::Compound(place, op, value) => binary(place, op.clone(), value),
            ExprKind::And(left, right) => binary(left, quote_spanned!(span=> &&), right),
            ExprKind::Or(left, right) => binary(left, quote_spanned!(span=> ||), right),
            ExprKind::Let(pattern, scrutinee) => {
                let (pattern, scrutinee) = match self.extract_in_shadow(scrutinee) {
                    Some(it) => (self.pattern(&it.cases[0].pattern), self.expr(&it.place)),
                    None => (self.pattern(pattern), self.base(scrutinee)),
                };
                quote_spanned!(span=> let #pattern = #scrutinee)
            }
            ExprKind::Macro(it) => self.written(&it.call),
            ExprKind::Scoped(inner) => self.expr(inner),
            ExprKind::Closure(it) => self.plain_closure(it, TokenStream::new(), false),
            ExprKind::Op(op) => located(span, || self.op(op, span)),
            ExprKind::Jump(it) => self.jump(it, span),
            // The normaliser has replaced these.
            ExprKind::Await(_) | ExprKind::Suspending(_) => code!(__rt::unreachable()),
            _ => self.control(expr),
        }
    }

    pub fn pattern(&self, pattern: &Pattern) -> TokenStream {
        fn qualify(pat: &mut Pat) {
            let path = |name: &Ident| pattern::runtime_path(name.clone());
            match pat {
                Pat::Ident(it) if it.ident == "None" => {
                    return *pat = Pat::Path(pattern::path_expr(path(&it.ident)));
                }
                Pat::TupleStruct(it) if let Some(name) = it.path.get_ident() => {
                    it.path = path(name)
                }
                Pat::TupleStruct(_) | Pat::Tuple(_) | Pat::Paren(_) | Pat::Or(_) => {}
                _ => return,
            }
            pattern::children_mut(pat).into_iter().for_each(qualify);
        }
        let mut syntax = pattern.syntax.clone();
        if pattern.is_standard && self.is_shadow() {
            qualify(&mut syntax);
        }
        let is_repeated = !self.is_shadow();
        Unlinted { is_repeated }.visit_pat_mut(&mut syntax);
        syntax.into_token_stream()
    }

    /// In the shadow, the patterns that an `Extract` stands for are matched where they were written.
    fn extract_in_shadow<'e>(&self, scrutinee: &'e Expr) -> Option<&'e Extract> {
        match scrutinee.op() {
            Some(Op::Extract(it)) if self.is_shadow() => Some(it),
            _ => None,
        }
    }

    pub fn scrutinee(&self, scrutinee: &Expr) -> TokenStream {
        self.base(
            self.extract_in_shadow(scrutinee)
                .map_or(scrutinee, |it| &it.place),
        )
    }

    /// The pattern and the guard of arm `index` of a `match` on `scrutinee`, and its `=>`.
    pub fn arm_head(&self, scrutinee: &Expr, index: usize, arm: &Arm) -> TokenStream {
        let Arm { pattern, guard, .. } = arm;
        let case = self.extract_in_shadow(scrutinee).map(|it| &it.cases[index]);
        let (pattern, guard) = case.map_or((pattern, guard), |it| (&it.pattern, &it.guard));
        let (pattern, guard) = (self.pattern(pattern), self.all(guard));
        quote!(#pattern #(if #guard)* =>)
    }

    pub fn call(&self, call: &Call, span: Span) -> TokenStream {
        let args = call.args.iter().map(|arg| match arg.op() {
            Some(Op::Closure(..)) => unparenthesised(self.expr(arg)),
            _ => self.expr(arg),
        });
        let callee = match &call.callee {
            Callee::Closure(closure) => return self.closure_call(closure, &call.args, span),
            Callee::Bound(bound) => match bound.op() {
                Some(Op::Receiver(it)) if self.is_shadow() => {
                    self.callee(&it.place, it.method.as_ref())
                }
                Some(Op::Receiver(BoundReceiver {
                    slot,
                    flag: None,
                    method: Some(method),
                    arity: 0,
                    captured: None,
                    ..
                })) => {
                    let (place, Method { name, turbofish }) = (self.place(slot), method);
                    let call = quote_spanned!(name.span()=> #name #turbofish());
                    return located(span, || code!(__rt::method!(#place, #call)));
                }
                _ => {
                    let bound = self.expr(bound);
                    return located(span, || code!(#bound.with((#(#args,)*))));
                }
            },
            Callee::Method(receiver, method) => self.callee(receiver, Some(method)),
            Callee::Function(it) | Callee::Constructor(it) => self.callee(it, None),
        };
        quote_spanned!(span=> #callee(#(#args),*))
    }

    /// `receiver.method`, or else a function.
    pub fn callee(&self, callee: &Expr, method: Option<&Method>) -> TokenStream {
        match (self.base(callee), method) {
            (it, Some(Method { name, turbofish })) => {
                quote_spanned!(name.span()=> #it.#name #turbofish)
            }
            (tokens, None) if callee.op().is_some() => code!((#tokens)),
            (tokens, None) => tokens,
        }
    }

    fn with_target(&self, target: TargetId, label: Option<&Lifetime>) -> Self {
        let mut inner = self.clone();
        inner.targets.push((target, label.cloned()));
        inner
    }

    fn control(&self, expr: &Expr) -> TokenStream {
        let span = expr.span;
        match &expr.kind {
            ExprKind::If(it) => {
                // The normaliser puts the body of a loop in a block of its own.
                let then = match (&*it.then.stmts, it.then.tail.as_deref()) {
                    (
                        [],
                        Some(Expr {
                            kind: ExprKind::Block(body),
                            attrs,
                            ..
                        }),
                    ) if attrs.is_empty()
                        && body.tail.is_none()
                        && body.label.is_none()
                        && !body.is_unsafe =>
                    {
                        body
                    }
                    _ => &it.then,
                };
                let (condition, then) = (self.expr(&it.condition), self.block(then));
                let otherwise = it.otherwise.iter().map(Expr::without_parens);
                let otherwise = otherwise.map(|it| match (&it.kind, self.expr(it)) {
                    (ExprKind::If(_) | ExprKind::Block(_), tokens) => tokens,
                    (_, tokens) => code!({ #tokens }),
                });
                quote_spanned!(span=> if #condition #then #(else #otherwise)*)
            }
            ExprKind::Match(it) => {
                let arms = it.arms.iter().enumerate().map(|(index, arm)| {
                    let head = self.arm_head(&it.scrutinee, index, arm);
                    concat([arm.attrs.clone(), head, self.expr(&arm.body), quote!(,)])
                });
                let arms = group(Delimiter::Brace, it.braces, arms.collect());
                let scrutinee = self.scrutinee(&it.scrutinee);
                quote_spanned!(span=> match #scrutinee #arms)
            }
            ExprKind::Loop(it) => {
                let inner = self.with_target(it.target, it.label.as_ref());
                let head = match &it.head {
                    LoopHead::Forever => quote_spanned!(span=> loop),
                    LoopHead::While(condition) => {
                        concat([quote_spanned!(span=> while), inner.expr(condition)])
                    }
                    LoopHead::For(pattern, iterable) => {
                        let pattern = self.pattern(pattern);
                        concat([quote_spanned!(span=> for #pattern in), self.expr(iterable)])
                    }
                };
                let (label, body) = (it.label.iter(), inner.block(&it.body));
                quote_spanned!(span=> #(#label:)* #head #body)
            }
            ExprKind::Block(it) if let Some((label, target)) = &it.label => {
                let block = self.with_target(*target, Some(label)).block(it);
                quote_spanned!(span=> #label: #block)
            }
            ExprKind::Block(it) if it.is_unsafe => {
                concat([quote_spanned!(span=> unsafe), self.block(it)])
            }
            ExprKind::Block(it) => self.block(it),
            _ => TokenStream::new(),
        }
    }

    fn block(&self, block: &Block) -> TokenStream {
        group(Delimiter::Brace, block.braces, self.contents(block))
    }

    /// What is between the braces of a block.
    pub fn contents(&self, block: &Block) -> TokenStream {
        let tail = block
            .tail
            .as_deref()
            .map(|tail| self.statement_or_tail(tail));
        let stmts = block.stmts.iter().map(|it| self.statement(it));
        self.unhidden(block, stmts.chain(tail).collect())
    }

    /// An expression that is a statement or a tail, where a macro may expand to statements.
    pub fn statement_or_tail(&self, expr: &Expr) -> TokenStream {
        match expr.op() {
            Some(Op::Named(slots, _, call)) => {
                let checks = located(expr.span, || self.check_filled(slots));
                concat([expr.attrs.clone(), checks, self.expr(call)])
            }
            _ if let ExprKind::Paren(inner) = &expr.kind
                && matches!(
                    inner.kind,
                    ExprKind::If(_) | ExprKind::Match(_) | ExprKind::Block(_)
                )
                && expr.attrs.is_empty() =>
            {
                self.expr(inner)
            }
            _ => self.expr(expr),
        }
    }

    pub fn statement(&self, stmt: &Stmt) -> TokenStream {
        match stmt {
            Stmt::Let(it) => {
                let Let { attrs, span, .. } = &**it;
                let (how, init) = (it.pattern.use_of_init(), it.init.as_ref());
                let (pattern, ty, init) = match init.and_then(|it| self.extract_in_shadow(it)) {
                    Some(it) => (&it.cases[0].pattern, &it.ty, Some(self.expr(&it.place))),
                    None => (&it.pattern, &it.ty, init.map(|it| self.operand(how, it))),
                };
                let mut pattern = pattern.clone();
                let is_repeated = it.is_repeated;
                Unlinted { is_repeated }.visit_pat_mut(&mut pattern.syntax);
                let (pattern, otherwise) = (self.pattern(&pattern), self.all(&it.otherwise));
                let (ty, init, semi) = (ty.iter(), init.iter(), quote_spanned!(it.semi=> ;));
                quote_spanned!(*span=> #attrs let #pattern #(: #ty)* #(= #init)* #(else #otherwise)* #semi)
            }
            Stmt::Expr(expr, semi) => {
                let is_block = matches!(
                    expr.kind,
                    ExprKind::If(_)
                        | ExprKind::Match(_)
                        | ExprKind::Loop(_)
                        | ExprKind::Block(_)
                        | ExprKind::Macro(_)
                );
                let semi = semi.or((!is_block).then(Span::mixed_site));
                let (tokens, semi) = (
                    self.statement_or_tail(expr),
                    semi.map(|it| quote_spanned!(it=> ;)),
                );
                self.not_redeclaring(unknown_macro(expr), quote!(#tokens #semi))
            }
            Stmt::Item(it) => it.tokens.clone(),
        }
    }
}
