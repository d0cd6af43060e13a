//! Who may ask, and what a browser may do with the answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::authorization::{Basic, Bearer};
use headers::{Authorization, HeaderMapExt};
use rayfit_engine::queue::{self, Queue};
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Who may see the page.
pub struct Access {
    /// Viewers must give this, if it is set.
    pub token: Option<String>,
    /// The page may be served beyond loopback without a token.
    pub is_public: bool,
    /// The host names by which the page is reached, each with or without a port.
    pub hosts: Vec<String>,
}

/// Why an [`Access`] is not safe to serve with.
#[derive(Debug)]
pub enum AccessError {
    EmptyToken,
    /// The address is beyond loopback, and there is neither a token nor leave to do without.
    NeedsToken,
}

/// Checks each request's host name and token.
pub struct Guard {
    names: Vec<String>,
    is_loopback: bool,
    token: Option<String>,
    /// Its users may see the page too.
    pub(crate) queue: Option<Arc<Queue>>,
}

impl Guard {
    /// Makes the guard of a server that listens at `address`.
    pub fn new(access: Access, address: IpAddr) -> Result<Self, AccessError> {
        let token = access.token.map(|token| token.trim().to_owned());
        if token.as_deref() == Some("") {
            return Err(AccessError::EmptyToken);
        }
        if !address.is_loopback() && token.is_none() && !access.is_public {
            return Err(AccessError::NeedsToken);
        }
        let given = access.hosts.iter().filter_map(|name| host_of(name));
        Ok(Self {
            names: given.chain(["localhost".to_owned()]).collect(),
            is_loopback: address.is_loopback(),
            token,
            queue: None,
        })
    }

    /// Whether the request names an allowed host. Another site can point a name of its own at this machine, but not an
    /// address.
    fn is_addressed_by(&self, request: &Request) -> bool {
        let mut hosts = request.headers().get_all(header::HOST).iter();
        let (Some(host), None) = (hosts.next().and_then(|host| host_of(host.to_str().ok()?)), hosts.next()) else {
            return false;
        };
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.names.contains(&host) || address.is_ok_and(|address| address.is_loopback() || !self.is_loopback)
    }

    /// Whether the request has the page's token or a user's.
    fn admits(&self, request: &Request) -> bool {
        let Some(token) = &self.token else { return true };
        let offered = offered_tokens(request.headers());
        request.uri().path() == "/healthz"
            || offered.iter().any(|offered| bool::from(offered.as_bytes().ct_eq(token.as_bytes())))
            || self.queue.as_ref().is_some_and(|queue| queue.knows_user(&offered))
    }

    /// Returns who may use a queue that is served behind this guard.
    pub fn queue_access(&self) -> queue::Access {
        queue::Access { page_token: self.token.clone(), is_loopback: self.is_loopback }
    }
}

/// Returns the bearer tokens of a request, and the password that a browser has asked for.
pub fn offered_tokens(headers: &HeaderMap) -> Vec<String> {
    let bearer = headers.typed_get::<Authorization<Bearer>>().map(|bearer| bearer.token().to_owned());
    let password = headers.typed_get::<Authorization<Basic>>().map(|basic| basic.password().to_owned());
    // Ray's clients use this header where a proxy takes the usual one.
    let rays = headers.get("x-ray-authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    [bearer, password, rays.map(str::to_owned)].into_iter().flatten().collect()
}

fn host_of(authority: &str) -> Option<String> {
    let authority: Authority = Some(authority).filter(|text| !text.contains('@'))?.parse().ok()?;
    Some(authority.host().trim_end_matches('.').to_ascii_lowercase())
}

/// Refuses a request for a host name that is not allowed, and adds the security headers to every response.
pub async fn check_host(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = if guard.is_addressed_by(&request) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "This host name is not allowed; start rayfit with --allow-host NAME.\n").into_response()
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Refuses a request that lacks the page's token.
pub async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.admits(&request) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"rayfit\", charset=\"UTF-8\"")];
    (StatusCode::UNAUTHORIZED, challenge, "Give the page's token as the password, with any name.\n").into_response()
}
