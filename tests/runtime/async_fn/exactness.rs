//! It behaves as the `async fn` that is left without the attribute and the markers.

use std::fmt::Display;
use std::num::ParseIntError;

use futures::executor::block_on;
use suspend_runtime::prelude::*;

use super::{echo, pause, sendable, started};
use crate::support::{Log, OnDrop, panic_of, quiet_panic};

/// Defines each function in the modules `ours` and `plain`.
macro_rules! twins {
    ($($function:item)*) => {
        mod ours { use super::*; $(#[suspend] $function)* }
        mod plain { use super::*; $($function)* }
    };
}

twins! {
    pub async fn parameters(
        log: &Log,
        _: OnDrop,
        (_left, _): (OnDrop, OnDrop),
        _unused: OnDrop,
        mut exits: Option<u8>,
        moved: OnDrop,
    ) -> Option<u8> {
        let _local = log.on_drop("local");
        pause().await;
        if exits.take()? == 1 {
            return Some(1);
        }
        drop(moved);
        pause().await;
        Some(log.on_drop("temporary")).as_ref().map(|_| 2)
    }

    pub async fn never_waits(
        log: &Log,
        _: OnDrop,
        (_, _right): (OnDrop, OnDrop),
        _unused: OnDrop,
        exits: Option<u8>,
        _last: OnDrop,
    ) -> Option<u8> {
        log.add("body");
        exits
    }
}

#[test]
fn parameters_drop_in_order_however_the_future_ends() {
    macro_rules! events {
        ($function:path, $exits:expr, $polls:expr) => {{
            let log = Log::default();
            let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|it| log.on_drop(it));
            let mut future = Box::pin($function(&log, a, (b, c), d, $exits, e));
            log.add("made");
            for _ in 0..$polls {
                let poll = super::poll_once(&mut future);
                log.add(format!("{poll:?}"));
                if poll.is_ready() {
                    break;
                }
            }
            drop(future);
            log.take()
        }};
    }
    for exits in [None, Some(1), Some(2)] {
        assert_eq!(
            events!(ours::never_waits, exits, 1),
            events!(plain::never_waits, exits, 1)
        );
        for polls in 0..4 {
            assert_eq!(
                events!(ours::parameters, exits, polls),
                events!(plain::parameters, exits, polls),
                "{exits:?} after {polls} polls"
            );
        }
    }
}

struct Index {
    words: Vec<String>,
}

impl Index {
    #[suspend]
    async fn find(&self, prefix: &str) -> Option<&str> {
        for word in &self.words {
            if echo(word).suspend.starts_with(prefix) {
                return Some(word);
            }
        }
        None
    }

    #[suspend]
    async fn add(&mut self, word: impl Display) {
        pause().await;
        self.words.push(format!("{}", echo(&word).suspend));
    }

    #[suspend]
    async fn into_lengths(mut self) -> impl Iterator<Item = usize> {
        macro_rules! reverse {
            () => {
                self.words.reverse()
            };
        }
        reverse!();
        yield_now().suspend;
        self.words.into_iter().map(|it| it.len())
    }
}

#[test]
fn methods_borrow_and_consume_self() {
    let mut index = Index { words: Vec::new() };
    block_on(sendable(index.add(7)));
    block_on(sendable(index.add("seven")));
    let found = block_on(sendable(index.find(&String::from("se"))));
    assert_eq!(found, Some("seven"));
    assert!(block_on(sendable(index.into_lengths())).eq([5, 1]));
}

#[suspend]
async fn parse(text: String) -> Result<impl Display, ParseIntError> {
    let number: u8 = echo(text).suspend.parse()?;
    Ok(echo(number).suspend + 1)
}

#[test]
fn a_question_mark_leaves_an_opaque_result() {
    assert_eq!(block_on(parse("1".into())).unwrap().to_string(), "2");
    assert!(block_on(parse("one".into())).is_err());
}

struct Holder<T>(T);

impl<T: Default> Holder<T> {
    #[suspend]
    async fn of(value: T) -> Self {
        Self(echo(value).suspend)
    }

    #[suspend]
    async fn empty() -> Self {
        Self(echo(T::default()).suspend)
    }
}

#[test]
fn a_parameter_of_the_impl_need_not_be_static() {
    let text = String::from("lent");
    assert_eq!(block_on(Holder::of(&*text)).0, "lent");
    assert_eq!(block_on(Holder::<&str>::empty()).0, &text[..0]);
}

#[suspend]
async fn depth(#[cfg(not(test))] _absent: u8, levels: u32) -> u32 {
    match echo(levels).suspend {
        0 => 0,
        _ => Box::pin(depth(levels - 1)).await + 1,
    }
}

#[test]
fn one_awaits_another() {
    assert_eq!(block_on(sendable(depth(5))), 5);
    assert_eq!(run_test(suspending!(|| depth(5).await)), 5);
}

#[suspend]
async fn fails() -> ! {
    loop {
        quiet_panic(echo("failed").suspend);
    }
}

#[test]
fn a_panic_comes_out_of_the_poll() {
    assert_eq!(panic_of(|| block_on(started(fails(), 1))), "failed");
}

#[test]
#[cfg_attr(miri, ignore = "the transform switches stacks")]
fn the_expansion_is_an_ordinary_switch_in_an_async_fn() {
    let source = "#[suspend] async fn size(key: &str) -> usize { load(key).suspend + 1 }";
    let expansion = suspend_transform::expand_without_shadow(source).unwrap();
    assert!(expansion.starts_with("async fn size(key: &str) -> usize {"));
    for part in ["borrowing_future(move |cont_|", "match label_", ".await"] {
        assert!(expansion.contains(part), "{expansion}");
    }
}

#[test]
#[cfg_attr(miri, ignore = "the transform switches stacks")]
fn the_signature_shows_whether_the_future_borrows() {
    let borrows = |signature: &str| {
        let source = format!("#[suspend] async fn f{signature} {{}}");
        (suspend_transform::expand(&source).unwrap()).contains("borrowing_future")
    };
    for signature in [
        "(self)",
        "(a: Option<&u8>)",
        "(a: Cow<'_, str>)",
        "<Item>(a: Vec<Item>)",
        "(a: impl Display)",
        "<'a>(a: Item) where Item: 'a",
        "(a: Self)",
        "(a: T::Item)",
        "(a: hidden!())",
    ] {
        assert!(borrows(signature), "{signature}");
    }
    for signature in [
        "() -> impl Display",
        "(State(app): State<Arc<App>>, b: &'static str, c: Box<dyn Error>)",
        "<T: Send + 'static>(a: T, b: impl Display + 'static)",
    ] {
        assert!(!borrows(signature), "{signature}");
    }
}
