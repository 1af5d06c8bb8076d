//! A closure takes its signature from arguments that wait for a suspension.

use std::collections::hash_map::{Entry, HashMap};
use suspend_runtime::{suspend, yield_now};

use crate::echo;

fn all_pairs<T, U>(left: &[T], right: &[U], test: impl Fn(&T, &U) -> bool) -> bool {
    left.iter().zip(right).all(|(left, right)| test(left, right))
}

#[suspend]
fn same_lengths(left: &[String], right: &[String]) -> bool {
    all_pairs(left, { yield_now().suspend; right }, |left, right| left.len() == right.len())
}

#[suspend(blocking)]
fn main() {
    let (words, lengths) = (vec![String::from("ab")], [(2, ())]);
    let mut calls = 0;
    println!("{}", same_lengths(&words, &words).suspend);
    println!("{}", all_pairs(&words, echo(&lengths).suspend, |word, it| word.len() == it.0));
    let folded = [1_u8, 2].into_iter().try_fold((0, echo(1_u8).suspend), |(count, total), it| {
        calls += 1;
        Some((count + 1, total.checked_add(it)?))
    });
    println!("{folded:?} {calls}");

    let mut map = HashMap::new();
    if let Entry::Vacant(entry) = map.entry(1) {
        entry.insert(echo("consumes the entry").suspend);
    }
    println!("{map:?}");
}
