//! Receivers and traits.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;

use suspend_runtime::prelude::*;

use crate::echo;

struct Word(String);

fn word(text: &str) -> Word {
    Word(text.into())
}

impl Word {
    #[suspend]
    fn new(text: &str) -> Self {
        Self(echo(text).suspend.into())
    }

    #[suspend]
    fn shared(&self) -> &str {
        echo(&self.0).suspend
    }

    #[suspend]
    fn unique(&mut self) {
        self.0.push(echo('!').suspend);
    }

    #[suspend]
    fn owned(mut self) -> String {
        self.unique().suspend;
        self.0
    }

    #[suspend]
    fn boxed(self: Box<Self>) -> String {
        yield_now().suspend;
        self.0
    }

    #[suspend]
    fn counted(self: Rc<Self>) -> usize {
        yield_now().suspend;
        Rc::strong_count(&self)
    }

    #[suspend]
    fn atomic(self: Arc<Self>) -> usize {
        yield_now().suspend;
        Arc::strong_count(&self)
    }

    #[suspend]
    fn lent_count(self: &Rc<Self>) -> &str {
        yield_now().suspend;
        &self.0
    }

    #[suspend]
    fn pinned(mut self: Pin<&mut Self>) -> &str {
        self.unique().suspend;
        &self.get_mut().0
    }

    #[suspend]
    fn pinned_box(self: Pin<Box<Self>>) -> usize {
        self.shared().suspend.len()
    }
}

#[test]
#[suspend(blocking)]
fn plain_receivers() {
    let mut word = Word::new("a").suspend;
    word.unique().suspend;
    assert_eq!(word.shared().suspend, "a!");
    assert_eq!(Word::shared(&word).suspend, "a!");
    assert_eq!(word.owned().suspend, "a!!");
}

#[test]
#[suspend(blocking)]
fn pointer_receivers() {
    assert_eq!(Box::new(word("a")).boxed().suspend, "a");

    let counted = Rc::new(word("b"));
    assert_eq!(counted.clone().counted().suspend, 2);
    assert_eq!(counted.lent_count().suspend, "b");
    assert_eq!(counted.counted().suspend, 1);

    let atomic = Arc::new(word("c"));
    assert_eq!(atomic.clone().atomic().suspend, 2);
    assert_eq!(atomic.atomic().suspend, 1);
}

#[test]
#[suspend(blocking)]
fn pinned_receivers() {
    let mut pinned = pin!(word("a"));
    assert_eq!(pinned.as_mut().pinned().suspend, "a!");
    assert_eq!(pinned.pinned().suspend, "a!!");
    assert_eq!(Box::pin(word("abc")).pinned_box().suspend, 3);
}

trait Source {
    #[suspend]
    fn next(&mut self, separator: &str) -> String;

    #[suspend]
    fn two(&mut self) -> String {
        self.next(",").suspend + &self.next(".").suspend
    }

    #[suspend]
    fn last(mut self: Box<Self>) -> String {
        self.next("!").suspend
    }

    #[suspend]
    fn skip<N: Into<u8>>(mut self, count: N) -> Self
    where
        Self: Sized,
    {
        for _ in 0..count.into() {
            self.next("").suspend;
        }
        self
    }
}

impl Source for u8 {
    #[suspend]
    fn next(&mut self, separator: &str) -> String {
        *self += echo(1).suspend;
        format!("{self}{separator}")
    }
}

impl Source for &str {
    #[suspend]
    fn next(&mut self, _: &str) -> String {
        self.to_string()
    }

    #[suspend]
    fn two(&mut self) -> String {
        echo(*self).suspend.to_uppercase()
    }
}

#[test]
#[suspend(blocking)]
fn default_methods_call_the_implemented_ones() {
    assert_eq!(0.skip(2).suspend.two().suspend, "3,4.");
    assert_eq!(<u8 as Source>::two(&mut 0).suspend, "1,2.");
}

#[test]
#[suspend(blocking)]
fn calls_through_dyn() {
    let text = String::from("borrowed");
    let sources: [Box<dyn Source>; 2] = [Box::new(0_u8), Box::new(text.as_str())];
    let mut seen = Vec::new();
    for mut source in sources {
        seen.push(source.two().suspend);
        seen.push(source.last().suspend);
    }
    assert_eq!(seen, ["1,2.", "3!", "BORROWED", "borrowed"]);
}
