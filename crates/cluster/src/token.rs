//! The token, from where Ray's own client looks. It is sent only after a server has asked for one:
//! a cluster without authentication refuses callers that send any.

use std::env;
use std::path::{Path, PathBuf};

use http::HeaderValue;
use rayfit_formats::{limits, redact};

use crate::Error;

/// Where KubeRay mounts a token, if the cluster has Kubernetes check them.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/ray.io/serviceaccount/token";

pub struct Token {
    first: HeaderValue,
    file: Option<PathBuf>,
    origin: String,
}

impl Token {
    /// Wraps a token that was read from somewhere else. `origin` names that place in messages.
    pub fn new(secret: &str, origin: String) -> Result<Self, Error> {
        let first = bearer(secret).map_err(|reason| Error::TokenUnusable { origin: origin.clone(), reason })?;
        Ok(Self { first, file: None, origin })
    }

    pub fn find(address: &str) -> Result<Self, Error> {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
        Self::search(variable, Path::new(SERVICE_ACCOUNT), env::home_dir())
            .unwrap_or_else(|| Err(Error::TokenMissing { address: address.to_owned() }))
    }

    fn search(
        variable: impl Fn(&str) -> Option<String>,
        service_account: &Path,
        home: Option<PathBuf>,
    ) -> Option<Result<Self, Error>> {
        let is_on = |value: String| value == "1" || value.eq_ignore_ascii_case("true");
        let (first, file, origin) = if let Some(secret) = variable("RAY_AUTH_TOKEN") {
            (bearer(&secret), None, "RAY_AUTH_TOKEN")
        } else {
            let (path, origin) = if let Some(path) = variable("RAY_AUTH_TOKEN_PATH") {
                (path.into(), "the file at RAY_AUTH_TOKEN_PATH")
            } else if variable("RAY_ENABLE_K8S_TOKEN_AUTH").is_some_and(is_on) && service_account.exists() {
                (service_account.to_owned(), SERVICE_ACCOUNT)
            } else {
                (Some(home?.join(".ray/auth_token")).filter(|path| path.exists())?, "~/.ray/auth_token")
            };
            (read(&path), Some(path), origin)
        };
        let unusable = |reason| Error::TokenUnusable { origin: origin.to_owned(), reason };
        Some(first.map(|first| Self { first, file, origin: origin.to_owned() }).map_err(unusable))
    }

    /// `Bearer ...`, marked so that it is never logged. A file is read afresh, as Kubernetes replaces its token hourly.
    pub fn header(&self) -> HeaderValue {
        self.file.as_deref().and_then(|path| read(path).ok()).unwrap_or_else(|| self.first.clone())
    }

    /// Returns the token itself.
    pub fn secret(&self) -> Option<String> {
        Some(self.header().to_str().ok()?.strip_prefix("Bearer ")?.to_owned())
    }

    pub fn refused_by(&self, address: &str) -> Error {
        Error::TokenRefused { address: address.to_owned(), origin: self.origin.clone() }
    }
}

/// Returns the token that Ray's own client would send from this machine.
pub fn local_token() -> Option<String> {
    Token::find("").ok()?.secret()
}

/// Ray takes the first line that is not blank.
fn read(path: &Path) -> Result<HeaderValue, String> {
    let text = limits::TOKEN.read_text(path).map_err(|error| error.to_string())?;
    bearer(text.trim_start().lines().next().unwrap_or_default())
}

fn bearer(secret: &str) -> Result<HeaderValue, String> {
    let secret = secret.trim();
    let header = HeaderValue::try_from(format!("Bearer {secret}")).ok();
    let mut header =
        header.filter(|_| !secret.is_empty() && secret.is_ascii()).ok_or("it is not one line of plain text")?;
    header.set_sensitive(true);
    Ok(header)
}

/// Users' own text, which may repeat the token.
pub fn without_secrets(text: &str, token: Option<&Token>) -> String {
    let headers = token.into_iter().flat_map(|token| [token.first.clone(), token.header()]);
    let masked = |text: String, header: HeaderValue| {
        let secret = header.to_str().ok().and_then(|header| header.strip_prefix("Bearer "));
        secret.map(|secret| text.replace(secret, redact::MASK)).unwrap_or(text)
    };
    redact::command_line(&headers.fold(text.to_owned(), masked))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn sources_come_in_rays_order_and_a_file_is_followed() {
        let home = tempfile::tempdir().unwrap();
        let [named, mounted, usual] = ["named", "mounted", ".ray/auth_token"].map(|name| home.path().join(name));
        fs::create_dir(home.path().join(".ray")).unwrap();
        for (path, text) in
            [(&named, "\u{feff}\r\n named \r\n# for staging\n"), (&mounted, "mounted"), (&usual, "usual\n")]
        {
            fs::write(path, text).unwrap();
        }
        let variables = [
            ("RAY_AUTH_TOKEN", "stated"),
            ("RAY_AUTH_TOKEN_PATH", named.to_str().unwrap()),
            ("RAY_ENABLE_K8S_TOKEN_AUTH", "true"),
        ];
        let tokens = [0, 1, 2, 3].map(|unset| {
            let variable = |name: &str| Some(variables[unset..].iter().find(|set| set.0 == name)?.1.to_owned());
            Token::search(variable, &mounted, Some(home.path().into())).unwrap().unwrap()
        });
        let headers = tokens.each_ref().map(Token::header);
        assert_eq!(headers, ["Bearer stated", "Bearer named", "Bearer mounted", "Bearer usual"]);

        fs::write(&mounted, "renewed").unwrap();
        assert_eq!(tokens[2].header(), "Bearer renewed");
        assert_eq!(without_secrets("mounted renewed", Some(&tokens[2])), [redact::MASK; 2].join(" "));
        let from_powershell: Vec<u8> = "\u{feff}wide\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(&mounted, from_powershell).unwrap();
        assert_eq!(tokens[2].header(), "Bearer wide");
        fs::remove_file(&usual).unwrap();
        assert_eq!(tokens[3].header(), "Bearer usual");
        fs::write(&named, vec![b'a'; (1 << 20) + 1]).unwrap();
        assert!(read(&named).unwrap_err().contains("more than 1 MiB"));
    }
}
