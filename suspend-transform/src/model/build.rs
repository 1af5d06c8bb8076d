//! Makes expressions that stand for something in the source.

use proc_macro2::{Span, TokenStream};

use super::*;
use crate::tokens::generated_at;

impl Expr {
    pub fn new(span: Span, kind: ExprKind) -> Self {
        let mut suspends = match &kind {
            ExprKind::Await(_) => true,
            ExprKind::Call(call) => call.marker.is_some(),
            _ => false,
        };
        if !matches!(kind, ExprKind::Closure(_) | ExprKind::Suspending(_)) {
            kind.for_each_child(&mut |_, child| suspends |= child.suspends);
        }
        Self {
            id: ExprId::default(),
            attrs: TokenStream::new(),
            span,
            suspends,
            kind,
        }
    }

    /// Generated syntax, which rustc reports at the user's `span`.
    pub fn generated(span: Span, kind: ExprKind) -> Self {
        Self::new(generated_at(span), kind)
    }

    pub fn operation(
        span: Span,
        template: Template,
        form: Form,
        operands: impl IntoIterator<Item = (Use, Expr)>,
    ) -> Self {
        let operation = Operation {
            template,
            operands: operands.into_iter().collect(),
            implicit: Vec::new(),
            form,
        };
        Self::generated(span, ExprKind::Operation(operation))
    }

    /// An operation that takes its operands by value.
    pub fn apply(span: Span, template: Template, operands: impl IntoIterator<Item = Expr>) -> Self {
        let operands = operands.into_iter().map(|it| (Use::Value, it));
        Self::operation(span, template, Form::Plain, operands)
    }

    pub fn runtime(span: Span, name: &'static str, args: impl IntoIterator<Item = Expr>) -> Self {
        Self::apply(span, Template::Runtime(name), args)
    }

    pub fn tuple(span: Span, members: impl IntoIterator<Item = Expr>) -> Self {
        let members = members.into_iter().map(|it| (Use::Value, it));
        Self::operation(span, Template::Tuple, Form::Aggregate, members)
    }

    pub fn unit(span: Span) -> Self {
        Self::tuple(span, [])
    }

    pub fn unreachable(span: Span) -> Self {
        Self::operation(span, Template::Runtime("unreachable"), Form::Panic, [])
    }

    pub fn local(var: VarId, ident: &Ident) -> Self {
        Self::new(ident.span(), ExprKind::Local(var, ident.clone()))
    }

    pub fn borrowed(self, how: Use) -> Self {
        let template = match how {
            Use::Unique => Template::BorrowMut,
            _ => Template::Borrow,
        };
        Self::operation(self.span, template, Form::Borrow, [(how, self)])
    }

    /// This expression as the one operand of `template`.
    pub fn inside(self, template: Template) -> Self {
        Self::apply(self.span, template, [self])
    }

    pub fn with_id(self, id: ExprId) -> Self {
        Self { id, ..self }
    }

    /// Replaces this expression by `outer(self)`, and moves its attributes to the new expression.
    pub fn wrap(&mut self, outer: impl FnOnce(Self) -> ExprKind) {
        let attrs = std::mem::take(&mut self.attrs);
        *self = Self::new(self.span, outer(self.take()));
        self.attrs = attrs;
    }

    /// `({ stmts; self })`
    pub fn after(self, stmts: Vec<Stmt>) -> Self {
        Self::block(Block::of(self.span, stmts, Some(self))).parenthesised()
    }

    pub fn parenthesised(self) -> Self {
        Self::generated(self.span, ExprKind::Paren(Box::new(self)))
    }

    pub fn dereferenced(self) -> Self {
        Self::generated(self.span, ExprKind::Deref(Box::new(self))).parenthesised()
    }

    /// An expression whose temporaries end with it.
    pub fn scoped(self) -> Self {
        Self::generated(self.span, ExprKind::Scoped(Box::new(self)))
    }

    pub fn block(block: Block) -> Self {
        Self::new(block.braces, ExprKind::Block(Box::new(block)))
    }

    pub fn conditional(span: Span, condition: Expr, then: Block, otherwise: Option<Expr>) -> Self {
        let it = If {
            condition,
            then,
            otherwise,
        };
        Self::new(span, ExprKind::If(Box::new(it)))
    }

    /// `(if condition { statement; })`
    pub fn only_if(condition: Expr, statement: Expr) -> Self {
        let span = generated_at(condition.span);
        let then = Block::of(span, vec![Stmt::of(statement)], None);
        Self::conditional(span, condition, then, None).parenthesised()
    }

    pub fn matching(span: Span, scrutinee: Expr, arms: Vec<Arm>) -> Self {
        let it = Match {
            scrutinee,
            braces: generated_at(span),
            arms,
        };
        Self::generated(span, ExprKind::Match(Box::new(it))).parenthesised()
    }

    pub fn jump(span: Span, kind: JumpKind, value: Option<Expr>) -> Self {
        let (label, value) = (None, value.map(Box::new));
        Self::generated(span, ExprKind::Jump(Jump { kind, label, value }))
    }

    /// Takes the expression out of its tree.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::unit(self.span))
    }
}

impl Arm {
    pub fn new(pattern: Pattern, body: Expr) -> Self {
        Self {
            attrs: TokenStream::new(),
            pattern,
            guard: None,
            body,
        }
    }

    /// `_ => body`
    pub fn rest(body: Expr) -> Self {
        Self::new(Pattern::wild(), body)
    }

    /// `_ => unreachable()`
    pub fn otherwise(span: Span) -> Self {
        Self::rest(Expr::unreachable(span))
    }
}

impl Block {
    /// A generated block, which has the rules of edition 2024.
    pub fn of(span: Span, stmts: Vec<Stmt>, tail: Option<Expr>) -> Self {
        Self {
            label: None,
            is_unsafe: false,
            braces: generated_at(span),
            stmts,
            tail: tail.map(Box::new),
            may_hide: Vec::new(),
        }
    }
}

impl Stmt {
    pub fn of(expr: Expr) -> Self {
        let semi = generated_at(expr.span);
        Self::Expr(expr, Some(semi))
    }
}

impl Let {
    pub fn new(pattern: Pattern, init: Expr) -> Self {
        let span = generated_at(init.span);
        Self {
            attrs: TokenStream::new(),
            span,
            semi: span,
            pattern,
            ty: None,
            init: Some(init),
            otherwise: None,
            is_repeated: false,
        }
    }
}
