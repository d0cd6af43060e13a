//! Finds a framework's program and its settings in a call, behind any wrappers.

use std::collections::BTreeMap;

use rayfit_core::framework::{self, Size};
use rayfit_core::model::{Amount, ContextLength, EngineSettings, Framework, Resources, SettingNames, is_unmodelled};

use super::config_file;
use super::settings::{Obstacle, Settings};
use super::version::{Version, VersionSource, Versions};
use crate::job_submit::JobSubmit;
use crate::shell::{Call, Folder, Word, file_name};

/// The environment variables that change what a framework asks for.
pub const VARIABLES: [&str; 2] = [PACK_STRATEGY, V2_EXECUTOR];
pub const PACK_STRATEGY: &str = "VLLM_RAY_DP_PACK_STRATEGY";
pub const V2_EXECUTOR: &str = "VLLM_USE_RAY_V2_EXECUTOR_BACKEND";

/// The node on which a command itself runs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Driver {
    #[default]
    Anywhere,
    Head,
}

/// One framework's command line.
#[derive(Clone)]
pub struct Line {
    pub framework: Framework,
    /// `None` stands for the newest.
    pub version: Option<(Version, VersionSource)>,
    /// The Python module or the script's name, or `serve`.
    pub(super) program: String,
    /// The word after the program, unless that is a flag.
    pub(super) operand: Option<Word>,
    pub(super) settings: Settings,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) driver: Driver,
    /// What the job's entrypoint holds while it runs.
    pub(super) entrypoint: Option<Resources>,
}

/// The names of an engine's settings in one framework.
pub struct EngineKeys {
    pub model: &'static str,
    pub dtype: &'static str,
    /// The framework's default for its share of each GPU, in percent.
    pub share: Option<u32>,
    pub names: SettingNames,
}

impl Line {
    /// Finds the line in a call, if that starts a framework. Its config file is looked for from `folder`.
    pub(crate) fn find(call: &Call, versions: &Versions, driver: Driver, folder: Option<&Folder>) -> Option<Self> {
        // A word with a space is a string for some other program, even if a command stands in it.
        let plain = call.words.iter().map(|word| word.text.as_str()).filter(|text| !text.contains(char::is_whitespace));
        let framework = framework::of_command(&plain.collect::<Vec<_>>().join(" "))?;
        let (program, arguments) = call.words[program_at(&call.words)?..].split_first()?;
        let operand = arguments.first().filter(|first| program.text == "serve" && !first.text.starts_with('-'));
        let mut settings = Settings::default();
        settings.extend(&arguments[usize::from(operand.is_some())..]);
        if settings.has("--help -h") {
            return None;
        }
        if matches!(framework, Framework::Vllm | Framework::Sglang | Framework::NemoRl) && settings.has("--config") {
            let path = settings.text("--config").ok().flatten();
            match path.zip(folder).and_then(|(path, folder)| config_file::overrides(path, folder)) {
                Some(overrides) => settings.prepend(&overrides),
                None => settings.is_open = true,
            }
        }
        let mut line = Self {
            framework,
            version: versions.of(framework),
            program: file_name(&program.text).to_owned(),
            operand: operand.cloned(),
            settings,
            variables: call.variables.clone(),
            driver,
            entrypoint: None,
        };
        line.read_submission(&call.words);
        Some(line)
    }

    /// Reads the options of a `ray job submit` before the program.
    fn read_submission(&mut self, words: &[Word]) {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let Some(submit) = JobSubmit::find(&texts) else { return };
        self.entrypoint = Some(submit.entrypoint).filter(|held| !held.is_empty());
        let environment: serde_json::Value =
            serde_json::from_str(&submit.runtime_env.unwrap_or_default()).unwrap_or_default();
        let value = |name: &&str| Some((name.to_string(), environment["env_vars"][name].as_str()?.to_owned()));
        self.variables.extend(VARIABLES.iter().filter_map(value));
    }

    /// Returns true if it may have settings that rayfit has not seen.
    pub fn is_open(&self) -> bool {
        self.settings.is_open
    }

    /// Returns the same line with these settings at its end.
    pub(super) fn with(&self, settings: &[String]) -> Self {
        let words = settings.iter().flat_map(|setting| setting.split(' ')).map(|text| Word::new(text, None));
        let mut changed = self.clone();
        changed.settings.extend(&words.collect::<Vec<_>>());
        changed
    }

    /// Returns true if the framework is known to be older than this release.
    pub(super) fn is_before(&self, major: u32, minor: u32, patch: u32) -> bool {
        self.version.is_some_and(|(version, _)| version < Version(major, minor, patch))
    }

    /// Returns the settings that give the pool with this group name a size, as `why` gives them for a running job.
    pub(super) fn pool_settings(&self, group_name: &str, size: Size) -> Vec<String> {
        let pool = framework::pools(self.framework).iter().find(|pool| group_name.contains(pool.group_name));
        let names = self.settings.names().collect::<Vec<_>>().join(" ");
        pool.map(|pool| pool.settings_for(size, &names)).unwrap_or_default()
    }

    /// Describes the engine that a training framework starts. Each chooses its context length by rules of its own.
    pub(super) fn engine(&self, engine: Framework, keys: &EngineKeys, tensor_parallel: u64) -> Option<EngineSettings> {
        let mut settings = EngineSettings {
            engine,
            tensor_parallel,
            max_model_len: Some(ContextLength::Auto),
            gpu_memory_utilization: keys.share.map(Amount::from_hundredths),
            names: keys.names,
            ..EngineSettings::vllm(self.settings.text(keys.model).ok()??)
        };
        let is_of_engine =
            |name: &&str| name.rsplit('.').next().is_some_and(|last| is_unmodelled(last) && last != "config");
        settings.unmodelled = self.settings.names().find(is_of_engine).map(str::to_owned);
        settings.dtype = self.engine_text(keys.dtype, &mut settings);
        self.read_share(&mut settings);
        let quantized =
            self.settings.names().find(|name| name.ends_with("quantization") || name.ends_with("precision"));
        settings.unmodelled = settings.unmodelled.or(quantized.map(str::to_owned));
        Some(settings)
    }

    /// Returns an engine's setting. One whose value is not known is noted in `engine`.
    pub(super) fn engine_text(&self, names: &str, engine: &mut EngineSettings) -> Option<String> {
        let value = self.settings.text(names);
        if let Err(Obstacle::Unknown(name)) = &value {
            engine.unmodelled.get_or_insert(name.clone());
        }
        value.ok()?.map(str::to_owned)
    }

    /// Reads an engine's share of each GPU.
    pub(super) fn read_share(&self, engine: &mut EngineSettings) {
        let name = engine.names.gpu_memory_utilization.trim_end_matches([' ', '=']);
        let share = self
            .engine_text(name, engine)
            .and_then(|text| text.parse().ok())
            .filter(|share| (0.0..=1.0).contains(share));
        engine.gpu_memory_utilization = share.map(Amount::from_f64).or(engine.gpu_memory_utilization);
    }
}

/// Returns the position of the last word that names the program: a module, a script or a subcommand.
fn program_at(words: &[Word]) -> Option<usize> {
    (0..words.len()).find(|&at| {
        let (before, word) = (at.checked_sub(1).map_or("", |before| file_name(&words[before].text)), &words[at].text);
        let is_module = before == "-m" && word.contains('.') && word.starts_with(char::is_alphabetic);
        is_module
            || (word == "serve" && ["vllm", "sglang"].contains(&before))
            || (word.ends_with(".py") && !word.contains('='))
    })
}
