//! The YAML file that `--config` names, as the overrides that say the same.

use crate::limits;
use crate::shell::{Folder, Word};
use crate::yaml::{self, Field};

/// NeMo RL's configs inherit through `defaults`, rarely more than three deep.
const MAX_ANCESTORS: usize = 8;

/// Returns a config's values as `a.b=value` words, with those that it inherits first. `None` if a file cannot be read.
pub fn overrides(path: &str, folder: &Folder) -> Option<Vec<Word>> {
    let first = folder.find(path, path)?;
    let (mut waiting, mut configs) = (vec![first], Vec::new());
    while let Some(path) = waiting.pop() {
        if configs.len() > MAX_ANCESTORS {
            return None;
        }
        let text = folder.read(&path)?;
        let root = yaml::documents(0, &text, 0).ok()?.into_iter().next().filter(Field::is_map)?;
        for parent in root.get("defaults").one_or_more() {
            waiting.push(path.parent()?.join(parent.text()?));
        }
        configs.push(root);
    }
    let mut words = Vec::new();
    for root in configs.iter().rev() {
        limits::ENTRIES.check(root.size()).ok()?;
        flatten("", root, &mut words);
    }
    Some(words)
}

fn flatten(prefix: &str, map: &Field, words: &mut Vec<Word>) {
    for entry in map.entries() {
        let name = format!("{prefix}{}", entry.name());
        match entry.is_map() {
            true => flatten(&format!("{name}."), &entry, words),
            false => words.push(Word::new(format!("{name}={}", entry.text().unwrap_or("null")), None)),
        }
    }
}
