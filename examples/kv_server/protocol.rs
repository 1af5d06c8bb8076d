//! The commands and their encoding. Nothing here suspends.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Mutex;

/// The most bytes that one request may take.
const LARGEST_REQUEST: usize = 16 << 20;

#[derive(Default)]
pub struct Store(Mutex<HashMap<Vec<u8>, Vec<u8>>>);

impl Store {
    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// Removes the complete requests from `input`, and appends their replies to `output`.
    pub fn answer(&self, input: &mut Vec<u8>, output: &mut Vec<u8>) -> io::Result<()> {
        let mut rest = &input[..];
        while let Some((words, after)) = request(rest)? {
            self.execute(&words, output)?;
            rest = after;
        }
        if rest.len() > LARGEST_REQUEST {
            return Err(malformed());
        }
        input.drain(..input.len() - rest.len());
        Ok(())
    }

    fn execute(&self, words: &[&[u8]], output: &mut Vec<u8>) -> io::Result<()> {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        let is = |command: &str| name.eq_ignore_ascii_case(command.as_bytes());
        let map = || self.0.lock().unwrap();
        match *arguments {
            [key] if is("GET") => bulk(map().get(key).map(Vec::as_slice), output),
            [key, value] if is("SET") => {
                map().insert(key.into(), value.into());
                output.write_all(b"+OK\r\n")
            }
            [key] if is("DEL") => write!(output, ":{}\r\n", map().remove(key).iter().count()),
            [] if is("PING") => output.write_all(b"+PONG\r\n"),
            // `redis-benchmark` asks for two settings when it starts.
            [_, setting] if is("CONFIG") => {
                output.write_all(b"*2\r\n")?;
                bulk(Some(setting), output)?;
                bulk(Some(b""), output)
            }
            _ => output.write_all(b"-ERR unknown command\r\n"),
        }
    }
}

fn bulk(value: Option<&[u8]>, output: &mut Vec<u8>) -> io::Result<()> {
    let Some(value) = value else {
        return output.write_all(b"$-1\r\n");
    };
    write!(output, "${}\r\n", value.len())?;
    output.write_all(value)?;
    output.write_all(b"\r\n")
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "malformed request")
}

/// What was read and the rest of the input, or `None` if more has to come.
type Parsed<'a, T> = Option<(T, &'a [u8])>;

fn line(input: &[u8]) -> Parsed<'_, &[u8]> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((input[..end].trim_ascii_end(), &input[end + 1..]))
}

fn length(line: &[u8], prefix: u8) -> io::Result<usize> {
    let digits = line
        .strip_prefix(&[prefix])
        .and_then(|digits| str::from_utf8(digits).ok());
    let length = digits.and_then(|digits| digits.parse().ok());
    length
        .filter(|&length| length <= LARGEST_REQUEST)
        .ok_or_else(malformed)
}

/// An array of bulk strings, or words on a line.
fn request(input: &[u8]) -> io::Result<Parsed<'_, Vec<&[u8]>>> {
    let Some((first, mut rest)) = line(input) else {
        return Ok(None);
    };
    if !first.starts_with(b"*") {
        let words = first
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        return Ok(Some((words.collect(), rest)));
    }
    let mut words = Vec::new();
    for _ in 0..length(first, b'*')? {
        let Some((header, body)) = line(rest) else {
            return Ok(None);
        };
        let Some((word, after)) = body.split_at_checked(length(header, b'$')? + 2) else {
            return Ok(None);
        };
        words.push(word.strip_suffix(b"\r\n").ok_or_else(malformed)?);
        rest = after;
    }
    Ok(Some((words, rest)))
}
