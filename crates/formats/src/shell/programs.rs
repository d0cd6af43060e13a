//! Simple commands: assignments, the shell's own commands, and programs, which may be shells themselves.

use std::mem;

use rable::{Node, NodeKind};

use super::call::Call;
use super::expansion::written;
use super::interpreter::{End, Interpreter, Places, Status};
use super::variables::Value;
use super::word::{self, UNKNOWN, Word, file_name};

const DECLARATIONS: [&str; 5] = ["export", "local", "declare", "readonly", "typeset"];
const SHELLS: [&str; 4] = ["bash", "sh", "zsh", "dash"];
/// These take a command's words as text, and do not start it.
const QUOTING_PROGRAMS: [&str; 8] = ["echo", "printf", "grep", "pgrep", "pkill", "cat", "which", "logger"];

impl Interpreter<'_> {
    /// Returns true for a simple command that is more than an assignment or a way out.
    pub fn starts_program(&self, node: &Node) -> bool {
        let NodeKind::Command { words, .. } = &node.kind else { return matches!(node.kind, NodeKind::Pipeline { .. }) };
        let is_own = |name: &str| DECLARATIONS.contains(&name) || ["exit", "return", "shift", "unset"].contains(&name);
        words.first().map(written).is_some_and(|name| !is_own(name) && !self.functions.contains_key(name))
    }

    /// Follows a command with the assignments before it.
    pub fn simple_command(&mut self, assignments: &[Node], words: &[Node]) -> Status {
        let Some(name) = words.first().map(written) else {
            assignments.iter().for_each(|assignment| self.assign(assignment));
            return assignments.iter().all(|assignment| !written(assignment).contains(['(', '`'])).then_some(true);
        };
        if DECLARATIONS.contains(&name) {
            if name == "local" {
                let hidden = self.values_before(&words[1..]);
                self.hidden.extend(hidden);
            }
            words[1..].iter().for_each(|assignment| self.assign(assignment));
            return Some(true);
        }
        let words: Vec<Word> = words.iter().flat_map(|word| self.fields(word)).collect();
        let before = self.values_before(assignments);
        assignments.iter().for_each(|assignment| self.assign(assignment));
        let status = self.call(&words);
        before.into_iter().for_each(|(name, value)| self.variables.restore(name, value));
        status
    }

    fn values_before(&mut self, assignments: &[Node]) -> Vec<(String, Option<Value>)> {
        self.spend(if assignments.is_empty() { 0 } else { self.variables.size() });
        let names = assignments.iter().filter_map(|assignment| written(assignment).split(['=', '+']).next());
        names.map(|name| (name.to_owned(), self.variables.named.get(name).cloned())).collect()
    }

    fn assign(&mut self, node: &Node) {
        let Some((target, right)) = written(node).split_once('=') else { return };
        let name = target.split(['+', '[']).next().unwrap_or_default().to_owned();
        let at = self.place_of(node);
        let mut value = match right.strip_prefix('(').and_then(|items| items.strip_suffix(')')) {
            _ if target.contains('[') => Value::unknown(),
            Some(items) => Value { words: self.fields_in(items, at), is_array: true },
            None => {
                let whole = self.text_of(node).text;
                Value::scalar(Word::new(whole.split_once('=').map_or("", |(_, text)| text), at))
            }
        };
        if let Some(mut old) = self.variables.named.remove(&name).filter(|_| target.ends_with('+')) {
            match (old.words.first_mut(), value.is_array) {
                (Some(first), false) => first.text += &value.words[0].text,
                _ => (old.words, old.is_array) = ([old.words, value.words].concat(), true),
            }
            value = old;
        }
        self.variables.named.insert(name, value);
    }

    fn call(&mut self, words: &[Word]) -> Status {
        let (name, arguments) = words.split_first()?;
        let texts = arguments.iter().map(|word| word.text.clone());
        match name.text.as_str() {
            "true" | ":" => return Some(true),
            "false" => return Some(false),
            "test" => return Self::test(arguments),
            "[" => return Self::test(arguments.split_last()?.1),
            // A failure that seems sure is a guard, such as for a variable that the user sets before a real run.
            "exit" if self.is_certain && arguments.first().is_some_and(|status| status.text != "0") => {}
            "exit" => self.end = Some(End::Exit),
            "return" => self.end = Some(End::Return),
            "unset" => texts.for_each(|name| self.variables.restore(name, None)),
            "read" | "mapfile" | "readarray" | "getopts" | "let" => {
                let names = texts.filter_map(|text| Some(text.split(['=', '+', '-']).next()?.to_owned()));
                self.variables.named.extend(names.map(|name| (name, Value::unknown())));
            }
            "shift" => {
                let count = arguments.first().map_or(Some(1), |count| count.text.parse().ok());
                let all = self.variables.arguments.take();
                self.variables.arguments = all.and_then(|all| Some(all.get(count?..)?.to_vec()));
            }
            "set" if arguments.first().is_some_and(|first| first.text == "--") => {
                self.variables.arguments = Some(arguments[1..].to_vec());
            }
            "eval" => self.follow_text(&word::joined(arguments)),
            "source" | "." => self.follow_file(arguments.first()?),
            name if self.functions.contains_key(name) => self.function(name, arguments),
            _ => self.program(words),
        }
        None
    }

    fn function(&mut self, name: &str, arguments: &[Word]) {
        let (body, places) = self.functions[name].clone();
        let outer_arguments = self.variables.arguments.replace(arguments.to_vec());
        let outer_hidden = mem::take(&mut self.hidden);
        self.elsewhere(places, |shell| shell.statement(&body));
        for (name, value) in mem::replace(&mut self.hidden, outer_hidden).into_iter().rev() {
            self.variables.restore(name, value);
        }
        self.variables.arguments = outer_arguments;
        self.end.take_if(|end| *end == End::Return);
    }

    /// Records a program's call, and follows the command line or the script that it hands to a shell.
    pub fn program(&mut self, words: &[Word]) {
        if words.first().is_none_or(|first| QUOTING_PROGRAMS.contains(&file_name(&first.text))) {
            return;
        }
        // A wrapper such as `env` or `docker run -e` passes assignments on.
        let assigned: Vec<(&str, &str)> = words.iter().filter_map(|word| word.text.split_once('=')).collect();
        let value = |name: &&str| {
            let passed = assigned.iter().rfind(|(key, _)| key == name).map(|(_, text)| text.to_string());
            let text = passed.or_else(|| Some(word::joined(&self.variables.named.get(*name)?.words).text))?;
            Some((name.to_string(), text))
        };
        let variables = self.watched.iter().filter_map(value).collect();
        self.calls.push(Call { words: words.to_vec(), variables, is_certain: self.is_certain });

        let Some(inner) = Inner::of(words) else { return };
        self.in_subshell(|shell| {
            let (Inner::Line(at) | Inner::File(at)) = inner;
            let passed = words[..at].iter().filter_map(|word| word.text.split_once('='));
            let passed = passed.map(|(name, text)| (name.to_owned(), Value::scalar(Word::new(text, None))));
            shell.variables.named.extend(passed);
            // After a command line, the first word is the name of the script.
            let first_argument = at + if matches!(inner, Inner::Line(_)) { 2 } else { 1 };
            shell.variables.arguments = Some(words.get(first_argument..).unwrap_or_default().to_vec());
            match inner {
                Inner::Line(_) => shell.follow_text(&words[at]),
                Inner::File(_) => shell.follow_file(&words[at]),
            }
        });
    }

    fn follow_text(&mut self, text: &Word) {
        let Ok(statements) = self.parse(&text.text) else { return };
        self.elsewhere(Places::All(text.at), |shell| shell.all(&statements));
    }

    fn follow_file(&mut self, path: &Word) {
        let Some(text) = self.read_file(&path.text) else { return };
        self.follow_text(&Word::new(text, None));
        self.end.take_if(|end| *end == End::Return);
    }

    /// A path that starts with something unknown is taken to start at the script's folder, as `$(dirname $0)` does.
    fn read_file(&self, path: &str) -> Option<String> {
        let folder = self.environment.folder.as_ref()?;
        let relative = path.strip_prefix(UNKNOWN).map_or(path, |rest| rest.trim_start_matches('/'));
        folder.read(&folder.find(relative, path)?)
    }
}

/// The position of the word that a command hands to a shell.
#[derive(Clone, Copy)]
enum Inner {
    Line(usize),
    File(usize),
}

impl Inner {
    fn of(words: &[Word]) -> Option<Self> {
        if let Some(shell) = words.iter().position(|word| SHELLS.contains(&file_name(&word.text))) {
            let options =
                words[shell + 1..].iter().take_while(|word| word.text.starts_with('-') || word.text == "pipefail");
            let has_line = options.clone().any(|word| !word.text.starts_with("--") && word.text.contains('c'));
            let at = shell + 1 + options.count();
            return words.get(at).map(|_| if has_line { Self::Line(at) } else { Self::File(at) });
        }
        let stands_alone = match words {
            [_] => true,
            [.., before, _] => before.text == "--",
            [] => false,
        };
        if stands_alone && words.last()?.text.contains(char::is_whitespace) {
            return Some(Self::Line(words.len() - 1));
        }
        let is_program = |at: &usize| *at == 0 || words[at - 1].text == "--" || words[at - 1].text.contains('=');
        (0..words.len()).filter(is_program).find(|&at| words[at].text.ends_with(".sh")).map(Self::File)
    }
}
