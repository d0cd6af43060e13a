//! The token, from where Ray's own client looks. It is sent only after a server has asked for one:
//! a cluster without authentication refuses callers that send any.

use std::path::PathBuf;
use std::{env, fs};

use http::HeaderValue;
use rayfit_formats::redact;

use crate::Error;

pub struct Token {
    /// `Bearer ...`, marked so that it is never logged.
    pub header: HeaderValue,
    origin: String,
}

impl Token {
    pub fn find(address: &str) -> Result<Self, Error> {
        let set = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        if let Some(secret) = set("RAY_AUTH_TOKEN") {
            return Self::new(&secret, "RAY_AUTH_TOKEN".to_owned());
        }
        if let Some(path) = set("RAY_AUTH_TOKEN_PATH") {
            return Self::from_file(path.into(), "the file at RAY_AUTH_TOKEN_PATH");
        }
        match env::home_dir().map(|home| home.join(".ray/auth_token")).filter(|path| path.exists()) {
            Some(path) => Self::from_file(path, "~/.ray/auth_token"),
            None => Err(Error::TokenMissing { address: address.to_owned() }),
        }
    }

    fn from_file(path: PathBuf, origin: &str) -> Result<Self, Error> {
        match fs::read_to_string(path) {
            Ok(secret) => Self::new(&secret, origin.to_owned()),
            Err(error) => Err(Error::TokenUnusable { origin: origin.to_owned(), reason: error.to_string() }),
        }
    }

    fn new(secret: &str, origin: String) -> Result<Self, Error> {
        let secret = secret.trim_start_matches('\u{feff}').trim();
        let header = HeaderValue::try_from(format!("Bearer {secret}")).ok();
        let Some(mut header) = header.filter(|_| !secret.is_empty() && secret.is_ascii()) else {
            return Err(Error::TokenUnusable { origin, reason: "it is not one line of plain text".to_owned() });
        };
        header.set_sensitive(true);
        Ok(Self { header, origin })
    }

    pub fn refused_by(&self, address: &str) -> Error {
        Error::TokenRefused { address: address.to_owned(), origin: self.origin.clone() }
    }
}

/// Users' own text, which may repeat the token.
pub fn without_secrets(text: &str, token: Option<&Token>) -> String {
    let secret = token.and_then(|token| token.header.to_str().ok()?.strip_prefix("Bearer "));
    redact::command_line(&secret.map_or_else(|| text.to_owned(), |secret| text.replace(secret, redact::MASK)))
}
