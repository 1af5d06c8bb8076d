//! Reborrowing a `&mut` field through a wrapper calls its `deref_mut`.

use suspend_runtime::{suspend, yield_now};

use crate::note;

struct Loud<T>(T);

impl<T> std::ops::Deref for Loud<T> {
    type Target = T;
    fn deref(&self) -> &T { note("deref", &self.0) }
}

impl<T> std::ops::DerefMut for Loud<T> {
    fn deref_mut(&mut self) -> &mut T { note("deref_mut", &mut self.0) }
}

struct Output<'a> { text: &'a mut String }

#[suspend(blocking)]
fn main() {
    let mut text = String::new();
    let mut output = Loud(Output { text: &mut text });
    yield_now().suspend;
    String::push(output.text, 'a');
    yield_now().suspend;
    String::push(&mut *output.text, 'b');
    println!("{text}");
}
