//! What a reading of a script starts from, and what comes of it.

use std::collections::BTreeMap;

use super::folder::Folder;
use super::word::Word;
use crate::limits::Limit;

/// What a shell is given to run.
#[derive(Clone)]
pub enum Source {
    /// A file's text, whose arguments are not known.
    Script(String),
    /// One command that is split into words already. A single word is a whole command line.
    Words(Vec<Word>),
}

/// What a script finds when it starts.
#[derive(Clone, Default)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
    /// Variables whose names start with this may be set besides, so their defaults do not hold.
    pub hidden_prefix: Option<&'static str>,
    /// The folder from which other scripts are read. With `None`, no file is opened.
    pub folder: Option<Folder>,
}

/// One program that a script starts.
pub struct Call {
    pub words: Vec<Word>,
    /// The values that the watched variables have at that point.
    pub variables: BTreeMap<String, String>,
    /// It is not in a branch that may be skipped.
    pub is_certain: bool,
}

/// Why a script could not be read.
#[derive(Debug, PartialEq, Eq)]
pub enum ShellError {
    Syntax { line: u64 },
    TooMuch(Limit),
}
