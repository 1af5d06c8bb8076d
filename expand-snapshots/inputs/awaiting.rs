//! `.await` pins its future in the frame.

use suspend_runtime::prelude::*;

#[suspend]
fn plus_one(future: impl Future<Output = u32>) -> u32 {
    future.await + 1
}
