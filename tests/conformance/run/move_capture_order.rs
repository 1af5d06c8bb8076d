//! A closure drops its captures in the order of their first uses.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

#[suspend(blocking)]
fn main() {
    let pair = (Noisy("field"), Noisy("other field"));
    let option = Some(Noisy("matched"));
    pause("move").suspend;
    drop(move || {
        let _ = &pair.0;
        if let Some(_taken) = option {}
    });

    let pair = (Noisy("taken"), Noisy("borrowed"));
    pause("plain").suspend;
    let native = Noisy("native");
    let other = Noisy("second native");
    Some(()).filter(|()| false).map(|()| {
        drop(native);
        drop(pair.0);
        println!("{}", pair.1.0);
        drop(other);
    });

    let value = Noisy("assigned");
    let mut boxed = Box::new((Noisy("target"), Noisy("moved out")));
    pause("assignment").suspend;
    drop(|| {
        boxed.0 = value;
        boxed.1
    });

    let (slot, deeper) = (Noisy("slot"), Noisy("deeper slot"));
    pause("nested").suspend;
    let (native, other) = (Noisy("first used"), Noisy("first used deeper"));
    drop(|| drop(move || (native, slot)));
    (|| drop(|| drop(move || (other, deeper))))();
}
