//! One test for each row of the table in `docs/safety.md`. All of them can run under Miri.
//!
//! After a block's last suspension a variable may become a native local. So each operation here is
//! followed by another suspension.

use std::cell::Cell;
use std::marker::PhantomPinned;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use suspend_runtime::prelude::*;

use crate::echo;
use crate::support::Log;

/// Logs its name when it is dropped. The name is on the heap, so that Miri sees a second drop.
struct Item {
    name: String,
    log: Log,
}

impl Drop for Item {
    fn drop(&mut self) {
        self.log.add(&self.name);
    }
}

/// The macro knows none of these names, so they say nothing about how the receiver is taken.
impl Item {
    fn size(&self) -> usize {
        self.name.len()
    }

    fn mark(&mut self) {
        self.name.push('!');
    }

    fn spend(self, extra: usize) -> usize {
        self.size() + extra
    }
}

struct Two {
    left: Item,
    right: Item,
}

impl Log {
    fn item(&self, name: &str) -> Item {
        let (name, log) = (name.into(), self.clone());
        Item { name, log }
    }

    fn two(&self, left: &str, right: &str) -> Two {
        let (left, right) = (self.item(left), self.item(right));
        Two { left, right }
    }
}

/// Suspends, and logs a `|` when it is resumed.
#[suspend]
fn pause(log: &Log) {
    yield_now().suspend;
    log.add("|");
}

#[track_caller]
fn check(expected: &str, body: Suspending<impl FnOnce(&Log)>) {
    let log = &Log::default();
    run_blocking(suspending!(move || body.call_once((log,)).suspend));
    assert_eq!(log.take().join(" "), expected);
}

#[test]
fn in_place() {
    #[suspend]
    fn body(log: &Log) {
        let mut two = log.two("a", "b");
        let left = &mut two.left;
        pause(log).suspend;
        two.right.mark();
        let right = &two.right;
        pause(log).suspend;
        left.mark();
        assert_eq!((left.size(), right.size()), (2, 2));
        pause(log).suspend;
    }
    check("| | | a! b!", suspending!(body(_)));
}

#[test]
fn move_whole() {
    #[suspend]
    fn body(log: &Log) {
        let (moved, kept, copied) = (log.item("moved"), log.item("kept"), Some(1));
        pause(log).suspend;
        drop(moved);
        if Option::is_none(&copied) {
            drop(kept);
        }
        assert_eq!(echo(copied).suspend, copied);
        pause(log).suspend;
    }
    check("| moved | kept", suspending!(body(_)));
}

#[test]
fn move_part() {
    #[repr(C, packed)]
    struct Packed(u8, Item, Item);

    #[suspend]
    fn body(log: &Log) {
        let two = log.two("a", "b");
        let packed = Packed(1, log.item("c"), log.item("d"));
        let left = &two.left;
        pause(log).suspend;
        drop(two.right);
        drop(packed.1);
        assert_eq!((left.size(), { packed.0 }), (1, 1));
        pause(log).suspend;
    }
    check("| b c | d a", suspending!(body(_)));
}

#[test]
fn init_and_assign() {
    #[suspend]
    fn body(log: &Log) {
        let mut item;
        pause(log).suspend;
        item = log.item("a");
        assert_eq!(echo(&item).suspend.name, "a");
        item = log.item("b");
        pause(log).suspend;
        drop(item);
        item = log.item("c");
        // The first operand waits in a generated slot.
        drop((log.item("operand"), pause(log).suspend));
        assert_eq!(item.name, "c");
    }
    check("| a | b | operand c", suspending!(body(_)));
}

#[test]
fn assign_part() {
    #[suspend]
    fn body(log: &Log) {
        let mut nested = (log.two("a", "b"), log.item("c"));
        pause(log).suspend;
        nested.1 = log.item("d");
        drop(nested.0.right);
        pause(log).suspend;
        nested.0 = log.two("e", "f");
        pause(log).suspend;
        assert_eq!(nested.0.right.name, "f");
    }
    check("| c b | a | e f d", suspending!(body(_)));
}

#[test]
fn kept_temporary() {
    #[suspend]
    fn body(log: &Log) {
        let extended = &log.item("extended");
        assert_eq!(echo(&log.item("shared")).suspend.size(), 6);
        echo(&mut log.item("unique")).suspend.mark();
        assert_eq!(echo(&[log.item("array")]).suspend.len(), 1);
        let mut names = vec!["z", "xx"];
        while echo(&log.item(names.pop().unwrap())).suspend.size() > 1 {
            pause(log).suspend;
        }
        assert_eq!(extended.size(), 8);
    }
    check("shared unique! array xx | z extended", suspending!(body(_)));
}

#[test]
fn pinned_temporary() {
    /// Is pending once, and has to be dropped where it was first polled.
    struct Fixed(Item, Cell<*const Fixed>, PhantomPinned);

    impl Future for Fixed {
        type Output = usize;

        fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<usize> {
            let first = self.1.replace(&*self);
            if first.is_null() {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            assert!(std::ptr::eq(first, &*self));
            Poll::Ready(self.0.size())
        }
    }

    impl Drop for Fixed {
        fn drop(&mut self) {
            assert!(std::ptr::eq(self.1.get(), self));
        }
    }

    #[suspend]
    fn body(log: &Log) {
        let fixed = |name| Fixed(log.item(name), Cell::new(std::ptr::null()), PhantomPinned);
        let mut pinned = pin!(fixed("pinned"));
        assert_eq!(fixed("awaited").await, 7);
        assert_eq!(pinned.as_mut().await, 6);
        pause(log).suspend;
    }
    check("awaited | pinned", suspending!(body(_)));
}

#[test]
fn receiver() {
    #[suspend]
    fn body(log: &Log) {
        let (read, mut changed, spent) = (log.item("a"), log.item("b"), log.item("c"));
        let (two, waiting) = (log.two("d", "e"), log.item("f"));
        pause(log).suspend;
        let size = read.size();
        changed.mark();
        let sizes = (size, spent.spend(1), two.right.spend(2), two.left.size());
        let last = waiting.spend({
            pause(log).suspend;
            3
        });
        pause(log).suspend;
        assert_eq!((sizes, last), ((1, 2, 3, 1), 4));
    }
    check("| c e | f | d b! a", suspending!(body(_)));
}

#[test]
fn consume() {
    #[suspend]
    fn body(log: &Log) {
        let (owned, copied) = (Some(log.item("a")), Some(log.item("bb").size()));
        let other = log.item("c");
        pause(log).suspend;
        let sizes = (
            owned.map(|it| it.size()),
            copied.map(|it| it + other.size()),
        );
        pause(log).suspend;
        assert_eq!(sizes, (Some(1), Some(3)));
    }
    check("bb | a | c", suspending!(body(_)));
}

#[test]
fn extract() {
    #[suspend]
    fn body(log: &Log) {
        let optional = Some(log.two("a", "bb"));
        let tuple = (log.item("c"), log.item("d"));
        pause(log).suspend;
        let (_, second) = tuple;
        match optional {
            Some(Two { left, .. }) if left.size() > 1 => unreachable!(),
            Some(Two { right, .. }) => {
                pause(log).suspend;
                assert_eq!((right.size(), second.size()), (2, 1));
            }
            None => unreachable!(),
        }
        pause(log).suspend;
    }
    check("| | bb | d c a", suspending!(body(_)));
}

#[test]
fn update() {
    #[suspend]
    fn body(log: &Log) {
        let base = log.two("a", "b");
        pause(log).suspend;
        let new = Two {
            left: echo(log.item("c")).suspend,
            ..base
        };
        pause(log).suspend;
        assert_eq!([&new.left.name, &new.right.name], ["c", "b"]);
    }
    check("| | c b a", suspending!(body(_)));
}

#[test]
fn view() {
    #[suspend]
    fn body(log: &Log) {
        let two = log.two("a", "bb");
        let place = &raw const two.right;
        match two {
            Two { left, .. } if echo(&left).suspend.size() > 1 => unreachable!(),
            Two { right, .. } if std::ptr::eq(echo(&right).suspend, place) => log.add("arm"),
            _ => unreachable!(),
        }
        pause(log).suspend;
    }
    check("arm bb | a", suspending!(body(_)));
}

macro_rules! address {
    ($it:expr) => {
        std::ptr::from_ref(&$it).addr()
    };
}

#[test]
fn named_slot() {
    macro_rules! assign {
        ($it:ident, $value:expr) => {
            $it = $value
        };
    }

    #[suspend]
    fn body(log: &Log) {
        let mut item = log.item("a");
        let before = address!(item);
        pause(log).suspend;
        assign!(item, log.item("b"));
        pause(log).suspend;
        assert_eq!((address!(item), &*item.name), (before, "b"));
        pause(log).suspend;
    }
    check("| a | | b", suspending!(body(_)));
}

#[test]
fn copied() {
    #[suspend]
    fn body(log: &Log) {
        let (width, item) = (3, log.item("a"));
        let count = 7;
        let name = &item.name;
        pause(log).suspend;
        let line = format!("{name}{count:0>2}");
        pause(log).suspend;
        assert_eq!(count, 7);
        assert_eq!(format!("{line:>0$}{name}", width + 1), " a07a");
        pause(log).suspend;
    }
    check("| | | a", suspending!(body(_)));
}

#[test]
fn alias() {
    // A suspending closure stores no slot under its own name.
    let body = suspending!(|log: &Log| {
        let item = log.item("a");
        let before = std::ptr::from_ref(&item).addr();
        pause(log).suspend;
        assert_eq!(
            (address!(item), format!("{0}", item.name)),
            (before, "a".into())
        );
        pause(log).suspend;
    });
    check("| | a", body);
}

#[test]
fn closure_captures() {
    #[suspend]
    fn body(log: &Log) {
        let (read, mut changed, spent) = (log.item("a"), log.item("b"), log.item("c"));
        let (whole, two) = (log.item("d"), log.two("e", "f"));
        pause(log).suspend;
        let reads = || read.size();
        let mut changes = || changed.mark();
        let spends = || drop(spent);
        let owns = move || whole.size();
        let owns_field = move || two.right.size();
        pause(log).suspend;
        changes();
        spends();
        assert_eq!([reads(), owns(), owns_field(), two.left.size()], [1; 4]);
        pause(log).suspend;
    }
    check("| | c | f d e b! a", suspending!(body(_)));
}

#[test]
fn suspending_captures() {
    #[suspend]
    fn body(log: &Log) {
        let (read, mut changed, spent) = (log.item("a"), log.item("b"), log.item("c"));
        let (owned, unused) = (log.item("d"), log.item("e"));
        pause(log).suspend;
        let reads = suspending!(|| echo(&read).suspend.size());
        let mut changes = suspending!(|| echo(&mut changed).suspend.mark());
        let spends = suspending!(|| echo(spent).suspend.spend(1));
        let owns = suspending!(move || echo(&owned).suspend.size());
        let _never_called = suspending!(|| drop(echo(unused).suspend));
        pause(log).suspend;
        changes().suspend;
        changes().suspend;
        assert_eq!(spends.call_once(()).suspend, 2);
        assert_eq!([reads().suspend, owns().suspend, owns().suspend], [1; 3]);
        pause(log).suspend;
    }
    check("| | c | e d b!! a", suspending!(body(_)));
}

#[test]
fn continuation() {
    #[suspend]
    fn marked<'a>(lent: &'a mut Item, given: Item, suspends: bool) -> &'a str {
        if suspends {
            pause(&given.log).suspend;
        }
        lent.mark();
        &lent.name
    }

    #[suspend]
    fn body(log: &Log) {
        let mut item = log.item("a");
        assert_eq!(marked(&mut item, log.item("b"), false).suspend, "a!");
        let name = marked(&mut item, log.item("c"), true).suspend;
        pause(log).suspend;
        assert_eq!(name, "a!!");
    }
    check("b | c | a!!", suspending!(body(_)));
}

#[test]
fn native_tail() {
    #[suspend]
    fn body(log: &Log) {
        let (two, lent) = (log.two("a", "b"), log.item("lent"));
        let (loan, last) = (&lent, log.item("last"));
        pause(log).suspend;
        let native = log.item("native");
        drop(two.left);
        assert_eq!((loan.size(), last.size(), native.size()), (4, 4, 6));
    }
    check("| a native last lent b", suspending!(body(_)));
}

#[test]
fn jumps() {
    #[suspend]
    fn body(log: &Log) {
        let _outer = log.item("outer");
        let mut turn = 0;
        let found = 'search: loop {
            let _turn = log.item("turn");
            turn += 1;
            loop {
                let inner = log.item("inner");
                match echo(turn).suspend {
                    1 => continue 'search,
                    2 => break,
                    _ => break 'search inner,
                }
            }
            pause(log).suspend;
        };
        if echo(found.size()).suspend == 5 {
            let _last = log.item("last");
            pause(log).suspend;
            return;
        }
        unreachable!();
    }
    let expected = "inner turn inner | turn turn | last inner outer";
    check(expected, suspending!(body(_)));
}
