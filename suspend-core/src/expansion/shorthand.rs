//! Macros for the fixed forms that expansions repeat.

/// Statements that rustc checks for their types alone.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_never_runs {
    ($($statements:tt)*) => {
        if false {
            $crate::expansion::impossible();
            $($statements)*;
        }
    };
}

/// A value of any type, in a branch that is never taken and that the borrow checker leaves out.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_never {
    () => {{
        $crate::expansion::impossible();
        $crate::expansion::any()
    }};
}

/// A value that may diverge, where no lint is to call the generated code after it unreachable.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_reachable {
    ($($value:tt)*) => {
        if true {
            $($value)*
        } else {
            $crate::expansion::never!()
        }
    };
}

/// In a shadow, a suspending call whose value is not used. As a statement of its own, it gets the
/// warning of a `#[must_use]` function.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_discarded {
    ($call:expr) => {
        if false {
            $crate::expansion::impossible();
            $call;
            $crate::expansion::any()
        } else {
            $call
        }
    };
}

/// The frame and its slots, with lifetimes that are local to the switch. In a closure, the captures and the
/// parameters get such lifetimes too: the arm that the borrow checker does not reach gives them their types.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_unbound {
    ($this:ident, $slots:ident, $layout:ident $(, $inputs:ident)?) => {(
        $this.unbound(),
        $slots.typed(|slots| $crate::expansion::Hidden { slots, ..$layout.layout }),
        $(match $inputs {
            places if true => $crate::expansion::free(places),
            places => {
                $crate::expansion::impossible();
                places
            }
        },)?
    )};
}

/// Moves or copies what a closure has been lent. A `&mut` stays in its slot, and so is reborrowed.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_taken {
    ($place:expr) => {
        $crate::expansion::typed($crate::expansion::type_of(&raw const $place), $place)
    };
}

/// Gives a macro a native copy of each variable that it names: the same name, or a value from a slot.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_copied {
    ($($name:ident = $value:expr),*; $call:expr) => {{ $(let $name = $value;)* $call }};
    ($($name:ident),*; $call:expr) => {{ $(let $name = $name;)* $call }};
}

/// Tests a pattern and moves nothing: the value is made in a guard, which leaves before its arm.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_view {
    ($place:expr, $pattern:pat $(if $guard:expr)? => $value:expr) => {
        'view: {
            match $place {
                // Outside a loop, clippy would report the `break`.
                $pattern if true $(&& $guard)? && loop {
                    break 'view $crate::expansion::Some($value)
                } => $crate::expansion::unreachable(),
                _ => $crate::expansion::None,
            }
        }
    };
}

/// Keeps what a reference points to readable as `*result`: by a copy if it can be copied.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_hold {
    ($reference:expr) => {
        match $reference {
            held => $crate::expansion::if_copy($crate::expansion::type_of(held))
                .kind_()
                .hold(held),
        }
    };
}

/// What to call `held` on, for the type in a `Held`. `locks.rs` explains it.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_if_guard {
    ($held:ident) => {{
        #[allow(warnings)]
        use $crate::expansion::OpenInteger as _;
        let answer = $crate::expansion::Held::marked(&$held, 0).wrapping_rem_euclid(1);
        $crate::expansion::Held::probe(&$held, answer)
    }};
}

/// In a shadow, a variable that lives across a suspension. Warns if it is a guard, or else leaves its
/// type in `$outer` for a later warning.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_held {
    ($variable:ident.$held:ident()) => {
        $crate::expansion::never_runs! {
            let ty = $crate::expansion::type_of(&$variable);
            let held = $crate::expansion::Held { ty };
            $crate::expansion::if_guard!(held).$held()
        }
    };
    ($variable:ident, $outer:ident) => {
        $crate::expansion::never_runs! {
            let ty = $crate::expansion::type_of(&$variable);
            #[allow(warnings)]
            let _ = $crate::expansion::Held { ty, ..$outer }
        }
    };
}

/// Starts an expansion that has no switch, which no compiler is to accept.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_editor_only {
    () => {
        #[cfg(not(rust_analyzer))]
        ::core::compile_error!("#[suspend] has taken this compiler for rust-analyzer, by its name");
    };
}

/// In a shadow, confirms that a part is not a `&mut` to which a pointer's `deref_mut` leads.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_no_reborrow {
    ($pointer:expr, $part:expr) => {
        $crate::expansion::never_runs!(
            $crate::expansion::derefs($crate::expansion::type_of(&raw const $pointer))
                .reborrow_($crate::expansion::type_of(&raw const $part))
                .is_exact_()
        )
    };
}

/// In a shadow, confirms that a name is not that of a constant or a static.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_is_variable {
    ($name:ident) => {
        $crate::expansion::never_runs!(let $name = $crate::expansion::Anchor; let _ = &$name)
    };
}

/// In a replay, moves a part once more and forgets it.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_moved_again {
    ($part:expr) => {
        $crate::expansion::forget_part($crate::expansion::type_of(&raw const $part), $part)
    };
}
