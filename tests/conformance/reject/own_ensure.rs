//! An imported `ensure!` that may skip its condition is not anyhow's.
//! error: E0381

use suspend_runtime::{suspend, yield_now};

mod checks {
    macro_rules! ensure {
        ($condition:expr, $($message:tt)*) => {
            if cfg!(test) && !$condition {
                return Err(format!($($message)*));
            }
        };
    }
    pub(crate) use ensure;
}
use checks::ensure;

#[suspend]
fn check() -> Result<(), String> {
    ensure!(yield_now().suspend == (), "unequal");
    Ok(())
}

fn main() {}
