//! gRPC calls, which the container runtime and etcd both take.

use std::error::Error as _;
use std::time::Duration;

use http::uri::PathAndQuery;
use prost::Message;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::poll::Interrupted;
use crate::root_cause;
use crate::runtime::{Cut, block_on};

/// The largest message that is read.
const MAX_MESSAGE_SIZE: usize = 256 << 20;

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No answer came. A change that was asked for may still have been made.
    #[error("cannot reach {endpoint}: {reason}")]
    Unreachable { endpoint: String, reason: String },
    /// The server answered with an error. `message` is its own.
    #[error("{message}")]
    Refused { code: Code, message: String },
    /// The user interrupted.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Error {
    /// Whether the server says that there is no such thing.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: Code::NotFound, .. })
    }

    /// Whether the same call may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::Refused { code: Code::Unavailable | Code::DeadlineExceeded, .. }
        )
    }

    /// Whether the server's message holds `words`. etcd gives many errors the same code.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(words))
    }

    pub(crate) fn unreachable(endpoint: &str, cause: &(dyn std::error::Error + 'static)) -> Self {
        Self::Unreachable { endpoint: endpoint.to_owned(), reason: root_cause(cause) }
    }

    fn cut(endpoint: &str, cut: Cut) -> Self {
        match cut {
            Cut::Interrupted => Interrupted.into(),
            Cut::Failed(reason) => Self::Unreachable { endpoint: endpoint.to_owned(), reason },
        }
    }
}

/// A message with no fields, or one whose fields are of no interest.
#[derive(Clone, Message)]
pub(crate) struct Empty {}

/// A connection that is made on first use, and again whenever it has been lost.
#[derive(Debug, Clone)]
pub(crate) struct Connection {
    endpoint: String,
    channel: Channel,
}

impl Connection {
    pub fn new(name: &str, endpoint: Endpoint) -> Result<Self> {
        let channel = block_on(Duration::from_secs(10), async { endpoint.connect_lazy() });
        Ok(Self { endpoint: name.to_owned(), channel: channel.map_err(|cut| Error::cut(name, cut))? })
    }

    pub fn name(&self) -> &str {
        &self.endpoint
    }

    pub fn call<Q, A>(&self, method: &'static str, question: Q, timeout: Duration) -> Result<A>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.wait(timeout, async {
            let (path, codec) = (PathAndQuery::from_static(method), ProstCodec::default());
            Ok(self.ready().await?.unary(Request::new(question), path, codec).await?.into_inner())
        })
    }

    /// A call that is answered by a stream. Read it with [`Self::wait`].
    pub fn stream<A: Message + Default + 'static>(
        &self,
        method: &'static str,
        timeout: Duration,
    ) -> Result<Streaming<A>> {
        self.wait(timeout, async {
            let (path, codec) = (PathAndQuery::from_static(method), ProstCodec::default());
            Ok(self.ready().await?.server_streaming(Request::new(Empty {}), path, codec).await?.into_inner())
        })
    }

    pub fn wait<T>(&self, timeout: Duration, work: impl Future<Output = std::result::Result<T, Status>>) -> Result<T> {
        block_on(timeout, work).map_err(|cut| Error::cut(&self.endpoint, cut))?.map_err(|status| {
            match status.source() {
                // A status that the server sent has no cause on this side.
                Some(cause) => Error::unreachable(&self.endpoint, cause),
                None => Error::Refused { code: status.code(), message: status.message().to_owned() },
            }
        })
    }

    async fn ready(&self) -> std::result::Result<tonic::client::Grpc<Channel>, Status> {
        let mut client = tonic::client::Grpc::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_SIZE);
        client.ready().await.map_err(|error| Status::from_error(error.into()))?;
        Ok(client)
    }
}
