//! Blocks and their statements.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;

use super::leaf::imports_of;
use super::patterns::leaves_rest;
use super::{Normaliser, Residue, Sink, SlotUsage, Surroundings};
use crate::analyse::{Constant, constant, drops_by_position, makes_temporary, uses_of};
use crate::model::*;
use crate::normal::{self, Action, End, Native, Slot, Term};
use crate::tokens::rename_self;

/// Whether branches that end in `result` may have different types, which rustc coerces to one.
fn may_be_coerced(result: &Expr) -> bool {
    match &result.kind {
        ExprKind::Atom(path, Atom::Literal) => path.to_string().ends_with('"'),
        ExprKind::Atom(_, Atom::Item) | ExprKind::Closure(_) => true,
        ExprKind::Operation(it) => matches!(it.form, Form::Borrow | Form::Wrapper),
        _ => false,
    }
}

/// Whether `expr` may give a value other than `()` from inside a scope of its own.
fn has_scope_around_value(expr: &Expr) -> bool {
    let mut has_value = false;
    expr.for_each_result(&mut |it| has_value |= !it.diverges());
    match &expr.without_parens().kind {
        ExprKind::Macro(it) => (it.meaning.iter()).any(|(it, _)| has_scope_around_value(it)),
        ExprKind::Scoped(inner) => has_scope_around_value(inner),
        ExprKind::Block(it) => has_value || it.label.is_some(),
        ExprKind::If(it) => has_value && it.otherwise.is_some(),
        ExprKind::Loop(it) => {
            matches!(it.head, LoopHead::Forever) && may_break_with_value(expr, it.target)
        }
        ExprKind::Match(_) => has_value,
        kind => matches!(kind, ExprKind::Await(_)),
    }
}

/// Whether `expr` has a `break` with a value to `target`, or an unknown macro, which may hide one.
fn may_break_with_value(expr: &Expr, target: TargetId) -> bool {
    expr.any(&|it| match &it.kind {
        ExprKind::Jump(it) => {
            it.value.is_some() && matches!(it.kind, JumpKind::Break(to) if to == target)
        }
        ExprKind::Macro(it) => it.meaning.is_none() && !it.self_contained,
        _ => false,
    })
}

/// How many statements there are up to the last that suspends.
fn up_to_suspension(code: &Block) -> usize {
    let last = code.stmts.iter().rposition(Stmt::suspends);
    last.map_or(0, |last| last + 1)
}

impl Normaliser {
    /// Turns the first `count` statements into actions.
    fn statements(&mut self, code: &mut Block, count: usize) {
        for stmt in code.stmts.drain(..count) {
            self.statement(stmt);
        }
    }

    pub fn block_residue(&mut self, mut code: Block, span: Span, at: Surroundings) -> Residue {
        let done = up_to_suspension(&code);
        let declares = |stmt: &Stmt| !matches!(stmt, Stmt::Expr(..));
        let is_bare =
            code.label.is_none() && !code.is_unsafe && !code.tail.iter().any(|it| it.suspends);
        // If the block is an operand, the code after its last suspension stays in the operation, which
        // tells rustc the type to expect of it.
        if at.keeps
            && is_bare
            && !code.stmts[..done].iter().any(declares)
            && !code.stmts.iter().any(|it| matches!(it, Stmt::Item(_)))
        {
            self.statements(&mut code, done);
            return Residue::Expr(Expr::block(code).parenthesised());
        }
        let outer = self.in_unsafe;
        self.in_unsafe |= code.is_unsafe;
        let (label, unsafety) = (code.label.take(), code.is_unsafe.then_some(span));
        let inner = |this: &mut Self| this.block(code, unsafety, at);
        let term = match label {
            Some((_, target)) => Term::Labelled(target, Box::new(self.target(target, inner))),
            None => inner(self),
        };
        self.in_unsafe = outer;
        Residue::Term(term)
    }

    /// Turns the statements up to the last suspension into actions, and the code after it into a [`Native`].
    ///
    /// `{ let a = f(); g().suspend; let b = h(a); b }` gives the actions `Let(a, f())` and `Run(Call(g()))`,
    /// and ends in the native code `let b = h(a); b`. So `a` gets a slot, and `b` does not.
    fn block(&mut self, mut code: Block, unsafety: Option<Span>, at: Surroundings) -> Term {
        let (depth, items) = (self.imports.len(), imports_of(&code.stmts));
        self.imports
            .extend((!items.is_empty()).then(|| items.clone()));
        for stmt in &code.stmts {
            if let Stmt::Item(it) = stmt
                && it.kind == ItemKind::Singular
            {
                let span = it.tokens.span();
                self.refuse(span, "#[suspend] cannot keep this item in an inner block that suspends: move it to the top of the function");
            }
        }
        code.stmts
            .retain(|it| !matches!(it, Stmt::Item(it) if it.kind == ItemKind::Repeatable));
        let has_variables = code.stmts.iter().any(|it| matches!(it, Stmt::Let(_)));
        let has_temporaries = code.tail.as_deref().is_some_and(makes_temporary);
        // Before edition 2024 the temporaries of a tail outlive the variables of its block.
        let outlive = !self.is_2024(code.braces, has_temporaries) && has_temporaries;
        let braces = (outlive && !at.keeps).then_some(code.braces);
        let (actions, end) = self.actions_of(|this| {
            let Some(tail) = code.tail.take_if(|tail| tail.suspends) else {
                let done = up_to_suspension(&code);
                this.statements(&mut code, done);
                let at = at.keeping(at.keeps && outlive);
                return End::Native(this.native(code, usize::from(braces.is_some()), at));
            };
            code.stmts.drain(..).for_each(|stmt| this.statement(stmt));
            let is_block = matches!(tail.without_parens().kind, ExprKind::Block(_));
            let mut at = at.keeping(outlive && (at.keeps || is_block && has_variables));
            at.is_outermost = !outlive;
            if !outlive {
                at.temps = this.depth();
            }
            let (actions, end) = this.actions_of(|this| match this.residue(*tail, at) {
                Residue::Term(term) => End::Term(term),
                Residue::Expr(tail) => {
                    code.tail = Some(Box::new(tail));
                    End::Native(this.native(code, 2 * usize::from(outlive && !at.keeps), at))
                }
            });
            let is_inner = matches!(end, End::Native(Native { in_blocks: 2, .. }));
            let mut tail = Term::sequence(actions, end);
            if is_inner && let Term::Block(it) = &mut tail {
                it.braces = braces;
            }
            End::Term(tail)
        });
        self.imports.truncate(depth);
        let mut done = normal::Block::new(actions, end);
        (done.unsafety, done.items) = (unsafety, items);
        let in_blocks = match &done.end {
            End::Native(it) => it.in_blocks,
            End::Term(Term::Block(inner)) if let End::Native(it) = &inner.end => it.in_blocks / 2,
            End::Term(_) => 0,
        };
        done.braces = braces.filter(|_| in_blocks > 0);
        Term::Block(Box::new(done))
    }

    /// The term of an expression that does not suspend.
    pub fn last_leaf(&mut self, expr: Expr, at: Surroundings) -> Term {
        let mut code = Block::of(expr.span, Vec::new(), Some(expr));
        if self.slots_to_make_native(&code, at).is_empty() {
            let expr = code.tail.expect("it has been given one");
            return Term::Leaf(self.leaf(*expr, at.kept()));
        }
        // The expression was not a tail in the source. Inside a call, it keeps its order of drops.
        if let Some(expr) = code.tail.as_deref_mut().filter(|it| drops_by_position(it)) {
            *expr = Expr::runtime(expr.span, "value", [expr.take()]);
        }
        Term::sequence(Vec::new(), End::Native(self.native(code, 0, at)))
    }

    /// The variables that `code` uses, and that can leave their slots for it.
    fn slots_to_make_native(&mut self, code: &Block, at: Surroundings) -> Vec<Slot> {
        // If the input mentions `non_upper_case_globals`, a binding may be a constant, which `let` cannot bind.
        if at.keeps || self.words.contains("non_upper_case_globals") {
            return Vec::new();
        }
        let (mut used, mut names_self) = (HashSet::new(), false);
        code.for_each_child(&mut |how, expr| {
            used.extend(uses_of(expr, how).iter().map(|one| one.var));
            names_self |= macro_names_self(expr, &|var| self.var(var).is_self());
        });
        let is_self = |var: &VarId| self.var(*var).is_self();
        names_self |= code.stmts.iter().any(|it| {
            matches!(it, Stmt::Item(Item { kind: ItemKind::Macro(vars), .. }) if vars.iter().any(is_self))
        });
        let can_leave = |slot: &&Slot| {
            let var = self.var(slot.var);
            let is_copied = matches!(var.class, Class::Scalar | Class::Shared);
            let is_whole = match self.body.usage.get(&slot.var) {
                None => true,
                Some(usage) => is_copied && *usage < SlotUsage::Exposed,
            };
            // Nothing but a method can have a local named `self`.
            used.contains(&slot.var) && is_whole && !var.deferred && !(var.is_self() && names_self)
        };
        let scopes = self.body.scopes.iter().skip(at.ending);
        let variables = scopes.flat_map(|scope| &scope.variables);
        variables.filter(can_leave).cloned().collect()
    }

    fn native(&mut self, mut code: Block, in_blocks: usize, at: Surroundings) -> Native {
        let mut made_native = self.slots_to_make_native(&code, at);
        made_native.retain(|_| self.guess(true));
        // A cell is invariant, so it cannot shorten the lifetimes that its slot gives it: prefer a pinned
        // frame.
        let is_open = made_native.iter().any(|it| self.var(it.var).inferred_late);
        let has_cell = ["Cell", "Mutex", "RefCell"].map(|it| self.words.contains(it));
        self.body.facts.prefers_pinned |= is_open && has_cell.contains(&true);
        let storage: Vec<_> = (made_native.iter())
            .filter_map(|slot| self.body.storage.remove_entry(&slot.var))
            .collect();
        self.note_hidden_names(&mut code, &made_native);
        let tail = code.tail.take();
        self.native_contents(&mut code, None);
        if !self.body.aliases.is_empty() {
            let (name, _) = self.body.aliases.remove(0);
            self.refuse(name.span(), "#[suspend] cannot give this variable to a macro in the initialiser of a pattern: bind the macro's value with `let` first");
        }
        code.tail = tail.map(|tail| Box::new(self.leaf(*tail, at.kept())));
        self.body.storage.extend(storage);
        Native {
            made_native,
            in_blocks,
            code,
        }
    }

    /// A statement that is followed by a suspension, or holds one.
    pub fn statement(&mut self, stmt: Stmt) {
        match stmt {
            Stmt::Let(it) => self.declaration(*it),
            Stmt::Expr(expr, semi) => {
                let term = self.statement_scope(|this, at| match semi {
                    Some(_) => this.dropped(expr, at),
                    None => this.term(expr, at),
                });
                self.push(Action::Run(term));
            }
            Stmt::Item(it) => {
                self.definition(&it);
                self.push(Action::Macro(it.tokens));
            }
        }
    }

    /// An expression whose value is dropped, in whole or in part, after the scopes inside it have ended.
    fn dropped(&mut self, mut expr: Expr, at: Surroundings) -> Term {
        if expr.suspends && has_scope_around_value(&expr) {
            expr = self.value(expr, at);
        }
        self.term(expr, at)
    }

    pub fn declaration(&mut self, mut it: Let) {
        let origin = self.guard_origin(it.init.as_ref(), it.ty.as_ref());
        let (mut value, outer) = (None, std::mem::take(&mut self.body.extensions));
        if let Some(init) = it.init.take() {
            let scope = self.depth() - 1;
            self.extend(&init, scope);
            if it.pattern.has_ref() {
                self.extend_operand(&init, scope);
            }
            let is_direct =
                it.pattern.single_binding().is_some() || !init.is_place() && !it.pattern.has_ref();
            value = Some(match is_direct && it.otherwise.is_none() {
                true if it.pattern.single_binding().is_none() && leaves_rest(&it.pattern) => {
                    self.temp_scope(Sink::Value, self.depth(), |this, at| this.dropped(init, at))
                }
                true => self.initialiser(init, it.ty.is_some()),
                false => self.destructuring(&mut it, init),
            });
        }
        self.body.extensions = outer;
        self.check_bindings(&it.pattern);
        let slots = self.declare_all(&it.pattern.bindings);
        match value {
            Some(_) => self.watch(&slots, origin),
            None => (self.body.facts.emptied).extend(slots.iter().map(|slot| slot.var)),
        }
        let head = it;
        self.push(Action::Let(Box::new(normal::Let { head, slots, value })));
    }

    fn initialiser(&mut self, mut init: Expr, is_typed: bool) -> Term {
        let mut results = Vec::new();
        init.for_each_result(&mut |it| {
            results.extend((!it.diverges()).then_some((it.id, may_be_coerced(it))))
        });
        let is_coerced = results.len() > 1 && results.iter().any(|it| it.1);
        // A slot takes the type of its first value, so rustc could not coerce the branches to one type
        // there. Each branch gives its own `Template::Case` instead, and a later `match` joins and coerces
        // them.
        let are_written = results.iter().all(|it| it.0 != ExprId::default());
        if !is_typed && init.suspends && is_coerced && are_written {
            let count = results.len();
            init.rewrite(&mut |it| {
                if let Some(index) = results.iter().position(|(id, _)| *id == it.id) {
                    results[index].0 = ExprId(usize::MAX);
                    *it = it.take().inside(Template::Case(index, count));
                }
            });
            init = init.inside(Template::AnyCase(count));
        }
        self.temp_scope(Sink::Value, self.depth(), |this, at| this.term(init, at))
    }

    /// Turns `let pattern = init else ..` into a `let` of a tuple of the bindings, and gives its value.
    fn destructuring(&mut self, it: &mut Let, mut init: Expr) -> Term {
        let (span, bindings) = (it.span, it.pattern.bindings.clone());
        let pattern = std::mem::replace(&mut it.pattern, Pattern::tuple(&bindings));
        let locals = bindings.iter().map(|it| Expr::local(it.var, &it.ident));
        let tuple = Expr::tuple(span, locals);
        let (ty, otherwise) = (it.ty.take(), it.otherwise.take());
        self.check_bindings(&pattern);
        // The temporaries of the initialiser end before the `else` block.
        let is_split = |it: &Expr| it.suspends || init.suspends && makes_temporary(&init);
        if let Some(otherwise) = otherwise.clone().filter(is_split) {
            if let Some(ty) = ty.filter(|_| !init.is_place()) {
                let id = init.id;
                init = Expr::apply(span, Template::Ascribed(ty), [init]).with_id(id);
            }
            let first = |this: &mut Self, target| {
                let leave = Expr::jump(span, JumpKind::Break(target), Some(tuple));
                let arms = vec![Arm::new(pattern, leave), Arm::rest(Expr::unit(span))];
                this.statement_scope(|this, at| this.term(Expr::matching(span, init, arms), at))
            };
            return self.either_way(first, |this| {
                let otherwise = this.after_extensions(otherwise);
                this.full(otherwise, Sink::Value, this.depth())
            });
        }
        self.temp_scope(Sink::Value, self.depth(), |this, at| {
            let mut inner = Let::new(pattern, this.value(init, at));
            (inner.ty, inner.otherwise, inner.is_repeated) = (ty, otherwise, true);
            let inner = Stmt::Let(Box::new(inner));
            Term::Leaf(this.leaf(Expr::block(Block::of(span, vec![inner], Some(tuple))), None))
        })
    }

    /// The `else` block of a `let`, before which the temporaries that the `let` extends are dropped.
    pub fn after_extensions(&mut self, otherwise: Expr) -> Expr {
        let span = otherwise.span;
        let end = |action: &Action| match action {
            Action::Reserve(slot) => Some(Stmt::of(normal::Op::Clear(slot.clone()).at(span))),
            Action::Declare(slot) => Some(Stmt::of(Expr::runtime(span, "drop", [slot.moved()]))),
            _ => None,
        };
        match Vec::from_iter(self.body.extensions.iter().rev().filter_map(end)) {
            ends if ends.is_empty() => otherwise,
            ends => Expr::block(Block::of(span, ends, Some(otherwise))),
        }
    }

    /// Notes the temporaries that live as long as the variables of a `let` with this initialiser.
    fn extend(&mut self, init: &Expr, scope: usize) {
        init.for_each_result(&mut |result| match &result.kind {
            ExprKind::Macro(it) if let Some((meaning, _)) = &it.meaning => {
                self.extend(meaning, scope)
            }
            ExprKind::Operation(it) => {
                if matches!(it.form, Form::Pin) {
                    self.body.extended.insert(result.id, scope);
                }
                for (how, operand) in &it.operands {
                    match it.form {
                        Form::Borrow | Form::RawBorrow | Form::FormatArgs => {
                            self.extend_operand(operand, scope)
                        }
                        Form::Aggregate | Form::Wrapper | Form::Struct(..) | Form::Pin
                            if *how == Use::Value =>
                        {
                            self.extend(operand, scope)
                        }
                        _ => {}
                    }
                }
            }
            ExprKind::Call(it) if let Callee::Constructor(path) = &it.callee => {
                let before = self.body.extended.len();
                it.args.iter().for_each(|arg| self.extend(arg, scope));
                if self.body.extended.len() > before && constant(path) != Constant::Plain {
                    self.body.constructors.insert(result.id);
                }
            }
            _ => {}
        });
    }

    /// `place` is borrowed for as long as the variables of a `let` live.
    fn extend_operand(&mut self, place: &Expr, scope: usize) {
        let root = place.root();
        match &root.kind {
            ExprKind::Local(..) => return,
            ExprKind::Operation(it) if matches!(it.form, Form::Borrow) => {
                self.extend_operand(&it.operands[0].1, scope)
            }
            _ => {}
        }
        if root.id != ExprId::default() && self.guess(true) {
            self.body.extended.insert(root.id, scope);
        }
        if place.path().is_empty() {
            self.extend(root, scope);
        }
    }
}

/// Whether a macro in `expr` has `self` among its tokens, or among those of its definition.
fn macro_names_self(expr: &Expr, is_self: &dyn Fn(VarId) -> bool) -> bool {
    let names_self = |it: &TokenStream| rename_self(it.clone()).to_string() != it.to_string();
    expr.any(&|it| matches!(&it.kind, ExprKind::Macro(it) if names_self(&it.call.tokens) || it.hidden.iter().any(|var| is_self(*var))))
}
