//! Has rustc warn of a guard that is held across a suspension.
//!
//! Most variables have their types where they are declared, and `held!(count.held())` asks there. For a
//! temporary, or a variable that is assigned later, the type is only noted, and is asked about at the end
//! of the function. A lone `suspending!` has no function around it, and gives no warning for these two.
//!
//! ```text
//! let (shadow_, (type1,)) = watched(());
//! shadow_(|..| { let mut count = None; held!(count, type1); count = Some(cache.count()); .. });
//! warned((if_guard!(type1).held(),))
//! ```

use std::cell::RefCell;
use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

use super::code::{PrintSide, Printer};
use crate::normal::Slot;
use crate::tokens::{code, contains_word, here};

/// For each type that a function's shadow has noted, the span of its warning.
pub type Noted = Rc<RefCell<Vec<Span>>>;

fn name_of_type(number: usize) -> Ident {
    format_ident!("type{number}", span = here())
}

fn held(span: Span) -> TokenStream {
    quote_spanned!(span=> .held())
}

/// `value`, with a warning at `span` if it is a guard.
pub fn no_guard(value: &TokenStream, span: Span) -> TokenStream {
    let held = held(span);
    code!(__rt::inspected(#value, |guard| __rt::if_guard!(guard) #held))
}

/// The shadow of a function, which is the closure `body`, and the warnings about what it has noted.
pub fn watched(params: &TokenStream, body: &TokenStream, spans: &[Span]) -> TokenStream {
    let names: Vec<_> = (1..=spans.len()).map(name_of_type).collect();
    let held = spans.iter().copied().map(held);
    code! {
        let (shadow_, (#(#names,)*)) = __rt::watched(#params);
        shadow_(#body);
        __rt::warned((#(__rt::if_guard!(#names) #held,)*))
    }
}

impl Printer<'_> {
    /// A printer for code under `attrs`. If they set the level of `deprecated`, no types are noted, since
    /// that level would not apply to the warning at the end of the function.
    pub fn under(&self, attrs: &TokenStream) -> Self {
        let mut inner = self.clone();
        inner
            .noted
            .take_if(|_| contains_word(attrs.clone(), "deprecated"));
        inner
    }

    /// The shadow's statements after the declaration of `slots`, which warn of each guard among them.
    pub fn watch<'s>(&self, slots: impl IntoIterator<Item = &'s Slot>) -> TokenStream {
        let PrintSide::Shadow(body) = self.side else {
            return TokenStream::new();
        };
        let watch = |Slot { var, name, .. }: &Slot| {
            let it = body.facts.held.iter().find(|it| it.var == *var)?;
            let held = held(it.span);
            if it.is_inferred {
                return Some(code!(__rt::held!(#name #held);));
            }
            // Before edition 2021, a plain closure would capture what notes the type.
            let noted = self.noted.as_ref().filter(|_| !self.in_closure)?;
            noted.borrow_mut().push(it.span);
            let outer = name_of_type(noted.borrow().len());
            Some(code!(__rt::held!(#name, #outer);))
        };
        slots.into_iter().filter_map(watch).collect()
    }
}
