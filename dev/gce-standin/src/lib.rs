//! One HTTP server that stands in for the Compute API, the metadata server and two kinds of token server.
//!
//! Paths and fields follow the Compute v1 discovery document, revision 20261130.

mod compute;
mod identity;

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use tokio::net::TcpSocket;
use tokio::runtime::{self, Runtime};

pub use identity::TOKEN_BODY;

/// The project that the metadata server names.
pub const PROJECT: &str = "demo-project";
/// The zone that the metadata server names.
const LOCAL_ZONE: &str = "us-central1-a";

/// What exists in the pretended cloud, and how its API behaves.
#[derive(Clone, Debug)]
pub struct Cloud {
    /// The projects that exist. All hold the same zones.
    pub projects: Vec<String>,
    /// The zones of every region.
    pub zones: Vec<String>,
    /// The disks.
    pub disks: Vec<Disk>,
    /// How many zones one page of the list holds.
    pub page_size: usize,
    /// How long each Compute call takes.
    pub latency: Duration,
}

impl Default for Cloud {
    /// Six zones in the local region and two in another, three to a page.
    fn default() -> Self {
        let local = ["a", "b", "c", "d", "e", "f"].map(|letter| format!("us-central1-{letter}"));
        let zones = ["europe-west1-b", "europe-west1-c"].map(String::from).into_iter().chain(local).collect();
        Self { projects: vec![PROJECT.into()], zones, disks: Vec::new(), page_size: 3, latency: Duration::ZERO }
    }
}

/// A persistent disk: zonal with one zone, regional with more.
#[derive(Clone, Debug)]
pub struct Disk {
    /// Its project.
    pub project: String,
    /// Its name.
    pub name: String,
    /// Its zone, or those of its replicas.
    pub zones: Vec<String>,
}

impl Disk {
    /// A disk of [`PROJECT`].
    pub fn new(name: &str, zones: &[&str]) -> Self {
        Self { project: PROJECT.into(), name: name.into(), zones: zones.iter().map(|&zone| zone.into()).collect() }
    }
}

/// A way for a Compute call to go wrong.
#[derive(Clone, Debug)]
pub enum Fault {
    /// An error object with this status and reason.
    Error(u16, &'static str),
    /// 429 with `Retry-After`, in seconds.
    RetryAfter(u64),
    /// This status and body, as from something that is not the API.
    Page(u16, String),
    /// No answer, ever.
    Hang,
}

struct Injected {
    path_part: String,
    fault: Fault,
    remaining: usize,
}

#[derive(Default)]
struct World {
    cloud: Cloud,
    faults: Vec<Injected>,
    requests: Vec<String>,
    valid_tokens: HashSet<String>,
    tokens_issued: usize,
    calls_in_flight: usize,
    most_calls_in_flight: usize,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A running stand-in. It stops when dropped.
pub struct StandIn {
    address: SocketAddr,
    world: Shared,
    _runtime: Runtime,
}

impl StandIn {
    /// Serves `cloud` on `address`, from a thread of its own.
    pub fn start(address: SocketAddr, cloud: Cloud) -> io::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let world = Shared(Arc::new(Mutex::new(World { cloud, ..World::default() })));
        let routes = Router::new().merge(compute::routes()).merge(identity::routes());
        let app = routes.layer(middleware::from_fn_with_state(world.clone(), record)).with_state(world.clone());
        let listener = {
            let _context = runtime.enter();
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.bind(address)?;
            // The benchmark opens hundreds of connections at once.
            socket.listen(4096)?
        };
        let address = listener.local_addr()?;
        runtime.spawn(async { axum::serve(listener, app).await });
        Ok(Self { address, world, _runtime: runtime })
    }

    /// Where it listens: the value for `GCE_METADATA_HOST`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The value for `api-endpoint`.
    pub fn api_endpoint(&self) -> String {
        format!("http://{}/compute/v1/", self.address)
    }

    /// Makes the next `times` Compute calls whose path holds `path_part` fail.
    pub fn inject(&self, path_part: &str, fault: Fault, times: usize) {
        self.world.lock().faults.push(Injected { path_part: path_part.into(), fault, remaining: times });
    }

    /// Makes every token issued so far invalid.
    pub fn revoke_tokens(&self) {
        self.world.lock().valid_tokens.clear();
    }

    /// The path and query of each request so far that holds `part`.
    pub fn requests(&self, part: &str) -> Vec<String> {
        self.world.lock().requests.iter().filter(|request| request.contains(part)).cloned().collect()
    }

    /// The most Compute calls that were ever being served at once.
    pub fn most_calls_in_flight(&self) -> usize {
        self.world.lock().most_calls_in_flight
    }
}

async fn record(State(world): State<Shared>, request: Request, next: Next) -> Response {
    world.lock().requests.push(request.uri().to_string());
    next.run(request).await
}
