//! Turns each use of a slot in a leaf into an operation, and gives slots to the temporaries that
//! outlive the leaf.

use proc_macro2::TokenStream;
use syn::Lifetime;

use super::{KeepScope, Normaliser, SlotUsage, Storage};
use crate::analyse::{Constant, constant, locks, makes_temporary, methods, uses_of};
use crate::model::*;
use crate::normal::{Access, Action, BorrowKind, Check, Op, Slot};
use crate::tokens::{generated_at, here};

/// The items of `stmts` that can be repeated.
pub fn imports_of(stmts: &[Stmt]) -> TokenStream {
    let import = |stmt: &Stmt| match stmt {
        Stmt::Item(it) if it.kind == ItemKind::Repeatable => Some(it.tokens.clone()),
        _ => None,
    };
    stmts.iter().filter_map(import).collect()
}

impl Normaliser {
    pub fn leaf(&mut self, mut expr: Expr, kept: KeepScope) -> Expr {
        let kept = kept.filter(|_| self.guess(true));
        self.with_aliases(&mut expr, |this, it| this.visit(it, Use::Value, kept));
        expr
    }

    /// An expression whose temporaries end with it, or a condition with `let`s.
    pub fn terminated(&mut self, expr: &mut Expr) {
        if expr.has_let() {
            return self.visit(expr, Use::Value, None);
        }
        self.with_aliases(expr, |this, it| this.visit(it, Use::Value, None));
    }

    pub fn visit(&mut self, expr: &mut Expr, how: Use, kept: KeepScope) {
        if expr.is_place() || how != Use::Value {
            return self.place(expr, how, kept);
        }
        match &mut expr.kind {
            ExprKind::Macro(_) => self.macro_call(expr, kept),
            ExprKind::Closure(_) | ExprKind::Suspending(_) => self.closure(expr),
            ExprKind::Call(_) => self.call(expr, kept),
            ExprKind::Operation(_) => self.operation(expr, kept),
            ExprKind::Assign(..) => self.assignment(expr, kept),
            ExprKind::Scoped(inner) => self.visit(inner, Use::Value, None),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                self.terminated(left);
                self.terminated(right);
            }
            ExprKind::Let(pattern, scrutinee) => {
                self.matched_once(pattern, scrutinee, &mut None, true, kept)
            }
            ExprKind::If(it) => {
                let outlives = kept.is_some()
                    && it.condition.has_let()
                    && !self.is_2024(expr.span, makes_temporary(&it.condition));
                match outlives {
                    true => self.visit(&mut it.condition, Use::Value, kept),
                    false => self.terminated(&mut it.condition),
                }
                self.native_block(&mut it.then, None);
                // An `else` has to stay a block or an `if`.
                (it.otherwise.iter_mut()).for_each(|it| self.visit(it, Use::Value, None));
            }
            ExprKind::Match(it) => {
                self.matched(None, &mut it.scrutinee, &mut it.arms, None, kept);
                for arm in &mut it.arms {
                    self.terminated(&mut arm.body);
                }
            }
            ExprKind::Loop(it) => self.native_loop(it),
            ExprKind::Block(it) => {
                let outer = self.in_unsafe;
                self.in_unsafe |= it.is_unsafe;
                self.native_block(it, kept);
                self.in_unsafe = outer;
            }
            kind => kind.for_each_child_mut(&mut |how, child| self.visit(child, how, kept)),
        }
    }

    fn native_loop(&mut self, it: &mut Loop) {
        let before = self.body.labelled;
        if let LoopHead::While(head) | LoopHead::For(_, head) = &mut it.head {
            match head.kind {
                ExprKind::Macro(_) => self.visit(head, Use::Value, None),
                _ => self.terminated(head),
            }
        }
        self.native_block(&mut it.body, None);
        // A `break` inside a labelled block needs a label of its own.
        if self.body.labelled != before && it.label.is_none() {
            it.label = Some(Lifetime::new(&format!("'loop{}", it.target.0), here()));
        }
    }

    fn native_block(&mut self, block: &mut Block, kept: KeepScope) {
        self.note_hidden_names(block, &[]);
        self.native_contents(block, kept);
    }

    pub fn native_contents(&mut self, block: &mut Block, kept: KeepScope) {
        let (depth, imports) = (self.imports.len(), imports_of(&block.stmts));
        self.imports
            .extend((!imports.is_empty()).then_some(imports));
        for stmt in &mut block.stmts {
            match stmt {
                Stmt::Let(it) => self.native_let(it),
                Stmt::Expr(expr, _) => self.terminated(expr),
                Stmt::Item(it) => self.definition(it),
            }
        }
        if let Some(tail) = block.tail.as_deref_mut() {
            match self.is_2024(block.braces, kept.is_some() && makes_temporary(tail)) {
                true => self.terminated(tail),
                false => self.visit(tail, Use::Value, kept),
            }
        }
        self.imports.truncate(depth);
    }

    fn native_let(&mut self, it: &mut Let) {
        if let Some(init) = &mut it.init {
            let (pattern, ty, may_fail) = (&mut it.pattern, &mut it.ty, it.otherwise.is_some());
            match pattern.use_of_init() {
                Use::Value => self.terminated(init),
                _ if init.is_place() => self.matched_once(pattern, init, ty, may_fail, None),
                _ => self.with_aliases(init, |this, init| {
                    this.matched_once(pattern, init, ty, may_fail, None)
                }),
            }
        }
        if let Some(otherwise) = &mut it.otherwise {
            if it.is_repeated {
                *otherwise = self.after_extensions(otherwise.take());
            }
            self.visit(otherwise, Use::Value, None);
        }
    }

    /// The scope for `value` as a temporary, if it needs a slot.
    pub fn scope_to_keep(&self, value: &Expr, kept: KeepScope) -> Option<usize> {
        let is_place = value.is_variable() || value.is_item();
        let extended = self.body.extended.get(&value.id).copied();
        (extended.or(kept)).filter(|_| !is_place && !self.body.never_runs)
    }

    /// `value` as a leaf, and a slot for it as a temporary of `scope`.
    pub fn kept_value(
        &mut self,
        value: &Expr,
        scope: usize,
        kept: KeepScope,
        action: fn(Slot) -> Action,
    ) -> (Slot, Expr) {
        let mut leaf = value.clone();
        self.visit(&mut leaf, Use::Value, kept);
        let slot = self.temporary(value, scope, action);
        match locks::takes_lock(value, true) {
            Some(span) => leaf = Op::NoGuard(leaf).at(span),
            None => self.watch([&slot], self.guard_origin(Some(value), None).later()),
        }
        (slot, leaf)
    }

    fn keep(
        &mut self,
        value: &Expr,
        borrow_kind: BorrowKind,
        scope: usize,
        kept: KeepScope,
    ) -> Expr {
        let (slot, leaf) = self.kept_value(value, scope, kept, Action::Reserve);
        Op::Keep(slot, borrow_kind, leaf).at(value.span)
    }

    /// A place, or a value that is used as one.
    pub fn place(&mut self, expr: &mut Expr, how: Use, kept: KeepScope) {
        if how == Use::Value && self.moved(expr, kept) {
            return;
        }
        let (path, root) = (expr.path(), expr.root_mut());
        // `&mut PATH` outside `unsafe` cannot be of a static, so the path is a constant and makes a temporary.
        if root.is_item() && how == Use::Unique && path.is_empty() && !self.in_unsafe {
            let (id, span) = (root.id, root.span);
            root.kind = ExprKind::Paren(Box::new(root.clone()));
            *root = Expr::runtime(span, "value", [root.take()]).with_id(id);
        }
        let scope = self.scope_to_keep(root, kept);
        let is_plain = constant(root) == Constant::Plain && how != Use::Unique;
        let is_borrowed = how == Use::Shared || how == Use::Unique && path.is_empty();
        match scope {
            Some(scope) if let Some(slot) = self.adopt(root, scope) => *root = slot.local(),
            Some(scope) if !is_plain && (!root.is_borrow() || is_borrowed) => {
                *root = self
                    .keep(root, BorrowKind::Unique, scope, kept)
                    .dereferenced();
                return self.indices(expr, kept);
            }
            _ if root.is_item()
                && (kept.is_some() || self.body.extended.contains_key(&root.id)) =>
            {
                self.check(Check::Lasting(root.clone()))
            }
            _ if !matches!(root.kind, ExprKind::Local(..)) => self.visit(root, Use::Value, kept),
            _ => {}
        }
        self.in_place(expr, how, None);
        self.indices(expr, kept);
    }

    fn indices(&mut self, place: &mut Expr, kept: KeepScope) {
        if let Some(base) = place.base_mut() {
            self.indices(base, kept);
        }
        if let ExprKind::Index(_, index) = &mut place.kind {
            self.visit(index, Use::Value, kept);
        }
    }

    /// If `place` is in a slot, uses that in place. `method` is the one that it is the receiver of.
    pub fn in_place(&mut self, place: &mut Expr, how: Use, method: Option<&Method>) {
        let ExprKind::Local(id, ident) = &place.root().kind else {
            return;
        };
        let (var, path) = (&self.vars[id.0], place.path());
        let slot = match self.body.storage.get(id) {
            Some(Storage::Slot(slot)) => slot.named(ident),
            Some(Storage::Lent(slot)) if how == Use::Value && self.may_give_away(place) => {
                return *place.root_mut() = Op::LentValue(slot.named(ident)).at(ident.span());
            }
            Some(Storage::Lent(slot)) => {
                return *place.root_mut() = Op::Lent(slot.named(ident)).at(ident.span());
            }
            None => return,
        };
        let is_receiver = how == Use::Receiver;
        let keeps_no_address =
            |it| methods::only_reads(it) || var.class == Class::Scalar && methods::is_of_scalar(it);
        let access = match path.first() {
            Some(Projection::Field(_) | Projection::Deref) if var.is_reference() => {
                Access::Transient
            }
            first if var.is_reference() && !var.mutable && (is_receiver || first.is_some()) => {
                Access::Reference
            }
            _ if is_receiver && method.is_some_and(keeps_no_address) => Access::LikelyTransient,
            _ if how == Use::Inspect && self.body.macros > 0 => Access::LikelyTransient,
            _ if matches!(how, Use::Value | Use::Inspect | Use::Write) => Access::Transient,
            _ if self.guesses.that(false) => Access::LikelyTransient,
            _ => Access::Borrowed,
        };
        let usage = match access {
            Access::Transient if how == Use::Write => SlotUsage::Written,
            Access::Transient => SlotUsage::Read,
            _ => SlotUsage::Exposed,
        };
        self.note_usage(slot.var, usage);
        self.body.facts.prefers_pinned |=
            access == Access::Borrowed && !self.body.params.contains(&slot.var);
        let span = slot.name.span();
        *place.root_mut() = Op::InPlace(slot, access).at(span);
    }

    fn operation(&mut self, expr: &mut Expr, kept: KeepScope) {
        let (id, span) = (expr.id, expr.span);
        let ExprKind::Operation(it) = &mut expr.kind else {
            return;
        };
        match (&it.form, &mut *it.operands) {
            (Form::Struct(..), [.., (Use::Matched, _)]) => return self.update(expr, kept),
            (Form::Pin, [(_, value)])
                if let Some(scope) = self.body.extended.get(&id).copied().or(kept) =>
            {
                self.visit(value, Use::Value, kept);
                let value = value.take();
                let slot = self.temporary(expr, scope, Action::Reserve);
                return *expr = Op::Keep(slot, BorrowKind::Pinned, value).at(span);
            }
            (Form::Borrow, [(how, value)]) => {
                if let Some(borrow) = self.borrowed_value(value, *how, kept) {
                    return *expr = borrow;
                }
                if !value.path().is_empty() && self.needs_slot(value, kept) {
                    let owner = self.owner(value, *how, kept);
                    self.place(value, *how, kept);
                    return *expr = owner.before(expr.take());
                }
            }
            _ => {}
        }
        expr.kind
            .for_each_child_mut(&mut |how, child| self.visit(child, how, kept));
    }

    /// `&value` or `&mut value`, where rustc may promote the value, or its type may depend on the
    /// one that is expected of the borrow.
    fn borrowed_value(&mut self, value: &Expr, how: Use, kept: KeepScope) -> Option<Expr> {
        let scope = self.scope_to_keep(value.without_parens(), kept)?;
        let bare = value.without_parens();
        let (borrow_kind, constant) = match how {
            Use::Unique => (BorrowKind::Unique, Constant::No),
            _ => (BorrowKind::Shared, constant(bare)),
        };
        // The borrow is of a static copy, so it lasts as long as a promoted borrow would. A second copy in
        // a slot runs any destructor on time.
        if constant == Constant::Named
            && !bare.any(&|it| it.is_closure() && keeps_own_type(bare, it))
        {
            let static_copy = value.clone().borrowed(how).inside(Template::Constant);
            let kept = self.keep(value, borrow_kind, scope, None);
            return Some(Expr::runtime(value.span, "promoted", [kept, static_copy]));
        }
        // `if false { lend(any()) } else { lend(closure) }`: the first branch gives the slot the type
        // that is expected, from whose bounds the closure gets its signature.
        if bare.needs_signature() {
            let (slot, leaf) = self.kept_value(value, scope, kept, Action::Reserve);
            let [typed, kept] = [Expr::runtime(value.span, "any", []), leaf].map(|it| {
                let kept = Op::Keep(slot.clone(), borrow_kind, it).at(value.span);
                Block::of(value.span, Vec::new(), Some(kept))
            });
            let never = Expr::apply(value.span, Template::Bool(false), []);
            let choice = Expr::conditional(
                generated_at(value.span),
                never,
                typed,
                Some(Expr::block(kept)),
            );
            return Some(choice);
        }
        let is_aggregate =
            matches!(&bare.kind, ExprKind::Operation(it) if matches!(it.form, Form::Aggregate));
        (constant != Constant::Plain && (is_aggregate || bare.is_closure()))
            .then(|| self.keep(value, borrow_kind, scope, kept))
    }

    fn assignment(&mut self, expr: &mut Expr, kept: KeepScope) {
        let ExprKind::Assign(place, value) = &mut expr.kind else {
            return;
        };
        let Some(slot) = self.slot_of(place).filter(|_| !self.body.never_runs) else {
            self.visit(value, Use::Value, kept);
            return self.place(place, Use::Write, kept);
        };
        let is_native = |var| !self.body.storage.contains_key(&var);
        let may_borrow = self.var(slot.var).class != Class::Scalar
            && (uses_of(value, Use::Value).iter()).any(|one| is_native(one.var));
        self.body.facts.prefers_pinned |= may_borrow && !self.body.params.contains(&slot.var);
        let origin = self.guard_origin(Some(value), None);
        self.visit(value, Use::Value, kept);
        expr.kind = ExprKind::from(if place.path().is_empty() {
            self.note_usage(slot.var, SlotUsage::Written);
            self.body.facts.reassigned.insert(slot.var);
            self.watch([&slot], origin.later());
            Op::Assign(slot, value.take())
        } else {
            self.place(place, Use::Write, kept);
            Op::AssignPart(slot, place.take(), value.take())
        });
    }
}

/// Whether `closure`, a part of `constant`, may keep its own type, so that writing `constant` twice would
/// give two types. A closure in a field of a struct is taken to become a `fn` pointer.
fn keeps_own_type(constant: &Expr, closure: &Expr) -> bool {
    !constant.any(&|it| match &it.kind {
        ExprKind::Operation(it) if matches!(it.form, Form::Struct(..)) => {
            it.operands.iter().any(|(_, field)| field.id == closure.id)
        }
        _ => false,
    })
}
