//! Shortens a report until it suits a language model's context, and says what that left out.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

const MAX_JSON: usize = 16 << 10;
const MAX_TEXT: usize = 8 << 10;
const MAX_STRING: usize = 2_000;
const MAX_FIX: usize = 2_000;
/// No structure of a report has this many fields, so only a map, such as a node's resources, loses any.
const MAX_KEYS: usize = 40;
/// How many items a list at the top may keep, and how many a list within one. They are tried in this order.
const LENGTHS: [(usize, usize); 7] = [(100, 100), (50, 10), (20, 5), (10, 3), (5, 2), (3, 1), (1, 1)];

/// Keeps a text's first lines.
pub fn text(text: &str) -> String {
    if text.len() <= MAX_TEXT {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(MAX_TEXT)];
    let kept = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
    format!("{kept}\n... {} more lines are left out", text[kept.len()..].trim_start().lines().count())
}

/// Keeps the first items of each list, which are the most severe or the largest. The result has the same schema, and
/// gains `left_out`, which counts what is missing at each place.
pub fn json(report: &Value) -> Value {
    let mut short = report.clone();
    for (outer, inner) in LENGTHS {
        if short.to_string().len() <= MAX_JSON {
            break;
        }
        let mut cut = Cut { outer, inner, left_out: BTreeMap::new() };
        short = cut.value(report, "");
        short["left_out"] = json!(cut.left_out);
    }
    short
}

struct Cut {
    outer: usize,
    inner: usize,
    /// By place, such as `findings[].holders`: the number of items, keys or characters.
    left_out: BTreeMap<String, usize>,
}

impl Cut {
    fn note(&mut self, place: &str, count: usize) {
        if count > 0 {
            *self.left_out.entry(place.trim_start_matches('.').to_owned()).or_default() += count;
        }
    }

    fn value(&mut self, value: &Value, place: &str) -> Value {
        match value {
            // Half of a command or of a placement group would be a wrong fix, so a fix is kept whole or not at all.
            Value::Array(fixes) if place.ends_with(".fixes") => {
                let small = fixes.iter().filter(|fix| fix.to_string().len() <= MAX_FIX);
                let kept: Vec<Value> = small.take(self.inner.max(2)).cloned().collect();
                self.note(place, fixes.len() - kept.len());
                kept.into()
            }
            Value::Array(items) => {
                let most = if place.contains("[]") { self.inner } else { self.outer };
                self.note(place, items.len().saturating_sub(most));
                items.iter().take(most).map(|item| self.value(item, &format!("{place}[]"))).collect()
            }
            Value::Object(fields) => {
                self.note(place, fields.len().saturating_sub(MAX_KEYS));
                let field =
                    |(key, value): (&String, &Value)| (key.clone(), self.value(value, &format!("{place}.{key}")));
                fields.iter().take(MAX_KEYS).map(field).collect::<Map<_, _>>().into()
            }
            Value::String(text) if text.len() > MAX_STRING => {
                let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_STRING));
                self.note(place, rest.chars().count());
                format!("{kept}...").into()
            }
            _ => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_small_report_is_left_as_it_is() {
        let report = json!({"findings": [{"holders": vec![1; 500]}]});
        assert_eq!(super::json(&report), report);
        assert_eq!(super::text("one\ntwo\n"), "one\ntwo\n");
    }

    #[test]
    fn what_is_kept_and_what_is_left_out_add_up() {
        let fixes =
            json!([{"bundles": vec![json!({"GPU": 1}); 1_000]}, {"command": "rayfit reclaim", "ids": [1, 2, 3]}]);
        let finding = json!({"holders": vec!["a holder's long name"; 300], "fixes": fixes});
        let short = super::json(&json!({"summary": "é".repeat(1_500), "findings": vec![finding; 200]}));
        assert!(short.to_string().len() <= super::MAX_JSON);
        let (findings, first) = (short["findings"].as_array().unwrap().len(), &short["findings"][0]);
        let holders = first["holders"].as_array().unwrap().len();
        let left_out = json!({
            "summary": 500,
            "findings": 200 - findings,
            "findings[].holders": findings * (300 - holders),
            "findings[].fixes": findings,
        });
        assert_eq!(short["left_out"], left_out);
        assert_eq!(first["fixes"], json!([fixes[1]]));
        assert!(super::text(&"1234567\n".repeat(1_030)).ends_with("1234567\n... 6 more lines are left out"));
    }
}
