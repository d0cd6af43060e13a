//! Finds the model file that a config names. The path is one inside the image, so a local copy has to stand in.

use std::collections::hash_map::Entry;
use std::path::{Component, Path, PathBuf};

use super::reader::Reader;
use super::{Field, File, Files, Hidden, Role, serve};
use crate::yaml;

/// How many folders above a config to look for the root that its paths start from.
const MOST_LEVELS: usize = 4;

pub struct Model {
    pub path: PathBuf,
    pub root: Field,
    /// Some config names it, so it is not checked again on its own.
    pub is_claimed: bool,
    is_preferred: bool,
}

impl Model {
    /// The document itself, or the files in a ConfigMap.
    pub fn all_in(document: &Field, files: &Files) -> Vec<Self> {
        let file = &files.0[document.spot().file];
        if serve::is_model(document) {
            let is_preferred = matches!(file.role, Role::Given | Role::Sealed);
            return vec![Self {
                path: without_dots(&file.name),
                root: document.clone(),
                is_claimed: false,
                is_preferred,
            }];
        }
        let is_config_map = document.get("kind").text() == Some("ConfigMap");
        let inside = |entry: &Field| {
            let root = entry.embedded(&file.text).ok().filter(serve::is_model)?;
            Some(Self { path: entry.name().into(), root, is_claimed: false, is_preferred: true })
        };
        document.get("data").entries().iter().filter(|_| is_config_map).filter_map(inside).collect()
    }
}

impl Reader<'_> {
    /// The model that an item of a list holds or names.
    pub fn model(&mut self, item: &Field) -> Option<Field> {
        if self.fatal.is_some() {
            return None;
        }
        let Some(text) = item.text() else { return Some(item.clone()).filter(Field::is_map) };
        if text.trim().contains('\n') {
            return self.embedded(item).filter(Field::is_map);
        }
        if text.contains("://") {
            let public = crate::redact::command_line(text.split(['?', '#']).next().unwrap_or_default());
            self.leave_unchecked(Hidden::ModelFile, &public, item);
            return None;
        }
        let path = &without_dots(text.trim());
        // Models in different folders often share a file name.
        let is_nested =
            |model: &Model| model.is_preferred && (model.path.ends_with(path) || path.ends_with(&model.path));
        let found = (self.among_read(path, is_nested))
            .or_else(|| self.on_disk(path, item))
            .or_else(|| self.among_read(path, |model| model.is_preferred))
            .or_else(|| self.among_read(path, |_| true));
        let is_mounted = found.as_ref().is_some_and(|root| root.spot().file == item.spot().file);
        if !is_mounted {
            self.leave_unchecked(if found.is_some() { Hidden::ModelFileCopy } else { Hidden::ModelFile }, text, item);
        }
        found
    }

    /// The one model whose path ends most like this one.
    fn among_read(&mut self, path: &Path, counts: impl Fn(&Model) -> bool) -> Option<Field> {
        let shared = |model: &Model| {
            let ends = model.path.components().rev().zip(path.components().rev());
            ends.take_while(|(a, b)| a == b).count() * usize::from(counts(model))
        };
        let most = self.models.iter().map(shared).max().filter(|most| *most > 0)?;
        let mut best = self.models.iter_mut().filter(|model| shared(model) == most);
        let (Some(model), None) = (best.next(), best.next()) else { return None };
        model.is_claimed = true;
        Some(model.root.clone())
    }

    fn on_disk(&mut self, path: &Path, item: &Field) -> Option<Field> {
        if self.files.0.iter().any(|file| file.role == Role::Sealed) {
            return None;
        }
        let config = self.files.0[item.spot().file].path.clone().unwrap_or_default();
        let first = config.parent().unwrap_or(Path::new("")).to_owned();
        let above = |folder: &PathBuf| {
            let is_named = matches!(folder.components().next_back(), Some(Component::Normal(_)));
            let above = if is_named { folder.parent()?.to_owned() } else { folder.join("..") };
            (!folder.join(".git").exists()).then_some(above)
        };
        let folders = std::iter::successors(Some(first), above).take(MOST_LEVELS).chain([PathBuf::new()]);
        let found = folders.map(|folder| folder.join(path)).find(|candidate| candidate.is_file())?;
        let real = found.canonicalize().ok()?;
        let known = self.real_paths.get_or_insert_with(|| {
            let files = self.files.0.iter().enumerate().rev();
            files.filter_map(|(index, file)| Some((file.path.as_ref()?.canonicalize().ok()?, index))).collect()
        });
        let index = match known.entry(real) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.files.0.push(File::open(&found, Role::Referenced).ok()?);
                *new.insert(self.files.0.len() - 1)
            }
        };
        self.configs.relevant.push(index);
        self.models
            .iter_mut()
            .filter(|model| model.root.spot().file == index)
            .for_each(|model| model.is_claimed = true);
        match yaml::documents(index, &self.files.0[index].text, 0) {
            Ok(documents) => documents.into_iter().find(serve::is_model),
            Err(error) => {
                self.fatal = Some(error);
                None
            }
        }
    }
}

fn without_dots(path: &str) -> PathBuf {
    Path::new(path).components().filter(|part| *part != Component::CurDir).collect()
}
