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
    let (options, filters): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|argument| argument.starts_with("--"));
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
    report::print_header();
    let mut results = Vec::new();
    for workload in groups.into_iter().flatten() {
        if filters.is_empty() || filters.iter().any(|word| workload.name.contains(word)) {
            let measured = workload.measure();
            report::print_row(&measured);
            results.push(measured);
        }
    }
    if let Some(file) = options.iter().find_map(|it| it.strip_prefix("--chart=")) {
        // Cargo runs a benchmark in its own package, but the user is at the root.
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        std::fs::write(root.join(file), chart::resume_against_depth(&results)).unwrap();
    }
}
