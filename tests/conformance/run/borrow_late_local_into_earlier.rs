//! A local that is declared after the last suspension may be lent to one that was declared before.

use std::cell::RefCell;
use std::collections::HashMap;

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, pause};

#[suspend]
fn longest(first: &str) -> usize {
    let mut best = first;
    pause("longest").suspend;
    let other = String::from("longer");
    if other.len() > best.len() {
        best = &other;
    }
    best.len()
}

#[suspend]
fn joined(first: &str) -> String {
    let mut words = vec![first];
    let line = echo(String::from("b c")).suspend;
    words.extend(line.split(' '));
    words.join(",")
}

#[suspend]
fn distinct() -> usize {
    let mut counts = HashMap::<&str, u8>::new();
    let line = echo(String::from("a b a")).suspend;
    for word in line.split(' ') {
        *counts.entry(word).or_default() += 1;
    }
    counts.len()
}

#[suspend]
fn through_a_cell() {
    let words = RefCell::new(Vec::new());
    let line = echo(String::from(" a ")).suspend;
    let word = line.trim();
    words.borrow_mut().push(word);
    println!("{words:?}");
}

/// Before edition 2024, the iterator outlives `numbers`.
#[suspend]
fn counted() -> usize {
    let _earlier = Noisy("earlier");
    pause("counted").suspend;
    let numbers = vec![1, 2];
    numbers.iter().count()
}

#[suspend(blocking)]
fn main() {
    println!("{}", distinct().suspend);
    through_a_cell().suspend;
    println!(
        "{} {} {}",
        longest("a").suspend,
        joined("a").suspend,
        counted().suspend
    );
}
