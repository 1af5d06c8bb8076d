//! An expansion neither trips nor allows a lint that its source does not trip.

#![forbid(unreachable_code, unreachable_patterns, unsafe_code)]
#![forbid(unused_assignments, unused_mut, unused_parens, unused_variables)]
#![forbid(non_shorthand_field_patterns, unused_labels, unused_must_use)]

use suspend_runtime::prelude::*;

use crate::echo;

struct Point {
    x: u32,
    name: String,
}

fn give_up() -> ! {
    panic!("no more tries")
}

#[suspend]
fn serve() -> ! {
    yield_now().suspend;
    give_up()
}

#[suspend]
fn fail() -> anyhow::Result<()> {
    yield_now().suspend;
    anyhow::bail!("no more tries")
}

#[suspend]
fn branches(code: u32) -> u32 {
    let found = match code {
        0 => serve().suspend,
        1 => give_up(),
        2 => unreachable!(),
        _ => echo(code).suspend,
    };
    if found == 3 {
        yield_now().suspend;
        give_up();
    }
    found
}

#[suspend]
fn patterns(points: Vec<Option<Point>>, _unused: u8) -> u32 {
    let mut total = 0;
    for point in points {
        let Some(Point { mut x, name }) = point else {
            continue;
        };
        x += echo(1).suspend;
        match (x, name) {
            (mut even, name) if echo(even % 2 == 0).suspend => {
                even += echo(name).suspend.len() as u32;
                total += even;
            }
            (1, _) => break,
            _ => {}
        }
    }
    total
}

#[test]
#[suspend(blocking)]
fn they_run() {
    assert!(fail().suspend.is_err());
    assert_eq!(branches(4).suspend, 4);
    let name = "name".to_owned();
    let count = |points| patterns(points, 0).suspend;
    assert_eq!(count(vec![None, Some(Point { x: 1, name })]).suspend, 6);
}
