//! The answer to pasted text, which is neither kept nor shown again.

use rayfit_core::diagnose::diagnose;
use rayfit_core::model::Snapshot;
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_engine::preflight::{Assessment, CheckOptions, Preflight};
use rayfit_formats::config::{ConfigError, Files};
use rayfit_formats::{InputError, Inputs};
use rayfit_report::shell::ClusterFlags;
use rayfit_report::why::Report;
use rayfit_report::{check, text};

use crate::pages;

const NAME: &str = "the text";

/// Why a paste has no answer.
#[derive(Debug, thiserror::Error)]
pub enum PasteError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Answers a paste in HTML. Work that comes without a cluster is checked against the one that the page shows.
pub fn answer(text: &[u8], running: Option<&Snapshot>) -> Result<String, PasteError> {
    let mut inputs = Inputs::from_a_stranger();
    // Text that is copied from a chat or an issue comes in a Markdown fence. Blank lines keep the others' numbers.
    let lines = text.split(|&byte| byte == b'\n').map(|line| if line.starts_with(b"```") { &[] } else { line });
    inputs.read(NAME, &lines.collect::<Vec<_>>().join(&b'\n')[..])?;
    let Some(configs) = inputs.only_configs() else {
        let snapshot = inputs.into_snapshot()?;
        return Ok(pages::of_paste(&Report::new(
            &snapshot,
            &diagnose(&snapshot, DEFAULT_STEPS),
            &ClusterFlags::default(),
        )));
    };
    let mut preflight = Preflight::new(Files(configs), None, CheckOptions::default())?;
    if let Some(snapshot) = running.filter(|_| preflight.clusters.is_empty()) {
        preflight = preflight.against(snapshot.clone())?;
    }
    let invocation = check::Invocation { paths: vec!["FILE".to_owned()], flags: ClusterFlags::default() };
    let report = check::Report::new(&Assessment::new(preflight), &[], &invocation);
    Ok(pages::transcript(&anstream::adapter::strip_str(&text::check(&report, text::DEFAULT_WIDTH)).to_string()))
}
