//! The normaliser's guesses, which a test can make wrong on purpose.

/// With the feature `random-guesses` and a seed in `SUSPEND_GUESS_SEED`, some guesses are reversed.
/// The program may then be refused or mean something else, but it has no undefined behaviour.
pub struct Guesses {
    #[cfg(feature = "random-guesses")]
    random: Option<fastrand::Rng>,
}

impl Guesses {
    /// `salt` tells one body from another.
    #[cfg(feature = "random-guesses")]
    pub fn new(salt: usize) -> Self {
        let seed = std::env::var("SUSPEND_GUESS_SEED").ok();
        let seed = seed.and_then(|seed| seed.parse::<u64>().ok());
        let random = seed.map(|seed| fastrand::Rng::with_seed(seed << 32 ^ salt as u64));
        Self { random }
    }

    #[cfg(not(feature = "random-guesses"))]
    pub fn new(_salt: usize) -> Self {
        Self {}
    }

    pub fn that(&mut self, believed: bool) -> bool {
        #[cfg(feature = "random-guesses")]
        if let Some(random) = &mut self.random {
            // Few enough that some functions still compile.
            return believed ^ (random.u8(..24) == 0);
        }
        believed
    }
}
