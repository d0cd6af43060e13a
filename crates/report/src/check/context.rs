use crate::shell::{ClusterFlags, shell_word};
use rayfit_engine::preflight::{Assessment, Preflight};

const MAX_PATHS: usize = 6;

/// How a check was asked for, so that its report can give commands that check the same again.
#[derive(Default)]
pub struct Invocation {
    pub paths: Vec<String>,
    pub flags: ClusterFlags,
}

/// What every part of a check's report is worded from.
pub struct Context<'a> {
    pub assessment: &'a Assessment,
    pub preflight: &'a Preflight,
    pub flags: &'a ClusterFlags,
    /// `rayfit check` on the same files and cluster.
    pub command: String,
}

impl<'a> Context<'a> {
    /// Prepares the command that checks the same again.
    pub fn new(assessment: &'a Assessment, Invocation { paths, flags }: &'a Invocation) -> Self {
        let preflight = &assessment.preflight;
        let paths: String = match paths.len() {
            ..=MAX_PATHS => paths.iter().map(|path| format!(" {}", shell_word(path))).collect(),
            _ => " FILE...".to_owned(),
        };
        let mode = if preflight.options.is_pre_commit { " --pre-commit" } else { "" };
        Self { assessment, preflight, flags, command: format!("rayfit check{mode}{paths}{flags}") }
    }
}
