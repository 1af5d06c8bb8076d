//! Control flow: branches, loops and jumps, and the places to which their values go.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};

use super::{Cx, Dest, Lowerer, Spill, Target};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, is_2024};

/// The branches of an expression whose type is not declared. Each has a slot of its own, and they
/// meet in a `match`, so that rustc finds their common type as it would have.
pub struct Join {
    scope: ScopeId,
    /// The scope of the expression's temporaries.
    temps: ScopeId,
    values: Vec<SlotId>,
    /// The deferred code that says which branch was taken: a value's index, or `None` for `()`.
    marks: Vec<(usize, Option<usize>)>,
}

impl Lowerer<'_, '_> {
    /// Statements that put `value` in its place.
    pub(super) fn store(&mut self, dest: Dest, value: TokenStream) -> TokenStream {
        match dest {
            Dest::Discard => code!(#value;),
            Dest::Return => code!(return frame_.ready(#value);),
            Dest::Slot(slot) => {
                let slot = self.handle(slot);
                code!(#slot.set(#value);)
            }
            Dest::Join(join) => {
                let slot = self.generated_slot("value", Role::Operand, self.joins[join].scope);
                self.joins[join].values.push(slot);
                let (slot, mark) = (
                    self.handle(slot),
                    self.mark(join, Some(self.joins[join].values.len() - 1)),
                );
                code!(#slot.set(#value); #mark)
            }
        }
    }

    /// Whether the value for `dest` is used later, but before the temporaries of `temps` end.
    pub(super) fn is_used_within(&self, dest: Dest, temps: ScopeId) -> bool {
        matches!(dest, Dest::Join(join) if self.joins[join].temps == temps)
    }

    fn mark(&mut self, join: usize, branch: Option<usize>) -> TokenStream {
        self.joins[join]
            .marks
            .push((self.machine.deferred.len(), branch));
        self.machine.defer(Deferred::Code(TokenStream::new()))
    }

    /// Statements for a branch without a value: it gives `()`, or has diverged.
    pub(super) fn store_unit(&mut self, dest: Dest) -> TokenStream {
        match dest {
            Dest::Discard => TokenStream::new(),
            Dest::Join(join) => self.mark(join, None),
            _ => self.store(dest, self.unit_for(dest)),
        }
    }

    fn unit_for(&self, dest: Dest) -> TokenStream {
        if dest == Dest::Return && self.returns_unit {
            code!(())
        } else {
            code!(__rt::unit())
        }
    }

    pub(super) fn value_into(&mut self, value: TokenStream, dest: Dest) {
        if dest == Dest::Return {
            return self.exit(code!(frame_.ready(#value)));
        }
        let statements = self.store(dest, value);
        self.emit(statements);
    }

    pub(super) fn unit_into(&mut self, dest: Dest) {
        match dest {
            _ if !self.reachable => {}
            Dest::Discard => {}
            Dest::Join(join) => {
                let mark = self.mark(join, None);
                self.push(Line::Code(mark));
            }
            _ => self.value_into(self.unit_for(dest), dest),
        }
    }

    /// Lowers `expr` into a new join. Returns the `match` on its branches, and the slot that says
    /// which was taken if one of them has no value.
    fn join(&mut self, expr: &Expr, cx: Cx) -> (Option<TokenStream>, Option<TokenStream>) {
        let (index, scope) = (self.joins.len(), self.scope);
        self.joins.push(Join {
            scope,
            temps: cx.temps,
            values: Vec::new(),
            marks: Vec::new(),
        });
        self.lower_into(expr, Dest::Join(index), cx);
        let join = &mut self.joins[index];
        let (values, marks) = (
            std::mem::take(&mut join.values),
            std::mem::take(&mut join.marks),
        );
        let values: Vec<_> = values.into_iter().map(|slot| self.handle(slot)).collect();
        let has_unit = marks.iter().any(|(_, branch)| branch.is_none());
        let Some((last, others)) = values.split_last() else {
            return ((!has_unit).then(|| code!(__rt::unreachable())), None);
        };
        if others.is_empty() && !has_unit {
            return (Some(code!(#last.take())), None);
        }
        let which = self.plain_slot("branch", scope);
        for (deferred, branch) in marks {
            let number = Literal::u32_suffixed(branch.map_or(0, |index| index as u32 + 1));
            self.machine.deferred[deferred] = Deferred::Code(code!(#which.set(#number);));
        }
        let numbers = (1..).map(Literal::u32_unsuffixed);
        let joined =
            code!((match #which.take() { #(#numbers => #others.take(),)* _ => #last.take() }));
        (Some(joined), has_unit.then_some(which))
    }

    /// `expr;`
    pub(super) fn drop_joined(&mut self, expr: &Expr, cx: Cx) {
        match self.join(expr, cx) {
            (Some(value), Some(which)) => self.emit(code!(if #which.take() != 0 { #value; })),
            (Some(value), None) if self.reachable => self.emit(code!(#value;)),
            _ => {}
        }
    }

    /// The value of an expression that branches, loops or jumps.
    pub(super) fn control(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        match &expr.kind {
            Kind::Match(it) if !it.arms_suspend() => self.native_match(expr, it, cx),
            _ if !expr.suspends => self.native_control(expr, cx),
            Kind::And(left, right) | Kind::Or(left, right) => {
                let (value, done) = (self.plain_slot("test", self.scope), self.label());
                self.test_into(left, &value);
                let (not, jump) = (
                    matches!(expr.kind, Kind::And(..)).then(|| code!(!)),
                    self.jump(done),
                );
                self.emit(code!(if #not #value.take() { #jump; }));
                self.test_into(right, &value);
                self.arrive(done);
                code!(#value.take())
            }
            Kind::Let(..) => self.refuse(expr.span, "`let` is not allowed here"),
            _ => match self.join(expr, cx) {
                (Some(value), Some(which)) => {
                    code!((if #which.take() != 0 { #value } else { __rt::unit() }))
                }
                (value, _) => value.unwrap_or_else(|| code!(())),
            },
        }
    }

    fn test_into(&mut self, test: &Expr, slot: &TokenStream) {
        self.temp_scope(None, |this, cx| {
            let value = this.terminating_value(test, cx);
            this.emit(code!(#slot.set(__rt::identity::<bool>(#value));));
        });
    }

    fn native_control(&mut self, expr: &Expr, cx: Cx) -> TokenStream {
        let span = expr.span;
        match &expr.kind {
            Kind::And(..) | Kind::Or(..) | Kind::Let(..) => self.native_condition(expr, Cx::NATIVE),
            Kind::Scoped(inner) => self.value(inner, Cx::NATIVE),
            Kind::If(it) => {
                let outlives = cx.spill != Spill::No
                    && matches!(it.condition.kind, Kind::Let(..))
                    && !is_2024(span);
                let condition = self.native_condition(
                    &it.condition,
                    if outlives { cx.operand() } else { Cx::NATIVE },
                );
                let then = self.native_block(&it.then, cx.terminating());
                let otherwise = it
                    .otherwise
                    .as_ref()
                    .map(|branch| self.value(branch, cx.terminating()))
                    .into_iter();
                quote_spanned!(span=> if #condition #then #(else #otherwise)*)
            }
            Kind::Block(it) => {
                let block = self.in_unsafe(it.is_unsafe.then_some(span), true, |this| {
                    this.native_block(&it.block, cx)
                });
                let label = it.label.iter().map(|(label, _)| label);
                let keyword = it.is_unsafe.then(|| quote_spanned!(span=> unsafe));
                quote_spanned!(span=> #(#label:)* #keyword #block)
            }
            Kind::Loop(it) => {
                let head = match &it.head {
                    Head::Forever => quote_spanned!(span=> loop),
                    Head::While(condition) => {
                        let condition = self.native_condition(condition, Cx::NATIVE);
                        quote_spanned!(span=> while #condition)
                    }
                    Head::For(pattern, iterable) => {
                        let iterable = self.value(iterable, Cx::NATIVE);
                        quote_spanned!(span=> for #pattern in #iterable)
                    }
                };
                let outer = self.innermost_loop.take();
                let (label, body) = (it.label.iter(), self.native_block(&it.body, Cx::NATIVE));
                self.innermost_loop = outer;
                quote_spanned!(span=> #(#label:)* #head #body)
            }
            Kind::Jump(it) => self.native_jump(it, cx.operand()),
            _ => self.refuse(span, "#[suspend] does not know this kind of expression"),
        }
    }

    /// A condition or a guard without a suspension.
    pub(super) fn native_condition(&mut self, condition: &Expr, cx: Cx) -> TokenStream {
        let span = condition.span;
        match &condition.kind {
            Kind::And(left, right) | Kind::Or(left, right) => {
                let (left, right) = (
                    self.native_condition(left, cx),
                    self.native_condition(right, cx),
                );
                let is_and = matches!(condition.kind, Kind::And(..));
                if is_and {
                    quote_spanned!(span=> #left && #right)
                } else {
                    quote_spanned!(span=> #left || #right)
                }
            }
            Kind::Let(pattern, scrutinee) => {
                let (pattern, scrutinee) = self.test_pattern(pattern, scrutinee, cx);
                quote_spanned!(span=> let #pattern = #scrutinee)
            }
            // A `bool` is `Copy`, so nothing is moved.
            _ if condition.is_place() => self.place(condition, Use::Inspect, Cx::NATIVE).tokens,
            _ => self.value(condition, Cx::NATIVE),
        }
    }

    /// Where a jump takes its value and where it continues, unless it stays in native code.
    fn destination(&self, kind: JumpKind) -> Option<(Dest, Option<Label>)> {
        match kind {
            JumpKind::Return => (self.closures == 0).then_some((Dest::Return, None)),
            JumpKind::Break(id) => self
                .targets
                .get(&id)
                .map(|it| (it.dest, Some(it.exit).filter(|_| it.dest != Dest::Return))),
            JumpKind::Continue(id) => self.targets.get(&id).map(|it| (Dest::Discard, it.next)),
        }
    }

    fn native_jump(&mut self, it: &Jump, cx: Cx) -> TokenStream {
        let dest = self
            .destination(it.kind)
            .map_or(Dest::Discard, |(dest, _)| dest);
        let value = it.value.as_ref().map(|expr| {
            let value = self.value(expr, cx);
            self.checked(expr, value, dest)
        });
        let Some((dest, label)) = self.destination(it.kind) else {
            let keyword = &it.tokens;
            return quote!(#keyword #value);
        };
        let Some(label) = label else {
            let value = value.unwrap_or_else(|| code!(()));
            return code!(return frame_.ready(#value));
        };
        let store = match value {
            Some(value) => self.store(dest, value),
            None => self.store_unit(dest),
        };
        let jump = self.jump(label);
        if store.is_empty() {
            jump
        } else {
            code!(({ #store #jump }))
        }
    }

    /// Lowers `expr`, and puts its value in `dest`.
    pub(super) fn lower_into(&mut self, expr: &Expr, dest: Dest, cx: Cx) {
        self.within(expr, |this| this.lower_here(expr, dest, cx));
    }

    fn lower_here(&mut self, expr: &Expr, dest: Dest, cx: Cx) {
        match &expr.kind {
            Kind::Jump(it) if let Some((dest, label)) = self.destination(it.kind) => {
                match &it.value {
                    Some(value) => self.lower_into(value, dest, cx.operand()),
                    None => self.unit_into(dest),
                }
                label.into_iter().for_each(|label| self.goto(label));
                self.reachable = false;
            }
            Kind::Block(it) if it.label.is_none() && !it.is_unsafe => {
                self.block_into(&it.block, dest, cx)
            }
            _ if !expr.suspends => self.leaf_into(expr, dest, cx),
            Kind::Paren(inner) | Kind::Sugar(_, inner) => self.lower_into(inner, dest, cx),
            Kind::Scoped(inner) => {
                self.temp_scope(None, |this, cx| this.lower_into(inner, dest, cx))
            }
            Kind::Call(call)
                if call.marker.is_some() && matches!(dest, Dest::Return | Dest::Discard) =>
            {
                let method = if dest == Dest::Return {
                    "tail_call"
                } else {
                    "call"
                };
                let slot = self.unflagged_call(method, expr, call, cx);
                let value = self.take_result(expr, slot);
                let value = self.checked(expr, value, dest);
                self.call_value_into(value, dest);
            }
            Kind::If(it) => self.cut_if(expr, it, dest, cx),
            Kind::Match(it) if it.arms_suspend() => self.cut_match(it, dest, cx),
            Kind::Loop(it) => self.temp_scope(None, |this, cx| this.cut_loop(it, dest, cx)),
            Kind::Block(it) => {
                let exit = self.label();
                self.targets.extend(it.label.as_ref().map(|(_, id)| {
                    (
                        *id,
                        Target {
                            dest,
                            exit,
                            next: None,
                        },
                    )
                }));
                self.in_unsafe(it.is_unsafe.then_some(expr.span), false, |this| {
                    this.block_into(&it.block, dest, cx)
                });
                self.arrive(exit);
            }
            _ => self.leaf_into(expr, dest, cx),
        }
    }

    /// `value`, the tokens for `expr`, checked against the function's result type as in the shadow.
    pub(super) fn checked(&mut self, expr: &Expr, value: TokenStream, dest: Dest) -> TokenStream {
        let is_variant =
            matches!(&expr.kind, Kind::Call(call) if matches!(call.callee, Callee::Constructor(_)));
        if dest != Dest::Return || !self.returns_declared || is_variant || expr.diverges() {
            return value;
        }
        self.shared.notes.returned.insert(expr.id);
        code!(frame_.result((#value,)))
    }

    /// A generic result may need to be told that it is `()`.
    fn call_value_into(&mut self, value: TokenStream, dest: Dest) {
        match dest {
            Dest::Discard => self.emit(code!(let () = #value;)),
            _ => self.value_into(value, dest),
        }
    }

    fn leaf_into(&mut self, expr: &Expr, dest: Dest, cx: Cx) {
        let is_outermost = self.outermost == Some(expr.without_parens().id);
        let value = if is_outermost {
            self.terminating_value(expr, cx)
        } else {
            self.value(expr, cx)
        };
        let value = self.checked(expr, value, dest);
        match expr.kind {
            Kind::Call(_) | Kind::Await(_) => self.call_value_into(value, dest),
            _ => self.value_into(value, if expr.diverges() { Dest::Discard } else { dest }),
        }
        self.reachable &= !expr.diverges();
    }

    /// Continues if `condition` holds, with its bindings in the current scope, and else jumps.
    /// The temporaries of a `let` go to `temps`.
    pub(super) fn require(&mut self, condition: &Expr, temps: ScopeId, otherwise: Label) {
        match &condition.kind {
            Kind::And(left, right) => {
                self.require(left, temps, otherwise);
                self.require(right, temps, otherwise);
            }
            Kind::Let(pattern, scrutinee) => {
                let cx = Cx {
                    temps,
                    spill: Spill::Suspension,
                    extend: None,
                };
                let place = match temps == self.scope {
                    true => self.scrutinee(scrutinee, &[pattern], cx, None),
                    false => self.lasting_scrutinee(scrutinee, pattern, cx),
                };
                self.bind_place(pattern, place, self.scope, Some(otherwise));
                self.note_guard(pattern, scrutinee);
            }
            _ => self.temp_scope(None, |this, cx| {
                this.outermost = Some(condition.without_parens().id);
                let test = if condition.suspends {
                    this.value_at_once(condition, cx)
                } else {
                    this.native_condition(condition, cx)
                };
                let jump = this.jump(otherwise);
                this.emit(code!(if #test {} else { #jump; }));
            }),
        }
    }

    fn cut_if(&mut self, expr: &Expr, it: &If, dest: Dest, cx: Cx) {
        let (otherwise, done, scope) = (self.label(), self.label(), self.new_scope());
        let temps = if is_2024(expr.span) { scope } else { cx.temps };
        self.in_scope(scope, |this| {
            this.require(&it.condition, temps, otherwise);
            this.temp_scope(cx.extend, |this, cx| this.block_into(&it.then, dest, cx));
        });
        self.goto(done);
        self.start(otherwise);
        match &it.otherwise {
            Some(branch) => {
                self.temp_scope(cx.extend, |this, cx| this.lower_into(branch, dest, cx))
            }
            None => self.unit_into(dest),
        }
        self.arrive(done);
    }

    fn cut_loop(&mut self, it: &Loop, dest: Dest, cx: Cx) {
        let iterator = match &it.head {
            Head::For(_, iterable) => {
                let value = self.value(iterable, cx.before_suspension(true));
                let slot = self.generated_slot("iter", Role::Local, cx.temps);
                let (handle, converted) =
                    (self.handle(slot), code!(__rt::convert(#value).iterator()));
                self.emit(code!(#handle.set(#converted);));
                Some(self.slot_place(slot, handle).tokens)
            }
            _ => None,
        };
        let is_endless = matches!(it.head, Head::Forever);
        let (exit, next, head) = (self.label(), self.label(), self.loop_head());
        self.targets.insert(
            it.target,
            Target {
                dest: if is_endless { dest } else { Dest::Discard },
                exit,
                next: Some(next),
            },
        );
        let outer = self.innermost_loop.replace(it.target);
        let round = self.new_scope();
        self.in_scope(round, |this| {
            match (&it.head, iterator) {
                (Head::While(condition), _) => this.require(condition, round, exit),
                (Head::For(pattern, _), Some(iterator)) => {
                    this.bind_item(pattern, code!(__rt::Iterator::next(&mut #iterator)), exit)
                }
                _ => {}
            }
            this.temp_scope(None, |this, cx| {
                this.block_into(&it.body, Dest::Discard, cx)
            });
        });
        self.innermost_loop = outer;
        self.arrive(next);
        self.may_suspend();
        self.goto(head);
        self.arrive(exit);
        if !is_endless {
            self.unit_into(dest);
        }
    }
}
