//! All that differs between operating systems. Both modules offer the same items.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod this;

pub(crate) use this::{copy_owner, guard, may_listen, runnable_times, temp_dir};
pub use this::{exit_code, outlive_file_limit, relay_signals, termination};
