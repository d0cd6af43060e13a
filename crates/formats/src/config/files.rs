//! The text of the files being checked, and the bytes that it came from.

use std::cell::OnceCell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use rayfit_core::model::Location;

use crate::limits;
use crate::yaml::{self, Edit, Spot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Named on the command line.
    Given,
    /// From someone who may not read this machine's files, so no path in it is followed.
    Sealed,
    /// In a folder that was.
    Found,
    /// Named by a config, and read only as that.
    Referenced,
}

#[derive(Clone)]
pub struct File {
    /// The path as given, or `-`.
    pub name: String,
    pub path: Option<PathBuf>,
    pub role: Role,
    pub text: Rc<str>,
    pub(crate) encoding: &'static Encoding,
    pub(crate) has_bom: bool,
    /// Where the lines end, once one has been asked for.
    pub(crate) breaks: OnceCell<Rc<[usize]>>,
}

impl File {
    pub fn open(path: &Path, role: Role) -> io::Result<Self> {
        let file = Self::read(&path.to_string_lossy(), std::fs::File::open(path)?)?;
        Ok(Self { path: Some(path.to_owned()), role, ..file })
    }

    pub fn read(name: &str, input: impl Read) -> io::Result<Self> {
        let bytes = limits::FILE.read(input)?;
        let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        // This one gives every byte back, whatever the file's real encoding.
        let encoding = marked.unwrap_or(if str::from_utf8(&bytes).is_ok() { UTF_8 } else { WINDOWS_1252 });
        let text = encoding.decode_with_bom_removal(&bytes).0.into();
        Ok(Self {
            name: name.to_owned(),
            path: None,
            role: Role::Given,
            text,
            encoding,
            has_bom: marked.is_some(),
            breaks: OnceCell::new(),
        })
    }

    /// The text in the encoding that it was read from.
    pub fn bytes(&self) -> Vec<u8> {
        let text = format!("{}{}", if self.has_bom { "\u{feff}" } else { "" }, self.text);
        match self.encoding {
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            encoding => encoding.encode(&text).0.into_owned(),
        }
    }

    /// Where the line that holds this byte starts, and its number.
    pub fn line_at(&self, offset: usize) -> (usize, u64) {
        let text = self.text.as_bytes();
        let is_break = |at: &usize| text[*at] == b'\n' || text.get(at + 1) != Some(&b'\n');
        let breaks = self.breaks.get_or_init(|| memchr::memchr2_iter(b'\n', b'\r', text).filter(is_break).collect());
        let before = &breaks[..breaks.partition_point(|&at| at < offset)];
        (before.last().map_or(0, |at| at + 1), before.len() as u64 + 1)
    }
}

#[derive(Clone, Default)]
pub struct Files(pub Vec<File>);

impl Files {
    pub fn text(&self, spot: Spot) -> Rc<str> {
        self.0.get(spot.file).map(|file| file.text.clone()).unwrap_or_default()
    }

    pub fn locate(&self, spot: Spot) -> Location {
        let file = &self.0[spot.file];
        Location { file: file.name.clone(), line: file.line_at(spot.start).1 }
    }

    /// `None` if the edits overlap.
    pub fn edited(&self, edits: &[Edit]) -> Option<Self> {
        let mut edits = edits.to_vec();
        edits.sort();
        edits.dedup();
        let mut files = self.clone();
        for edits in edits.chunk_by(|a, b| a.spot.file == b.spot.file) {
            let file = files.0.get_mut(edits[0].spot.file)?;
            file.text = yaml::apply(&file.text, edits.iter())?.into();
            file.breaks.take();
        }
        Some(files)
    }
}
