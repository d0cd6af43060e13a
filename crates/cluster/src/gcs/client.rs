//! Unary calls to the GCS, each under a deadline, over one connection.

use std::time::Duration;

use http::uri::{PathAndQuery, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use prost::Message;
use rayfit_formats::redact::quote;
use tonic::client::Grpc;
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tonic_prost::ProstCodec;
use tower::{BoxError, ServiceExt};

use super::wire;
use crate::access::Access;
use crate::error::root_cause;
use crate::token::Token;
use crate::{Error, tls};

/// Ray's own limit. The default of 4 MiB is less than a busy cluster's task table.
const LARGEST_REPLY: usize = 512 << 20;
/// The method that reads a key. Every release of Ray has it, so it also serves for first contact.
pub const KV_GET: &str = "/ray.rpc.InternalKVGcsService/InternalKVGet";
const LOST: &str = "the connection was lost";
const REFUSAL_LAG: Duration = Duration::from_millis(200);

/// One gRPC connection, which is never opened again once it is lost.
pub struct Client {
    pub address: String,
    pub token: Option<Token>,
    channel: Channel,
    pub deadline: Duration,
}

/// Opens a channel that dials once. Mended unseen, it could lead to a GCS that has forgotten what was read from it, or
/// to another cluster.
async fn open<Io, Dialling>(
    endpoint: &Endpoint,
    address: &str,
    deadline: Duration,
    dial: impl FnOnce(Uri) -> Dialling + Send + 'static,
) -> Result<Channel, Error>
where
    Io: hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    Dialling: Future<Output = Result<Io, BoxError>> + Send + 'static,
{
    let mut dial = Some(dial);
    let once = tower::service_fn(move |uri: Uri| {
        let dialling = dial.take().map(|dial| dial(uri));
        async move { dialling.ok_or(LOST)?.await }
    });
    match tokio::time::timeout(deadline, endpoint.connect_with_connector(once)).await {
        Ok(channel) => {
            channel.map_err(|it| Error::Unreachable { address: address.to_owned(), reason: root_cause(&it) })
        }
        Err(_) => Err(Error::Silent { address: address.to_owned(), deadline }),
    }
}

impl Client {
    /// Connects, and learns whether this is a GCS and whether it wants a token.
    pub async fn connect(address: &str, access: &Access) -> Result<Self, Error> {
        // Large frames and windows spare a large table hundreds of round trips.
        let endpoint = tls::endpoint(address)?
            .max_frame_size(1 << 18)
            .initial_stream_window_size(16 << 20)
            .initial_connection_window_size(16 << 20);
        let deadline = access.deadlines.connect;
        let Some(tunnel) = &access.tunnel else {
            let mut tcp = HttpConnector::new();
            tcp.enforce_http(false);
            tcp.set_nodelay(true);
            let dial = async move |uri: Uri| tcp.oneshot(uri).await.map_err(BoxError::from);
            return Self::introduce(address, open(&endpoint, address, deadline, dial).await?, access).await;
        };
        let port = endpoint.uri().port_u16().unwrap_or_default();
        let (address, (stream, refusal)) = (tunnel.label(port), tunnel.open(port).await?);
        let dial = async move |_| Ok(TokioIo::new(stream));
        let connected =
            async { Self::introduce(&address, open(&endpoint, &address, deadline, dial).await?, access).await };
        // A tunnel opens whether or not anything listens in the pod, and the kubelet says so afterwards.
        match connected.await {
            Err(error @ (Error::NotRay { .. } | Error::Unreachable { .. })) => {
                let reason = tokio::time::timeout(REFUSAL_LAG, refusal).await.ok().flatten();
                Err(reason.map_or(error, |reason| Error::Unreachable { address, reason: quote(&reason) }))
            }
            connected => connected,
        }
    }

    async fn introduce(address: &str, channel: Channel, access: &Access) -> Result<Self, Error> {
        let mut client = Self { address: address.to_owned(), token: None, channel, deadline: access.deadlines.connect };
        let mut greeting = client.greet().await;
        if greeting.as_ref().is_err_and(|status| status.code() == Code::Unauthenticated) {
            client.token = Some(access.token(address).await?);
            greeting = client.greet().await;
        }
        match greeting {
            Ok(()) => Ok(client),
            Err(status) if matches!(status.code(), Code::Unauthenticated | Code::DeadlineExceeded) => {
                Err(client.explain("", &status))
            }
            Err(status) if root_cause(&status).contains("fatal alert") => Err(Error::Unreachable {
                address: client.address,
                reason: format!("it refused the TLS certificate ({})", root_cause(&status)),
            }),
            Err(_) => Err(Error::NotRay {
                address: client.address,
                expected: "GCS or dashboard",
                hint: "those are usually on ports 6379 and 8265, and a cluster with TLS needs RAY_USE_TLS=1",
            }),
        }
    }

    async fn greet(&self) -> Result<(), Status> {
        let request = wire::InternalKVGetRequest { key: "rayfit".into(), namespace: "cluster".into() };
        self.send::<_, wire::InternalKVGetReply>(KV_GET, request, None).await.map(drop)
    }

    /// Makes a call that any cluster accepts.
    pub async fn call<Request, Reply>(&self, method: &'static str, request: Request) -> Result<Reply, Error>
    where
        Request: Message + 'static,
        Reply: Message + Default + 'static,
    {
        self.send(method, request, None).await.map_err(|status| self.explain(method, &status))
    }

    /// Makes a call that only the cluster with this id accepts.
    pub async fn write<Request, Reply>(
        &self,
        method: &'static str,
        request: Request,
        cluster: &str,
    ) -> Result<Reply, Error>
    where
        Request: Message + 'static,
        Reply: Message + Default + 'static,
    {
        self.send(method, request, Some(cluster)).await.map_err(|status| match status.code() {
            // The token has just been accepted for a read.
            Code::Unauthenticated | Code::Aborted => Error::Replaced,
            _ => self.explain(method, &status),
        })
    }

    async fn send<Request, Reply>(
        &self,
        method: &'static str,
        request: Request,
        cluster: Option<&str>,
    ) -> Result<Reply, Status>
    where
        Request: Message + 'static,
        Reply: Message + Default + 'static,
    {
        let mut request = tonic::Request::new(request);
        let authorization = self.token.iter().map(|token| (http::header::AUTHORIZATION, token.header()));
        *request.metadata_mut() = MetadataMap::from_headers(authorization.collect());
        if let Some(cluster) = cluster {
            request
                .metadata_mut()
                .insert("ray_cluster_id", cluster.parse().map_err(|_| Status::invalid_argument("bad cluster id"))?);
        }
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(LARGEST_REPLY);
        let call = async {
            grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
            grpc.unary(request, PathAndQuery::from_static(method), ProstCodec::default()).await
        };
        let started = tokio::time::Instant::now();
        let reply = tokio::time::timeout(self.deadline, call).await.map_err(|_| Status::deadline_exceeded(""))?;
        tracing::trace!(method, elapsed = ?started.elapsed(), is_ok = reply.is_ok(), "called the GCS");
        Ok(reply?.into_inner())
    }

    fn explain(&self, method: &str, status: &Status) -> Error {
        let address = self.address.clone();
        match (status.code(), &self.token) {
            (Code::DeadlineExceeded, _) => Error::Silent { address, deadline: self.deadline },
            (Code::Unauthenticated, Some(token)) => token.refused_by(&address),
            (Code::Unauthenticated, None) => Error::TokenMissing { address },
            _ if root_cause(status) == LOST => Error::Unreachable { address, reason: LOST.to_owned() },
            _ => self.failed(
                method,
                std::error::Error::source(status).map_or_else(|| status.message().to_owned(), root_cause),
            ),
        }
    }

    /// Makes the error for a call that failed for this reason.
    pub fn failed(&self, method: &str, reason: String) -> Error {
        let call = method.rsplit('/').next().unwrap_or(method).to_owned();
        Error::Failed { address: self.address.clone(), call, reason }
    }

    /// Fails for a bad status. The GCS reports some failures in the body of a successful call.
    pub fn check(&self, method: &str, status: Option<wire::GcsStatus>) -> Result<(), Error> {
        status.filter(|status| status.code != 0).map_or(Ok(()), |status| Err(self.failed(method, status.message)))
    }
}
