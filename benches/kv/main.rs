//! Runs `redis-benchmark -t set,get` against `examples/kv_server` and against the same server on
//! tokio, on loopback. It needs Linux, and `redis-benchmark` on the path.
//!
//! The argument, if any, is the number of rounds.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

const SERVERS: [&str; 2] = [
    env!("CARGO_BIN_EXE_kv_on_suspend"),
    env!("CARGO_BIN_EXE_kv_on_tokio"),
];
const CLIENTS: [u32; 2] = [50, 1_000];
const COMMANDS: [&str; 2] = ["set", "get"];
/// For each command, in each round.
const REQUESTS: u32 = 100_000;

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    port: String,
}

impl Server {
    fn start(program: &str) -> Self {
        let mut command = Command::new(program);
        let mut process = command.arg("0").stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let mut greeting = String::new();
        output.read_line(&mut greeting).unwrap();
        let port = greeting.trim().rsplit(':').next().unwrap().to_owned();
        Self {
            process,
            output,
            port,
        }
    }

    /// Requests per second, over all the commands.
    fn throughput(&self, clients: u32) -> f64 {
        let run = Command::new("redis-benchmark")
            .args(["-h", "127.0.0.1", "-p", &self.port, "--csv"])
            .args(["-t", &COMMANDS.join(",")])
            .args(["-c", &clients.to_string(), "-n", &REQUESTS.to_string()])
            .output()
            .expect("cannot run `redis-benchmark`");
        assert!(run.status.success(), "{run:?}");
        let rate = |row: &str| row.split(',').nth(1)?.trim_matches('"').parse().ok();
        let table = String::from_utf8(run.stdout).unwrap();
        let rates: Vec<f64> = table.lines().filter_map(rate).collect();
        assert_eq!(rates.len(), COMMANDS.len(), "{table}");
        rates.len() as f64 / rates.iter().map(|rate| rate.recip()).sum::<f64>()
    }

    /// How long its threads have run, in the kernel too.
    fn cpu_time(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let time_of = |thread: fs::DirEntry| {
            let figures = fs::read_to_string(thread.path().join("schedstat")).unwrap();
            Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
        };
        threads.flatten().map(time_of).sum()
    }

    /// Checks that an interrupt ends it cleanly, and that it has stored what it was sent.
    fn interrupt(mut self) {
        let kill = format!("kill -INT {}", self.process.id());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        let mut farewell = String::new();
        self.output.read_to_string(&mut farewell).unwrap();
        assert_eq!(farewell, "stopped with 1 key(s)\n");
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Requests per second, and microseconds of the server's CPU time for each.
fn measure(program: &str, clients: u32) -> [f64; 2] {
    let server = Server::start(program);
    let throughput = server.throughput(clients);
    let cpu = server.cpu_time().as_secs_f64() * 1e6 / f64::from(REQUESTS);
    server.interrupt();
    [throughput, cpu / COMMANDS.len() as f64]
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn main() {
    let rounds = std::env::args().find_map(|argument| argument.parse().ok());
    println!("| Clients | Measure | suspend | tokio | suspend / tokio | Rounds above 1 |");
    println!("|--:|---|--:|--:|--:|--:|");
    for clients in CLIENTS {
        let round = |_| SERVERS.map(|program| measure(program, clients));
        let rounds = Vec::from_iter((0..rounds.unwrap_or(15)).map(round));
        let measures = [("requests per second", 0), ("µs of CPU per request", 2)];
        for (index, (measure, digits)) in measures.into_iter().enumerate() {
            let [ours, theirs] = [0, 1].map(|side| median(rounds.iter().map(|it| it[side][index])));
            let ratios = rounds.iter().map(|it| it[0][index] / it[1][index]);
            let above = ratios.clone().filter(|&ratio| ratio > 1.0).count();
            let (ratio, all) = (median(ratios), rounds.len());
            println!(
                "| {clients} | {measure} | {ours:.digits$} | {theirs:.digits$} | {ratio:.2} | {above} of {all} |"
            );
        }
    }
}
