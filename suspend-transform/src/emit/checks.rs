//! The statements with which a shadow has rustc confirm what the normaliser has assumed.

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::quote_spanned;
use syn::spanned::Spanned;

use super::code::{Printer, concat, never_runs, no_lints};
use crate::model::*;
use crate::normal::Check;
use crate::tokens::{as_generated, code, group, hygienic, last_name, located};

fn confirm(path: &syn::Path, confirmation: Confirmation) -> TokenStream {
    let mut path = path.clone();
    // With this hygiene no local can be mistaken for the macro.
    for segment in &mut path.segments {
        segment.ident = as_generated(&segment.ident);
    }
    let name = last_name(&path);
    let ready = code!(__rt::ready_future(()));
    // An import in a block is ambiguous with a `macro_rules!` of its name, and hides any other macro.
    let imported = code!(use ::core::line as #name; use #name as _;);
    match confirmation {
        Confirmation::None => TokenStream::new(),
        Confirmation::Standard => code! {
            use #path as suspend_needs_the_standard_macro_here;
            { use __rt::standard::#name::*; use suspend_needs_the_standard_macro_here as _; }
        },
        Confirmation::NotRedefined | Confirmation::Imported => imported,
        Confirmation::Logs => code!({ #imported } #path!(target: "", "");),
        Confirmation::Ensures => code! {
            { #imported }
            let _ = || {
                let (once, unused);
                unused = __rt::Anchor;
                #path!({ once = (); true }, "{}", { __rt::drop(unused); 0 });
                __rt::Ok((once, unused))
            };
        },
        Confirmation::Joins(count) => {
            let units = vec![code!(()); count];
            let ready = code!(__rt::ready_future);
            match name.is_some_and(|it| it == "join") {
                true => code!(let _ = async { let (#(#units,)*) = #path!(#(#ready(#units)),*); };),
                false => code! {
                    let _ = async { let _: __rt::Result<(#(#units,)*), ()> = #path!(#(#ready(__rt::Ok(#units))),*); };
                },
            }
        }
        Confirmation::SelectMoves => code!(let _ = async { #path!(biased; () = #ready => ()) };),
        Confirmation::SelectBorrows => {
            code!(let _ = async { #path!(complete => (), default => ()) };)
        }
        Confirmation::Pins => {
            code!(let value = (); #path!(value); let _: __rt::Pin<&mut ()> = value;)
        }
    }
}

/// Compiles only if a block with these braces ends the temporaries of its tail as assumed.
fn edition(braces: Span, is_2024: bool) -> TokenStream {
    let block = |inner| group(Delimiter::Brace, braces, inner);
    let block = match is_2024 {
        true => block(code! {
            let edition_2024 = ();
            __rt::drop(&__rt::defer(|| __rt::drop(&edition_2024)))
        }),
        false => block(code!(__rt::value(&__rt::value(())))),
    };
    code!(__rt::drop(#block);)
}

/// Compiles only if the `closure` over a field of a `ty` takes no more than that field. A field can be assigned
/// again only if the rest of its value is still there.
fn leaves_the_rest(
    ty: TokenStream,
    fields: &[syn::Member],
    closure: impl Fn(&TokenStream) -> TokenStream,
) -> TokenStream {
    let it = hygienic("it_");
    let field = code!(#it #(.#fields)*);
    let closure = closure(&field);
    code!(__rt::stand_in(#ty, |mut #it| { let _ = #closure; #field = __rt::any(); let _ = &#it; });)
}

impl Printer<'_> {
    /// The `contents` of `block`. The shadow confirms that they have no item with the name of a slot.
    pub fn unhidden(&self, block: &Block, contents: TokenStream) -> TokenStream {
        if !self.is_shadow() || block.may_hide.is_empty() {
            return contents;
        }
        let names: Vec<_> = block.may_hide.iter().map(as_generated).collect();
        let find = located(block.braces, || code!(__rt::stand_ins!(find #(#names)*);));
        let inner = concat([find, contents]);
        // With the user's braces, the temporaries of the tail end as they did.
        let inner = group(Delimiter::Brace, block.braces, inner);
        code!(__rt::stand_ins!(declare #(#names)*); #inner)
    }

    /// The `statement` that is this `call`. The shadow confirms that it declares no local with the name of a slot.
    pub fn not_redeclaring(&self, call: Option<&Macro>, statement: TokenStream) -> TokenStream {
        match call.filter(|it| self.is_shadow() && !it.may_redeclare.is_empty()) {
            Some(Macro {
                call,
                may_redeclare,
                ..
            }) => located(call.bang_token.span, || {
                code!(__rt::redeclares_none! { (#(#may_redeclare)*) #statement })
            }),
            None => statement,
        }
    }

    /// The type of an expression that is not evaluated.
    pub fn type_of(&self, expr: &Expr) -> TokenStream {
        let tokens = self.expr(expr);
        match expr.root().is_variable() {
            true => code!(__rt::type_of(&raw const #tokens)),
            false => code!(__rt::type_of(&(#tokens))),
        }
    }

    pub fn no_reborrow(&self, pointer: &Expr, part: &Expr) -> TokenStream {
        located(pointer.span, || {
            let (pointer, part) = (self.expr(pointer), self.expr(part));
            code!(__rt::no_reborrow!(#pointer, #part))
        })
    }

    pub fn check(&self, check: &Check) -> TokenStream {
        if !self.is_shadow() {
            return TokenStream::new();
        }
        let no_lints = no_lints();
        let about = |place: &Expr, question: &dyn Fn(TokenStream) -> TokenStream| {
            located(place.span, || never_runs(question(self.type_of(place))))
        };
        match check {
            Check::Macro(path, confirmation) => located(last_name(path).span(), || {
                never_runs(confirm(path, *confirmation))
            }),
            Check::Edition(braces, is_2024) => located(*braces, || {
                let check = edition(*braces, *is_2024);
                code!(#no_lints { #check })
            }),
            Check::CapturesFields(span) => located(*span, || {
                let body = group(Delimiter::Brace, *span, code!(edition_2021.0));
                let closure = quote_spanned!(*span=> move || #body);
                code!(#no_lints { let edition_2021 = (__rt::Anchor, __rt::Anchor); (#closure, edition_2021.1); })
            }),
            Check::TakenAlone(whole, fields) => about(whole, &|ty| {
                leaves_the_rest(ty, fields, |field| code!(move || { let _ = &#field; }))
            }),
            Check::PassedAlone(whole, field, span) => about(whole, &|ty| {
                leaves_the_rest(ty, std::slice::from_ref(field), |field| {
                    let body = group(Delimiter::Brace, *span, code!(__rt::drop(#field)));
                    quote_spanned!(*span=> || #body)
                })
            }),
            Check::Constant(name) => {
                let name = as_generated(name);
                located(name.span(), || code!(#no_lints use #name as _;))
            }
            Check::Variable(name) => code!(__rt::is_variable!(#name);),
            Check::Lasting(path) => located(path.span, || {
                let path = self.expr(path);
                code!(#no_lints unsafe { __rt::lasting(&#path); })
            }),
            Check::PureDeref(place, None) => about(
                place,
                &|ty| code!(__rt::derefs(#ty).pure_().pure_().pure_().pure_();),
            ),
            Check::PureDeref(place, Some(excuse)) => about(place, &|ty| {
                let excuse = self.type_of(excuse);
                code!(__rt::if_primitive(#excuse).derefs_(#ty).pure_().pure_().pure_();)
            }),
            // A place in a variable that has been moved can still be named, unless reaching the place takes
            // a call of `deref`. rustc's error shows the variable's name, if the name has the user's span.
            Check::OwnField(place, field) => about(place, &|ty| {
                let it = quote_spanned!(place.span=> suspend_cannot_delay_this_deref);
                code!(__rt::past_pointers!(#ty).boxed_(|#it| { __rt::drop(#it); let _ = #it.#field; });)
            }),
            Check::OwnMethod(place, method, arity) => about(place, &|ty| {
                let args = super::templates::numbered("_arg", *arity);
                let method = as_generated(method);
                let call = code!(#method(#(#args),*));
                // The method may be an unsafe one. This never runs.
                code!(__rt::own_method!(#ty, #call, |it_| unsafe { (*it_).#call });)
            }),
            Check::OneTarget(place) => about(
                place,
                &|ty| code!(__rt::derefs(#ty).same_().same_().same_().end_();),
            ),
            Check::NoReborrow(pointer, part) => concat([self.no_reborrow(pointer, part), code!(;)]),
            Check::PureIndex(place) => about(place, &|ty| code!(__rt::pure_index(#ty);)),
            Check::Primitive(side) => about(side, &|ty| code!(__rt::primitive(#ty);)),
            Check::Borrow(place) => {
                let tokens = self.expr(place);
                let no_lints = (!place.is_variable()).then_some(no_lints);
                located(place.span, || code!(#no_lints let _ = &#tokens;))
            }
            Check::Shape(question, place) => about(place, &|ty| {
                let question = hygienic(question);
                code!(__rt::shape(#ty).#question();)
            }),
            Check::Freeze(name, place) => {
                let place = self.expr(place);
                code!(let #name = &#place;)
            }
            Check::FreezeUnlessArray(name, place) => {
                let (ty, place) = (self.type_of(place), self.expr(place));
                code!(let #name = __rt::indexed(#ty).frozen_(&#place);)
            }
            Check::Thaw(name) => code!(#no_lints { __rt::drop(#name); }),
            Check::Exhaustive(place, patterns) => {
                let (place, patterns) =
                    (self.expr(place), patterns.iter().map(|it| self.pattern(it)));
                never_runs(code!(#no_lints match #place { #(#patterns => {})* }))
            }
        }
    }
}
