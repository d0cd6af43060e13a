//! Every example is a command that rayfit accepts.

#[path = "../../tests/cli/manual/pages.rs"]
mod pages;
#[path = "../../tests/cli/manual/shell.rs"]
mod shell;

use std::fmt::Debug;

use clap::{CommandFactory, Parser};

use super::Args;

/// With the words that lead to each.
fn with_subcommands(command: &clap::Command, above: &[String]) -> Vec<(Vec<String>, clap::Command)> {
    let path = [above, &[command.get_name().to_owned()]].concat();
    let below = command.get_subcommands().flat_map(|each| with_subcommands(each, &path));
    below.chain([(path.clone(), command.clone())]).collect()
}

#[track_caller]
fn assert_parses(words: &[String], place: impl Debug) {
    if let Err(error) = Args::try_parse_from(words) {
        assert!(!error.use_stderr(), "{place:?}: {}\n{error}", words.join(" "));
    }
}

#[test]
fn every_command_has_examples_that_parse() {
    for (path, command) in with_subcommands(&Args::command(), &[]) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let lines = help.lines().skip_while(|line| *line != "Examples:").skip(1).take_while(|line| !line.is_empty());
        let examples: Vec<_> = lines.flat_map(shell::rayfit_commands).collect();
        assert!(examples.iter().any(|words| words.starts_with(&path)), "{path:?} has no example");
        examples.iter().for_each(|words| assert_parses(words, &path));
    }
}

#[test]
fn every_command_in_the_manual_parses() {
    let mut examples = Vec::new();
    for page in pages::all() {
        for words in page.shell_lines().iter().flat_map(|line| shell::rayfit_commands(line)) {
            assert_parses(&words, &page.path);
            examples.push(words);
        }
    }
    for command in Args::command().get_subcommands().map(clap::Command::get_name) {
        assert!(examples.iter().any(|words| words.get(1).is_some_and(|word| word == command)), "{command} has none");
    }
}

#[test]
fn the_help_lists_every_command_once() {
    let rows = super::HELP.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut listed: Vec<_> = rows.map(str::to_owned).collect();
    let mut commands: Vec<_> = Args::command().get_subcommands().map(|each| each.get_name().to_owned()).collect();
    listed.sort();
    commands.sort();
    assert_eq!(listed, commands);
}
