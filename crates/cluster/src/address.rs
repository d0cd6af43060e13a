use std::net::IpAddr;

use url::{Host, Url};

use crate::{Error, local};

const GCS_PORT: u16 = 6379;

/// Where a cluster answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// `host:port`
    Gcs(String),
    Dashboard(Url),
}

impl Address {
    /// Whether it names this machine by its loopback interface.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Dashboard(url) => is_loopback(url),
            Self::Gcs(host_port) => plain_url(host_port).is_ok_and(|url| is_loopback(&url)),
        }
    }

    /// Returns true if the text names a cluster. An empty one and `auto` leave the choice to the environment.
    pub fn is_stated(text: &str) -> bool {
        !matches!(text.trim(), "" | "auto")
    }

    /// Parses an address. With none, or `auto`, it finds the cluster at RAY_ADDRESS or else on this machine.
    pub fn resolve(given: Option<&str>) -> Result<Self, Error> {
        let [ray, api_server] = ["RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"].map(|name| std::env::var(name).ok());
        Self::choose([given, ray.as_deref(), api_server.as_deref()], local::find)
    }

    /// Picks among the stated addresses. That of Ray's job and state commands is the last resort, as the GCS shows more
    /// than the dashboard.
    fn choose(stated: [Option<&str>; 3], local: fn() -> Result<String, Error>) -> Result<Self, Error> {
        let [given, ray, api_server] = stated.map(|text| text.map(str::trim).filter(|text| Self::is_stated(text)));
        let found = match given.or(ray) {
            // It tells a driver to start a cluster of its own.
            Some("local") => return Self::parse(&local()?),
            Some(address) if Some(address) != ray => return Self::parse(address),
            Some(address) => Self::parse(address),
            None => local().and_then(|address| Self::parse(&address)),
        };
        match (found, api_server) {
            (Err(Error::NoCluster | Error::ClientAddress { .. }), Some(address)) => Self::parse(address),
            (found, _) => found,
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

/// Makes the `http://` URL of a `HOST:PORT`.
pub fn plain_url(host_port: &str) -> Result<Url, Error> {
    Url::parse(&format!("http://{host_port}")).map_err(|_| Error::BadAddress(host_port.to_owned()))
}

/// Whether the URL names the machine that uses it: `localhost`, a loopback address, or `0.0.0.0` or `[::]`.
pub fn is_loopback(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::V4(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        Some(Host::Domain(name)) => return name == "localhost",
        None => return false,
    };
    address.is_loopback() || address.is_unspecified()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_of_this_machine_is_loopback() {
        for host in ["localhost", "LocalHost", "127.0.0.1", "127.0.1.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(is_loopback(&plain_url(&format!("{host}:8265")).unwrap()), "{host}");
        }
        for host in ["head", "localhost.example.com", "10.0.0.1", "[2001:db8::1]"] {
            assert!(!is_loopback(&plain_url(&format!("{host}:8265")).unwrap()), "{host}");
        }
    }

    #[test]
    fn the_environment_stands_in_as_it_does_for_ray() {
        let (here, none): (fn() -> _, fn() -> _) = (|| Ok("here:1".to_owned()), || Err(Error::NoCluster));
        let (api, client) = (Some("http://api:8265"), Some("ray://head:10001"));
        for (stated, local, chosen) in [
            ([Some("given:1"), Some("env:1"), api], here, "given:1"),
            ([Some("auto"), Some("env:1"), api], here, "env:1"),
            ([Some("auto"), Some("auto"), None], here, "here:1"),
            ([Some("local"), Some("env:1"), None], here, "here:1"),
            ([None, None, api], here, "here:1"),
            ([None, None, api], none, "http://api:8265"),
            ([client, client, api], here, "http://api:8265"),
        ] {
            assert_eq!(Address::choose(stated, local).unwrap(), Address::parse(chosen).unwrap(), "{stated:?}");
        }
        assert!(matches!(Address::choose([client, None, api], here), Err(Error::ClientAddress { .. })));
        assert!(matches!(Address::choose([None; 3], none), Err(Error::NoCluster)));
    }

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
