//! Connections to a pod's ports through the API server, as `kubectl port-forward` makes them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;

use super::Kubernetes;
use crate::Error;

/// The header in which a caller gives a [`Forwarder`]'s key.
pub const KEY_HEADER: &str = "x-rayfit-tunnel";
const LONGEST_HEAD: usize = 64 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

/// The way to one pod's ports.
#[derive(Clone)]
pub struct Tunnel {
    api: Kubernetes,
    pod: String,
}

/// A port on this machine that leads to an HTTP port of the pod, for a client that can only dial an address.
///
/// Ray runs any code that it is sent, and other users and web pages can dial the port too. So a connection is passed
/// on only if its first request has the key.
pub struct Forwarder {
    pub address: SocketAddr,
    pub key: String,
    accepting: JoinHandle<()>,
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Tunnel {
    pub(super) fn new(api: Kubernetes, pod: &str) -> Self {
        Self { api, pod: pod.to_owned() }
    }

    /// Names one of the pod's ports in a message.
    pub fn label(&self, port: u16) -> String {
        format!("port {port} of pod {}/{}", self.api.namespace, self.pod)
    }

    fn failed(&self, reason: String) -> Error {
        Error::NoTunnel { pod: format!("{}/{}", self.api.namespace, self.pod), reason }
    }

    /// Opens one connection. The future gives the kubelet's reason if the pod does not take it.
    pub async fn open(&self, port: u16) -> Result<(DuplexStream, impl Future<Output = Option<String>> + use<>), Error> {
        let (pods, ports) = (Api::<Pod>::namespaced(self.api.client.clone(), &self.api.namespace), [port]);
        let opened = self.api.call("port forwarding", ("pod", &self.pod), pods.portforward(&self.pod, &ports)).await;
        let mut forwarded = opened.map_err(|error| self.failed(error.reason()))?;
        let ends = forwarded.take_stream(port).zip(forwarded.take_error(port));
        ends.ok_or_else(|| self.failed("the API server gave no stream".to_owned()))
    }

    /// Listens on loopback for as long as the result is kept.
    pub async fn forward(&self, port: u16) -> Result<Forwarder, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(|it| self.failed(it.to_string()))?;
        let address = listener.local_addr().map_err(|error| self.failed(error.to_string()))?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| self.failed(error.to_string()))?;
        let key = const_hex::encode(random);
        let accepting = tokio::spawn(self.clone().accept(listener, port, key.clone()));
        Ok(Forwarder { address, key, accepting })
    }

    async fn accept(self, listener: TcpListener, port: u16, key: String) {
        let mut connections = JoinSet::new();
        while let Ok((caller, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            connections.spawn(self.clone().pass_on(caller, port, key.clone()));
        }
    }

    async fn pass_on(self, mut caller: TcpStream, port: u16, key: String) -> io::Result<()> {
        let head = timeout(HEAD_TIMEOUT, read_until_key(&mut caller, &key)).await??;
        let (mut pod, _reason) = self.open(port).await.map_err(io::Error::other)?;
        caller.set_nodelay(true)?;
        pod.write_all(&head).await?;
        copy_bidirectional(&mut caller, &mut pod).await.map(drop)
    }
}

/// Reads the start of a request, and fails if its head ends without the key.
async fn read_until_key(caller: &mut TcpStream, key: &str) -> io::Result<Vec<u8>> {
    let has = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).any(|window| window == part);
    let mut head = Vec::new();
    while !has(&head, key.as_bytes()) {
        if has(&head, b"\r\n\r\n") || head.len() > LONGEST_HEAD || caller.read_buf(&mut head).await? == 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
    }
    Ok(head)
}
