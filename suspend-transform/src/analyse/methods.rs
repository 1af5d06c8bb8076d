//! What the name of a method suggests. A wrong suggestion is a compile error.

use crate::model::*;
use crate::tokens::name_of;

/// Whether the method has one of the `names`. A name that ends in `*` is a prefix.
pub fn is_like(method: &Method, names: &str) -> bool {
    let name = name_of(&method.name);
    let fits = |it: &str| {
        it.strip_suffix('*')
            .map_or(it == name, |it| name.starts_with(it))
    };
    names.split(' ').any(fits)
}

/// The method borrows its receiver, and its result does not.
pub fn only_reads(method: &Method) -> bool {
    let names = "clone contains contains_key ends_with is_empty is_err is_none is_ok is_some len \
                 starts_with to_owned to_string to_vec";
    is_like(method, names)
}

/// A known method of numbers, `bool` or `char`. Any other method may keep the address of its receiver.
pub fn is_of_scalar(method: &Method) -> bool {
    let names = "abs* cast_* ceil checked_* clamp cmp cos count_* div_* eq exp floor ilog* into is_* \
                 isqrt leading_* len_* ln log* max midpoint min mul_add ne next_* overflowing_* partial_cmp \
                 pow* rem_* rotate_* round saturating_* signum sin sqrt swap_bytes then* to_* total_cmp \
                 trailing_* trunc try_into unsigned_abs wrapping_*";
    is_like(method, names)
}

/// The method nearly always borrows its receiver.
pub fn borrows(method: &Method) -> bool {
    only_reads(method) || is_like(method, "as_* borrow borrow_mut iter iter_mut lock")
}

/// The method borrows its receiver, unless the receiver is a builder.
pub fn likely_borrows(method: &Method) -> bool {
    let names = "advance clear copy_* drain entry get get_mut read* reserve split_off split_to";
    borrows(method) || changes(method) || is_like(method, names)
}

/// The method changes its receiver, or else consumes it.
pub fn changes(method: &Method) -> bool {
    let names = "append extend extend_* insert push push_* put* remove replace resize retain set \
                 set_* truncate write*";
    is_like(method, names)
}

/// The method borrows its receiver, and takes a closure.
pub fn borrows_with_closure(method: &Method) -> bool {
    let names = "all any binary_search* dedup* find find_map get_or* partition_point position \
                 resize* retain* rfind rposition rsplit* sort* split* strip_* trim* try_fold \
                 try_for_each with with_borrow*";
    likely_borrows(method) || is_like(method, names)
}

/// The method takes its receiver by value.
pub fn consumes(method: &Method) -> bool {
    let names = "and and_then call_once chain cloned collect copied count enumerate err expect expect_* \
                 filter filter_map flat_map flatten fold for_each inspect inspect_err into into_* \
                 is_err_and is_none_or is_ok_and is_some_and map* max max_by* min min_by* ok \
                 ok_or* or or_else peekable product reduce rev scan skip skip_while sum \
                 take_while then transpose try_into unwrap* zip";
    let of_flows = "catch catch_suspending collect_latest collect_suspending combine \
                    filter_suspending flat_map_* fold_suspending on_completion* on_each* on_start* \
                    retry retry_suspending scan_suspending take_while_suspending transform";
    is_like(method, names) || is_like(method, of_flows)
}

/// The method takes its receiver, a variable, by value whatever the type of the variable is.
pub fn always_consumes(method: &Method, class: Class, may_be_mutable: bool) -> bool {
    // A parser or a mock has an `expect` that takes `&mut self`.
    is_like(method, "call_once into into_* try_into unwrap unwrap_*")
        || !may_be_mutable && is_like(method, "expect expect_err")
        || class == Class::Spawned && is_like(method, "try_wait wait")
}
