//! Expressions.

use std::mem;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Syn, Member, UnOp};

use super::{MAX_DEPTH, Parser, Result, Within, cfg, refuse, sugar};
use crate::model::*;
use crate::tokens::is_capitalised;

/// Takes a subexpression out of syntax that becomes a template.
pub fn cut(expr: &mut Syn) -> Syn {
    mem::replace(expr, Syn::Verbatim(Template::hole()))
}

fn ungroup(expr: Syn) -> Syn {
    match expr {
        Syn::Group(it) => ungroup(*it.expr),
        expr => expr,
    }
}

/// Whether an expression keeps its meaning next to any operator, without parentheses.
fn binds_tightly(expr: &Syn) -> bool {
    match expr {
        Syn::Group(it) => binds_tightly(&it.expr),
        Syn::Lit(it) => !it.lit.to_token_stream().to_string().starts_with('-'),
        Syn::Macro(it) => !matches!(it.mac.delimiter, syn::MacroDelimiter::Brace(_)),
        Syn::Array(_)
        | Syn::Await(_)
        | Syn::Call(_)
        | Syn::Field(_)
        | Syn::Index(_)
        | Syn::MethodCall(_) => true,
        Syn::Paren(_) | Syn::Path(_) | Syn::Repeat(_) | Syn::Try(_) | Syn::Tuple(_) => true,
        _ => false,
    }
}

impl Parser {
    pub(super) fn expr(&mut self, mut expr: Syn) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            let message = format!(
                "#[suspend] takes expressions nested up to {MAX_DEPTH} deep: split this one with `let`"
            );
            return refuse(Span::call_site(), &message);
        }
        let attrs = cfg::leading_attrs(&mut expr)
            .map(mem::take)
            .unwrap_or_default();
        self.depth += 1;
        let parsed = self.bare_expr(expr);
        self.depth -= 1;
        let mut parsed = parsed?;
        if !attrs.is_empty() {
            parsed.attrs = cfg::outer(&attrs);
        }
        Ok(parsed)
    }

    pub(super) fn boxed(&mut self, expr: Syn) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    pub(super) fn operation(
        &mut self,
        span: Span,
        form: Form,
        template: impl ToTokens,
        operands: impl IntoIterator<Item = (Use, Syn)>,
    ) -> Result<Expr> {
        let operands = operands
            .into_iter()
            .map(|(how, operand)| Ok((how, self.expr(operand)?)));
        let operands = operands.collect::<Result<_>>()?;
        let template = Template::new(template);
        Ok(self.node(
            span,
            Kind::Operation(Operation {
                template,
                operands,
                implicit: None,
                form,
            }),
        ))
    }

    /// `meaning`, which is shown to rustc as `written`.
    pub(super) fn sugar(&mut self, span: Span, written: TokenStream, meaning: Syn) -> Result<Expr> {
        let meaning = self.boxed(meaning)?;
        Ok(self.node(span, Kind::Sugar(written, meaning)))
    }

    /// Each arm is a call of its own, which keeps this frame small for deep recursion.
    fn bare_expr(&mut self, expr: Syn) -> Result<Expr> {
        match expr {
            Syn::Assign(it) => self.assign(it),
            Syn::Binary(it) => self.binary(it),
            Syn::Call(_) | Syn::MethodCall(_) => self.call(expr, None),
            Syn::Field(it) => self.field(it),
            Syn::If(it) => self.conditional(it),
            Syn::Macro(it) => self.macro_call(it.mac),
            Syn::Match(it) => self.matching(it),
            Syn::Path(it) => Ok(self.path(it, false)),
            Syn::Async(_) | Syn::Closure(_) => self.closure(expr),
            Syn::Block(_) | Syn::Unsafe(_) | Syn::Loop(_) | Syn::While(_) | Syn::ForLoop(_) => {
                self.block_like(expr)
            }
            Syn::Break(_) | Syn::Continue(_) | Syn::Return(_) => self.jump(expr),
            Syn::Array(_) | Syn::Tuple(_) | Syn::Struct(_) => self.aggregate(expr),
            expr => self.small(expr),
        }
    }

    fn small(&mut self, expr: Syn) -> Result<Expr> {
        let (span, kind) = match expr {
            Syn::Lit(it) => (
                it.lit.span(),
                Kind::Atom(it.to_token_stream(), Atom::Literal),
            ),
            Syn::Const(it) => (
                it.const_token.span,
                Kind::Atom(it.to_token_stream(), Atom::Literal),
            ),
            Syn::Paren(it) => (
                it.paren_token.span.join(),
                Kind::Paren(self.boxed(*it.expr)?),
            ),
            // rustc ignores the invisible group around a macro's `$expr` once it has been here.
            Syn::Group(it) if binds_tightly(&it.expr) => return self.expr(*it.expr),
            Syn::Group(it) => (Span::mixed_site(), Kind::Paren(self.boxed(*it.expr)?)),
            Syn::Index(it) => (
                it.bracket_token.span.join(),
                Kind::Index(self.boxed(*it.expr)?, self.boxed(*it.index)?),
            ),
            Syn::Unary(syn::ExprUnary {
                op: UnOp::Deref(star),
                expr,
                ..
            }) => (star.span, Kind::Deref(self.boxed(*expr)?)),
            Syn::Await(it) if self.within == Within::Suspending => {
                (it.await_token.span, Kind::Await(self.boxed(*it.base)?))
            }
            Syn::Let(it) => {
                let scrutinee = self.boxed(*it.expr)?;
                (
                    it.let_token.span,
                    Kind::Let(self.pattern(*it.pat)?, scrutinee),
                )
            }
            expr => return self.with_operands(expr),
        };
        Ok(self.node(span, kind))
    }

    fn with_operands(&mut self, mut expr: Syn) -> Result<Expr> {
        let value = |operand: &mut Box<Syn>| (Use::Value, cut(operand));
        let borrowed = |unique: bool, operand: &mut Syn| {
            vec![(if unique { Use::Unique } else { Use::Shared }, cut(operand))]
        };
        let (span, form, operands) = match &mut expr {
            Syn::Await(it) => (it.await_token.span, Form::Plain, vec![value(&mut it.base)]),
            Syn::Cast(it) => (it.as_token.span, Form::Aggregate, vec![value(&mut it.expr)]),
            Syn::Range(it) => (
                it.limits.span(),
                Form::Operator,
                it.start.iter_mut().chain(&mut it.end).map(value).collect(),
            ),
            Syn::RawAddr(it) => {
                let unique = matches!(it.mutability, syn::PointerMutability::Mut(_));
                (
                    it.and_token.span,
                    Form::Borrow,
                    borrowed(unique, &mut it.expr),
                )
            }
            Syn::Reference(it) => (
                it.and_token.span,
                Form::Borrow,
                borrowed(it.mutability.is_some(), &mut it.expr),
            ),
            Syn::Repeat(it) => (
                it.bracket_token.span.join(),
                Form::Repeat,
                vec![value(&mut it.expr)],
            ),
            Syn::Try(it) => (it.question_token.span, Form::Try, vec![value(&mut it.expr)]),
            Syn::Unary(it) => (it.op.span(), Form::Operator, vec![value(&mut it.expr)]),
            other => {
                return refuse(
                    other.span(),
                    "#[suspend] does not know this kind of expression: move it to a plain function",
                );
            }
        };
        self.operation(span, form, expr, operands)
    }

    fn aggregate(&mut self, mut expr: Syn) -> Result<Expr> {
        let (mut operands, is_array) = (Vec::new(), matches!(expr, Syn::Array(_)));
        let (span, form) = match &mut expr {
            Syn::Struct(it) => {
                it.fields =
                    cfg::enabled(mem::take(&mut it.fields), |field| Some(&mut field.attrs))?
                        .into_iter()
                        .collect();
                for field in &mut it.fields {
                    // A shorthand is spelled out, with a span that keeps clippy from objecting.
                    if let (None, Member::Named(name)) = (field.colon_token, &mut field.member) {
                        *name = crate::tokens::as_generated(name);
                        field.colon_token = Some(Default::default());
                    }
                    operands.push((Use::Value, cut(&mut field.expr)));
                }
                if let Some(base) = &mut it.rest {
                    operands.push((Use::Matched, cut(base)));
                    if !it.fields.empty_or_trailing() {
                        it.fields.push_punct(Default::default());
                    }
                }
                let members = it.fields.iter().map(|field| field.member.clone()).collect();
                (
                    it.brace_token.span.join(),
                    Form::Struct(it.path.to_token_stream(), members),
                )
            }
            Syn::Array(syn::ExprArray {
                elems,
                bracket_token: syn::token::Bracket { span },
                ..
            })
            | Syn::Tuple(syn::ExprTuple {
                elems,
                paren_token: syn::token::Paren { span },
                ..
            }) => {
                *elems = cfg::enabled(mem::take(elems), cfg::leading_attrs)?
                    .into_iter()
                    .collect();
                operands.extend(elems.iter_mut().map(|elem| (Use::Value, cut(elem))));
                (
                    span.join(),
                    if is_array {
                        Form::Array
                    } else {
                        Form::Aggregate
                    },
                )
            }
            _ => return self.small(expr),
        };
        self.operation(span, form, expr, operands)
    }

    pub(super) fn path(&mut self, path: syn::ExprPath, called: bool) -> Expr {
        let lone = path.path.get_ident().filter(|_| path.qself.is_none());
        if let Some(ident) = lone {
            if let Some(var) = self.names.resolve(ident) {
                return self.node(ident.span(), Kind::Local(var, ident.clone()));
            }
            if !called && !is_capitalised(ident) && !self.names.is_bound(ident) {
                self.free.push(ident.clone());
            }
        }
        let last = path.path.segments.last().map(|segment| &segment.ident);
        let camel = |ident: &syn::Ident| {
            let name = ident.to_string();
            is_capitalised(ident) && (called || name.contains(char::is_lowercase))
        };
        let atom = if last.is_some_and(camel) {
            Atom::Constructor
        } else {
            Atom::Item
        };
        let span = last.map_or_else(Span::call_site, syn::Ident::span);
        self.node(span, Kind::Atom(path.to_token_stream(), atom))
    }

    fn field(&mut self, field: syn::ExprField) -> Result<Expr> {
        let marker = match &field.member {
            Member::Named(name) if name == "suspend" => name.span(),
            _ => {
                let base = self.boxed(*field.base)?;
                return Ok(self.node(field.dot_token.span, Kind::Field(base, field.member)));
            }
        };
        match (self.within, ungroup(*field.base)) {
            (Within::Closure, _) => refuse(
                marker,
                "a plain closure cannot suspend: call this before the closure or in a `for` loop, \
                 or pass `suspending!(|..| ..)` to a function that takes one",
            ),
            (Within::Async, _) => refuse(
                marker,
                "an `async` block cannot suspend: call this outside the block, or write `suspending!(|| ..)`",
            ),
            (_, call @ (Syn::Call(_) | Syn::MethodCall(_))) => self.call(call, Some(marker)),
            _ => refuse(
                marker,
                "`.suspend` follows a call, as in `f(x).suspend`: write `.await` for a future, \
                 or `.r#suspend` for a field of that name",
            ),
        }
    }

    fn call(&mut self, call: Syn, marker: Option<Span>) -> Result<Expr> {
        let (parens, callee, args) = match call {
            Syn::MethodCall(it) => {
                let (dot, name, turbofish) = (it.dot_token, it.method, it.turbofish);
                (
                    it.paren_token,
                    Callee::Method(self.expr(*it.receiver)?, quote!(#dot #name #turbofish)),
                    it.args,
                )
            }
            Syn::Call(it) => {
                let callee = match *it.func {
                    Syn::Path(path) => self.path(path, true),
                    other => self.expr(other)?,
                };
                let callee = match &callee.kind {
                    Kind::Atom(_, Atom::Constructor) if marker.is_none() => {
                        Callee::Constructor(callee)
                    }
                    Kind::Atom(..) => Callee::Function(callee),
                    Kind::Local(var, _) if self.vars[var.0].class == Class::Named => {
                        Callee::Function(callee)
                    }
                    Kind::Local(var, _)
                        if marker.is_some() && self.vars[var.0].class == Class::CalledOnce =>
                    {
                        let args = it.args.into_iter();
                        let method = quote::quote_spanned!(callee.span=> .call_once);
                        let args = vec![self.expr(sugar::tuple(args))?];
                        let call = Call {
                            callee: Callee::Method(callee, method),
                            args,
                            marker,
                        };
                        return Ok(
                            self.node(it.paren_token.span.join(), Kind::Call(Box::new(call)))
                        );
                    }
                    _ if marker.is_some() => Callee::Closure(callee),
                    _ => Callee::Function(callee),
                };
                (it.paren_token, callee, it.args)
            }
            other => return self.expr(other),
        };
        let args = cfg::enabled(args, cfg::leading_attrs)?;
        let args = args
            .into_iter()
            .map(|arg| self.expr(arg))
            .collect::<Result<_>>()?;
        Ok(self.node(
            parens.span.join(),
            Kind::Call(Box::new(Call {
                callee,
                args,
                marker,
            })),
        ))
    }

    fn assign(&mut self, assign: syn::ExprAssign) -> Result<Expr> {
        let span = assign.eq_token.span;
        if sugar::is_destructuring(&assign.left) {
            return self.sugar(span, assign.to_token_stream(), sugar::destructure(assign)?);
        }
        let (place, value) = (self.boxed(*assign.left)?, self.boxed(*assign.right)?);
        if let Some((var, path)) = place.local_place() {
            let var = &mut self.vars[var.0];
            var.assigned.push(place.members());
            if path.last() == Some(&Step::Deref) {
                var.refilled.push(without_derefs(path));
            }
        }
        Ok(self.node(span, Kind::Assign(place, value)))
    }

    fn binary(&mut self, binary: syn::ExprBinary) -> Result<Expr> {
        use BinOp::*;
        let (op, span) = (binary.op, binary.op.span());
        let (left, right) = (self.boxed(*binary.left)?, self.boxed(*binary.right)?);
        let how = match op {
            And(_) => return Ok(self.node(span, Kind::And(left, right))),
            Or(_) => return Ok(self.node(span, Kind::Or(left, right))),
            Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_) => Use::Inspect,
            Add(_) | Sub(_) | Mul(_) | Div(_) | Rem(_) | BitXor(_) | BitAnd(_) | BitOr(_)
            | Shl(_) | Shr(_) => Use::Value,
            _ => return Ok(self.node(span, Kind::Compound(left, op.to_token_stream(), right))),
        };
        let hole = Template::hole();
        let operation = Operation {
            template: Template::new(quote!(#hole #op #hole)),
            operands: vec![(how, *left), (how, *right)],
            implicit: None,
            form: Form::Operator,
        };
        Ok(self.node(span, Kind::Operation(operation)))
    }
}
