//! The part of a line that may be shown. Configs hold environment values, and one line can be a whole file.

use std::ops::Range;

use super::{Files, Spot};
use crate::redact;

const LONGEST: usize = 160;

pub struct Excerpt {
    pub line: u64,
    pub text: String,
    /// The spot within `text`.
    pub marked: Range<usize>,
}

impl Files {
    /// The spot's first line.
    pub fn excerpt(&self, spot: Spot) -> Excerpt {
        let file = &self.0[spot.file];
        let at = file.text.floor_char_boundary(spot.start);
        let (start, line) = file.line_at(at);
        let end = file.text[at..].find(['\n', '\r']).map_or(file.text.len(), |length| at + length);
        let stop = file.text.floor_char_boundary(spot.end.clamp(at, end).min(at + LONGEST));
        let (before, marked, after) = (&file.text[start..at], &file.text[at..stop], &file.text[stop..end]);
        // An empty spot is a syntax error's or an insertion's, and could be anywhere.
        let is_bare = before.trim_matches([' ', '-']).is_empty() && after.trim().is_empty();
        let (before, after) =
            match is_bare || (!marked.is_empty() && is_harmless(before, after, &file.text[start..end])) {
                true => (before, after),
                false if before.trim_matches([' ', '-']).is_empty() => (before, " ..."),
                false => ("... ", if after.trim().is_empty() { "" } else { " ..." }),
            };
        Excerpt { line, text: format!("{before}{marked}{after}"), marked: before.len()..before.len() + marked.len() }
    }
}

fn is_harmless(before: &str, after: &str, line: &str) -> bool {
    let closes_earlier_map = before.matches('}').count() > before.matches('{').count();
    let may_hold_values =
        [before, after].iter().any(|part| ["env", "value", "\\n", "\\ "].iter().any(|sign| part.contains(sign)));
    line.len() <= LONGEST
        && !closes_earlier_map
        && !may_hold_values
        && !line.ends_with('\\')
        && redact::command_line(line) == line
}
