//! Finds rayfit's commands in lines written for a shell.

/// The words of each, from `rayfit` up to a pipe, a redirection or a comment.
pub fn rayfit_commands(line: &str) -> Vec<Vec<String>> {
    let line = line.split_once("<(").and_then(|(_, rest)| rest.split_once(')')).map_or(line, |(inner, _)| inner);
    let words = shlex::split(line).unwrap_or_else(|| panic!("a shell cannot read this: {line}"));
    let parts = words.split(|word| ["|", "&&", ">", ">>"].contains(&word.as_str()));
    parts.filter_map(|part| Some(part[part.iter().position(|word| word == "rayfit")?..].to_vec())).collect()
}
