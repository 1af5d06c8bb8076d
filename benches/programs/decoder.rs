//! A decoder, two calls deep, reads records with tokio's `read_u8` and `read_u32` from bytes that
//! are ready.

use std::hint::black_box;
use std::io;
use std::time::Instant;

use suspend_runtime::prelude::*;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::harness::{Sample, Target, Workload};
use crate::peers::on_tokio;

const RECORDS: u64 = 5_000;

/// A record is a count, and that many fields. A field is a tag, and then one byte or four.
fn encode() -> Vec<u8> {
    let mut bytes = Vec::new();
    for record in 0..RECORDS as u32 {
        let fields = 1 + record % 5;
        bytes.push(fields as u8);
        for value in record..record + fields {
            if value % 3 == 0 {
                bytes.extend([0, value as u8]);
            } else {
                bytes.push(1);
                bytes.extend(value.to_be_bytes());
            }
        }
    }
    bytes
}

#[suspend]
fn field(input: &mut (impl AsyncRead + Unpin)) -> io::Result<u32> {
    match input.read_u8().await? {
        0 => Ok(input.read_u8().await?.into()),
        1 => input.read_u32().await,
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

#[suspend]
fn record(input: &mut (impl AsyncRead + Unpin)) -> io::Result<u64> {
    let mut sum = 0;
    for _ in 0..input.read_u8().await? {
        sum += u64::from(field(input).suspend?);
    }
    Ok(sum)
}

#[suspend(blocking)]
fn ours(mut input: &[u8]) -> Sample {
    let (start, mut total) = (Instant::now(), 0);
    while !input.is_empty() {
        total += record(&mut input).suspend.unwrap();
    }
    Sample::since(start, RECORDS, total)
}

async fn async_field(input: &mut (impl AsyncRead + Unpin)) -> io::Result<u32> {
    match input.read_u8().await? {
        0 => Ok(input.read_u8().await?.into()),
        1 => input.read_u32().await,
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

async fn async_record(input: &mut (impl AsyncRead + Unpin)) -> io::Result<u64> {
    let mut sum = 0;
    for _ in 0..input.read_u8().await? {
        sum += u64::from(async_field(input).await?);
    }
    Ok(sum)
}

async fn theirs(mut input: &[u8]) -> Sample {
    let (start, mut total) = (Instant::now(), 0);
    while !input.is_empty() {
        total += async_record(&mut input).await.unwrap();
    }
    Sample::since(start, RECORDS, total)
}

pub fn workload() -> Workload {
    let bytes: &[u8] = encode().leak();
    Workload::new("decoder on ready bytes, per record", move || {
        ours(black_box(bytes))
    })
    .peer("tokio", move || on_tokio(theirs(black_box(bytes))))
    .target(Target::Speed(0.9))
}
