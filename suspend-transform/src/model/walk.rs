//! The subexpressions of an expression, in the order of evaluation, and small questions about it.

use super::*;

impl Pattern {
    /// How a `let` with this pattern uses its initialiser.
    pub fn use_of_init(&self) -> Use {
        self.single_binding().map_or(Use::Matched, |_| Use::Value)
    }
}

/// Writes the walk once for `&` and once for `&mut`.
macro_rules! walk {
    ($name:ident $callee:ident $($mut:ident)?) => {
        impl Stmt {
            pub fn $name<'a>(&'a $($mut)? self, visit: &mut dyn FnMut(Use, &'a $($mut)? Expr)) {
                match self {
                    Stmt::Let(it) => {
                        let Let { pattern, init, otherwise, .. } = &$($mut)? **it;
                        if let Some(init) = init {
                            visit(pattern.use_of_init(), init);
                        }
                        if let Some(otherwise) = otherwise {
                            visit(Use::Value, otherwise);
                        }
                    }
                    Stmt::Expr(expr, _) => visit(Use::Value, expr),
                    Stmt::Item(_) => {}
                }
            }
        }

        impl Block {
            pub fn $name<'a>(&'a $($mut)? self, visit: &mut dyn FnMut(Use, &'a $($mut)? Expr)) {
                for stmt in &$($mut)? self.stmts {
                    stmt.$name(visit);
                }
                if let Some(tail) = &$($mut)? self.tail {
                    visit(Use::Value, tail);
                }
            }
        }

        impl Callee {
            pub fn $callee(&$($mut)? self) -> &$($mut)? Expr {
                let (Self::Function(it)
                | Self::Constructor(it)
                | Self::Method(it, _)
                | Self::Closure(it)
                | Self::Bound(it)) = self;
                it
            }
        }

        impl ExprKind {
            /// Calls `visit` with each child. The base of a place is visited as `Inspect`, since its real
            /// use is that of the whole place. The child of a macro is its meaning. An `Op` has no children
            /// here.
            pub fn $name<'a>(&'a $($mut)? self, visit: &mut dyn FnMut(Use, &'a $($mut)? Expr)) {
                match self {
                    Self::Atom(..) | Self::Local(..) | Self::Op(_) => {}
                    Self::Macro(it) => {
                        if let Some((meaning, _)) = &$($mut)? it.meaning {
                            visit(Use::Value, meaning);
                        }
                    }
                    Self::Paren(it) | Self::Await(it) | Self::Scoped(it) => visit(Use::Value, it),
                    Self::Field(base, _) | Self::Deref(base) => visit(Use::Inspect, base),
                    Self::Index(base, index) => {
                        visit(Use::Inspect, base);
                        visit(Use::Value, index);
                    }
                    Self::Operation(it) => {
                        for (how, operand) in &$($mut)? it.operands {
                            visit(*how, operand);
                        }
                        let how = match it.form {
                            Form::FormatArgs => Use::Shared,
                            _ => Use::Inspect,
                        };
                        for (_, name) in &$($mut)? it.implicit {
                            visit(how, name);
                        }
                    }
                    Self::Call(it) => {
                        let Call { callee, args, .. } = &$($mut)? **it;
                        let how = match callee {
                            Callee::Closure(_) => Use::Shared,
                            Callee::Bound(_) | Callee::Constructor(_) => Use::Value,
                            Callee::Function(it) if matches!(it.kind, ExprKind::Atom(..)) => Use::Value,
                            _ => Use::Receiver,
                        };
                        visit(how, callee.$callee());
                        for arg in args {
                            visit(Use::Value, arg);
                        }
                    }
                    Self::Assign(place, value) | Self::Compound(place, _, value) => {
                        visit(Use::Value, value);
                        visit(Use::Write, place);
                    }
                    Self::And(left, right) | Self::Or(left, right) => {
                        visit(Use::Value, left);
                        visit(Use::Value, right);
                    }
                    Self::Let(_, scrutinee) => visit(Use::Matched, scrutinee),
                    Self::If(it) => {
                        let If { condition, then, otherwise } = &$($mut)? **it;
                        visit(Use::Value, condition);
                        then.$name(visit);
                        if let Some(otherwise) = otherwise {
                            visit(Use::Value, otherwise);
                        }
                    }
                    Self::Match(it) => {
                        let Match { scrutinee, arms, .. } = &$($mut)? **it;
                        visit(Use::Matched, scrutinee);
                        for Arm { guard, body, .. } in arms {
                            if let Some(guard) = guard {
                                visit(Use::Value, guard);
                            }
                            visit(Use::Value, body);
                        }
                    }
                    Self::Loop(it) => {
                        let Loop { head, body, .. } = &$($mut)? **it;
                        if let LoopHead::While(head) | LoopHead::For(_, head) = head {
                            visit(Use::Value, head);
                        }
                        body.$name(visit);
                    }
                    Self::Block(it) => it.$name(visit),
                    Self::Jump(it) => {
                        if let Some(value) = &$($mut)? it.value {
                            visit(Use::Value, value);
                        }
                    }
                    Self::Closure(it) => visit(Use::Value, &$($mut)? it.body),
                    Self::Suspending(it) => visit(Use::Value, &$($mut)? it.body.value),
                }
            }
        }
    };
}

walk!(for_each_child expr);
walk!(for_each_child_mut expr_mut mut);

fn is_unique_borrow(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Operation(it) if matches!(*it.operands, [(Use::Unique, _)]))
}

impl Closure {
    fn is_async_block(&self) -> bool {
        let last = self.head.clone().and_then(|head| head.into_iter().last());
        matches!(last, None | Some(proc_macro2::TokenTree::Ident(_)))
    }
}

impl Expr {
    /// Whether `test` holds for this expression or one inside it.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        let mut found = test(self);
        let mut search = |_, child: &Expr| found = found || child.any(test);
        self.kind.for_each_child(&mut search);
        found
    }

    /// Calls `change` with this expression and then with each inside it.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr)) {
        change(self);
        (self.kind).for_each_child_mut(&mut |_, it| it.rewrite(change));
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        let mut all = Vec::new();
        self.kind.for_each_child_mut(&mut |_, it| all.push(it));
        all
    }

    /// Calls `visit` with each expression whose value may be that of this one: the tail of a block,
    /// the branches of an `if` and the arms of a `match`.
    pub fn for_each_result<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        let results: Vec<_> = match &self.kind {
            ExprKind::Paren(inner) | ExprKind::Scoped(inner) => vec![&**inner],
            ExprKind::Block(it) => it.tail.as_deref().into_iter().collect(),
            ExprKind::If(it) => {
                Vec::from_iter(it.then.tail.as_deref().into_iter().chain(&it.otherwise))
            }
            ExprKind::Match(it) => it.arms.iter().map(|arm| &arm.body).collect(),
            _ => return visit(self),
        };
        for result in results {
            result.for_each_result(visit);
        }
    }

    /// The operands of a chain of `&&`.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.kind {
            ExprKind::And(left, right) => {
                left.into_conjuncts().into_iter().chain([*right]).collect()
            }
            _ => vec![self],
        }
    }

    /// The variables that this condition declares.
    pub fn bindings(&self) -> Vec<Binding> {
        match &self.kind {
            ExprKind::And(left, right) => [left.bindings(), right.bindings()].concat(),
            ExprKind::Let(pattern, _) => pattern.bindings.clone(),
            _ => Vec::new(),
        }
    }

    pub fn has_let(&self) -> bool {
        match &self.kind {
            ExprKind::And(left, right) => left.has_let() || right.has_let(),
            kind => matches!(kind, ExprKind::Let(..)),
        }
    }

    pub fn is_borrow(&self) -> bool {
        matches!(&self.without_parens().kind, ExprKind::Operation(it) if matches!(it.form, Form::Borrow))
    }

    /// Whether this is the path of a function, a constant or a static.
    pub fn is_item(&self) -> bool {
        matches!(self.kind, ExprKind::Atom(_, Atom::Item))
    }

    /// Whether this is a generated `()`.
    pub fn is_unit(&self) -> bool {
        matches!(&self.kind, ExprKind::Operation(it) if it.operands.is_empty() && matches!(it.template, Template::Tuple))
    }

    pub fn is_closure(&self) -> bool {
        matches!(self.kind, ExprKind::Closure(_) | ExprKind::Suspending(_))
    }

    /// Whether it holds a suspending closure without `suspending!`, so that its own tokens would not compile.
    pub fn has_bare_closure(&self) -> bool {
        self.any(&|it| matches!(&it.kind, ExprKind::Suspending(it) if it.is_bare))
    }

    /// Whether this is a closure that may need its signature from the call that it is
    /// written in.
    pub fn needs_signature(&self) -> bool {
        match &self.without_parens().kind {
            // Only a closure that is expected to be `FnOnce` can return a `&mut` to a capture.
            ExprKind::Closure(it) => {
                it.has_untyped_params || !it.is_async_block() && it.body.any(&is_unique_borrow)
            }
            ExprKind::Operation(it) if matches!(it.template, Template::Tied) => true,
            ExprKind::Suspending(it) => it.body.params.iter().any(|it| it.ty.is_none()),
            _ => false,
        }
    }

    /// It never produces a value, if its macros are what their names say.
    pub fn diverges(&self) -> bool {
        match &self.kind {
            ExprKind::Paren(inner) | ExprKind::Scoped(inner) => inner.diverges(),
            ExprKind::Jump(_) => true,
            ExprKind::Operation(it) => matches!(it.form, Form::Panic),
            ExprKind::Macro(it) => it.diverges,
            _ => false,
        }
    }
}
