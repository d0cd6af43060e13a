use reqwest::Url;

use crate::{Error, local};

const GCS_PORT: u16 = 6379;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// `host:port`
    Gcs(String),
    Dashboard(Url),
}

impl Address {
    /// With nothing given, or `auto`, the cluster on this machine.
    pub fn resolve(given: Option<&str>) -> Result<Self, Error> {
        match given.map(str::trim) {
            None | Some("" | "auto") => Self::parse(&local::find()?),
            Some(address) => Self::parse(address),
        }
    }

    fn parse(text: &str) -> Result<Self, Error> {
        let bad = || Error::BadAddress(rayfit_formats::redact::command_line(text));
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("gcs://{text}")) }
            .map_err(|_| bad())?;
        let host = url.host_str().ok_or_else(bad)?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Dashboard(url)),
            "ray" => Err(Error::ClientAddress { host: host.to_owned() }),
            "gcs" if url.username().is_empty() && matches!(url.path(), "" | "/") => {
                Ok(Self::Gcs(format!("{host}:{}", url.port().unwrap_or(GCS_PORT))))
            }
            _ => Err(bad()),
        }
    }
}

pub fn plain_url(host_port: &str) -> Result<Url, Error> {
    Url::parse(&format!("http://{host_port}")).map_err(|_| Error::BadAddress(host_port.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_address() {
        for (given, gcs) in [("10.0.0.1:7000", "10.0.0.1:7000"), (" head ", "head:6379"), ("[::1]:80", "[::1]:80")] {
            assert_eq!(Address::resolve(Some(given)).unwrap(), Address::Gcs(gcs.into()));
        }
        assert!(matches!(Address::parse("https://ray.example.com/team/#/jobs"), Ok(Address::Dashboard(_))));
        assert!(matches!(Address::parse("ray://head:10001"), Err(Error::ClientAddress { .. })));
        for bad in ["head:port", "head:99999", "ftp://head", ":6379", "a b", "logs/status.txt"] {
            assert!(matches!(Address::parse(bad), Err(Error::BadAddress(_))), "{bad}");
        }
    }
}
