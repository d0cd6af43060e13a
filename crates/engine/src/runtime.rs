//! Runs the engine's futures on the calling thread.

use std::io;

/// A thread that solves gets as much stack as the main thread has, on which the other commands solve the same snapshots.
pub const STACK_SIZE: usize = 8 << 20;

/// Runs a future to its end on a runtime of its own. It fails only if the runtime cannot be made.
pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A name look-up that outlived its deadline must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}
