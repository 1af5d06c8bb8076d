//! Blocks and statements.

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::{Cx, Dest, Lowerer, Spill};
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, group, is_2024, located};

/// What the blocks around a statement provide. A block that is cut into states no longer encloses
/// its statements, so each of them gets it again.
#[derive(Default)]
pub struct Surroundings {
    layers: Vec<Layer>,
}

enum Layer {
    Unsafe { span: Span, native: bool },
    Items { tokens: TokenStream, native: bool },
    Macro(TokenStream, Vec<VarId>),
}

impl Surroundings {
    pub fn is_unsafe(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| matches!(layer, Layer::Unsafe { .. }))
    }

    pub fn has_macros(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| matches!(layer, Layer::Macro(..)))
    }
}

fn repeatable_items(block: &Block) -> TokenStream {
    let repeatable = |stmt: &Stmt| match stmt {
        Stmt::Item(Item {
            tokens,
            kind: ItemKind::Repeatable,
        }) => Some(tokens.clone()),
        _ => None,
    };
    block.stmts.iter().filter_map(repeatable).collect()
}

impl Lowerer<'_, '_> {
    fn with_layers<T>(
        &mut self,
        layers: impl IntoIterator<Item = Layer>,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let depth = self.around.layers.len();
        self.around.layers.extend(layers);
        let lowered = lower(self);
        self.around.layers.truncate(depth);
        lowered
    }

    pub(super) fn in_unsafe<T>(
        &mut self,
        span: Option<Span>,
        native: bool,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.with_layers(span.map(|span| Layer::Unsafe { span, native }), lower)
    }

    fn with_items<T>(
        &mut self,
        block: &Block,
        native: bool,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let tokens = repeatable_items(block);
        self.with_layers(
            (!tokens.is_empty()).then_some(Layer::Items { tokens, native }),
            lower,
        )
    }

    /// A template for code that needs the items in scope here.
    pub(super) fn imports(&self) -> TokenStream {
        self.around
            .layers
            .iter()
            .rev()
            .fold(Template::hole(), |inner, layer| match layer {
                Layer::Items { tokens, .. } => code!({ #tokens #inner }),
                _ => inner,
            })
    }

    pub(super) fn needs_surrounding(&self) -> bool {
        let applies = |layer: &Layer| {
            matches!(
                layer,
                Layer::Unsafe { native: false, .. } | Layer::Items { native: false, .. }
            )
        };
        !self.statement.needs_nothing() || self.around.layers.iter().any(applies)
    }

    pub(super) fn surround(&mut self, statements: TokenStream) -> TokenStream {
        let checks = std::mem::take(&mut self.statement.checks);
        let mut statements = quote!(#checks #statements);
        let layers = std::mem::take(&mut self.around.layers);
        for layer in layers.iter().rev() {
            statements = match layer {
                Layer::Unsafe {
                    span,
                    native: false,
                } => quote_spanned!(*span=> unsafe { #statements }),
                Layer::Items {
                    tokens,
                    native: false,
                } => code!({ #tokens #statements }),
                Layer::Macro(tokens, vars) if self.statement.has_macro => {
                    let definition = self.macro_definition(tokens, vars);
                    code!({ #definition #statements })
                }
                _ => statements,
            };
        }
        self.around.layers = layers;
        self.around_macros(statements)
    }

    /// A block without a suspension.
    pub(super) fn native_block(&mut self, block: &Block, cx: Cx) -> TokenStream {
        self.with_items(block, true, |this| {
            this.native_statements(block, TokenStream::new(), &block.stmts, true, cx)
        })
    }

    /// A native block that goes on after `tokens`.
    fn native_statements(
        &mut self,
        block: &Block,
        mut tokens: TokenStream,
        stmts: &[Stmt],
        with_items: bool,
        cx: Cx,
    ) -> TokenStream {
        for stmt in stmts {
            tokens.extend(match stmt {
                Stmt::Let(it) => self.native_let(it),
                Stmt::Expr(expr, semi) => {
                    let value = self.value(expr, Cx::NATIVE);
                    let is_rewritten = matches!(
                        expr.kind,
                        Kind::Macro(_)
                            | Kind::Operation(_)
                            | Kind::Scoped(_)
                            | Kind::Sugar(..)
                            | Kind::Paren(_)
                    );
                    if semi.is_some() || is_rewritten {
                        quote_spanned!(expr.span=> #value;)
                    } else {
                        value
                    }
                }
                Stmt::Item(Item {
                    tokens,
                    kind: ItemKind::Macro(vars),
                }) => self.macro_definition(tokens, vars),
                Stmt::Item(item) if with_items => item.tokens.clone(),
                Stmt::Item(_) => continue,
            });
        }
        if let Some(tail) = &block.tail {
            let ends_here = cx.spill == Spill::No || is_2024(block.braces);
            tokens.extend(self.value(tail, if ends_here { cx.terminating() } else { cx }));
        }
        group(Delimiter::Brace, block.braces, tokens)
    }

    /// Lowers a block that may have to be cut into states.
    pub(super) fn block_into(&mut self, block: &Block, dest: Dest, cx: Cx) {
        if !block.suspends() && block.stmts.iter().any(|stmt| matches!(stmt, Stmt::Item(_))) {
            let tokens = self.native_block(block, cx);
            return self.finish_block(block, tokens, dest);
        }
        let singular = block.stmts.iter().find_map(|stmt| match stmt {
            Stmt::Item(Item {
                tokens,
                kind: ItemKind::Singular,
            }) => tokens.clone().into_iter().next(),
            _ => None,
        });
        if let Some(item) = singular {
            self.refuse(item.span(), "#[suspend] cannot keep this item in an inner block that suspends: move it to the top of the function");
        }
        let scope = self.new_scope();
        self.in_scope(scope, |this| {
            this.with_items(block, false, |this| this.cut_block(block, dest, cx))
        });
    }

    fn cut_block(&mut self, block: &Block, dest: Dest, mut cx: Cx) {
        let tail_suspends = block.tail.as_ref().is_some_and(|tail| tail.suspends);
        let last = (block.stmts.iter().rposition(Stmt::suspends)).map_or(0, |index| index + 1);
        let depth = self.around.layers.len();
        let is_end = dest == Dest::Return && block.tail.is_none() && last == block.stmts.len();
        self.cut_statements(&block.stmts[..last], is_end);

        let spills_tail = self.tail_spill(block, dest, cx) != Spill::No;
        let natives = (!tail_suspends)
            .then(|| self.natives(block, last, spills_tail))
            .flatten();
        let cut = block.stmts.len() - natives.as_ref().map_or(0, |it| it.stmts.len());
        self.cut_statements(&block.stmts[last..cut], false);
        cx.spill = self.tail_spill(block, dest, cx);
        match (natives, &block.tail) {
            (Some(natives), _) => {
                let revived = self.revive(natives.revived);
                let tokens = self.native_statements(block, revived, natives.stmts, false, cx);
                self.finish_block(block, tokens, dest);
            }
            (None, Some(tail)) if !is_2024(block.braces) => self.lower_into(tail, dest, cx),
            (None, Some(tail)) => {
                self.temp_scope(cx.extend, |this, cx| this.terminating_into(tail, dest, cx))
            }
            (None, None) => self.unit_into(dest),
        }
        self.around.layers.truncate(depth);
    }

    /// Before edition 2024, the temporaries of a tail outlive the block's variables.
    fn tail_spill(&self, block: &Block, dest: Dest, cx: Cx) -> Spill {
        let slots = &self.machine.scopes[self.scope.0].slots;
        let is_waited_for = self.is_used_within(dest, cx.temps)
            || slots.iter().any(|slot| self.machine.slots[slot.0].may_drop);
        match cx.spill {
            _ if block.tail.is_none() || is_2024(block.braces) => Spill::No,
            Spill::No if is_waited_for => Spill::Order,
            spill => spill,
        }
    }

    /// `is_end` if the function returns after them.
    fn cut_statements(&mut self, stmts: &[Stmt], is_end: bool) {
        for (index, stmt) in stmts.iter().enumerate() {
            match stmt {
                Stmt::Let(it) => {
                    located(it.span, || self.cut_let(it));
                    it.init
                        .iter()
                        .for_each(|init| self.note_guard(&it.pattern, init));
                }
                Stmt::Expr(expr, semi) => located(expr.span, || {
                    let is_last = is_end && index + 1 == stmts.len();
                    self.temp_scope(None, |this, cx| {
                        this.statement(expr, semi.is_some(), is_last, cx)
                    })
                }),
                Stmt::Item(Item {
                    tokens,
                    kind: ItemKind::Macro(vars),
                }) => self
                    .around
                    .layers
                    .push(Layer::Macro(tokens.clone(), vars.clone())),
                Stmt::Item(_) => {}
            }
        }
    }

    /// Emits the native end of a block.
    fn finish_block(&mut self, block: &Block, tokens: TokenStream, dest: Dest) {
        let diverges = match (&block.tail, block.stmts.last()) {
            (Some(last), _) => last.diverges(),
            (None, Some(Stmt::Expr(last, _))) => last.diverges(),
            _ => false,
        };
        if let Some(tail) = block.tail.as_ref().filter(|_| !diverges) {
            let tokens = self.checked(tail, tokens, dest);
            return self.value_into(tokens, dest);
        }
        if !block.stmts.is_empty() || block.tail.is_some() {
            self.emit(code!(#tokens;));
        }
        self.reachable &= !diverges;
        self.unit_into(dest);
    }

    /// `is_last` if the function returns after it.
    fn statement(&mut self, expr: &Expr, semi: bool, is_last: bool, cx: Cx) {
        let bare = expr.without_parens();
        if let Some(call) = bare.suspending_call() {
            // Any other call keeps this frame, for the logical stack to show.
            let method = if is_last && self.is_recursive(call) {
                "tail_call"
            } else {
                "call"
            };
            let slot = self.unflagged_call(method, bare, call, cx);
            let slot = self.handle(slot);
            return self.push(Line::Code(code!(#slot.take();)));
        }
        match &expr.kind {
            // In parentheses, a macro that hides a `let` is an error, and not a variable that would
            // be dropped too early.
            Kind::Macro(_) => {
                let call = self.value(expr, cx);
                self.emit(code!((#call);));
                self.reachable &= !expr.diverges();
            }
            Kind::Match(it) if semi && !it.arms_suspend() => {
                self.lower_into(expr, Dest::Discard, cx)
            }
            Kind::If(_) | Kind::Match(_) | Kind::Block(_) | Kind::Loop(_)
                if semi && expr.suspends =>
            {
                self.drop_joined(expr, cx)
            }
            Kind::Call(_) | Kind::Await(_) | Kind::Paren(_) | Kind::Block(_) if semi => {
                let value = self.value(expr, cx);
                self.emit(code!(#value;));
                self.reachable &= !expr.diverges();
            }
            _ => self.lower_into(expr, Dest::Discard, cx),
        }
    }

    fn cut_let(&mut self, it: &Let) {
        let block = self.scope;
        let Some(init) = &it.init else {
            let sets = self.declare_bindings(&it.pattern, block);
            if let Some(ty) = &it.ty {
                let pattern = &it.pattern;
                self.emit(code!(if false { let #pattern: #ty = __rt::any(); #sets }));
            }
            return;
        };
        let Some(var) = it
            .pattern
            .single_binding()
            .filter(|_| it.otherwise.is_none())
        else {
            return self.cut_let_pattern(it, init);
        };
        self.unannotated = it.ty.is_none().then_some(init.id);
        let slot = self.slot_for(var, Role::Local);
        let handle = self.handle(slot);
        self.temp_scope(Some(block), |this, cx| match &it.ty {
            Some(ty) if init.suspends && init.branches() => {
                this.emit(code!(#handle.typed(__rt::PhantomData::<#ty>);));
                this.lower_into(init, Dest::Slot(slot), cx);
            }
            Some(ty) => {
                let (name, value) = (&this.var(var).ident, this.value(init, cx));
                let declaration = quote_spanned!(it.span=> let #name: #ty = #value;);
                this.emit(code!({ #declaration #handle.set(#name); }));
            }
            None if init.suspending_call().is_some() || matches!(init.kind, Kind::Await(_)) => {
                this.result_into(init, slot, cx)
            }
            None => {
                let value = this.value(init, cx);
                this.emit(code!(#handle.set(#value);));
            }
        });
        self.declare_now(slot);
    }
}
