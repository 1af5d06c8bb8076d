//! How long rustc takes for 500 suspending functions, and for the same as `async fn`, and how
//! large the optimised programs are.

#[path = "size/stripped.rs"]
mod stripped;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const FUNCTIONS: usize = 500;
/// How many of them one caller calls. Without callers, rustc would generate no code.
const GROUP: usize = 10;
const ROUNDS: usize = 2;
const TARGET: f64 = 2.0;

/// The words in which the two programs differ.
struct Dialect {
    name: &'static str,
    prelude: &'static str,
    function: &'static str,
    marker: &'static str,
}

const SUSPEND: Dialect = Dialect {
    name: "with_suspend",
    prelude: "use suspend_runtime::prelude::*;
        macro_rules! run { ($call:expr) => { run_blocking(suspending!(|| $call.suspend)) } }",
    function: "#[suspend] fn",
    marker: ".suspend",
};

const ASYNC: Dialect = Dialect {
    name: "with_async",
    prelude: "use std::task::{Context, Poll, Waker};
        fn yield_now() -> impl Future<Output = ()> {
            let mut first = true;
            std::future::poll_fn(move |_| {
                if std::mem::take(&mut first) { Poll::Pending } else { Poll::Ready(()) }
            })
        }
        fn block_on(future: impl Future<Output = u64>) -> u64 {
            let (mut future, mut context) = (std::pin::pin!(future), Context::from_waker(Waker::noop()));
            loop {
                if let Poll::Ready(value) = future.as_mut().poll(&mut context) { return value }
            }
        }
        macro_rules! run { ($call:expr) => { block_on($call) } }",
    function: "async fn",
    marker: ".await",
};

impl Dialect {
    fn program(&self) -> String {
        let (function, marker) = (self.function, self.marker);
        let mut source = format!(
            "{}\n{function} leaf(x: u64) -> u64 {{ if x == 7 {{ yield_now(){marker}; }} x }}\n",
            self.prelude
        );
        for index in 0..FUNCTIONS {
            source += &format!(
                "{function} f{index}(name: &str, n: u64) -> u64 {{
                    let mut total = {index};
                    let text = format!(\"{{name}}{{n}}\");
                    total += leaf(n){marker};
                    for j in 0..n {{
                        if j % 3 == 0 {{ total += leaf(j){marker}; }}
                    }}
                    total + leaf(text.len() as u64){marker}
                }}\n"
            );
        }
        let mut main = String::new();
        for first in (0..FUNCTIONS).step_by(GROUP) {
            let calls: String = (first..first + GROUP)
                .map(|index| format!("total += f{index}(\"a\", n){marker};"))
                .collect();
            source += &format!(
                "{function} g{first}(n: u64) -> u64 {{ let mut total = 0; {calls} total }}\n"
            );
            main += &format!("println!(\"{{}}\", run!(g{first}(n)));\n");
        }
        source + &format!("fn main() {{ let n = 6 + std::env::args().count() as u64; {main} }}")
    }

    /// Returns the seconds that rustc took, and what the program prints.
    fn build(&self, folder: &Path, runtime: &Path, flag: &str) -> (f64, Vec<u8>) {
        let source = folder.join(self.name).with_extension("rs");
        fs::write(&source, self.program()).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", flag]).arg(source);
        rustc.arg("--out-dir").arg(folder).arg("-L").arg(folder);
        rustc.arg(format!("--extern=suspend_runtime={}", runtime.display()));
        let start = Instant::now();
        assert!(rustc.status().unwrap().success());
        let seconds = start.elapsed().as_secs_f64();
        let output = Command::new(folder.join(self.name)).output().unwrap();
        assert!(output.status.success());
        (seconds, output.stdout)
    }
}

fn main() {
    let mut filters = std::env::args().skip(1).filter(|word| word != "--bench");
    if filters.next().is_some_and(|word| !"build".contains(&word)) {
        return;
    }
    println!("| Build of {FUNCTIONS} functions | suspend | `async fn` | Time | Target |");
    println!("|---|--:|--:|--:|---|");
    for (profile, flag) in [("debug", "-Cdebuginfo=2"), ("release", "-Copt-level=3")] {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let folder = folder.path();
        // The macro is left unoptimised, as cargo builds it by default.
        let runtime = suspend_fuzz::build_runtime(folder, profile == "release", false).unwrap();
        let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            let (our_time, our_output) = SUSPEND.build(folder, &runtime, flag);
            let (their_time, their_output) = ASYNC.build(folder, &runtime, flag);
            assert_eq!(our_output, their_output);
            (ours, theirs) = (ours.min(our_time), theirs.min(their_time));
        }
        let ratio = ours / theirs;
        let verdict = if ratio <= TARGET { "met" } else { "missed" };
        println!(
            "| {profile} | {ours:.1} s | {theirs:.1} s | {ratio:.2}x | {TARGET}x: {verdict} |"
        );
        if profile == "release" {
            let [ours, theirs] = [SUSPEND, ASYNC].map(|dialect| folder.join(dialect.name));
            println!();
            stripped::print_table(&format!("{FUNCTIONS} functions"), &ours, &theirs);
        }
    }
}
