//! Generated code under strict lints. Compiling this module is most of the test.

#![forbid(unsafe_code)]
#![deny(
    warnings,
    clippy::pedantic,
    clippy::nursery,
    rust_2018_idioms,
    missing_docs
)]
#![deny(unused_lifetimes, unused_qualifications, unused_results, trivial_casts)]

use std::fmt::Display;
use std::num::ParseIntError;

use suspend_runtime::prelude::*;

use crate::echo;

trait Shape {
    #[suspend]
    fn sides(&self) -> usize;

    #[suspend]
    fn describe(&self, name: impl Display) -> String {
        let sides = self.sides().suspend;
        format!("{name}: {sides}")
    }
}

struct Polygon {
    name: String,
    corners: Vec<u8>,
}

impl Shape for Polygon {
    #[suspend]
    fn sides(&self) -> usize {
        self.corners.len()
    }
}

impl Polygon {
    #[suspend]
    fn parse(text: &str) -> Result<Self, ParseIntError> {
        let mut corners = Vec::new();
        for word in text.split(' ') {
            corners.push(echo(word).suspend.parse()?);
        }
        Ok(Self {
            name: text.to_owned(),
            corners,
        })
    }

    #[suspend]
    fn into_corners(self) -> impl Iterator<Item = u8> + use<> {
        let name = self.name;
        yield_now().suspend;
        let skipped = name.into_bytes().len() / 4;
        self.corners.into_iter().skip(skipped)
    }
}

#[suspend]
fn forward(value: u8) -> u8 {
    echo(value).suspend
}

#[rustfmt::skip]
#[suspend]
fn on_one_line() -> bool { echo(true).suspend }

#[suspend]
fn first_even((numbers, fallback): (Vec<u8>, Option<String>)) -> String {
    let mut rest = numbers.into_iter();
    let found = loop {
        let Some(next) = rest.next() else {
            break None;
        };
        match forward(next).suspend {
            even if even % 2 == 0 && on_one_line().suspend => break Some(even),
            _ => yield_now().suspend,
        }
    };
    match (found, fallback) {
        (Some(even), _) => async { even.to_string() }.await,
        (None, Some(text)) => echo(text).suspend,
        (None, None) => String::new(),
    }
}

#[test]
#[suspend(blocking)]
fn strictly_linted_code_runs() {
    let polygon = Polygon::parse("2 3 4").suspend.unwrap();
    assert_eq!(polygon.describe("triangle").suspend, "triangle: 3");
    let corners: Vec<_> = polygon.into_corners().suspend.collect();
    let mut calls = 0;
    let mut search = suspending!(|fallback: &str| {
        calls += 1;
        first_even((corners.clone(), Some(fallback.to_owned()))).suspend
    });
    assert_eq!(search("none").suspend, "4");
    assert_eq!(calls, 1);
}

#[test]
fn strictly_linted_closures_run() {
    let text = String::from("text");
    let length: Suspending<dyn Fn() -> usize> =
        suspending_dyn!(suspending!(|| echo(&text).suspend.len()));
    assert_eq!(run_blocking(suspending!(|| (length)().suspend)), 4);
}

#[test]
#[suspend(blocking)]
fn a_capture_that_must_be_used_counts_as_used() {
    let future = std::future::ready(7);
    assert_eq!(non_cancellable(|| future.await).suspend, 7);
}
