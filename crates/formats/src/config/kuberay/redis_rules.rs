//! What the operator refuses in a cluster's GCS fault tolerance, since KubeRay 1.3.

use super::node;
use super::object::Object;
use crate::config::Field;
use crate::config::reader::Reader;

const OPTIONS: &str = "gcsFaultToleranceOptions";

/// Reports a Redis setting that is given in an older form beside the options, or without fault tolerance.
pub fn check(reader: &mut Reader, object: &Object, spec: &Field) {
    let (options, head) = (spec.get(OPTIONS), spec.get("headGroupSpec"));
    let annotations = object.document.at("metadata.annotations");
    let variable = |name| node::variable(&head, name).map(|variable| (name, variable.get("name")));
    let entry =
        |map: &Field, key| Some((key, map.get(key))).filter(|(_, field)| field.text().is_some_and(|it| !it.is_empty()));
    let params = head.get("rayStartParams");

    let mut older =
        vec![(entry(&params, "redis-username"), "redisUsername"), (variable("REDIS_USERNAME"), "redisUsername")];
    if options.is_set() {
        older.extend([
            (entry(&params, "redis-password"), "redisPassword"),
            (variable("REDIS_PASSWORD"), "redisPassword"),
            (variable("RAY_REDIS_ADDRESS"), "redisAddress"),
            (entry(&annotations, "ray.io/external-storage-namespace"), "externalStorageNamespace"),
        ]);
    }
    for ((name, field), option) in older.into_iter().filter_map(|(found, option)| Some((found?, option))) {
        let summary = format!("since KubeRay 1.3, the operator wants {OPTIONS}.{option} in place of {name}");
        // The value may be a password.
        reader.refuse(&field, summary).advise("move it there").spots = vec![field.key_spot()];
    }

    let switch = annotations.get("ray.io/ft-enabled");
    if options.is_set() && switch.is_set() {
        let summary = format!("the operator refuses the annotation ray.io/ft-enabled beside {OPTIONS}");
        reader.refuse(&switch, summary).and_at(&options).advise("remove the annotation");
    }
    // A document with no apiVersion is a part of a resource, and its annotations may be elsewhere.
    let is_off = object.document.get("apiVersion").is_set()
        && !options.is_set()
        && !annotations.is_unknown()
        && !switch.is_unknown()
        && !switch.text().is_some_and(|text| text.eq_ignore_ascii_case("true"));
    if let Some((name, field)) = variable("RAY_REDIS_ADDRESS").filter(|_| is_off) {
        let summary = format!("the operator refuses {name} without GCS fault tolerance");
        reader.refuse(&field, summary).advise(format!("give the address as {OPTIONS}.redisAddress"));
    }
}
