//! The commands that take work before it is launched.

use std::path::PathBuf;

use clap::ValueEnum;
use rayfit_core::finding::Code;
use rayfit_core::model::{Kind, Request, Strategy, Workload};
use rayfit_formats::command::Version;
use rayfit_formats::config::typed_strategy;

use super::values::{Bundles, CodeParser, bundles};
use super::{Live, Package, scale};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit check service.yaml
  rayfit check serve.yaml --address localhost:6379  # beside what runs there
  rayfit check cluster.yaml --bundles '4x{CPU:8,GPU:1}' --strategy PACK
  rayfit check cluster.yaml -- vllm serve MODEL -tp 8 -pp 2
  rayfit check cluster.yaml train.sh
  rayfit check service.yaml --fix --accelerator-type T4
  helm template CHART | rayfit check -")]
pub struct Check {
    /// KubeRay manifests, launcher files, Serve configs, model files, launch scripts, a snapshot, or folders; `-` for standard input
    #[arg(value_name = "FILE", required_unless_present_any = ["bundles", "objects", "command"])]
    pub files: Vec<PathBuf>,
    /// A command line of vLLM, SGLang, verl, OpenRLHF, slime, NeMo RL or SkyRL; it is never run
    #[arg(value_name = "COMMAND", last = true)]
    pub command: Vec<String>,
    /// The release of the framework that the command starts [default: by its image's tag, else the newest]
    #[arg(long, value_name = "VERSION")]
    pub framework_version: Option<Version>,
    #[command(flatten)]
    pub typed: Typed,
    /// Make the edits that are unambiguous and have been checked
    #[arg(long)]
    pub fix: bool,
    /// The accelerator to ask for in place of one that the cluster lacks
    #[arg(long, value_name = "MODEL")]
    pub accelerator_type: Option<String>,
    /// Fetch from the Hugging Face hub each model's config that is not on this machine, to check GPU memory
    #[arg(long)]
    pub fetch_models: bool,
    /// Report findings with this code as notes; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = CodeParser, hide_possible_values = true)]
    pub allow: Vec<Code>,
    /// The files are those that a commit changes: skip unrelated ones, templates and Kustomize's patches
    #[arg(long)]
    pub pre_commit: bool,
    #[command(flatten)]
    pub live: Live,
    /// How to print the report
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// For the Python package: read its account of Ray's objects from standard input
    #[arg(long, hide = true)]
    pub objects: bool,
    #[command(flatten)]
    pub package: Package,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Github,
    Sarif,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit plan                                   # for what waits now
  rayfit plan cluster.yaml --address HEAD:6379  # with all its node types
  rayfit plan service.yaml --price gpu=3.06 --price cpu=0.38
  rayfit plan cluster.yaml --bundles '16x{CPU:8,GPU:1}'
  rayfit plan serve.yaml --prices vms.csv --region us-east-1 --budget 40
  rayfit plan problem.json --json")]
pub struct Plan {
    /// A problem in JSON, or what `check` and `why` read; `-` for standard input [default: the live cluster]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub prices: scale::Prices,
    /// The most that the new nodes may cost an hour
    #[arg(long, value_name = "N", value_parser = rayfit_formats::prices::price)]
    pub budget: Option<f64>,
    /// Buy the table's ARM machines [default: x86]
    #[arg(long, requires = "prices")]
    pub arm: bool,
    #[command(flatten)]
    pub typed: Typed,
    #[command(flatten)]
    pub live: Live,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Typed {
    /// Add a placement group, such as '{CPU:1} + 4x{CPU:8,GPU:1}'
    #[arg(long, value_parser = bundles)]
    bundles: Option<Bundles>,
    /// Its strategy: PACK, SPREAD, STRICT_PACK or STRICT_SPREAD
    #[arg(long, default_value = "PACK", value_parser = typed_strategy, requires = "bundles")]
    strategy: Strategy,
}

impl Typed {
    pub fn workload(&self) -> Option<Workload> {
        Some(Workload::once(Kind::Group, Request::new(self.bundles.as_ref()?.0.clone(), self.strategy)))
    }
}
