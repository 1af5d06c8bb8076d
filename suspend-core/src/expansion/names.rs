//! Has rustc confirm that a name still means a local, after code in which the macro cannot see what is declared.
//!
//! The switch reaches a slot without its name. If the name meant something else in the shadow, rustc would check
//! another use than the one that runs. The names of the two types are what its errors show.

/// The value of a stand-in for a local. It has another hygiene than the local, so only an item can hide it.
#[derive(Clone, Copy)]
pub struct LocalThatNoImportOrItemMayHide;

/// Has the size of a closure that borrows one variable.
pub struct LocalThatNoMacroMayDeclareAgain(pub usize);

/// `declare` before a block and `find` inside it confirm that no item or import of the block has one of the names.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_stand_ins {
    (declare $($name:ident)*) => {
        $(let $name = $crate::expansion::LocalThatNoImportOrItemMayHide;)*
    };
    (find $($name:ident)*) => {
        $(let _: $crate::expansion::LocalThatNoImportOrItemMayHide = $name;)*
    };
}

/// Runs the statement, and confirms that each name means the same variable before and after it.
///
/// A macro keeps the meaning that a name has at its definition. A closure that borrows both meanings is thus one
/// pointer only if they agree, and rustc compares the sizes in a `transmute`.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_redeclares_none {
    (($($name:ident)*) $($statement:tt)*) => {
        macro_rules! __suspend_earlier {
            $(($name) => { $name };)*
        }
        $($statement)*
        // SAFETY: this never runs.
        $crate::expansion::never_runs!($(let _: $crate::expansion::LocalThatNoMacroMayDeclareAgain = unsafe {
            ::core::mem::transmute(|| { let _ = (&$name, &__suspend_earlier!($name)); })
        });*);
    };
}
