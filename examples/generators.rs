//! Lazy sequences, and recursion that is deeper than the stack.

use suspend_runtime::prelude::*;

enum Tree {
    Leaf(String),
    Branch(Vec<Tree>),
}

/// Yields from any depth straight to the iterator, and lends it the tree's own strings.
#[suspend]
fn leaves<'t>(out: &SequenceScope<&'t str>, tree: &'t Tree) {
    match tree {
        Tree::Leaf(text) => out.yield_value(text).suspend,
        Tree::Branch(children) => {
            for child in children {
                leaves(out, child).suspend;
            }
        }
    }
}

fn collatz(mut number: u64) -> impl Iterator<Item = u64> {
    sequence(suspending!(move |out| {
        while number != 4 {
            out.yield_value(number).suspend;
            number = if number.is_multiple_of(2) {
                number / 2
            } else {
                3 * number + 1
            };
        }
        out.yield_all([4, 2, 1].into_iter().cycle()).suspend;
    }))
}

fn main() {
    println!("{:?}", collatz(6).take(12).collect::<Vec<_>>());

    let leaf = |text: &str| Tree::Leaf(text.into());
    let tree = Tree::Branch(vec![
        leaf("depth"),
        Tree::Branch(vec![leaf("first"), leaf("and")]),
        leaf("lazy"),
    ]);
    let words = sequence(suspending!(|out| leaves(out, &tree).suspend));
    println!("{}", words.collect::<Vec<_>>().join(" "));

    let sum: u64 = deep_recursive(
        1_000_000,
        suspending!(|this, n: u64| if n == 0 {
            0
        } else {
            n + this.call(n - 1).suspend
        }),
    );
    println!("a million calls deep: {sum}");
}
