//! KubeRay's resources, read as its operator does.

mod autoscaler_view;
mod cluster;
mod group_rules;
mod job;
mod job_rules;
mod misplaced;
mod node;
mod object;
mod redis_rules;
mod rules;
mod scripts;
mod start_labels;
mod start_resources;

use rayfit_core::finding::Severity;

pub use start_resources::quoted;

use super::reader::Reader;
use super::{Field, Hidden, Target, serve};
use object::Object;

const KINDS: [&str; 4] = ["RayCluster", "RayService", "RayJob", "RayCronJob"];

/// Returns true for a KubeRay resource. One with a typo in its kind or API group counts, so that it is reported.
pub fn is_one(document: &Field) -> bool {
    let starts = |key: &str, start: &str| document.get(key).text().map(|text| text.to_lowercase().starts_with(start));
    let has_rays_spec = ["headGroupSpec", "rayClusterConfig", "rayClusterSpec"]
        .iter()
        .any(|key| document.get("spec").get(key).is_set());
    let is_kind = KINDS.contains(&document.get("kind").text().unwrap_or_default());
    let is_group = starts("apiVersion", "ray.io/");
    (is_kind && is_group != Some(false))
        || (has_rays_spec && (is_group == Some(true) || starts("kind", "ray") == Some(true)))
}

/// Reads a KubeRay resource's cluster, work and faults into the reader.
pub fn read(reader: &mut Reader, document: &Field) {
    let name =
        ["metadata.name", "metadata.generateName"].iter().find_map(|path| Some(document.at(path).text()?.to_owned()));
    let (kind, version) = (document.get("kind"), document.get("apiVersion"));
    let Some(kind) = KINDS.into_iter().find(|known| kind.text() == Some(known)) else {
        reader.refuse(&kind, format!("the kind must be one of {}, so nothing more was checked", KINDS.join(", ")));
        return;
    };
    if version.text().is_some_and(|version| version != "ray.io/v1" && version != "ray.io/v1alpha1") {
        reader.refuse(&version, "the apiVersion must be ray.io/v1 or ray.io/v1alpha1");
    }
    let object = Object {
        kind,
        name: name.unwrap_or_default(),
        document: document.clone(),
        is_alpha: document.get("apiVersion").text() == Some("ray.io/v1alpha1"),
    };
    rules::name(reader, &object);
    let spec = document.get("spec");
    match object.kind {
        "RayCluster" => {
            let spec = misplaced::cluster(reader, &object, &spec, None);
            cluster::read(reader, &object, &spec);
        }
        "RayService" => service(reader, &object, &spec),
        "RayJob" => job::read(reader, &object, &spec),
        _ => job::read(reader, &object, &spec.get("jobTemplate")),
    }
}

fn is_python(text: &str) -> bool {
    text.lines()
        .any(|line| ["from ray ", "from ray.", "import ray", "@serve."].iter().any(|start| line.starts_with(start)))
}

fn service(reader: &mut Reader, object: &Object, spec: &Field) {
    reader.spelling(spec, "serveConfigV2 serveConfig rayClusterConfig");
    let cluster_spec = misplaced::cluster(reader, object, spec, Some("rayClusterConfig"));
    let target = cluster::read(reader, object, &cluster_spec).map_or(Target::Any, Target::Cluster);
    rules::service(reader, spec);
    if spec.get("suspend").is_on() {
        reader.leave_unchecked(Hidden::Suspended, &object.title(), &spec.get("suspend"));
    }
    if let Some(old) = spec.get("serveConfig").if_set() {
        reader
            .refuse(&old, "serveConfig was removed in KubeRay 1.1, and its deployments are not checked")
            .only(Severity::Warning)
            .advise("move them to serveConfigV2");
    }
    let text = spec.get("serveConfigV2");
    let config = if text.is_set() && text.text().is_none() {
        reader.refuse(&text, "serveConfigV2 must be a string that holds YAML").advise("write `serveConfigV2: |`");
        Some(text)
    } else if text.text().is_some_and(is_python) {
        reader
            .refuse(&text, "serveConfigV2 holds Python source, and must hold a Serve config")
            .advise("put the code in the image or a ConfigMap, and paste here what `serve build MODULE:app` prints");
        None
    } else {
        reader.embedded(&text)
    };
    if let Some(config) = config.filter(Field::is_set) {
        let variable = node::variable(&cluster_spec.get("headGroupSpec"), serve::DIRECT_STREAMING);
        let streams_directly = variable.is_some_and(|variable| variable.get("value").text() == Some("1"));
        serve::read(
            reader,
            &config,
            &serve::Context { target, streams_directly, variables: node::variables(&cluster_spec) },
        );
    }
}
