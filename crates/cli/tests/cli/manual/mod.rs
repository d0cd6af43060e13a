//! The manual is true. `UPDATE=1 cargo test --test cli manual` rewrites the parts of it that rayfit prints.

#[cfg(unix)]
mod examples;
mod links;
mod pages;
mod shell;

use std::path::Path;

use serde_json::Value;

use crate::run::{file, rayfit, root};

#[track_caller]
fn assert_current(path: &Path, wanted: &str) {
    let found = std::fs::read_to_string(path).unwrap_or_default();
    if found != wanted && std::env::var_os("UPDATE").is_some() {
        return std::fs::write(path, wanted).unwrap();
    }
    let first = found.lines().zip(wanted.lines()).find(|(found, wanted)| found != wanted);
    assert!(found == wanted, "{} is out of step; run with UPDATE=1. First change: {first:#?}", path.display());
}

#[test]
fn the_page_of_findings_is_what_explain_says() {
    const MARK: &str = "<!-- The rest is made from `rayfit explain --json` by a test. -->\n";
    let report: Value = serde_json::from_str(&rayfit(&["explain", "--json"], b"").stdout).unwrap();
    let section = |entry: &Value| {
        let [code, summary, meaning, example] =
            ["code", "summary", "meaning", "example"].map(|field| entry[field].as_str().unwrap());
        let steps = entry["next"].as_array().unwrap().iter().map(|step| format!("- {}\n", step.as_str().unwrap()));
        let (steps, (first, rest)) = (steps.collect::<String>(), summary.split_at(1));
        format!("\n### {code}\n\n**{}{rest}.** {meaning}\n\n*Typically:* {example}\n\n{steps}", first.to_uppercase())
    };
    let sections: String = report["codes"].as_array().unwrap().iter().map(section).collect();
    let page = file("docs/reference/findings.md");
    assert_current(
        &root().join("docs/reference/findings.md"),
        &format!("{}{MARK}{sections}", page.split_once(MARK).unwrap().0),
    );
}

#[test]
fn the_kept_schemas_are_those_printed_and_allow_added_fields() {
    let (list, folder) = (rayfit(&["schema"], b"").stdout, root().join("docs/schemas"));
    for name in list.lines().map(|line| line.split(' ').next().unwrap()) {
        let schema = rayfit(&["schema", name], b"").stdout;
        assert!(!schema.contains("Properties\": false"), "{name}");
        assert_current(&folder.join(format!("{name}.json")), &schema);
    }
    assert_eq!(folder.read_dir().unwrap().count(), list.lines().count());
}

#[test]
fn the_readme_leads_to_every_command_and_page() {
    let (readme, help) = (file("README.md"), rayfit(&["--help"], b"").stdout);
    let rows = help.lines().take_while(|line| *line != "Options:");
    let commands = rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next()).filter(|name| !name.is_empty());
    let in_docs = |page: pages::Page| Some(page.path.to_str()?.rsplit_once("docs")?.1.replace('\\', "/"));
    let links = pages::all().into_iter().filter_map(in_docs).map(|path| format!("](docs{path}"));
    for wanted in commands.map(|name| format!("[`{name}`](docs/")).chain(links) {
        assert!(readme.contains(&wanted), "{wanted}");
    }
}
