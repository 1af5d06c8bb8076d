//! Runs the code blocks of the manual as doctests. `tests/manual.rs` checks that no page is missing.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    architecture: "architecture.md",
    async_: "async.md",
    debugging: "debugging.md",
    expansion: "expansion.md",
    flow: "flow.md",
    fuzzing: "fuzzing.md",
    guide: "guide.md",
    kotlin: "kotlin.md",
    performance: "performance.md",
    platforms: "platforms.md",
    readme: "../README.md",
    safety: "safety.md",
    stepping: "stepping.md",
}
