//! A destructor that panics. Each body is also built as an `async` function, which gives the expected log.

use std::future::poll_fn;
use std::task::Poll;
use std::thread;

use futures::executor::block_on;
use suspend_runtime::suspend;

use crate::support::{Log, panic_of, quiet_panic};

struct Noisy<'a> {
    name: &'static str,
    setting: &'a Setting,
}

struct Setting {
    log: Log,
    /// The name of the value whose destructor panics.
    faulty: &'static str,
}

impl Setting {
    fn make(&self, name: &'static str) -> Noisy<'_> {
        Noisy {
            name,
            setting: self,
        }
    }
}

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.setting
            .log
            .add(format_args!("{} {}", self.name, thread::panicking()));
        if self.name == self.setting.faulty {
            quiet_panic(self.name);
        }
    }
}

/// Is pending once.
async fn pause() {
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    waker.wake();
    futures::pending!();
}

/// Runs the body both ways, once for each name in the list as the faulty value.
macro_rules! same_as_async {
    ($test:ident, $names:expr, |$setting:ident| { $($body:tt)* }) => {
        #[test]
        fn $test() {
            #[suspend(blocking)]
            fn transformed($setting: &Setting) { $($body)* }
            async fn native($setting: &Setting) { $($body)* }

            for faulty in $names {
                let setting = Setting { log: Log::default(), faulty };
                assert_eq!(panic_of(|| block_on(native(&setting))), faulty);
                let expected = setting.log.take();
                assert_eq!(panic_of(|| transformed(&setting)), faulty);
                assert_eq!(setting.log.take(), expected, "{faulty}");
            }
        }
    };
}

same_as_async!(at_the_end_of_a_scope, ["a", "b", "c", "d"], |it| {
    let _a = it.make("a");
    {
        let (_b, _c) = (it.make("b"), it.make("c"));
        pause().await;
        let _d = it.make("d");
    }
    pause().await;
});

same_as_async!(
    in_an_assignment,
    ["old", "new", "old field", "new field"],
    |it| {
        let (mut whole, mut pair) = (it.make("old"), (it.make("old field"), it.make("other")));
        pause().await;
        it.log.add(whole.name);
        whole = it.make("new");
        pair.0 = it.make("new field");
        pause().await;
        it.log.add(format_args!("{} {}", whole.name, pair.0.name));
    }
);

same_as_async!(in_what_a_partial_move_leaves, ["a", "b", "c"], |it| {
    let triple = (it.make("a"), it.make("b"), it.make("c"));
    pause().await;
    let _b = triple.1;
    pause().await;
});

same_as_async!(in_a_temporary, ["first", "second", "local"], |it| {
    let _local = it.make("local");
    let names = (it.make("first").name, it.make("second").name, pause().await);
    it.log.add(names.0);
});

same_as_async!(
    on_the_way_out_of_a_loop,
    ["item", "unvisited", "inner"],
    |it| {
        for item in [it.make("item"), it.make("unvisited")] {
            let _inner = it.make("inner");
            pause().await;
            if item.name == "item" {
                break;
            }
        }
    }
);

same_as_async!(in_an_assignment_to_a_partly_moved_value, ["rest"], |it| {
    let mut pair = (it.make("moved"), it.make("rest"));
    let _moved = pair.0;
    pause().await;
    pair = (it.make("new left"), it.make("new right"));
    pause().await;
    it.log.add(pair.0.name);
});

same_as_async!(in_an_assignment_of_another_variant, ["rest"], |it| {
    let mut state = Ok((it.make("moved"), it.make("rest")));
    while let Ok((moved, _)) = state {
        pause().await;
        state = Err(moved);
    }
    pause().await;
});
