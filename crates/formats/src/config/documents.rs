//! Tells what each document is, and hands it to its reader.

use super::reader::Reader;
use super::references::Model;
use super::{ConfigError, Configs, Field, File, Files, Hidden, Role, Spot, Target, Unchecked};
use super::{kuberay, launcher, serve};
use crate::yaml::{self, SyntaxError};

/// Model files that the configs name are added to `files`.
pub fn read(files: &mut Files) -> Result<Configs, ConfigError> {
    let mut configs = Configs::default();
    let mut documents = Vec::new();
    for (index, file) in files.0.iter().enumerate().filter(|(_, file)| file.role != Role::Referenced) {
        match yaml::documents(index, &file.text, 0) {
            Ok(parsed) if parsed.iter().any(|document| document.is_map() || document.is_list()) => {
                documents.extend(parsed.into_iter().flat_map(unwrapped));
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
            Err(error) => return Err(broken(file, &error)),
        }
    }
    read_documents(files, configs, &documents)
}

pub(super) fn read_documents(files: &mut Files, configs: Configs, documents: &[Field]) -> Result<Configs, ConfigError> {
    let mut reader = Reader { files, configs, models: Vec::new(), fatal: None, bundles: 0 };
    for document in documents {
        let models = Model::all_in(document, reader.files);
        reader.configs.relevant.extend((!models.is_empty()).then(|| document.spot().file));
        reader.models.extend(models);
    }
    for document in documents {
        if kuberay::is_one(document) {
            kuberay::read(&mut reader, document);
        } else if launcher::is_one(document) {
            launcher::read(&mut reader, document);
        } else if serve::is_one(document) {
            serve::read(&mut reader, document, &serve::Context::default());
        } else {
            continue;
        }
        reader.configs.relevant.push(document.spot().file);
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

fn is_template(file: &File) -> bool {
    file.text.contains("{{") || file.text.contains("{%")
}

pub(crate) fn broken(file: &File, error: &SyntaxError) -> ConfigError {
    let hint = match is_template(file) && !error.is_limit {
        true => "; if this is a template, render it first: `helm template CHART | rayfit check -`",
        false => "",
    };
    let what = if error.is_limit { "too much to read" } else { "not valid YAML" };
    ConfigError::Syntax {
        file: file.name.clone(),
        line: file.line_at(error.spot.start).1,
        reason: format!("{what}: {}{hint}", error.reason),
    }
}
