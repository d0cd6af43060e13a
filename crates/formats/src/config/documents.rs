//! Tells what each document is, and hands it to its reader.

use super::reader::Reader;
use super::references::Model;
use super::{ConfigError, Configs, Field, File, Files, Hidden, Role, Spot, Target, Unchecked};
use super::{kuberay, launcher, serve};
use crate::yaml::{self, SyntaxError};
use crate::{limits, text};

/// Model files that the configs name are added to `files`.
pub fn read(files: &mut Files) -> Result<Configs, ConfigError> {
    let mut configs = Configs::default();
    let (mut documents, mut values) = (Vec::new(), 0);
    for (index, file) in files.0.iter().enumerate().filter(|(_, file)| file.role != Role::Referenced) {
        match yaml::documents(index, &file.text, 0) {
            Ok(parsed) if parsed.iter().any(|document| document.is_map() || document.is_list()) => {
                for document in parsed.into_iter().flat_map(unwrapped).filter(may_matter) {
                    values += document.size();
                    let within = limits::CONFIG_VALUES.check(values);
                    within.map_err(|limit| broken(file, &SyntaxError::past(limit, document.key_spot())))?;
                    documents.push(document);
                }
            }
            Ok(_) if file.role == Role::Found => {}
            Ok(parsed) if parsed.iter().any(Field::is_set) => return Err(ConfigError::NotYaml(file.name.clone())),
            Ok(_) if files.0.len() == 1 => return Err(ConfigError::Empty(file.name.clone())),
            Ok(_) => {}
            Err(_) if file.role == Role::Found && is_template(file) => {
                let spot = Spot { file: index, start: 0, end: 0 };
                let skipped = Unchecked { subject: Hidden::Template, name: file.name.clone(), spot };
                configs.unchecked.extend(file.text.contains("ray.io/").then_some(skipped));
            }
            // Editors' settings are JSON with comments.
            Err(_) if file.role == Role::Found && file.name.ends_with(".json") && !file.text.contains("ray.io/") => {}
            // A folder's large files are mostly data.
            Err(error) if file.role == Role::Found && error.is_limit && !has_signs_of_ray(&file.text) => {}
            Err(error) if !error.is_limit && is_log(file) => return Err(ConfigError::NotYaml(file.name.clone())),
            Err(error) => return Err(broken(file, &error)),
        }
    }
    read_documents(files, configs, &documents)
}

pub(super) fn has_signs_of_ray(text: &str) -> bool {
    let signs =
        ["GroupSpec", "available_node_types", "cluster_name", "import_path", "scaling_config", "model_loading_config"];
    signs.iter().any(|sign| text.contains(sign))
}

pub(super) fn is_config(document: &Field) -> bool {
    kuberay::is_one(document) || launcher::is_one(document) || serve::is_one(document) || serve::is_model(document)
}

fn may_matter(document: &Field) -> bool {
    is_config(document) || document.get("kind").text() == Some("ConfigMap")
}

pub(super) fn read_documents(files: &mut Files, configs: Configs, documents: &[Field]) -> Result<Configs, ConfigError> {
    let mut reader = Reader { files, configs, models: Vec::new(), real_paths: None, fatal: None, bundles: 0 };
    for document in documents {
        let models = Model::all_in(document, reader.files);
        reader.configs.relevant.extend((!models.is_empty()).then(|| document.spot().file));
        reader.models.extend(models);
    }
    let mut node_types = 0;
    for document in documents {
        let known = reader.configs.clusters.len();
        if reader.fatal.is_some() {
            break;
        } else if kuberay::is_one(document) {
            kuberay::read(&mut reader, document);
        } else if launcher::is_one(document) {
            launcher::read(&mut reader, document);
        } else if serve::is_one(document) {
            serve::read(&mut reader, document, &serve::Context::default());
        } else {
            continue;
        }
        reader.configs.relevant.push(document.spot().file);
        node_types += reader.configs.clusters[known..].iter().map(|cluster| cluster.groups.len()).sum::<usize>();
        reader.is_within(limits::NODE_TYPES, node_types, document);
        reader.is_within(limits::FAULTS, reader.configs.faults.len(), document);
    }
    for model in std::mem::take(&mut reader.models).iter().filter(|model| !model.is_claimed) {
        serve::read_model(&mut reader, &model.root, Target::Any);
    }
    let Reader { files, configs, fatal, .. } = reader;
    fatal.map_or(Ok(configs), |error| Err(broken(&files.0[error.spot.file], &error)))
}

/// `kubectl get` wraps objects in a list.
pub(super) fn unwrapped(document: Field) -> Vec<Field> {
    match document.get("kind").text() {
        Some(kind) if kind.ends_with("List") => document.get("items").items().into_iter().flat_map(unwrapped).collect(),
        _ if document.is_list() => document.items().into_iter().filter(|item| item.get("kind").is_set()).collect(),
        _ => vec![document],
    }
}

fn is_log(file: &File) -> bool {
    !has_signs_of_ray(&file.text) && text::read(&file.name, &file.text).is_some()
}

fn is_template(file: &File) -> bool {
    file.text.contains("{{") || file.text.contains("{%")
}

pub(crate) fn broken(file: &File, error: &SyntaxError) -> ConfigError {
    let hint = match is_template(file) && !error.is_limit {
        true => "; if this is a template, render it first: `helm template CHART | rayfit check -`",
        false => "",
    };
    let flaw = yaml::pasted_flaw(&file.text, error).map(|flaw| format!("; {flaw}")).unwrap_or_default();
    let what = if error.is_limit { "too much to read" } else { "not valid YAML" };
    ConfigError::Syntax {
        file: file.name.clone(),
        line: file.line_at(error.spot.start).1,
        reason: format!("{what}: {}{flaw}{hint}", error.reason),
    }
}
