//! The bindings and temporaries of an `if let` guard last through the arm, and end before the arm's own bindings.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, pause};

impl Noisy {
    fn length(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

#[suspend(blocking)]
fn main() {
    match Noisy("binding") {
        _it if let Some(_found) = Some(Noisy("found")) => pause("arm").suspend,
        _ => (),
    }
    for limit in [0, 9] {
        let kept = (Ok::<_, Noisy>(Noisy("first")), Noisy("rest"), vec![1]);
        yield_now().suspend;
        match kept {
            (Ok(it) | Err(it), _, mut list)
                if let Some(length) = Noisy("temporary").length()
                    && echo(length > limit).suspend
                    && let (_bound, _) = (Noisy("bound"), Noisy("unbound")) =>
            {
                list.push(length);
                println!("{} {list:?}", it.0)
            }
            (Ok(it), ..) if let Some(length) = Noisy("other").length() => println!("{} {length}", it.0),
            _ => pause("last").suspend,
        }
        yield_now().suspend;
    }
}
