//! The commands that describe rayfit itself.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap_complete::Shell;
use rayfit_core::finding::Code;
use rayfit_report::schema::Output;

use super::values::CodeParser;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit explain                        # list the codes
  rayfit explain idle-reservation
  rayfit explain 'error[exceeds-node]'  # as a report shows it")]
pub struct Explain {
    /// What a report shows in brackets [default: list all]
    #[arg(value_parser = CodeParser, hide_possible_values = true)]
    pub code: Option<Code>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub package: super::Package,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rayfit schema  # list the names
  rayfit schema why > why.schema.json")]
pub struct Schema {
    /// Which output [default: list all]
    #[arg(value_parser = output_parser())]
    pub name: Option<Output>,
}

fn output_parser() -> impl TypedValueParser<Value = Output> {
    let names = Output::ALL.iter().map(|output| PossibleValue::new(output.name()).help(output.source()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Output>())
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(rayfit completions bash)  # in ~/.bashrc
  source <(rayfit completions zsh)   # in ~/.zshrc, after compinit
  rayfit completions fish | source   # in config.fish
  rayfit completions powershell | Out-String | Invoke-Expression")]
pub struct Completions {
    pub shell: Shell,
}
