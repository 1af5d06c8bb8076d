//! The tests of channels and flows.

mod channels;
mod early_ends;
mod hot;
mod kotlin;
mod operators;
mod storm;
mod threads;

fn ms(count: u64) -> std::time::Duration {
    std::time::Duration::from_millis(count)
}

/// Panics without a message from the panic hook.
fn boom() {
    std::panic::resume_unwind(Box::new("boom"));
}
