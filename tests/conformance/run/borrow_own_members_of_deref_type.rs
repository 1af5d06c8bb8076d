//! A type has a `Deref`, but the field or the method is its own, so `deref` is not called.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use suspend_runtime::{suspend, yield_now};

use crate::echo;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    text: String,
    marks: RefCell<Vec<u8>>,
}

impl Deref for Name {
    type Target = str;
    fn deref(&self) -> &str {
        println!("deref");
        &self.text
    }
}

impl Name {
    fn grow(&mut self, by: &str) {
        self.text.push_str(by);
    }

    #[suspend]
    fn shout(&mut self, times: usize) -> usize {
        self.text.push_str(&"!".repeat(echo(times).suspend));
        self.text[echo(1).suspend..].len()
    }
}

#[suspend(blocking)]
fn main() {
    let new = |text: &str| Name { text: text.into(), marks: RefCell::default() };
    let (mut name, shared) = (new("a"), Rc::new(new("b")));
    name.grow(echo("c").suspend);
    println!("{}", name.shout(echo(2).suspend).suspend);
    println!("{:?}", name.cmp(echo(&*shared).suspend));
    println!("{:?}", shared.marks.replace(vec![echo(1).suspend]));
    println!("{} {:?}", name.text, shared.marks);
}
