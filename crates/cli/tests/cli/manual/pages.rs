//! The manual's Markdown.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

pub fn all() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries = [root.join("docs"), root.join("docs/reference"), root]
        .into_iter()
        .flat_map(|folder| folder.read_dir().unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths.map(|path| Page { text: std::fs::read_to_string(&path).unwrap(), path }).collect()
}

impl Page {
    pub fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    pub fn blocks(&self, language: &str) -> Vec<String> {
        let events: Vec<Event> = self.events().collect();
        let block = |pair: &[Event]| match pair {
            [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(code)] if **name == *language => {
                Some(code.to_string())
            }
            _ => None,
        };
        events.windows(2).filter_map(block).collect()
    }

    /// The lines of its `sh` blocks, and those after a prompt in its `console` blocks.
    pub fn shell_lines(&self) -> Vec<String> {
        let (scripts, transcripts) = (self.blocks("sh").concat().replace("\\\n", ""), self.blocks("console").concat());
        scripts
            .lines()
            .chain(transcripts.lines().filter_map(|line| line.strip_prefix("$ ")))
            .map(str::to_owned)
            .collect()
    }
}
