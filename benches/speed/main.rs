//! Runs each workload beside its peers and prints a table. `docs/performance.md` has the method.
//!
//! Arguments select the workloads whose names contain them. `--chart=FILE` also draws the cost of a
//! resume against its depth.

mod branches;
mod bridge;
mod calls;
mod channels;
mod chart;
mod context;
mod evaluator;
mod flows;
mod generators;
mod harness;
mod memory;
mod peers;
mod report;
mod stepped;
mod tasks;
mod threads;
mod waits;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    memory::serve_if_child();
    stepped::serve_if_child();
    let groups = [
        calls::workloads(),
        evaluator::workloads(),
        generators::workloads(),
        stepped::workloads(),
        tasks::workloads(),
        threads::workloads(),
        waits::workloads(),
        branches::workloads(),
        bridge::workloads(),
        channels::workloads(),
        flows::workloads(),
        context::workloads(),
        memory::workloads(),
    ];
    let results = report::print_table(groups.into_iter().flatten());
    let options: Vec<_> = std::env::args().collect();
    if let Some(file) = options.iter().find_map(|it| it.strip_prefix("--chart=")) {
        // Cargo runs a benchmark in its own package, but the user is at the root.
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        std::fs::write(root.join(file), chart::resume_against_depth(&results)).unwrap();
    }
}
