//! The last use of a `&mut` field may be a move, which would reach it by `deref` and not `deref_mut`.
//! error: is moved or reborrowed through `deref_mut`

use suspend_runtime::{suspend, yield_now};

struct Output<'a> { text: &'a mut String }

struct Wrapper<T>(T);

impl<T> std::ops::Deref for Wrapper<T> {
    type Target = T;
    fn deref(&self) -> &T { &self.0 }
}

impl<T> std::ops::DerefMut for Wrapper<T> {
    fn deref_mut(&mut self) -> &mut T { &mut self.0 }
}

#[suspend(blocking)]
fn main() {
    let mut text = String::new();
    let mut wrapper = Wrapper(Output { text: &mut text });
    yield_now().suspend;
    String::clear(wrapper.text);
    yield_now().suspend;
}
