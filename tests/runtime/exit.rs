//! The end of the main thread, which takes a program of its own.

use crate::compiler::{Compiler, stdout};

/// A destructor could wait for a lock that the caller of `exit` holds.
#[test]
fn ending_the_process_drops_no_suspended_locals() {
    let compiler = Compiler::new(2024);
    compiler.build(
        r#"
        use suspend_runtime::prelude::*;

        struct Local;
        impl Drop for Local {
            fn drop(&mut self) {
                println!("dropped");
            }
        }

        fn main() {
            GlobalScope.with(Dispatchers::Unconfined).launch(suspending!(|| {
                let _local = Local;
                println!("suspending");
                await_cancellation().suspend
            }));
            std::process::exit(0);
        }
        "#,
    );
    assert_eq!(stdout("exit", compiler.run(&[])), "suspending\n");
}
