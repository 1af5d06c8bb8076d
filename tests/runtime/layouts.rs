//! Captures, locals and results of awkward sizes and alignments, through each place that stores one.

use std::cell::Cell;
use std::ptr;

use suspend_runtime::prelude::*;

use crate::support::*;

thread_local!(static ALIVE: Cell<isize> = const { Cell::new(0) });

/// `N` bytes with the alignment of `A`. It checks where it is and what it holds.
struct Odd<A, const N: usize>([A; 0], [u8; N]);

impl<A, const N: usize> Odd<A, N> {
    fn new() -> Self {
        ALIVE.set(ALIVE.get() + 1);
        Self([], [7; N])
    }

    fn check(&self) {
        assert!(std::hint::black_box(ptr::from_ref(self)).is_aligned());
        assert_eq!(self.1, [7; N]);
    }
}

impl<A, const N: usize> Drop for Odd<A, N> {
    fn drop(&mut self) {
        self.check();
        ALIVE.set(ALIVE.get() - 1);
    }
}

fn holding<A, const N: usize>() -> Suspending<impl FnOnce() -> Odd<A, N>> {
    let capture = Odd::<A, N>::new();
    suspending!(move || {
        let local = Odd::<A, N>::new();
        let lent = (&capture, &local);
        yield_now().suspend;
        lent.0.check();
        lent.1.check();
        capture
    })
}

fn pass_everywhere<A: Send + Sync + 'static, const N: usize>() {
    let (new, holding) = (Odd::<A, N>::new, holding::<A, N>);
    in_scope(suspending!(|scope| {
        let child = scope.spawn(holding());
        child.join().suspend;
        child.get().unwrap().check();
        child.wait().suspend.check();
        scope.spawn(holding());
        scope.spawn(holding()).cancel();
        catching(holding()).suspend.unwrap().check();
        with_timeout(ms(1), holding()).suspend.unwrap().check();
        try_finally(holding(), suspending!(|_| yield_now().suspend))
            .suspend
            .check();
        let later = |it: Continuation<_>| {
            _ = scope.launch(suspending!(move || it.resume(Odd::<A, N>::new())))
        };
        suspend_coroutine(later).suspend.check();
    }));
    run_test(holding()).check();
    let items = sequence(suspending!(|out| {
        out.yield_value(new()).suspend;
        out.yield_all([new(), new(), new()]).suspend;
    }));
    items.take(3).for_each(|item| item.check());
    let descend = suspending!(|this: &suspend_runtime::DeepRecursiveScope<'_, _, _>,
                               (depth, value): (u8, Odd<A, N>)| {
        if depth == 0 {
            value
        } else {
            this.call((depth - 1, value)).suspend
        }
    });
    deep_recursive((3, new()), descend).check();
    assert_eq!(ALIVE.get(), 0);
}

macro_rules! layouts {
    ($($name:ident: $size:literal aligned to $alignment:literal,)*) => {$(
        #[test]
        fn $name() {
            #[repr(align($alignment))]
            struct Alignment;
            pass_everywhere::<Alignment, $size>();
        }
    )*};
}

layouts! {
    empty: 0 aligned to 1,
    empty_and_beyond_every_size_class: 0 aligned to 4096,
    small_and_over_aligned: 1 aligned to 32,
    large_and_over_aligned: 5000 aligned to 256,
}
