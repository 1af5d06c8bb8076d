//! The size of a small program beside the same on tokio. With the feature `kv` it is that of the
//! server, whose sockets are tokio's on both sides.

mod stripped;

#[cfg(not(feature = "kv"))]
fn main() {
    let ours = env!("CARGO_BIN_EXE_small_on_suspend");
    let theirs = env!("CARGO_BIN_EXE_small_on_tokio");
    let output = |binary| std::process::Command::new(binary).output().unwrap();
    assert_eq!(output(ours), output(theirs));
    stripped::print_table("tasks and timers on a pool", ours.as_ref(), theirs.as_ref());
}

#[cfg(feature = "kv")]
fn main() {
    let ours = env!("CARGO_BIN_EXE_kv_on_suspend");
    let theirs = env!("CARGO_BIN_EXE_kv_on_tokio");
    stripped::print_table("key-value server", ours.as_ref(), theirs.as_ref());
}
