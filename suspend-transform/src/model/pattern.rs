//! Patterns, and what they move.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Pat, PatIdent, Token};

use super::{Step, VarId};
use crate::tokens::is_capitalised;

#[derive(Clone)]
pub struct Pattern {
    pub syntax: Pat,
    /// In the order of declaration.
    pub bindings: Vec<Binding>,
    /// Capitalised names, taken to be constants or variants.
    pub constants: Vec<Ident>,
}

#[derive(Clone)]
pub struct Binding {
    pub var: VarId,
    pub ident: Ident,
    pub by_ref: bool,
    pub mutable: bool,
}

/// A binding without `ref`, which moves its part unless that is `Copy` or behind a reference.
pub struct Leaf {
    pub ident: Ident,
    pub path: Vec<PatternStep>,
}

#[derive(Clone, PartialEq)]
pub struct PatternStep {
    pub step: Step,
    /// The step is into a variant of an enum.
    pub in_enum: bool,
    /// The step is into an array or a slice.
    pub in_array: bool,
    /// The step counts from the end of a tuple or an array, so it has another name too.
    pub from_end: bool,
}

impl ToTokens for Pattern {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.syntax.to_tokens(tokens);
    }
}

fn children(pat: &Pat) -> Vec<&Pat> {
    match pat {
        Pat::Ident(it) => it.subpat.iter().map(|(_, sub)| &**sub).collect(),
        Pat::Or(it) => it.cases.iter().collect(),
        Pat::Paren(it) => vec![&it.pat],
        Pat::Reference(it) => vec![&it.pat],
        Pat::Slice(it) => it.elems.iter().collect(),
        Pat::Struct(it) => it.fields.iter().map(|field| &*field.pat).collect(),
        Pat::Tuple(it) => it.elems.iter().collect(),
        Pat::TupleStruct(it) => it.elems.iter().collect(),
        _ => Vec::new(),
    }
}

/// The same children as [`children`]. A shorthand field is spelled out, so that it can be replaced.
fn children_mut(pat: &mut Pat) -> Vec<&mut Pat> {
    match pat {
        Pat::Ident(it) => it.subpat.iter_mut().map(|(_, sub)| &mut **sub).collect(),
        Pat::Or(it) => it.cases.iter_mut().collect(),
        Pat::Paren(it) => vec![&mut it.pat],
        Pat::Reference(it) => vec![&mut it.pat],
        Pat::Slice(it) => it.elems.iter_mut().collect(),
        Pat::Struct(it) => (it.fields.iter_mut())
            .map(|field| {
                field.colon_token.get_or_insert_default();
                &mut *field.pat
            })
            .collect(),
        Pat::Tuple(it) => it.elems.iter_mut().collect(),
        Pat::TupleStruct(it) => it.elems.iter_mut().collect(),
        _ => Vec::new(),
    }
}

fn is_rest(pat: &Pat) -> bool {
    match pat {
        Pat::Rest(_) => true,
        Pat::Ident(it) => it.subpat.as_ref().is_some_and(|(_, sub)| is_rest(sub)),
        _ => false,
    }
}

fn is_std_variant(path: &syn::Path) -> bool {
    (path.segments.last()).is_some_and(|last| {
        ["Some", "Ok", "Err", "None"]
            .iter()
            .any(|name| last.ident == name)
    })
}

fn is_variant(path: &syn::Path) -> bool {
    is_std_variant(path)
        || (path.segments.iter().rev().nth(1)).is_some_and(|owner| is_capitalised(&owner.ident))
}

impl Pattern {
    /// The most alternatives into which an or-pattern is expanded.
    pub const MAX_ALTERNATIVES: usize = 256;

    /// Calls `visit` with each name in `pat`, and whether it is in the first alternative.
    pub fn for_each_name<'a>(
        pat: &'a Pat,
        first: bool,
        visit: &mut impl FnMut(&'a PatIdent, bool),
    ) {
        for (index, child) in children(pat).into_iter().enumerate() {
            Self::for_each_name(
                child,
                first && (index == 0 || !matches!(pat, Pat::Or(_))),
                visit,
            );
        }
        if let Pat::Ident(name) = pat {
            visit(name, first);
        }
    }

    pub fn any(&self, test: impl Fn(&Pat) -> bool) -> bool {
        fn search(pat: &Pat, test: &impl Fn(&Pat) -> bool) -> bool {
            test(pat) || children(pat).into_iter().any(|child| search(child, test))
        }
        search(&self.syntax, &test)
    }

    /// The variable, if the pattern is just `x` or `mut x`.
    pub fn single_binding(&self) -> Option<VarId> {
        match (&self.syntax, &*self.bindings) {
            (
                Pat::Ident(PatIdent {
                    subpat: None,
                    by_ref: None,
                    ..
                }),
                [only],
            ) => Some(only.var),
            _ => None,
        }
    }

    pub fn has_ref(&self) -> bool {
        self.bindings.iter().any(|binding| binding.by_ref)
    }

    fn binds(&self, name: &PatIdent) -> bool {
        self.bindings
            .iter()
            .any(|binding| binding.ident == name.ident)
    }

    /// Whether the bindings take all of the value that could need dropping, once they take any.
    pub fn is_total(&self) -> bool {
        self.total(&self.syntax, false)
    }

    /// Whether the pattern certainly tests the variant of an enum.
    pub fn is_variant(&self) -> bool {
        fn test(pat: &Pat) -> bool {
            match pat {
                Pat::Or(_) | Pat::Paren(_) | Pat::Reference(_) => {
                    children(pat).into_iter().any(test)
                }
                Pat::Ident(it) => it.ident == "None",
                Pat::Path(it) => is_variant(&it.path),
                Pat::Struct(it) => is_variant(&it.path),
                Pat::TupleStruct(it) => is_variant(&it.path),
                _ => false,
            }
        }
        test(&self.syntax)
    }

    /// Whether nothing with a destructor is left of the value, whatever the types are.
    pub fn leaves_nothing(&self) -> bool {
        self.total(&self.syntax, true)
    }

    fn total(&self, pat: &Pat, std_only: bool) -> bool {
        let all = || {
            children(pat)
                .into_iter()
                .all(|child| self.total(child, std_only))
        };
        match pat {
            Pat::Ident(it) if self.binds(it) => it.by_ref.is_none(),
            Pat::Ident(it) => it.ident == "None",
            Pat::Path(it) => is_std_variant(&it.path),
            Pat::Lit(_) | Pat::Range(_) | Pat::Reference(_) => true,
            Pat::Or(_) | Pat::Paren(_) | Pat::Tuple(_) | Pat::Slice(_) => all(),
            Pat::TupleStruct(it) => (!std_only || is_std_variant(&it.path)) && all(),
            Pat::Struct(it) => !std_only && it.rest.is_none() && all(),
            _ => false,
        }
    }

    /// The pattern without `|`, once for each alternative, in the order in which they are tried.
    /// With `all` false, an alternation that binds nothing is kept. `None` if there are too many.
    pub fn alternatives(&self, all: bool) -> Option<Vec<Pattern>> {
        let expanded = self.expand(&self.syntax, all)?;
        Some(
            (expanded.into_iter())
                .map(|syntax| Pattern {
                    syntax,
                    ..self.clone()
                })
                .collect(),
        )
    }

    fn expand(&self, pat: &Pat, all: bool) -> Option<Vec<Pat>> {
        let mut binds = false;
        Self::for_each_name(pat, true, &mut |name, _| binds |= self.binds(name));
        if !all && !binds {
            return Some(vec![pat.clone()]);
        }
        let mut found = if matches!(pat, Pat::Or(_)) {
            Vec::new()
        } else {
            vec![pat.clone()]
        };
        for (index, child) in children(pat).into_iter().enumerate() {
            let options = self.expand(child, all)?;
            if matches!(pat, Pat::Or(_)) {
                found.extend(options);
            } else {
                let with = |mut whole: Pat, option: &Pat| {
                    *children_mut(&mut whole)[index] = option.clone();
                    whole
                };
                found = (found.iter())
                    .flat_map(|whole| options.iter().map(|option| with(whole.clone(), option)))
                    .take(Self::MAX_ALTERNATIVES + 1)
                    .collect();
            }
            if found.len() > Self::MAX_ALTERNATIVES {
                return None;
            }
        }
        Some(found)
    }

    /// The bindings that may move something. The pattern is one alternative.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.collect_leaves(&self.syntax, &mut Vec::new(), &mut leaves);
        leaves
    }

    fn collect_leaves(&self, pat: &Pat, path: &mut Vec<PatternStep>, leaves: &mut Vec<Leaf>) {
        let in_enum = match pat {
            Pat::Ident(it) if it.by_ref.is_none() && self.binds(it) => {
                return leaves.push(Leaf {
                    ident: it.ident.clone(),
                    path: path.clone(),
                });
            }
            Pat::Reference(_) => return,
            Pat::Struct(it) => is_variant(&it.path),
            Pat::TupleStruct(it) => is_variant(&it.path),
            _ => false,
        };
        let children = children(pat);
        let mut from_end = false;
        for (index, child) in children.iter().enumerate() {
            from_end |= is_rest(child);
            let step = match pat {
                Pat::Ident(_) | Pat::Paren(_) | Pat::Or(_) => None,
                Pat::Struct(it) => Some(Step::field(&it.fields[index].member)),
                _ if is_rest(child) => {
                    Some(Step::Field(format!("{index}..-{}", children.len() - index)))
                }
                _ if from_end => Some(Step::Field(format!("-{}", children.len() - index))),
                _ => Some(Step::Field(index.to_string())),
            };
            let depth = path.len();
            path.extend(step.map(|step| PatternStep {
                step,
                in_enum,
                in_array: matches!(pat, Pat::Slice(_)),
                from_end,
            }));
            self.collect_leaves(child, path, leaves);
            path.truncate(depth);
        }
    }

    /// The pattern with everything erased that is not on the way to one of the `kept` leaves.
    pub fn only(&self, kept: &[&Ident]) -> Pat {
        fn erase(pat: &mut Pat, kept: &[&Ident]) -> bool {
            let rest = is_rest(pat);
            let wanted = match pat {
                Pat::Ident(it) if kept.contains(&&it.ident) => {
                    it.mutability = None;
                    it.subpat.take_if(|_| !rest);
                    true
                }
                Pat::Ident(it) if !rest => it.subpat.take().is_some_and(|(_, sub)| {
                    *pat = *sub;
                    erase(pat, kept)
                }),
                _ => children_mut(pat)
                    .into_iter()
                    .fold(false, |any, child| erase(child, kept) | any),
            };
            if !wanted {
                let (attrs, span) = (Vec::new(), Span::call_site());
                *pat = match rest {
                    true => Pat::Rest(syn::PatRest {
                        attrs,
                        dot2_token: Token![..](span),
                    }),
                    false => Pat::Wild(syn::PatWild {
                        attrs,
                        underscore_token: Token![_](span),
                    }),
                };
            }
            wanted
        }
        let mut pat = self.syntax.clone();
        erase(&mut pat, kept);
        pat
    }
}
