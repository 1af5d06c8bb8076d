//! Takes short samples of each side in turn, so that all of them meet the same noise.

use std::time::{Duration, Instant};

/// A workload is sampled for this long, and at least `MIN_ROUNDS` times.
const BUDGET: Duration = Duration::from_millis(700);
const MIN_ROUNDS: usize = 11;
/// The pause before a sample across threads. Without it, the kernel often finds a core busy with the last
/// side's threads, and puts both of the next side's on the other.
const SETTLING: Duration = Duration::from_millis(5);

/// One run of one side.
pub struct Sample {
    /// Nanoseconds or bytes for each operation.
    pub cost: f64,
    /// What it computed. All sides have to agree.
    pub result: u64,
}

impl Sample {
    pub fn of(time: Duration, operations: u64, result: u64) -> Self {
        let cost = time.as_nanos() as f64 / operations as f64;
        Self { cost, result }
    }

    pub fn since(start: Instant, operations: u64, result: u64) -> Self {
        Self::of(start.elapsed(), operations, result)
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    /// At least this many times as fast as the best peer.
    Speed(f64),
    /// At most this many times its time.
    Time(f64),
    /// At most this many bytes.
    Bytes(f64),
}

/// How the samples become one figure.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// The first decile. On one thread, noise only ever adds time.
    Decile,
    /// The median. Across threads, a sample can also be lucky.
    Median,
    /// A single sample, of memory.
    Once,
}

type Side = (&'static str, Box<dyn FnMut() -> Sample>);

pub struct Workload {
    pub name: String,
    target: Target,
    method: Method,
    /// Ours comes first.
    sides: Vec<Side>,
    peers: usize,
}

pub struct Measured {
    pub name: String,
    pub target: Target,
    pub method: Method,
    /// The cost on each side. Ours comes first.
    pub costs: Vec<(&'static str, f64)>,
    peers: usize,
}

impl Measured {
    pub fn best_peer(&self) -> Option<(&'static str, f64)> {
        let peers = self.costs[1..=self.peers].iter().copied();
        peers.min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

impl Workload {
    pub fn new(name: impl Into<String>, ours: impl FnMut() -> Sample + 'static) -> Self {
        Self {
            name: name.into(),
            target: Target::None,
            method: Method::Decile,
            sides: vec![("suspend", Box::new(ours))],
            peers: 0,
        }
    }

    pub fn peer(mut self, name: &'static str, run: impl FnMut() -> Sample + 'static) -> Self {
        self.peers += 1;
        self.sides.insert(self.peers, (name, Box::new(run)));
        self
    }

    /// A side for the chart, which the target does not count.
    pub fn charted(mut self, name: &'static str, run: impl FnMut() -> Sample + 'static) -> Self {
        self.sides.push((name, Box::new(run)));
        self
    }

    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    pub fn measure(mut self) -> Measured {
        let mut samples = vec![Vec::new(); self.sides.len()];
        let (start, mut expected) = (Instant::now(), None);
        for round in 1.. {
            for ((side, run), samples) in self.sides.iter_mut().zip(&mut samples) {
                if self.method == Method::Median {
                    std::thread::sleep(SETTLING);
                }
                let Sample { cost, result } = run();
                let expected = *expected.get_or_insert(result);
                assert_eq!(result, expected, "{}: {side} disagrees", self.name);
                samples.push(cost);
            }
            if self.method == Method::Once || round >= MIN_ROUNDS && start.elapsed() >= BUDGET {
                break;
            }
        }
        let part = if self.method == Method::Median { 2 } else { 10 };
        let figure = |mut samples: Vec<f64>| {
            samples.sort_by(f64::total_cmp);
            samples[samples.len() / part]
        };
        let sides = self.sides.iter().map(|(name, _)| *name);
        Measured {
            costs: sides.zip(samples.into_iter().map(figure)).collect(),
            name: self.name,
            target: self.target,
            method: self.method,
            peers: self.peers,
        }
    }
}
