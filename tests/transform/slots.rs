//! Slots that share their space, and results that are still on their way when a frame is dropped.

use suspend_runtime::prelude::*;

use crate::echo;
use crate::support::{Bomb, Census, Log, ms, panic_of};

#[test]
fn more_locals_than_one_tuple_holds_drop_in_order() {
    macro_rules! with_locals {
        ($($name:ident)*) => {{
            #[suspend]
            fn run(log: &Log) {
                $(let $name = echo(log.on_drop(stringify!($name))).suspend;)*
                yield_now().suspend;
                $(let _ = &$name;)*
                yield_now().suspend;
            }
            (|log: &Log| run_blocking(suspending!(|| run(log).suspend)), [$(stringify!($name)),*])
        }};
    }
    let log = Log::default();
    let (run, mut names) = with_locals!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa ab);
    run(&log);
    names.reverse();
    assert_eq!(log.take(), names);
}

#[test]
fn more_branches_than_one_position_holds_drop_their_own_locals() {
    macro_rules! with_branches {
        ($($index:literal)*) => {
            #[suspend]
            fn run(branch: u8, census: &Census) -> Option<()> {
                match branch {
                    $($index => {
                        let _first = ([$index as u8; $index], census.value());
                        let _second = echo(census.value()).suspend;
                        echo(None).suspend?
                    })*
                    _ => None,
                }
            }
        };
    }
    with_branches!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26);
    let census = Census::default();
    for branch in 0..27 {
        assert_eq!(
            run_blocking(suspending!(|| run(branch, &census).suspend)),
            None
        );
        assert_eq!(census.alive(), 0);
    }
}

#[suspend]
fn never<T>(_: T) -> T {
    await_cancellation().suspend
}

#[test]
fn a_result_that_has_not_come_is_not_dropped() {
    #[suspend]
    fn wait(census: &Census, is_used: bool) {
        let earlier = echo(census.value()).suspend;
        if is_used {
            let late = never(census.value()).suspend;
            yield_now().suspend;
            drop(late);
        } else {
            never(census.value()).suspend;
        }
        drop(earlier);
    }
    let census = Census::default();
    for is_used in [true, false] {
        let block = suspending!(|| with_timeout(ms(1), || wait(&census, is_used).suspend).suspend);
        assert!(run_test(block).is_err());
        assert_eq!(census.alive(), 0);
    }
}

#[test]
#[suspend(blocking)]
fn an_unused_result_is_dropped_before_the_next_statement() {
    let log = Log::default();
    echo(log.on_drop("result")).suspend;
    log.add("next");
    assert_eq!(log.take(), ["result", "next"]);
}

#[test]
fn an_unused_result_may_panic_as_it_is_dropped() {
    #[suspend(blocking)]
    fn run(census: &Census) {
        let _held = census.value();
        echo(Bomb).suspend;
        unreachable!()
    }
    let census = Census::default();
    assert_eq!(panic_of(|| run(&census)), "destructor");
    assert_eq!(census.alive(), 0);
}

#[test]
fn a_variable_may_have_the_name_of_the_frame() {
    let this = 5;
    let text = run_blocking(suspending!(|| echo(format!("{this}")).suspend));
    assert_eq!(text, "5");
}

#[test]
#[suspend(blocking)]
fn a_local_that_a_macro_names_may_shadow_a_parameter() {
    #[suspend]
    fn greet(name: Option<&str>) -> String {
        let name = name.unwrap_or("nobody");
        let text = format!("hello, {name}");
        echo(text).suspend
    }
    assert_eq!(greet(None).suspend, "hello, nobody");
}

#[test]
#[suspend(blocking)]
#[allow(clippy::let_unit_value)]
fn a_block_that_ends_in_a_suspension_is_unit_beside_branches_that_diverge() {
    let is_taken = std::hint::black_box(true);
    let beside_a_panic = if is_taken {
        yield_now().suspend;
    } else {
        panic!()
    };
    let beside_a_jump = match is_taken {
        true => {
            yield_now().suspend;
        }
        false => return,
    };
    let beside_a_value = if is_taken {
        7
    } else {
        await_cancellation().suspend;
    };
    yield_now().suspend;
    let all = (beside_a_panic, beside_a_jump, beside_a_value);
    assert_eq!(format!("{all:?}"), "((), (), 7)");
}

#[suspend(test)]
fn an_index_may_change_the_array_that_it_indexes() {
    struct Machine {
        registers: [u8; 2],
    }
    impl Machine {
        #[suspend]
        fn fetch(&mut self) -> usize {
            self.registers = echo([4, 5]).suspend;
            1
        }

        #[suspend]
        fn step(&mut self) -> u8 {
            self.registers[self.fetch().suspend] = 9;
            self.registers[1] + self.registers[self.fetch().suspend]
        }
    }
    assert_eq!(Machine { registers: [0; 2] }.step().suspend, 14);
}

#[suspend(test)]
fn the_temporaries_of_an_assertion_last_to_the_end_of_its_statement() {
    let cell = std::cell::RefCell::new(1);
    let ((), is_free) = (
        assert_eq!(*cell.borrow(), echo(1).suspend),
        cell.try_borrow_mut().is_ok(),
    );
    assert!(!is_free && cell.try_borrow_mut().is_ok());
}

#[suspend(test)]
fn a_base_may_have_had_a_field_taken() {
    #[derive(Debug, PartialEq)]
    struct Order {
        id: u8,
        note: Option<String>,
        items: Vec<u8>,
    }
    #[suspend]
    fn renumbered(mut order: Order) -> (Order, Option<String>) {
        yield_now().suspend;
        let note = order.note.take();
        order.items.sort();
        let id = echo(2).suspend;
        let next = Order { id, ..order };
        yield_now().suspend;
        (next, note)
    }
    let order = |id, note, items| Order { id, note, items };
    let (next, note) = renumbered(order(1, Some("a".into()), vec![2, 1])).suspend;
    assert_eq!((next, note), (order(2, None, vec![1, 2]), Some("a".into())));
}

#[suspend(test)]
fn a_temporary_base_gets_its_type_from_the_literal() {
    #[derive(Debug, Default, PartialEq)]
    struct Config {
        port: u16,
        name: String,
    }
    let passed = echo(Config {
        port: 1,
        ..Default::default()
    })
    .suspend;
    let lent = echo(&Config {
        port: 2,
        ..Default::default()
    })
    .suspend
    .port;
    let awaited = Config {
        port: echo(3).suspend,
        ..Default::default()
    };
    let (first, _) = (
        Config {
            port: 4,
            ..Default::default()
        },
        echo(0).suspend,
    );
    assert_eq!([passed.port, lent, awaited.port, first.port], [1, 2, 3, 4]);
    assert_eq!(passed.name + &awaited.name + &first.name, "");
}
