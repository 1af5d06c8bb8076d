//! `?`, `let else` and `return`.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn number(id: Option<u32>) -> Result<u32, std::num::ParseIntError> {
    let Some(id) = id else { return Ok(0) };
    let number = fetch(id).suspend.parse()?;
    pause().suspend;
    Ok(number)
}
