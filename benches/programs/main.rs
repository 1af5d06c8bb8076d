//! Runs whole programs, each written with suspend and with `async`, and prints a table.
//! `docs/performance.md` has the method.
//!
//! Arguments select the programs whose names contain them.

#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../speed/harness.rs"]
mod harness;
#[path = "../speed/peers.rs"]
mod peers;
#[path = "../speed/report.rs"]
mod report;

mod actors;
mod cache;
mod clients;
mod crawler;
mod decoder;
mod fan_out;
mod interpreter;
mod layers;
mod logs;
mod memory;
mod sequences;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    memory::serve_if_child();
    let with_targets = [
        layers::workload(),
        decoder::workload(),
        interpreter::workload(),
        fan_out::workload(),
        cache::workload(),
        sequences::workload(),
        memory::workload(),
    ];
    // The library is not tuned to these, so they show whether the gains of the others carry over.
    let controls = [crawler::workloads(), logs::workloads(), actors::workloads()];
    report::print_table(
        with_targets
            .into_iter()
            .chain(controls.into_iter().flatten()),
    );
}
