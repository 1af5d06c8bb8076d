//! The table, as Markdown.

use crate::harness::{Measured, Method, Target, Workload};

pub const IS_TUNED: bool = cfg!(feature = "mimalloc");

/// Measures the workloads whose names contain one of the program's arguments, or all if it has none.
pub fn print_table(workloads: impl IntoIterator<Item = Workload>) -> Vec<Measured> {
    let arguments = std::env::args().skip(1);
    let words: Vec<_> = arguments.filter(|it| !it.starts_with("--")).collect();
    print_header();
    workloads
        .into_iter()
        .filter(|it| words.is_empty() || words.iter().any(|word| it.name.contains(word)))
        .map(Workload::measure)
        .inspect(print_row)
        .collect()
}

fn print_header() {
    let allocator = if IS_TUNED { "mimalloc" } else { "the system's" };
    println!("Allocator: {allocator}. A ratio above 1 is in favour of suspend.\n");
    println!("| Workload | suspend | Best peer | Its cost | Ratio | Target |");
    println!("|---|--:|---|--:|--:|---|");
}

fn print_row(row: &Measured) {
    let format = |cost: f64| match row.method {
        Method::Once => format!("{cost:.0} B"),
        _ if cost < 10.0 => format!("{cost:.2} ns"),
        _ if cost < 100.0 => format!("{cost:.1} ns"),
        _ if cost < 1000.0 => format!("{cost:.0} ns"),
        _ => format!("{:.1} µs", cost / 1000.0),
    };
    let ours = row.costs[0].1;
    let Some((peer, theirs)) = row.best_peer() else {
        return println!("| {} | {} | | | | |", row.name, format(ours));
    };
    let ratio = theirs / ours;
    let verdict = |met| if met { "met" } else { "missed" };
    let target = match row.target {
        Target::None => String::new(),
        Target::Speed(least) => format!("{least}: {}", verdict(ratio >= least)),
        Target::Time(most) => format!("{:.2}: {}", 1.0 / most, verdict(ours <= theirs * most)),
        Target::Bytes(most) => format!("{most} B: {}", verdict(ours <= most)),
    };
    let (name, ours, theirs) = (&row.name, format(ours), format(theirs));
    println!("| {name} | {ours} | {peer} | {theirs} | {ratio:.2} | {target} |");
}
