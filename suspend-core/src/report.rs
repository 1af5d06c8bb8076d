//! The one way in which the library prints.

use alloc::string::ToString;
use alloc::sync::Arc;
use core::fmt::Arguments;

use spin::mutex::SpinMutex;

use crate::unwind::contain;

type Hook = Arc<dyn Fn(&str) + Send + Sync>;

static HOOK: SpinMutex<Option<Hook>> = SpinMutex::new(None);

/// Sends everything that the library would print to `hook`, in place of stderr or an earlier hook.
///
/// A message tells of something that has nowhere else to go, such as a panic without a parent or a handler,
/// or a cleanup that could not finish. The hook may be called on any thread, even one that is ending. Without
/// the feature `std` and without a hook, messages are dropped.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let (sender, messages) = std::sync::mpsc::channel();
/// suspend_runtime::set_report_hook(move |message| _ = sender.send(message.to_owned()));
/// GlobalScope.launch(|| panic!("out of paper"));
/// assert!(messages.recv().unwrap().contains("out of paper"));
/// ```
pub fn set_report_hook(hook: impl Fn(&str) + Send + Sync + 'static) {
    let hook = Arc::new(hook);
    let _earlier = HOOK.lock().replace(hook);
}

/// Gives `message` to the hook. It never unwinds.
#[cold]
pub fn report(message: Arguments<'_>) {
    contain(|| {
        let (message, hook) = (message.to_string(), HOOK.lock().clone());
        match hook {
            Some(hook) => hook(&message),
            // A test harness captures only `eprintln!`, which panics if stderr is closed or full.
            #[cfg(all(feature = "std", panic = "unwind"))]
            None => std::eprintln!("{message}"),
            #[cfg(all(feature = "std", not(panic = "unwind")))]
            None => {
                _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{message}\n"))
            }
            #[cfg(not(feature = "std"))]
            None => {}
        }
    });
}

/// Ends the program, where going on or unwinding would be unsound.
#[cold]
pub fn abort(reason: &str) -> ! {
    report(format_args!("{reason}; aborting"));
    #[cfg(feature = "std")]
    std::process::abort();
    #[cfg(not(feature = "std"))]
    loop {
        // Without `std`, `contain` aborts if the panic handler unwinds.
        contain(|| panic!("{reason}"));
    }
}
