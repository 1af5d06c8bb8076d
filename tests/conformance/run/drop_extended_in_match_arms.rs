//! The temporaries that the arms of a `match` borrow for a `let` live as long as its variable.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

use std::io::Read;

enum Source { Memory(Vec<u8>), File(&'static str) }

struct File(Noisy);

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> { self.0.0.as_bytes().read(buffer) }
}

fn open(name: &'static str) -> File { File(Noisy(name)) }

#[suspend]
fn first_byte(source: Source) {
    let reader: &mut dyn Read = match source {
        Source::Memory(ref data) => &mut &data[..],
        Source::File(name) => &mut open(name),
    };
    yield_now().suspend;
    let mut byte = [0];
    reader.read_exact(&mut byte).unwrap();
    println!("{byte:?}");
}

#[suspend(blocking)]
fn main() {
    first_byte(Source::Memory(vec![7])).suspend;
    first_byte(Source::File("file")).suspend;
}
