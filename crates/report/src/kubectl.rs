//! Commands for `kubectl`.

use crate::shell::shell_word;
use serde_json::{Value, json};

/// Returns the steps of a patch that sets counts in the worker group at `index`, and fails if another group is there.
pub fn group_steps(index: usize, name: &str, counts: &[(&str, u64)]) -> Vec<Value> {
    let group = format!("/spec/workerGroupSpecs/{index}");
    let test = json!({"op": "test", "path": format!("{group}/groupName"), "value": name});
    let set = |&(field, count): &(&str, u64)| json!({"op": "add", "path": format!("{group}/{field}"), "value": count});
    [test].into_iter().chain(counts.iter().map(set)).collect()
}

/// Returns the command that patches `target`, which is the words that name a resource.
pub fn patch(target: &str, steps: &[Value]) -> String {
    format!("kubectl patch {target} --type json -p {}", shell_word(&json!(steps).to_string()))
}
