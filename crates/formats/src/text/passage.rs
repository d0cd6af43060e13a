//! A stretch of input with its white space taken out, so that wrapping, padding and lost indentation
//! cannot change what it says. Where the white space was is kept on the side.

use std::ops::Range;

use rayfit_core::model::Location;
use regex::{Captures, Regex};

use super::clean;

pub struct Passage<'a> {
    file: &'a str,
    pub text: String,
    /// Where each word starts in `text`.
    words: Vec<usize>,
    lines: Vec<Line>,
}

struct Line {
    start: usize,
    number: u64,
    /// In characters, before cleaning.
    width: usize,
}

/// A line shorter than this was not cut by a terminal.
const NARROWEST_WRAP: usize = 20;

impl<'a> Passage<'a> {
    pub fn new(file: &'a str) -> Self {
        Self { file, text: String::new(), words: Vec::new(), lines: Vec::new() }
    }

    pub fn push(&mut self, number: u64, raw: &str) {
        let start = self.text.len();
        let cleaned = clean::line(raw);
        for word in cleaned.split_ascii_whitespace() {
            self.words.push(self.text.len());
            self.text.push_str(word);
        }
        if self.text.len() > start {
            self.lines.push(Line { start, number, width: cleaned.chars().count() });
        }
    }

    fn line_at(&self, at: usize) -> usize {
        self.lines.partition_point(|line| line.start <= at).saturating_sub(1)
    }

    pub fn location(&self, at: usize) -> Location {
        Location { file: self.file.to_owned(), line: self.lines.get(self.line_at(at)).map_or(1, |line| line.number) }
    }

    pub fn line_end(&self, at: usize) -> usize {
        self.lines.get(self.line_at(at) + 1).map_or(self.text.len(), |line| line.start)
    }

    pub fn starts_word(&self, at: usize) -> bool {
        self.words.binary_search(&at).is_ok()
    }

    /// The words in a range, the first and the last cut to it.
    pub fn words(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let later = self.words[self.words.partition_point(|&start| start <= range.start)..].iter().copied();
        let ends = later.take_while(move |&start| start < range.end).chain([range.end]);
        ends.scan(range.start, |start, end| Some(std::mem::replace(start, end)..end)).filter(|word| !word.is_empty())
    }

    /// A range with its spaces back.
    pub fn spaced(&self, range: Range<usize>) -> String {
        self.words(range).map(|word| &self.text[word]).collect::<Vec<_>>().join(" ")
    }

    /// The first word of a range, with its other half if the range holds nothing else and a wrap may have cut it.
    pub fn name(&self, range: Range<usize>) -> &str {
        let words: Vec<_> = self.words(range.clone()).take(3).collect();
        match &words[..] {
            [first, _] if self.is_cut_at(first.end) => &self.text[range],
            [first, ..] => &self.text[first.clone()],
            [] => "",
        }
    }

    /// Whether a line ends here that is as wide as any near it.
    fn is_cut_at(&self, at: usize) -> bool {
        let line = self.line_at(at - 1);
        let near = &self.lines[line.saturating_sub(8)..self.lines.len().min(line + 8)];
        let width = self.lines[line].width;
        self.line_end(at - 1) == at && width >= NARROWEST_WRAP && near.iter().all(|other| other.width <= width + 2)
    }

    /// Matches within a range. Their offsets are those of the whole passage.
    pub fn find<'p>(&'p self, regex: &'p Regex, range: Range<usize>) -> impl Iterator<Item = Captures<'p>> {
        let mut at = range.start;
        std::iter::from_fn(move || {
            let found = regex.captures_at(&self.text[..range.end], at).filter(|found| !found.get_match().is_empty())?;
            at = found.get_match().end();
            Some(found)
        })
    }
}
