//! Commands for `kubectl`.

use serde_json::{Value, json};

use crate::phrases::shell_word;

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

/// Points each `kubectl` in a command at the Kubernetes that rayfit's own `flags` name, and not at the current one.
pub fn in_context(command: &str, flags: &str) -> String {
    let words = shlex::split(flags).unwrap_or_default();
    let login = words.windows(2).filter(|pair| ["--context", "--kubeconfig"].contains(&pair[0].as_str()));
    let login: String = login.map(|pair| format!("{} {} ", pair[0], shell_word(&pair[1]))).collect();
    match command.trim_start_matches('(').starts_with("kubectl ") {
        true => command.replace("kubectl ", &format!("kubectl {login}")),
        false => command.to_owned(),
    }
}
