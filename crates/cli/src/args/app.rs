use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;
use rayfit_core::model::{Amount, resource};
use rayfit_engine::apps::Location;
use rayfit_engine::connection::{CALL_TIMEOUT, Endpoint};
use rayfit_formats::app::EnvValues;
use rayfit_formats::config::typed_bundles;

use super::Live;
use super::kube::Kube;
use super::values::{Bundles, bundles, duration};
use crate::failure::Failure;
use rayfit_report::shell::ClusterFlags;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit app list
  rayfit app set chat --accelerator-type T4
  rayfit app stop chat --service prod/llms")]
pub struct App {
    #[command(subcommand)]
    pub command: Command,
    /// The GCS as HOST:PORT, or the dashboard's URL [default: RAY_ADDRESS, else the local cluster]
    #[arg(long, global = true)]
    pub address: Option<String>,
    /// Show the values of environment variables, which are otherwise masked
    #[arg(long, global = true)]
    pub show_env: bool,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub kube: Kube,
}

#[derive(Subcommand)]
pub enum Command {
    /// List applications, stopped ones too, and say why any waits
    #[command(after_help = "\
Examples:
  rayfit app list
  rayfit app list --service prod/llms --json")]
    List,
    /// Show one application's deployments and config
    #[command(after_help = "\
Examples:
  rayfit app show chat")]
    Show {
        /// The application
        name: String,
    },
    /// List the configs that an application has had
    #[command(after_help = "\
Examples:
  rayfit app history chat")]
    History {
        /// The application
        name: String,
    },
    /// Save an application's config, and stop it
    #[command(after_help = "\
Examples:
  rayfit app stop chat
  rayfit app stop chat --service prod/llms --yes")]
    Stop(Named),
    /// Start a stopped application from its saved config
    #[command(after_help = "\
Examples:
  rayfit app start chat --yes")]
    Start(Named),
    /// Replace an application's replicas
    #[command(after_help = "\
Examples:
  rayfit app restart chat --yes --no-wait")]
    Restart(Named),
    /// Change some of an application's options, and keep the rest
    #[command(after_help = "\
Examples:
  rayfit app set chat --accelerator-type T4
  rayfit app set chat --deployment Model --num-gpus 0.5 --replicas 1:4
  rayfit app set chat --env LOG_LEVEL=debug --yes")]
    Set(Box<Set>),
    /// Add or replace the applications in a Serve config, and leave the others
    #[command(after_help = "\
Examples:
  rayfit app apply serve.yaml")]
    Apply {
        /// A Serve config; `-` for standard input
        file: PathBuf,
        #[command(flatten)]
        consent: Consent,
    },
    /// Go back to an earlier config
    #[command(after_help = "\
Examples:
  rayfit app rollback chat    # undo the last change
  rayfit app rollback chat 3  # to a revision that `app history` lists")]
    Rollback {
        /// The application
        name: String,
        /// Its number in `app history` [default: the last that differs]
        revision: Option<u64>,
        /// The value for one of that revision's environment variables
        #[arg(long, value_name = "K=V")]
        env: Vec<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Delete an application's saved configs, with the secrets in them
    #[command(after_help = "\
Examples:
  rayfit app forget chat    # every revision
  rayfit app forget chat 3  # one that `app history` lists")]
    Forget {
        /// The application
        name: String,
        /// Its number in `app history` [default: all]
        revision: Option<u64>,
        /// Delete without asking
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// The application
    pub name: String,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Make the change without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Make the change even if it may not be placed, or would not last
    #[arg(long)]
    pub force: bool,
    /// Write through the dashboard alone, with the history and the lock on this machine
    #[arg(long)]
    pub local_history: bool,
    /// Fetch from the Hugging Face hub each model's config that is not on this machine, to check GPU memory
    #[arg(long)]
    pub fetch_models: bool,
    /// Do not wait for it to take effect
    #[arg(long)]
    pub no_wait: bool,
    /// How long to wait for it to take effect
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(clap::Args)]
#[command(override_usage = "rayfit app set [OPTIONS] <NAME>")]
pub struct Set {
    #[command(flatten)]
    pub named: Named,
    /// The deployment to change; needed where more than one could be meant
    #[arg(long)]
    pub deployment: Option<String>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Options {
    /// Ask for this accelerator wherever one is named
    #[arg(long, value_name = "MODEL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub accelerator_type: Option<String>,
    /// GPUs for each replica
    #[arg(long, value_name = "N", value_parser = amount)]
    pub num_gpus: Option<Amount>,
    /// CPUs for each replica
    #[arg(long, value_name = "N", value_parser = amount)]
    pub num_cpus: Option<Amount>,
    /// Memory for each replica, in bytes or as 8Gi
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    pub memory: Option<Amount>,
    /// A custom resource for each replica; 0 drops it
    #[arg(long, value_name = "K=V", value_parser = |text: &str| pair(text).and_then(|(name, value)| Ok((name, amount(&value)?))))]
    pub resource: Vec<(String, Amount)>,
    /// Ask for another resource wherever this one is named
    #[arg(long, value_name = "OLD=NEW", value_parser = |text: &str| pair(text).and_then(|pair| if pair.1.is_empty() { Err("give OLD=NEW") } else { Ok(pair) }))]
    pub rename_resource: Vec<(String, String)>,
    /// A number, or MIN:MAX to autoscale
    #[arg(long, value_name = "N", value_parser = replicas)]
    pub replicas: Option<(u64, u64)>,
    /// Each replica's placement group, such as '{CPU:1} + 2x{GPU:1}'
    #[arg(long, value_parser = bundles)]
    pub bundles: Option<Bundles>,
    /// A value in the application's args, such as llm_configs.0.engine_kwargs.max_model_len=8192
    #[arg(long, value_name = "PATH=VALUE", value_parser = pair)]
    pub arg: Vec<(String, String)>,
    /// An environment variable
    #[arg(long, value_name = "K=V")]
    pub env: Vec<String>,
    /// A copy of a model file that the application reads from its image, to put in the config
    #[arg(long, value_name = "FILE")]
    pub model_file: Vec<PathBuf>,
}

impl App {
    pub fn live(&self) -> Live {
        Live { address: self.address.clone(), timeout: None, kube: self.kube.clone() }
    }

    /// Returns where the flags say that the applications are.
    pub fn location(&self) -> Result<Location, Failure> {
        let env_values = if self.show_env { EnvValues::Shown } else { EnvValues::Masked };
        // Here `--timeout` is for the rollout, so nobody could raise the short limit on first contact.
        let endpoint = Endpoint { timeout: Some(CALL_TIMEOUT), ..self.live().endpoint()? };
        Ok(Location { endpoint, env_values })
    }

    /// What a suggested command needs to reach the same applications.
    pub fn flags(&self) -> ClusterFlags {
        self.live().flags()
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("give it as NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn amount(text: &str) -> Result<Amount, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .map(Amount::from_f64)
        .ok_or("give a number, 0 or more")
}

fn memory(text: &str) -> Result<Amount, &'static str> {
    let in_units = || Some(typed_bundles(&format!("{{memory:{text}}}")).ok()?.first()?.resources.get(resource::MEMORY));
    amount(text).or_else(|_| in_units().ok_or("give bytes, or a size such as 8Gi"))
}

fn replicas(text: &str) -> Result<(u64, u64), &'static str> {
    let (min, max) = text.split_once([':', '-']).unwrap_or((text, text));
    let range = min.parse().ok().zip(max.parse().ok());
    range
        .filter(|&(min, max)| min <= max && max > 0)
        .ok_or("give a number above 0, or MIN:MAX; `rayfit app stop` stops an application")
}
