//! One reader for each kind of text. None of them picks a cause.

pub mod status;
