//! The text of the files being checked, and the bytes that it came from.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use rayfit_core::model::Location;

use crate::yaml::{self, Edit, Spot};

const LARGEST: u64 = 32 << 20;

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
}

impl File {
    pub fn open(path: &Path, role: Role) -> io::Result<Self> {
        let file = Self::read(&path.to_string_lossy(), std::fs::File::open(path)?)?;
        Ok(Self { path: Some(path.to_owned()), role, ..file })
    }

    pub fn read(name: &str, input: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if input.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("it is larger than {} MiB", LARGEST >> 20),
            ));
        }
        let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        // This one gives every byte back, whatever the file's real encoding.
        let encoding = marked.unwrap_or(if str::from_utf8(&bytes).is_ok() { UTF_8 } else { WINDOWS_1252 });
        let text = encoding.decode_with_bom_removal(&bytes).0.into();
        Ok(Self { name: name.to_owned(), path: None, role: Role::Given, text, encoding, has_bom: marked.is_some() })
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
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        let is_break = |at: &usize| before[*at] == b'\n' || self.text.as_bytes().get(at + 1) != Some(&b'\n');
        memchr::memchr2_iter(b'\n', b'\r', before).filter(is_break).fold((0, 1), |(_, line), at| (at + 1, line + 1))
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
        }
        Some(files)
    }
}
