//! What `scripts/fuzz` has found, made small.

use serde_json::{Value, json};

use crate::run::rayfit;

#[test]
fn more_devices_than_can_be_counted_leave_no_fraction_over() {
    let problem = json!({
        "node_types": [{"name": "a", "resources": {"CPU": 48, "GPU": 1e20}}],
        "demands": [{"resources": {"CPU": 1, "GPU": 0.5}, "count": 6}],
    });
    let outcome = rayfit(&["plan", "-", "--json"], problem.to_string().as_bytes());
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    assert_eq!(serde_json::from_str::<Value>(&outcome.stdout).unwrap()["launch"], json!({"a": 1}));
}
