//! The transform may refuse its input, but it never panics and always gives valid syntax.
//!
//! Every function in the project's own sources is transformed, with its calls turned into
//! suspension points, and then again with its tokens mutated. `SUSPEND_SOURCES` names another folder.

use std::panic;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};

#[derive(Default)]
struct Functions(Vec<(syn::Signature, syn::Block)>);

impl Visit<'_> for Functions {
    fn visit_item_fn(&mut self, it: &syn::ItemFn) {
        self.0.push((it.sig.clone(), (*it.block).clone()));
        visit::visit_item_fn(self, it);
    }

    fn visit_impl_item_fn(&mut self, it: &syn::ImplItemFn) {
        self.0.push((it.sig.clone(), it.block.clone()));
    }
}

/// Marks a third of the calls outside closures and items.
struct Mark<'a>(&'a mut fastrand::Rng);

impl VisitMut for Mark<'_> {
    fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
        if matches!(
            expr,
            syn::Expr::Closure(_) | syn::Expr::Async(_) | syn::Expr::Const(_)
        ) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        if matches!(expr, syn::Expr::Call(_) | syn::Expr::MethodCall(_)) && self.0.u8(..3) == 0 {
            *expr = syn::Expr::Verbatim(quote!(#expr.suspend));
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != "target");
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "rs"))
        .collect()
}

/// Deletes, repeats or swaps about one token in `rarity`.
fn mutate(tokens: TokenStream, rarity: u32, rng: &mut fastrand::Rng) -> TokenStream {
    let mut out: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let token = match token {
            TokenTree::Group(it) => {
                Group::new(it.delimiter(), mutate(it.stream(), rarity, rng)).into()
            }
            token => token,
        };
        match rng.u32(..rarity * 4) {
            0 => {}
            1 => out.extend([token.clone(), token]),
            2 => out.insert(rng.usize(..=out.len()), token),
            3 => out.push(Group::new(Delimiter::None, token.into()).into()),
            _ => out.push(token),
        }
    }
    out.into_iter().collect()
}

fn expand(function: &TokenStream) -> TokenStream {
    let expand = panic::AssertUnwindSafe(|| {
        suspend_transform::attribute(TokenStream::new(), function.clone())
    });
    panic::catch_unwind(expand).unwrap_or_else(|_| panic!("the transform panicked on:\n{function}"))
}

#[test]
#[ignore = "takes long, so only CI runs it"]
fn any_function_is_transformed_or_refused() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folder = std::env::var_os("SUSPEND_SOURCES").map_or(own, PathBuf::from);
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut count, mut refused) = (0, 0);
    for path in sources(&folder) {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let mut functions = Functions::default();
        syn::parse_file(&text)
            .iter()
            .for_each(|file| functions.visit_file(file));
        for (mut sig, mut block) in functions.0 {
            (sig.asyncness, sig.constness, sig.abi) = (None, None, None);
            Mark(&mut rng).visit_block_mut(&mut block);
            let function = quote!(#sig #block);
            let expansion = expand(&function);
            count += 1;
            refused += usize::from(expansion.to_string().contains("compile_error"));
            if let Err(error) = syn::parse2::<syn::ItemImpl>(quote!(impl It { #expansion })) {
                panic!(
                    "{error} in the expansion of {}:\n{function}\n{expansion}",
                    path.display()
                );
            }
            let rarity = block.to_token_stream().to_string().len() as u32 / 4 + 2;
            for _ in 0..3 {
                expand(&mutate(function.clone(), rarity, &mut rng));
            }
        }
    }
    println!("{count} functions, {refused} refused");
    assert!(
        refused * 5 < count,
        "{refused} of {count} functions were refused"
    );
}

#[test]
fn the_expansion_grows_with_the_input() {
    let bodies: [fn(usize) -> String; 4] = [
        |n| {
            (0..n)
                .map(|i| format!("total += step({i}).suspend;"))
                .collect()
        },
        |n| {
            (0..n)
                .map(|i| format!("let local{i} = step({i}).suspend;"))
                .collect()
        },
        |n| {
            format!(
                "match key {{ {} }}",
                (0..n)
                    .map(|i| format!("{i} => step({i}).suspend,"))
                    .collect::<String>()
            )
        },
        |n| {
            format!(
                "loop {{ {} }}",
                (0..n)
                    .map(|i| format!("let local{i} = make(); if step({i}).suspend {{ continue; }}"))
                    .collect::<String>()
            )
        },
    ];
    for body in bodies {
        let size = |n| {
            let function = format!("fn it(key: u8, mut total: u8) {{ {} }}", body(n));
            let expansion = expand(&function.parse().unwrap()).to_string();
            assert!(!expansion.contains("compile_error"), "{expansion}");
            expansion.len()
        };
        assert!(size(500) < 11 * size(50), "{}", body(2));
    }
}
