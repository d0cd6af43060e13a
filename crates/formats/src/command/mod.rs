//! Reads a framework's command line into what it will ask of Ray.
//!
//! Each framework has a file with two functions. `read` follows the framework's own placement code, and `resized` gives
//! the settings for another size. A changed line is read again, so that no fix rests on a second model.

mod asks;
mod config_file;
mod line;
mod nemo_rl;
mod openrlhf;
mod settings;
mod sglang;
mod skyrl;
mod slime;
mod verl;
mod version;
mod vllm;

use rayfit_core::framework::Size;
use rayfit_core::model::Framework;

pub use asks::{Asks, Part, Refusal, Role};
pub(crate) use line::VARIABLES;
pub use line::{Driver, Line};
pub(crate) use settings::Settings;
pub use settings::{Obstacle, Written};
pub use version::{Version, VersionSource, Versions};

/// A command line, with what it asks for.
pub struct Command {
    pub line: Line,
    pub asks: Asks,
    /// The settings that decide its size, where the line has them.
    pub sizing: Vec<Written>,
}

type Read = fn(&Line, &mut Asks) -> Result<(), Obstacle>;
type Resized = fn(&Line, Size) -> Result<Vec<Vec<String>>, Obstacle>;

fn reader(framework: Framework) -> Option<(Read, Resized)> {
    Some(match framework {
        Framework::Vllm => (vllm::read, vllm::resized),
        Framework::Sglang => (sglang::read, sglang::resized),
        Framework::Verl => (verl::read, verl::resized),
        Framework::Openrlhf => (openrlhf::read, openrlhf::resized),
        Framework::Slime => (slime::read, slime::resized),
        Framework::NemoRl => (nemo_rl::read, nemo_rl::resized),
        Framework::Skyrl => (skyrl::read, skyrl::resized),
        Framework::Train | Framework::Tune | Framework::Data | Framework::Serve | Framework::Jobs => return None,
    })
}

impl Command {
    /// Works out what a line asks for.
    pub fn read(line: Line) -> Result<Self, Obstacle> {
        let (read, _) = reader(line.framework).ok_or(Obstacle::Program)?;
        let mut asks = Asks::default();
        if let Some(entrypoint) = line.entrypoint.clone() {
            asks.actors("entrypoint", 1, entrypoint)?;
        }
        read(&line, &mut asks)?;
        // A process that takes GPUs without asking Ray uses those that its entrypoint holds, so the two do not add up.
        if line.entrypoint.is_some() && asks.is_local() {
            return Self::read(Line { entrypoint: None, ..line });
        }
        Ok(Self { sizing: line.settings.sizing(), line, asks })
    }

    /// Returns true if one of its parts is the entrypoint of its `ray job submit`.
    pub fn counts_entrypoint(&self) -> bool {
        self.line.entrypoint.is_some()
    }

    /// Reads the line again with these settings at its end. Returns `None` if the framework would refuse that.
    pub fn with(&self, settings: &[String]) -> Option<Self> {
        Self::read(self.line.with(settings)).ok().filter(|changed| changed.asks.refusal.is_none())
    }

    /// Returns the ways to run it on nodes of this size. Their number and order do not depend on the size.
    pub fn resized(&self, size: Size) -> Vec<Vec<String>> {
        reader(self.line.framework).and_then(|(_, resized)| resized(&self.line, size).ok()).unwrap_or_default()
    }
}
