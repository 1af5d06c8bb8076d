//! A game loop whose actors are scripts. Each borrows the whole world for one step in every frame.

use suspend_runtime::prelude::*;

struct World {
    frame: u32,
    /// Where the hero and the guard stand in a corridor.
    positions: [i32; 2],
    is_gate_open: bool,
}

const HERO: usize = 0;
const GUARD: usize = 1;

type Actor = Stepped<'static, BorrowedMut<World>>;
type Turn = Yielder<BorrowedMut<World>>;

fn say(turn: &Turn, line: &str) {
    turn.with(|world| println!("frame {}: {line} {:?}", world.frame, world.positions));
}

#[suspend]
fn wait_until(turn: &Turn, condition: impl Fn(&World) -> bool) {
    while !turn.with(|world| condition(world)) {
        turn.yield_value(()).suspend;
    }
}

#[suspend]
fn walk(turn: &Turn, who: usize, goal: i32) {
    while let step @ (-1 | 1) = turn.with(|world| (goal - world.positions[who]).signum()) {
        turn.with(|world| world.positions[who] += step);
        turn.yield_value(()).suspend;
    }
}

#[suspend]
fn hero(turn: &Turn) {
    walk(turn, HERO, 3).suspend;
    say(turn, "the hero knocks");
    wait_until(turn, |world| world.is_gate_open).suspend;
    walk(turn, HERO, 8).suspend;
    say(turn, "the hero is through");
}

#[suspend]
fn guard(turn: &Turn) {
    wait_until(turn, |world| world.positions[HERO] == 3).suspend;
    walk(turn, GUARD, 4).suspend;
    turn.with(|world| world.is_gate_open = true);
    say(turn, "the guard opens the gate");
    let patrol = suspending!(|| loop {
        walk(turn, GUARD, 6).suspend;
        walk(turn, GUARD, 4).suspend;
    });
    try_finally(patrol, |_| println!("the guard goes home")).suspend
}

fn main() {
    let mut world = World {
        frame: 0,
        positions: [0, 7],
        is_gate_open: false,
    };
    let mut actors = vec![
        Actor::borrowing(suspending!(hero(_))),
        Actor::borrowing(suspending!(guard(_))),
    ];
    // The guard would go on for ever, but dropping an actor ends it.
    while actors.len() > 1 {
        world.frame += 1;
        actors.retain_mut(|actor| actor.resume(&mut world) == Step::Yielded(()));
    }
}
