//! Manifests beside or inside a paste, which give `why` the node types and limits that Ray never prints.

use rayfit_core::model::Supply;

use super::documents::{has_signs_of_ray, is_config, read_documents, unwrapped};
use super::{Configs, File, Files, kuberay, launcher};
use crate::yaml::{self, Field};

const MOST_BLOCKS: usize = 64;

/// The clusters described in a text, and whether it is all config and no paste.
pub fn in_paste(file: &File) -> (Vec<Supply>, bool) {
    let text = &*file.text;
    if !has_signs_of_ray(text) {
        return (Vec::new(), false);
    }
    let documents = |text: &str| -> Vec<Field> {
        yaml::documents(0, text, 0).unwrap_or_default().into_iter().flat_map(unwrapped).collect()
    };
    let whole: Vec<Field> = match yaml::documents(0, text, 0) {
        // Reading it as a config names the limit.
        Err(error) if error.is_limit => return (Vec::new(), true),
        parsed => parsed.unwrap_or_default().into_iter().flat_map(unwrapped).collect(),
    };
    // A status can happen to be YAML too, but then its keys are no config's.
    let has_plain_keys = |document: &Field| {
        document
            .entries()
            .iter()
            .all(|entry| !entry.name().starts_with(char::is_uppercase) && !entry.name().contains(' '))
    };
    let is_whole = whole.iter().any(is_config)
        && whole.iter().all(|document| document.text().is_none() && has_plain_keys(document));
    let is_cluster = |document: &Field| kuberay::is_one(document) || launcher::is_one(document);
    let inside = |text: &str| -> Vec<Field> {
        blocks(text).iter().flat_map(|block| documents(block)).filter(is_cluster).collect()
    };
    let cleaned = || text.lines().flat_map(crate::text::clean::lines).collect::<Vec<_>>().join("\n");
    let clusters = match is_whole {
        true => whole.into_iter().filter(is_cluster).collect(),
        false => Some(inside(text)).filter(|found| !found.is_empty()).unwrap_or_else(|| inside(&cleaned())),
    };
    let configs = read_documents(&mut Files(vec![file.clone()]), Configs::default(), &clusters);
    (configs.into_iter().flat_map(|configs| configs.clusters).map(|cluster| cluster.supply).collect(), is_whole)
}

/// Runs of lines from a manifest's first key on, without whatever is in front of each.
fn blocks(text: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(first) = lines.next().filter(|_| blocks.len() < MOST_BLOCKS) {
        let openings = ["apiVersion: ", "kind: Ray", "cluster_name: ", "available_node_types:"];
        let Some(margin) = openings.iter().find_map(|opening| first.find(opening)) else { continue };
        let belongs = |line: &&str| {
            let rest = line.get(margin..).unwrap_or_default();
            let key = rest.split_once(':').map_or("", |(key, _)| key);
            let is_key = key.starts_with(|c: char| c.is_ascii_lowercase())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            rest.trim().is_empty()
                || rest.starts_with([' ', '#'])
                || rest.starts_with("- ")
                || (is_key && key != "apiVersion")
        };
        let rest = std::iter::from_fn(|| lines.next_if(belongs));
        let block: Vec<&str> =
            std::iter::once(first).chain(rest).map(|line| line.get(margin..).unwrap_or_default()).collect();
        blocks.push(block.join("\n"));
    }
    blocks
}
