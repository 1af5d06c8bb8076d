//! A decoder for HTTP's chunked encoding that does no I/O. It reads as if it had the whole input, but is
//! fed one packet at a time, and hands on slices of those packets without copying them.

use suspend_runtime::prelude::*;

/// A yield asks for the next packet.
type Packets = Yielder<Borrowed<[u8]>>;
type Decoded<T> = Result<T, String>;

#[suspend]
fn byte(input: &Packets) -> u8 {
    loop {
        match input.with(|packet| packet.split_off_first().copied()) {
            Some(byte) => return byte,
            None => input.yield_value(()).suspend,
        }
    }
}

#[suspend]
fn expect(input: &Packets, text: &[u8]) -> Decoded<()> {
    for &wanted in text {
        let found = byte(input).suspend;
        if found != wanted {
            return Err(format!("unexpected {:?}", char::from(found)));
        }
    }
    Ok(())
}

/// A line with a hexadecimal number.
#[suspend]
fn length(input: &Packets) -> Decoded<usize> {
    let mut length: Option<usize> = None;
    loop {
        let letter = char::from(byte(input).suspend);
        if let ('\r', Some(length)) = (letter, length) {
            return expect(input, b"\n").suspend.map(|()| length);
        }
        let digit = (letter.to_digit(16)).ok_or_else(|| format!("unexpected {letter:?}"))?;
        let shifted = length.unwrap_or(0).checked_mul(16).ok_or("too long")?;
        length = Some(shifted + digit as usize);
    }
}

#[suspend]
fn body(input: &Packets, mut sink: impl FnMut(&[u8])) -> Decoded<usize> {
    loop {
        let mut missing = length(input).suspend?;
        let is_last = missing == 0;
        while missing > 0 {
            if input.with(|packet| packet.is_empty()) {
                input.yield_value(()).suspend;
            }
            input.with(|packet| {
                let (data, rest) = packet.split_at(missing.min(packet.len()));
                sink(data);
                (*packet, missing) = (rest, missing - data.len());
            });
        }
        expect(input, b"\r\n").suspend?;
        if is_last {
            return Ok(input.with(|packet| packet.len()));
        }
    }
}

fn decode(wire: &[u8], packet_size: usize) {
    let show = |data: &[u8]| print!("[{}]", data.escape_ascii());
    let mut decoder = Stepped::borrowing(suspending!(|input| body(input, show).suspend));
    for bytes in wire.chunks(packet_size) {
        // As from a socket: each packet is gone before the next arrives.
        let packet = bytes.to_vec();
        match decoder.resume(&packet) {
            Step::Yielded(()) => {}
            Step::Returned(Ok(left)) => return println!(" and {left} byte(s) of the next message"),
            Step::Returned(Err(error)) => return println!(" {error}"),
        }
    }
    println!(" cut short");
}

fn main() {
    let wire = b"4\r\nWiki\r\nd\r\npedia, chunks\r\n0\r\n\r\nGET";
    for packet_size in [100, 8, 1] {
        decode(wire, packet_size);
    }
    decode(&wire[..15], 8);
    decode(b"2\r\nabc\r\n", 8);
}
