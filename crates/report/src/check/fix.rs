//! A fix as a check's report shows it.

use std::collections::BTreeSet;

use rayfit_core::finding::ConfigChange;
use rayfit_core::model::Edit;
use rayfit_formats::config::Files;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckFix")]
pub struct Fix {
    /// `edit`, `rewrite`, `resize` or `advice`.
    pub(super) kind: &'static str,
    pub summary: String,
    /// `--fix` makes it.
    pub(super) automatic: bool,
    pub edits: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    /// For `resize`: the words to add at the end of the framework's command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) settings: Option<Vec<String>>,
    /// The settings as one line, where the summary does not hold them.
    #[serde(skip)]
    pub settings_line: Option<String>,
    /// For `edit`: what the edits do.
    #[serde(skip)]
    pub(crate) change: Option<ConfigChange>,
}

/// One line, or as much of it as may be shown, before and after.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckChange")]
pub struct Change {
    pub file: String,
    pub line: u64,
    /// Null where a line is added.
    pub before: Option<String>,
    pub after: String,
}

impl Fix {
    /// Makes a fix that the user must carry out.
    pub(crate) fn advice(summary: impl Into<String>, command: Option<String>) -> Self {
        Self {
            kind: "advice",
            summary: summary.into(),
            automatic: false,
            edits: Vec::new(),
            command,
            python: None,
            settings: None,
            settings_line: None,
            change: None,
        }
    }

    /// Makes a fix of a request in Python.
    pub(super) fn rewrite(summary: impl Into<String>, python: Option<String>) -> Self {
        Self { kind: "rewrite", python, ..Self::advice(summary, None) }
    }

    /// Makes a fix that shows each edited line.
    pub(super) fn edit(files: &Files, summary: String, edits: &[Edit], automatic: bool) -> Self {
        let distinct: BTreeSet<&Edit> = edits.iter().collect();
        let edits = distinct.into_iter().map(|edit| Change::new(files, edit)).collect();
        Self { kind: "edit", automatic, edits, ..Self::advice(summary, None) }
    }
}

impl Change {
    fn new(files: &Files, edit: &Edit) -> Self {
        let excerpt = files.excerpt(edit.spot);
        let (lead, rest) = (&excerpt.text[..excerpt.marked.start], &excerpt.text[excerpt.marked.end..]);
        let (before, after) = match edit.text.strip_suffix('\n') {
            // A new line is indented like the one that it goes before, without that one's dash.
            Some(line) => (None, format!("{}{line}", lead.replace('-', " "))),
            None => (Some(excerpt.text.clone()), format!("{lead}{}{rest}", edit.text)),
        };
        Self { file: files.0[edit.spot.file].name.clone(), line: excerpt.line, before, after }
    }
}
