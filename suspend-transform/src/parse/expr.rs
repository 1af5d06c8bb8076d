//! Expressions.

use std::mem;

use proc_macro2::Span;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Syn, Member, UnOp};

use super::{MAX_DEPTH, Parser, Result, Within, cfg, refuse, sugar};
use crate::model::*;
use crate::tokens::{is_capitalised, last_name, name_of};

/// Takes a subexpression out of syntax that becomes a template.
pub fn cut(expr: &mut Syn) -> Syn {
    mem::replace(expr, Syn::Verbatim(template::hole()))
}

/// Whether an expression keeps its meaning next to any operator, without parentheses.
fn binds_tightly(expr: &Syn) -> bool {
    match expr {
        Syn::Group(it) => binds_tightly(&it.expr),
        Syn::Lit(it) => !it.lit.to_token_stream().to_string().starts_with('-'),
        Syn::Macro(it) => !matches!(it.mac.delimiter, syn::MacroDelimiter::Brace(_)),
        Syn::Array(_) | Syn::Await(_) | Syn::Call(_) | Syn::Field(_) | Syn::Index(_) => true,
        Syn::MethodCall(_) => true,
        Syn::Paren(_) | Syn::Path(_) | Syn::Repeat(_) | Syn::Try(_) | Syn::Tuple(_) => true,
        _ => false,
    }
}

/// Whether the name of `callee` says that it calls a closure more than once.
fn repeats_closure(callee: &Callee) -> bool {
    let name = match (callee, &callee.expr().kind) {
        (Callee::Method(_, method), _) => method.name.to_string(),
        (_, ExprKind::Atom(path, _)) => path.to_string(),
        _ => return false,
    };
    let repeating = ["from_fn", "fill_with", "repeat", "resize_with", "retry"];
    repeating.iter().any(|it| name.contains(it))
}

impl Parser {
    pub fn expr(&mut self, mut expr: Syn) -> Result<Expr> {
        let attrs = cfg::leading_attrs(&mut expr).map(mem::take);
        let mut parsed = self.nested(|this| this.bare_expr(expr))?;
        if let Some(attrs) = attrs.filter(|it| !it.is_empty()) {
            parsed.attrs = cfg::outer(&attrs);
        }
        Ok(parsed)
    }

    /// Parses an expression that is one level deeper.
    pub fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            let message = format!(
                "#[suspend] takes expressions nested up to {MAX_DEPTH} deep: split this one with `let`"
            );
            return refuse(Span::call_site(), &message);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn boxed(&mut self, expr: Syn) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    pub fn optional(&mut self, expr: Option<Syn>) -> Result<Option<Expr>> {
        expr.map(|it| self.expr(it)).transpose()
    }

    pub fn operation(
        &mut self,
        span: Span,
        form: Form,
        template: Template,
        operands: impl IntoIterator<Item = (Use, Syn)>,
    ) -> Result<Expr> {
        let parse = |(how, operand)| Ok((how, self.expr(operand)?));
        let operands: Vec<_> = operands.into_iter().map(parse).collect::<Result<_>>()?;
        Ok(self.written(span, form, template, operands))
    }

    fn written(&mut self, span: Span, form: Form, of: Template, list: Vec<(Use, Expr)>) -> Expr {
        let operation = Expr::operation(span, of, form, list);
        self.identified(Expr { span, ..operation })
    }

    /// Each arm is a call of its own, which keeps this function's stack frame small for deep recursion.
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
            Syn::Async(_) => self.closure(expr),
            Syn::Closure(it) => self.any_closure(it),
            Syn::Block(_) | Syn::Unsafe(_) | Syn::Loop(_) | Syn::While(_) | Syn::ForLoop(_) => {
                self.block_like(expr)
            }
            Syn::Break(_) | Syn::Continue(_) | Syn::Return(_) => self.jump(expr),
            Syn::Array(_) | Syn::Tuple(_) | Syn::Struct(_) => self.aggregate(expr),
            expr => self.small(expr),
        }
    }

    fn small(&mut self, expr: Syn) -> Result<Expr> {
        let atom = |it: &dyn ToTokens, atom| ExprKind::Atom(it.to_token_stream(), atom);
        let (span, kind) = match expr {
            Syn::Lit(it) => (it.lit.span(), atom(&it, Atom::Literal)),
            Syn::Const(it) => (it.const_token.span, atom(&it, Atom::Constructor)),
            Syn::Paren(it) => (
                it.paren_token.span.join(),
                ExprKind::Paren(self.boxed(*it.expr)?),
            ),
            // rustc ignores the invisible group around a `$expr` that has passed through a procedural macro.
            Syn::Group(it) if binds_tightly(&it.expr) => return self.expr(*it.expr),
            Syn::Group(it) => (Span::mixed_site(), ExprKind::Paren(self.boxed(*it.expr)?)),
            Syn::Index(it) => (
                it.bracket_token.span.join(),
                ExprKind::Index(self.boxed(*it.expr)?, self.boxed(*it.index)?),
            ),
            Syn::Unary(it) if let UnOp::Deref(star) = it.op => {
                (star.span, ExprKind::Deref(self.boxed(*it.expr)?))
            }
            Syn::Await(it) if self.within == Within::Suspending => {
                (it.await_token.span, ExprKind::Await(self.boxed(*it.base)?))
            }
            Syn::Let(it) => {
                let (scrutinee, pattern) = (self.boxed(*it.expr)?, self.pattern(*it.pat)?);
                self.bind_through(&pattern, &scrutinee);
                (it.let_token.span, ExprKind::Let(pattern, scrutinee))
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
            Syn::Cast(it) => (it.as_token.span, Form::Wrapper, vec![value(&mut it.expr)]),
            Syn::Range(it) => {
                let is_call =
                    matches!(it.limits, syn::RangeLimits::Closed(_)) && it.start.is_some();
                let form = if is_call {
                    Form::Operator
                } else {
                    Form::Wrapper
                };
                let bounds = it.start.iter_mut().chain(&mut it.end);
                (it.limits.span(), form, bounds.map(value).collect())
            }
            Syn::RawAddr(it) => {
                let unique = matches!(it.mutability, syn::PointerMutability::Mut(_));
                let place = borrowed(unique, &mut it.expr);
                (it.and_token.span, Form::RawBorrow, place)
            }
            Syn::Reference(it) => {
                let place = borrowed(it.mutability.is_some(), &mut it.expr);
                (it.and_token.span, Form::Borrow, place)
            }
            Syn::Repeat(it) => {
                let span = it.bracket_token.span.join();
                (span, Form::Repeat, vec![value(&mut it.expr)])
            }
            Syn::Try(it) => (it.question_token.span, Form::Try, vec![value(&mut it.expr)]),
            Syn::Unary(it) => (it.op.span(), Form::Operator, vec![value(&mut it.expr)]),
            other => {
                let message =
                    "#[suspend] does not know this kind of expression: move it to a plain function";
                return refuse(other.span(), message);
            }
        };
        self.operation(span, form, Template::written(expr), operands)
    }

    fn aggregate(&mut self, mut expr: Syn) -> Result<Expr> {
        let mut operands = Vec::new();
        let mut members = |list: &mut Punctuated<Syn, _>| {
            *list = cfg::enabled(mem::take(list), cfg::leading_attrs)?;
            operands.extend(list.iter_mut().map(|member| (Use::Value, cut(member))));
            Result::Ok(Form::Aggregate)
        };
        let (span, form) = match &mut expr {
            Syn::Struct(it) => {
                it.fields = cfg::enabled(mem::take(&mut it.fields), |it| Some(&mut it.attrs))?;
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
                let form = Form::Struct(it.path.to_token_stream(), members);
                (it.brace_token.span.join(), form)
            }
            Syn::Array(it) => (it.bracket_token.span.join(), members(&mut it.elems)?),
            Syn::Tuple(it) => (it.paren_token.span.join(), members(&mut it.elems)?),
            _ => return self.small(expr),
        };
        self.operation(span, form, Template::written(expr), operands)
    }

    pub fn path(&mut self, path: syn::ExprPath, called: bool) -> Expr {
        let lone = path.path.get_ident().filter(|_| path.qself.is_none());
        if let Some(ident) = lone {
            if let Some(var) = self.names.resolve(ident) {
                return self.node(ident.span(), ExprKind::Local(var, ident.clone()));
            }
            self.foreign.insert(name_of(ident));
            if !called && !is_capitalised(ident) && !self.names.is_bound(ident) {
                self.free.push(ident.clone());
            }
        }
        let last = last_name(&path.path);
        let is_camel = |it: &syn::Ident| called || it.to_string().contains(char::is_lowercase);
        let atom = match last {
            Some(it) if is_capitalised(it) && is_camel(it) => Atom::Constructor,
            _ => Atom::Item,
        };
        let span = last.map_or_else(Span::call_site, syn::Ident::span);
        self.node(span, ExprKind::Atom(path.to_token_stream(), atom))
    }

    fn field(&mut self, field: syn::ExprField) -> Result<Expr> {
        let marker = match &field.member {
            Member::Named(name) if name == "suspend" => name.span(),
            _ => {
                let base = self.boxed(*field.base)?;
                return Ok(self.node(field.dot_token.span, ExprKind::Field(base, field.member)));
            }
        };
        let message = match (self.within, sugar::ungroup(*field.base)) {
            (Within::Closure, _) => {
                "#[suspend] took the closure around this for a plain one: write `suspending!(|..| ..)`"
            }
            (Within::Async, _) => {
                "an `async` block cannot suspend: call this outside the block, or write `run_async(|| ..)`. If an attribute has made the block, put #[suspend] above that"
            }
            (_, call @ (Syn::Call(_) | Syn::MethodCall(_))) => {
                return self.call(call, Some(marker));
            }
            (_, Syn::Try(_)) => "`?` goes after the marker: write `f(x).suspend?`",
            _ => {
                "`.suspend` follows a call, as in `f(x).suspend`: write `.await` for a future, \
                 or `.r#suspend` for a field of that name"
            }
        };
        refuse(marker, message)
    }

    fn call(&mut self, call: Syn, marker: Option<Span>) -> Result<Expr> {
        // Where the arguments are passed as one tuple, its span.
        let mut tuple = None;
        let (parens, callee, args) = match call {
            Syn::MethodCall(it) => {
                let (name, turbofish) = (it.method, it.turbofish);
                let receiver = self.expr(*it.receiver)?;
                self.check_launch(&receiver, &name, marker)?;
                let callee = Callee::Method(receiver, Method { name, turbofish });
                (it.paren_token, callee, it.args)
            }
            Syn::Call(it) => {
                let callee = match *it.func {
                    Syn::Path(path) => self.path(path, true),
                    other => self.expr(other)?,
                };
                self.check_closure_call(&callee, marker)?;
                let class = |it: &Expr| match it.kind {
                    ExprKind::Local(var, _) => self.vars[var.0].class,
                    ExprKind::Atom(..) => Class::Named,
                    _ => Class::Unknown,
                };
                let callee = match (&callee.kind, class(&callee), marker) {
                    (ExprKind::Atom(_, Atom::Constructor), _, None) => Callee::Constructor(callee),
                    (_, Class::Named, _) | (_, _, None) => Callee::Function(callee),
                    (_, Class::CalledOnce, _) => {
                        let (name, turbofish) = (syn::Ident::new("call_once", callee.span), None);
                        tuple = Some(callee.span);
                        Callee::Method(callee, Method { name, turbofish })
                    }
                    _ => Callee::Closure(callee),
                };
                (it.paren_token, callee, it.args)
            }
            other => return self.expr(other),
        };
        let args = cfg::enabled(args, cfg::leading_attrs)?;
        let args = args.into_iter().map(|arg| {
            let takes_nothing = matches!(&arg, Syn::Closure(it) if it.inputs.is_empty());
            let mut arg = self.argument(arg, &callee, marker.is_some())?;
            if let ExprKind::Closure(it) = &mut arg.kind {
                it.runs_once |= takes_nothing && !repeats_closure(&callee);
            }
            Ok(arg)
        });
        let mut args: Vec<_> = args.collect::<Result<_>>()?;
        if let Some(span) = tuple {
            args = vec![Expr::tuple(span, args)];
        }
        let call = Call {
            callee,
            args,
            marker,
        };
        Ok(self.node(parens.span.join(), ExprKind::Call(Box::new(call))))
    }

    fn assign(&mut self, it: syn::ExprAssign) -> Result<Expr> {
        if sugar::is_destructuring(&it.left) {
            return self.destructure(it);
        }
        let (place, value) = (self.boxed(*it.left)?, self.boxed(*it.right)?);
        Ok(self.assignment(it.eq_token.span, place, value))
    }

    pub fn assignment(&mut self, span: Span, place: Box<Expr>, value: Box<Expr>) -> Expr {
        if let Some(var) = place.root_var() {
            self.vars[var.0].is_assigned = true;
        }
        self.node(span, ExprKind::Assign(place, value))
    }

    fn binary(&mut self, binary: syn::ExprBinary) -> Result<Expr> {
        use BinOp::*;
        let (op, span) = (binary.op, binary.op.span());
        let (left, right) = (self.boxed(*binary.left)?, self.boxed(*binary.right)?);
        let (how, form) = match op {
            And(_) => return Ok(self.node(span, ExprKind::And(left, right))),
            Or(_) => return Ok(self.node(span, ExprKind::Or(left, right))),
            Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_) => (Use::Inspect, Form::Comparison),
            Add(_) | Sub(_) | Mul(_) | Div(_) | Rem(_) | BitXor(_) | BitAnd(_) | BitOr(_)
            | Shl(_) | Shr(_) => (Use::Value, Form::Operator),
            _ => return Ok(self.node(span, ExprKind::Compound(left, op.to_token_stream(), right))),
        };
        let hole = template::hole();
        let template = Template::Written(quote!(#hole #op #hole));
        Ok(self.written(span, form, template, vec![(how, *left), (how, *right)]))
    }
}
