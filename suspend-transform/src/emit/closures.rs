//! Closures that capture slots, and suspending closures.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::quote;

use super::code::{PrintSide, Printer, never_runs, no_lints};
use super::layout::{counts, tuple_tree};
use super::templates::numbered;
use crate::OutputParts;
use crate::model::*;
use crate::normal::{self, Capture, Owned, Ownership};
use crate::tokens::{code, generated_at, group, is_2024, located};

/// A block that makes a closure, with the closure's own span. rustc reports an unmet bound on a
/// generated argument at the attribute. The parentheses lie elsewhere, or the block would get their span.
fn closure_block(label: TokenStream, block: TokenStream, span: Span) -> TokenStream {
    let block = group(Delimiter::Brace, span, block);
    group(
        Delimiter::Parenthesis,
        Span::mixed_site(),
        quote!(#label #block),
    )
}

/// `tokens`, which [`closure_block`] has made, where a block needs no parentheses.
pub fn unparenthesised(tokens: TokenStream) -> TokenStream {
    match &*Vec::from_iter(tokens.clone()) {
        [TokenTree::Group(it)] if it.delimiter() == Delimiter::Parenthesis => it.stream(),
        _ => tokens,
    }
}

impl Printer<'_> {
    /// `first` goes before the body. A closure `is_precise` if it captures single fields whatever the
    /// user's edition is.
    pub fn plain_closure(&self, it: &Closure, first: TokenStream, is_precise: bool) -> TokenStream {
        let inner = self.inner(self.side, true);
        let (body, Some(head)) = (inner.expr(&it.body), &it.head) else {
            return inner.expr(&it.body);
        };
        let mut head: Vec<_> = head.clone().into_iter().collect();
        let start = head[0].span();
        if is_precise && !is_2024(start) {
            head[0].set_span(generated_at(start));
        } else if first.is_empty() {
            return quote!(#(#head)* #body);
        }
        code!(#(#head)* { #first (#body) })
    }

    /// Gives a closure the slots that it captures, as native variables.
    pub fn with_captures(&self, captures: &[Capture], closure: &Expr) -> TokenStream {
        let (mut inner, mut before, mut whole) = (self.clone(), TokenStream::new(), Vec::new());
        let is_macro = matches!(&closure.kind, ExprKind::Closure(it) if it.head.is_none());
        let is_lent = |it: &Binding| self.lent.iter().any(|(var, _)| *var == it.var);
        for capture in captures {
            match capture {
                Capture::Check(check) => before.extend(self.check(check)),
                Capture::Lent(..) | Capture::Receiver(_) if self.is_shadow() => {}
                Capture::Receiver(it) => {
                    let (name, bound) = (&it.captured, self.receiver(it));
                    before.extend(code!(let #name = #bound;));
                }
                Capture::Lent(slot, name, may_move) => {
                    let (handle, reference) = (self.place(slot), self.on_slot(slot, "get", None));
                    before.extend(match may_move {
                        true => code!(let mut #name = __rt::captured(__rt::if_copy(#handle.ty()).kind_(), #handle);),
                        false => code!(let #name = #reference;),
                    });
                    inner.lent.push((slot.var, name.clone()));
                }
                // Naming a variable inside a `move` closure makes the closure capture all of it.
                Capture::Whole(binding, _)
                    if self.is_shadow() && !is_macro && !is_lent(binding) =>
                {
                    whole.push(self.written(&binding.ident));
                }
                Capture::Whole(binding, value) | Capture::Field(binding, value) => {
                    inner.renames_self |= binding.ident == "self";
                    inner.lent.retain(|(var, _)| *var != binding.var);
                    let (name, value) = (inner.written(&binding.ident), self.expr(value));
                    let keyword = binding.mutable.then(|| code!(mut));
                    let no_lints = self.is_shadow().then(no_lints);
                    // The macro changes the new variable where it would have changed the old one, so that
                    // needs `mut`.
                    if self.is_shadow() && binding.mutable && is_macro {
                        before.extend(code!(let _ = &mut #value;));
                    }
                    before.extend(code!(#no_lints let #keyword #name = #value;));
                }
            }
        }
        let span = closure.span;
        let first = match &*whole {
            [] => TokenStream::new(),
            [only] => code!(let _ = &#only;),
            all => code!(let _ = (#(&#all),*);),
        };
        let is_precise = captures.iter().any(|it| matches!(it, Capture::Lent(..)));
        let closure = match &closure.kind {
            ExprKind::Closure(it) => inner.plain_closure(it, first, is_precise),
            _ => inner.expr(closure),
        };
        match before.is_empty() {
            true => closure,
            false => closure_block(TokenStream::new(), code!(#before #closure), span),
        }
    }

    /// A statement that makes the closure around it capture `owned` whole, by value if it can be
    /// neither copied nor reborrowed.
    fn capturing(&self, owned: &Owned) -> TokenStream {
        let source = self.expr(&owned.source);
        match &owned.how {
            Ownership::Moved(false) => code!(let _ = &#source;),
            Ownership::Moved(true) | Ownership::Used => TokenStream::new(),
            Ownership::MovedOrBorrowed(written) => {
                let written = self.all(written);
                never_runs(
                    code!(#(let _ = &mut #written;)* let _ = __rt::typed(__rt::type_of(&#source), #source);),
                )
            }
        }
    }

    fn capture(&self, owned: &Owned) -> TokenStream {
        let source = self.expr(&owned.source);
        let ty = code!(__rt::type_of(&#source));
        match &owned.how {
            Ownership::Moved(_) => code!(__rt::Owned::new(#source)),
            Ownership::Used => code!(__rt::Owned::new(__rt::typed(#ty, #source))),
            Ownership::MovedOrBorrowed(written) => {
                let method = written
                    .as_ref()
                    .map_or(code!(capture), |_| code!(capture_mut));
                let capturing = self.capturing(owned);
                code!(__rt::if_copy(#ty).kind_().#method(|| { #capturing }))
            }
        }
    }

    /// The shadow of a suspending closure, which gives the `Suspending` its type. It is in edition 2024, as
    /// its switch is.
    fn closure_shadow(&self, it: &normal::Suspending) -> TokenStream {
        let mut inner = self.inner(PrintSide::Shadow(&it.body), self.in_closure);
        let names = inner.name_params(numbered("param", it.body.params.len()));
        let types = it.body.params.iter().map(|param| param.ty.iter());
        let params = (names.iter().zip(types)).map(|(name, ty)| quote!(#name #(: #ty)*));
        let (output, term) = (it.output.iter(), inner.unbraced(&it.body.term));
        let captured = it.owned.iter().map(|it| self.capturing(it));
        let taken = self.all(&it.taken);
        let head = code!(|#(#params),*| #(-> #output)*);
        let captured = code!(#(#captured)* #(let _ = &#taken;)*);
        match it.is_move {
            true => code!({
                let unique_ = __rt::Anchor;
                move #head { let anchor_ = __rt::anchor(&unique_); #captured #term }
            }),
            false => code!(#head { let anchor_ = __rt::Anchor; #captured #term }),
        }
    }

    /// `items` go first in the block that makes the closure.
    pub fn suspending(
        &self,
        it: &normal::Suspending,
        span: Span,
        items: TokenStream,
    ) -> TokenStream {
        let (shadow, is_move) = (self.closure_shadow(it), it.is_move);
        let label = syn::Lifetime::new("'closure", span);
        let params = it.body.params.iter().filter(|_| !self.is_shadow());
        let params = params.map(|_| code!(_));
        let params: Vec<_> = params.collect();
        let machine = self.closures.get(&it.id).filter(|_| !self.is_shadow());
        let (layout, last) = match machine {
            None => {
                let path = it.path.iter();
                (
                    code!(()),
                    code!(make => { #({ use #path as _; })* make.shadow(#shadow) }),
                )
            }
            Some(machine) => {
                let captures = tuple_tree(it.owned.iter().map(|it| self.capture(it)).collect());
                let inner = self.inner(PrintSide::Switch(machine), false);
                let (switch, counts) = (inner.switch(machine, Some(it)), counts(machine));
                let place = if machine.is_pinned {
                    code!(on_heap)
                } else {
                    code!(on_stack)
                };
                let early = match machine.has_try && it.output.is_none() {
                    true => Some(code!(.or_try_())),
                    false => machine.exits_early.then(|| code!(.or_early_())),
                };
                let no_lints = no_lints();
                let build = code!(make.#place(#counts, make.returns() #early, #captures, #switch));
                if self.parts == OutputParts::Switch {
                    return code!(({
                        #items
                        let make = unsafe { __rt::Closure::<_, (#(#params,)*), _, #is_move>::new() };
                        #build
                    }));
                }
                let last = code! {
                    make if false => make.shadow(#shadow),
                    #no_lints
                    make => #build,
                };
                (code!(_), last)
            }
        };
        // Only a `break` is unified with an expected type that is not known yet, such as an `impl Block`.
        let block = located(span, || {
            code! {
                #items
                match unsafe { __rt::Closure::<_, (#(#params,)*), #layout, #is_move>::new() } {
                    make if false => break #label make.expected(__rt::impossible()),
                    #last
                }
            }
        });
        closure_block(quote!(#label:), block, span)
    }
}
