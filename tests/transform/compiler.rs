//! Behaviour of rustc that generated code relies on, and that the Reference does not promise.

use std::mem::{needs_drop, transmute_copy};
use std::ptr;

#[test]
fn a_closure_with_one_capture_has_its_layout() {
    let text = String::from("captured");
    let borrows = || text.len();
    assert_eq!(size_of_val(&borrows), size_of::<&String>());
    // SAFETY: the sizes agree, and the pointer is only compared.
    let pointer: *const String = unsafe { transmute_copy(&borrows) };
    assert!(ptr::eq(pointer, &text));

    let bytes = text.as_ptr();
    let owns = || text.into_bytes();
    assert_eq!(size_of_val(&owns), size_of::<String>());
    // SAFETY: the sizes agree, and the copy is never dropped.
    let copy: std::mem::ManuallyDrop<String> = unsafe { transmute_copy(&owns) };
    assert_eq!((copy.as_ptr(), copy.len()), (bytes, 8));
}

#[test]
fn a_closure_needs_dropping_only_if_it_owns_its_capture() {
    fn is_owner<F>(_: &F) -> bool {
        needs_drop::<F>()
    }
    let text = String::new();
    assert!(!is_owner(&|| text.len()));
    assert!(is_owner(&|| text.into_bytes()));
}

#[test]
#[allow(clippy::match_like_matches_macro)]
fn a_binding_in_a_guard_is_the_matched_place() {
    let pair = (String::new(), String::new());
    let place = &raw const pair.1;
    assert!(match pair {
        (_, second) if ptr::eq(&second, place) => true,
        _ => false,
    });
}
