//! A pipeline for logs. A task for each source sends lines into one channel. They are parsed,
//! filtered, given the name of their user, which sometimes takes a wait, and stored in batches.

use std::future::ready;
use std::time::Instant;

use suspend_runtime::prelude::*;

use crate::harness::{Sample, Workload};
use crate::peers::{self, on_local_set};

const CAPACITY: usize = 64;
const BATCH: usize = 32;
/// How many lines a source gets from one read.
const LINES_PER_READ: u64 = 20;

#[derive(Clone, Copy)]
struct Size {
    sources: u64,
    lines_each: u64,
}

struct Entry {
    is_debug: bool,
    user: u64,
    micros: u64,
}

fn line(source: u64, number: u64) -> String {
    let level = ["INFO", "DEBUG", "INFO", "WARN", "cut off"][(source + number) as usize % 5];
    format!("{level} {} {}", source * 31 + number, number * 17 % 1000)
}

fn parse(line: &str) -> Option<Entry> {
    let mut words = line.split(' ');
    Some(Entry {
        is_debug: words.next()? == "DEBUG",
        user: words.next()?.parse().ok()?,
        micros: words.next()?.parse().ok()?,
    })
}

fn name_of(user: u64) -> &'static str {
    ["ada", "grace", "barbara"][user as usize % 3]
}

fn weight(batch: &[(&str, Entry)]) -> u64 {
    batch
        .iter()
        .map(|(name, entry)| name.len() as u64 + entry.micros)
        .sum()
}

mod ours {
    use suspend_flow::Sender;
    use suspend_flow::prelude::*;

    use super::*;

    #[suspend]
    fn tail(source: u64, lines: u64, out: Sender<String>) {
        for number in 0..lines {
            if number % LINES_PER_READ == 0 {
                yield_now().suspend;
            }
            out.send(line(source, number)).suspend.unwrap();
        }
    }

    #[suspend]
    fn with_name(entry: Entry) -> (&'static str, Entry) {
        if entry.user.is_multiple_of(8) {
            yield_now().suspend;
        }
        (name_of(entry.user), entry)
    }

    #[suspend]
    fn store(batch: Vec<(&str, Entry)>) -> u64 {
        yield_now().suspend;
        weight(&batch)
    }

    #[suspend(blocking)]
    pub fn run(size: Size) -> Sample {
        let start = Instant::now();
        let total = coroutine_scope(|scope| {
            let (sender, lines) = channel(CAPACITY);
            for source in 0..size.sources {
                let out = sender.clone();
                scope.launch(move || tail(source, size.lines_each, out).suspend);
            }
            drop(sender);
            lines
                .into_flow()
                .filter_map(|line| parse(&line))
                .filter(|entry| !entry.is_debug)
                .map_suspending(|entry| with_name(entry).suspend)
                .chunked(BATCH)
                .fold_suspending(0, |total, batch| total + store(batch).suspend)
                .suspend
        })
        .suspend;
        Sample::since(start, size.sources * size.lines_each, total)
    }
}

mod theirs {
    use futures::{StreamExt, stream};
    use tokio::sync::mpsc::{Sender, channel};

    use super::*;

    async fn tail(source: u64, lines: u64, out: Sender<String>) {
        for number in 0..lines {
            if number % LINES_PER_READ == 0 {
                peers::yield_now().await;
            }
            out.send(line(source, number)).await.unwrap();
        }
    }

    async fn with_name(entry: Entry) -> (&'static str, Entry) {
        if entry.user.is_multiple_of(8) {
            peers::yield_now().await;
        }
        (name_of(entry.user), entry)
    }

    async fn store(batch: Vec<(&str, Entry)>) -> u64 {
        peers::yield_now().await;
        weight(&batch)
    }

    pub async fn run(size: Size) -> Sample {
        let start = Instant::now();
        let (sender, mut lines) = channel(CAPACITY);
        for source in 0..size.sources {
            tokio::spawn(tail(source, size.lines_each, sender.clone()));
        }
        drop(sender);
        let total = stream::poll_fn(|context| lines.poll_recv(context))
            .filter_map(|line| ready(parse(&line)))
            .filter(|entry| ready(!entry.is_debug))
            .then(with_name)
            .chunks(BATCH)
            .fold(0, |total, batch| async move { total + store(batch).await })
            .await;
        Sample::since(start, size.sources * size.lines_each, total)
    }
}

pub fn workloads() -> [Workload; 2] {
    [("2", 2, 200), ("500", 500, 100)].map(|(count, sources, lines_each)| {
        let size = Size {
            sources,
            lines_each,
        };
        Workload::new(
            format!("log pipeline of {count} sources, per line"),
            move || ours::run(size),
        )
        .peer("tokio, futures", move || on_local_set(theirs::run(size)))
    })
}
