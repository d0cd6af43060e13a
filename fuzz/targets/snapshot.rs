//! Snapshot files, which can state what no cluster would.
#![no_main]

use rayfit_formats::snapshot_file;

rayfit_fuzz::target!(|bytes| snapshot_file::read(bytes).map(|snapshot| rayfit_fuzz::explain(&snapshot)));
