//! The only user of the YAML library.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::offsets::Offsets;
use super::{Field, Node, Spot, Style, Value};
use crate::limits::{self, Limit};

const DEEPEST: usize = 100;
const MOST_FROM_ALIASES: usize = 1_000_000;

#[derive(Debug)]
pub struct SyntaxError {
    pub spot: Spot,
    pub reason: String,
    /// The text may be valid, but is too much to read.
    pub is_limit: bool,
}

impl SyntaxError {
    pub fn past(limit: Limit, spot: Spot) -> Self {
        Self { spot, reason: limit.to_string(), is_limit: true }
    }
}

/// What copying from a page or a chat has left, at or before an error, and the parser's own words do not name.
pub fn pasted_flaw(text: &str, error: &SyntaxError) -> Option<String> {
    if error.is_limit {
        return None;
    }
    let last = text.bytes().take(error.spot.start).filter(|&byte| byte == b'\n').count() + 1;
    text.lines().take(last).zip(1_u64..).skip(last.saturating_sub(2)).find_map(|(line, number)| match line {
        _ if line.starts_with("```") => Some(format!("line {number} is a Markdown fence")),
        _ if line.contains('\u{a0}') => Some(format!("line {number} has a no-break space")),
        _ => None,
    })
}

/// The documents in a file, or in the part of it that `text` is, `base` bytes in.
pub fn documents(file: usize, text: &str, base: usize) -> Result<Vec<Field>, SyntaxError> {
    parse(text, &|range| Spot { file, start: base + range.start, end: base + range.end })
}

impl Field {
    /// The YAML inside this string. `source` is the text of the file that holds it.
    pub fn embedded(&self, source: &str) -> Result<Self, SyntaxError> {
        let (Some(node), Some(text)) = (&self.node, self.text()) else { return Ok(self.get("")) };
        limits::EMBEDDED_YAML.check(text.len()).map_err(|limit| SyntaxError::past(limit, node.spot))?;
        let offsets = Offsets::new(text, node, source);
        let first = parse(text, &|range| offsets.spot(range))?.into_iter().next();
        Ok(first.unwrap_or_else(|| self.get("")))
    }
}

struct Open {
    start: Spot,
    anchor: usize,
    /// `None` for a list.
    is_flow_map: Option<bool>,
    children: Vec<Rc<Node>>,
}

fn parse(text: &str, locate: &dyn Fn(Range<usize>) -> Spot) -> Result<Vec<Field>, SyntaxError> {
    let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
    let mut anchors: HashMap<usize, Rc<Node>> = HashMap::new();
    let (mut written, mut from_aliases) = (0_u64, 0);
    for next in Parser::new_from_str(text) {
        let (event, span) = next.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or_default().min(text.trim_end().len());
            let reason = error.kind().to_string();
            match reason.contains("recursion") {
                true => too_deep(locate(at..at)),
                false => SyntaxError { spot: locate(at..at), reason, is_limit: false },
            }
        })?;
        let spot = locate(span.byte_range().unwrap_or_default());
        let refuse = |reason: String, is_limit| Err(SyntaxError { spot, reason, is_limit });
        let begin = |anchor, is_flow_map| Open { start: spot, anchor, is_flow_map, children: Vec::new() };
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let tag = tag.map(|tag| tag.to_string()).unwrap_or_default();
                let style = match style {
                    _ if ["int", "float", "bool", "null"].iter().any(|name| tag.ends_with(name)) => Style::Plain,
                    ScalarStyle::Plain { .. } if !tag.ends_with("str") => Style::Plain,
                    ScalarStyle::DoubleQuoted { .. } => Style::Double,
                    ScalarStyle::SingleQuoted { .. } => Style::Single,
                    _ => Style::Block,
                };
                (
                    Rc::new(Node { value: Value::Scalar { text: value.into_owned(), style }, spot, size: 1, depth: 0 }),
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let Some(node) = anchors.get(&anchor_id) else {
                    return refuse("an alias is inside its own anchor".to_owned(), false);
                };
                from_aliases += node.size + node.text().map_or(0, |text| text.len() / 16);
                if from_aliases > MOST_FROM_ALIASES {
                    return refuse(format!("aliases expand to more than {MOST_FROM_ALIASES} values"), true);
                }
                (node.clone(), 0)
            }
            Event::SequenceStart { anchor_id, .. } => {
                open.push(begin(anchor_id, None));
                continue;
            }
            Event::MappingStart { anchor_id, style, .. } => {
                open.push(begin(anchor_id, Some(matches!(style, StructureStyle::Flow))));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(done) = open.pop() else { continue };
                let anchor = done.anchor;
                (Rc::new(close(done, spot)?), anchor)
            }
            _ => continue,
        };
        if node.depth + open.len() > DEEPEST {
            return Err(too_deep(spot));
        }
        written += 1;
        let within = limits::YAML_VALUES.check(written).and(limits::DOCUMENTS.check(documents.len() + 1));
        within.map_err(|limit| SyntaxError::past(limit, spot))?;
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => documents.push(Field::root(node)),
        }
    }
    Ok(documents)
}

fn too_deep(spot: Spot) -> SyntaxError {
    SyntaxError { spot, reason: format!("values are nested more than {DEEPEST} deep"), is_limit: true }
}

fn close(open: Open, last: Spot) -> Result<Node, SyntaxError> {
    let weight = |child: &Rc<Node>| child.size + child.text().map_or(0, |text| text.len() / 16);
    let size = 1 + open.children.iter().map(weight).sum::<usize>();
    let depth = 1 + open.children.iter().map(|child| child.depth).max().unwrap_or(0);
    let spot = Spot { end: last.end.max(open.start.start), ..open.start };
    let Some(is_flow) = open.is_flow_map else {
        return Ok(Node { value: Value::List(open.children), spot, size, depth });
    };
    let written: Vec<_> = open.children.chunks_exact(2).map(|pair| (&pair[0], &pair[1])).collect();
    if let Some((key, _)) = written.iter().find(|(key, _)| key.text().is_none()) {
        return Err(SyntaxError { spot: key.spot, reason: "a key is not plain text".to_owned(), is_limit: false });
    }
    let (merges, own): (Vec<_>, Vec<_>) =
        written.into_iter().partition(|(key, _)| key.text() == Some("<<") && key.style() == Some(Style::Plain));
    let merged = merges.into_iter().flat_map(|(_, value)| match &value.value {
        Value::List(maps) => &maps[..],
        _ => std::slice::from_ref(value),
    });
    let merged = merged.flat_map(|map| match &map.value {
        Value::Map { entries, .. } => &entries[..],
        _ => &[],
    });
    // As in Ray's own parser, the last of two equal keys counts.
    let mut seen = HashSet::new();
    let mut entries: Vec<_> = own.into_iter().rev().filter(|(key, _)| seen.insert(key.text())).collect();
    entries.reverse();
    entries.extend(merged.map(|(key, value)| (key, value)).filter(|(key, _)| seen.insert(key.text())));
    let entries = entries.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
    Ok(Node { value: Value::Map { entries, is_flow }, spot, size, depth })
}
