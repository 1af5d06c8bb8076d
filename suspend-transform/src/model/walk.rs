//! The subexpressions of an expression, in the order of evaluation.

use super::*;

impl Pattern {
    /// How a `let` with this pattern uses its initialiser.
    pub fn use_of_init(&self) -> Use {
        if self.single_binding().is_some() {
            Use::Value
        } else {
            Use::Matched
        }
    }
}

impl Stmt {
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(Use, &'a Expr)) {
        match self {
            Stmt::Let(it) => {
                it.init
                    .iter()
                    .for_each(|e| visit(it.pattern.use_of_init(), e));
                it.otherwise.iter().for_each(|e| visit(Use::Value, e));
            }
            Stmt::Expr(e, _) => visit(Use::Value, e),
            Stmt::Item(_) => {}
        }
    }
}

impl Block {
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(Use, &'a Expr)) {
        self.stmts
            .iter()
            .for_each(|stmt| stmt.for_each_child(visit));
        self.tail.iter().for_each(|e| visit(Use::Value, e));
    }
}

impl Kind {
    /// The base of a place comes as `Inspect`: its use is that of the whole place.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(Use, &'a Expr)) {
        match self {
            Self::Atom(..) | Self::Local(..) | Self::Macro(_) => {}
            Self::Paren(e) | Self::Await(e) | Self::Scoped(e) | Self::Sugar(_, e) => {
                visit(Use::Value, e)
            }
            Self::Field(base, _) | Self::Deref(base) => visit(Use::Inspect, base),
            Self::Index(base, index) => {
                visit(Use::Inspect, base);
                visit(Use::Value, index);
            }
            Self::Operation(it) => {
                it.operands.iter().for_each(|(how, e)| visit(*how, e));
                it.implicit
                    .iter()
                    .flatten()
                    .for_each(|e| visit(Use::Inspect, e));
            }
            Self::Call(it) => {
                let how = if matches!(it.callee, Callee::Closure(_)) {
                    Use::Shared
                } else {
                    Use::Receiver
                };
                visit(how, it.callee.expr());
                it.args.iter().for_each(|e| visit(Use::Value, e));
            }
            Self::Assign(place, value) | Self::Compound(place, _, value) => {
                visit(Use::Value, value);
                visit(Use::Write, place);
            }
            Self::And(left, right) | Self::Or(left, right) => {
                visit(Use::Value, left);
                visit(Use::Value, right);
            }
            Self::Let(_, e) => visit(Use::Matched, e),
            Self::If(it) => {
                visit(Use::Value, &it.condition);
                it.then.for_each_child(visit);
                it.otherwise.iter().for_each(|e| visit(Use::Value, e));
            }
            Self::Match(it) => {
                visit(Use::Matched, &it.scrutinee);
                for arm in &it.arms {
                    arm.guard.iter().for_each(|e| visit(Use::Value, e));
                    visit(Use::Value, &arm.body);
                }
            }
            Self::Loop(it) => {
                if let Head::While(e) | Head::For(_, e) = &it.head {
                    visit(Use::Value, e);
                }
                it.body.for_each_child(visit);
            }
            Self::Block(it) => it.block.for_each_child(visit),
            Self::Jump(it) => it.value.iter().for_each(|e| visit(Use::Value, e)),
            Self::Closure(it) => visit(Use::Value, &it.body),
            Self::Suspending(it) => visit(Use::Value, &it.body.value),
        }
    }
}

impl Expr {
    /// Whether `test` holds for this expression or one inside it.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        let mut found = test(self);
        self.kind
            .for_each_child(&mut |_, child| found = found || child.any(test));
        found
    }

    /// The call, if this is `call(..).suspend`.
    pub fn suspending_call(&self) -> Option<&Call> {
        match &self.kind {
            Kind::Call(call) if call.marker.is_some() => Some(call),
            _ => None,
        }
    }

    /// The fields that this place names, without its dereferences and indices.
    pub fn members(&self) -> Vec<syn::Member> {
        match &self.kind {
            Kind::Paren(base) | Kind::Deref(base) | Kind::Index(base, _) => base.members(),
            Kind::Field(base, member) => [base.members(), vec![member.clone()]].concat(),
            _ => Vec::new(),
        }
    }

    /// The span of the first token.
    pub fn start(&self) -> proc_macro2::Span {
        let first = |tokens: proc_macro2::TokenStream| {
            tokens
                .into_iter()
                .next()
                .map_or(self.span, |token| token.span())
        };
        match &self.kind {
            Kind::Atom(tokens, _) | Kind::Sugar(tokens, _) | Kind::Macro(Opaque { tokens, .. }) => {
                first(tokens.clone())
            }
            Kind::Field(base, _)
            | Kind::Index(base, _)
            | Kind::Await(base)
            | Kind::Scoped(base) => base.start(),
            Kind::Call(it) => it.callee.expr().start(),
            Kind::Operation(it) if matches!(it.form, Form::Try) => it.operands[0].1.start(),
            _ => self.span,
        }
    }

    /// The span of `suspend` or `await`, if this is a suspension point.
    pub fn marker(&self) -> proc_macro2::Span {
        self.suspending_call()
            .and_then(|call| call.marker)
            .unwrap_or(self.span)
    }

    pub fn branches(&self) -> bool {
        matches!(
            self.without_parens().kind,
            Kind::If(_) | Kind::Match(_) | Kind::Loop(_) | Kind::Block(_)
        )
    }

    pub fn is_borrow(&self) -> bool {
        matches!(
            self.without_parens().kind,
            Kind::Operation(Operation {
                form: Form::Borrow,
                ..
            })
        )
    }

    /// Whether this is a closure that may need the types of its parameters from its context.
    pub fn has_params(&self) -> bool {
        match &self.kind {
            Kind::Closure(it) => it.has_params,
            Kind::Suspending(it) => !it.body.params.is_empty(),
            _ => false,
        }
    }

    pub fn is_closure(&self) -> bool {
        matches!(self.kind, Kind::Closure(_) | Kind::Suspending(_))
    }
}
