//! The `serve` command: start-up, connections and shutdown.

mod routes;
mod tls;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use self::routes::{App, LONGEST_REVIEW};
use self::tls::Certificate;
use crate::locate::Locator;
use crate::metrics::Metrics;
use crate::{cloud_config, log};

const START_TIMEOUT: Duration = Duration::from_secs(10);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the 90 s for which the API server keeps an idle connection, so that it is the one to close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);
/// The work is waiting, not computing, and a thread for each core of a large node would only cost memory.
const THREADS: usize = 2;
/// Just under the usual limit of open files.
const RESERVED_DESCRIPTORS: i32 = 1023;

#[derive(clap::Args)]
pub struct Options {
    /// The gce.conf that the rest of the cluster uses.
    #[arg(long, value_name = "FILE")]
    cloud_config: PathBuf,
    /// The address to serve HTTPS on. `:PORT` means every address.
    #[arg(long, value_name = "ADDR", default_value = ":8443")]
    listen: String,
    /// The serving certificate and its chain, in PEM. It is read again when it changes.
    #[arg(long, value_name = "FILE")]
    tls_cert_file: PathBuf,
    /// The certificate's key, in PEM.
    #[arg(long, value_name = "FILE")]
    tls_private_key_file: PathBuf,
    /// How long to go on accepting reviews after SIGTERM, while the Service stops sending them.
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    shutdown_delay: u16,
}

/// Serves until SIGTERM or SIGINT.
pub fn run(options: &Options) -> Result<()> {
    reserve_descriptors();
    tokio::runtime::Builder::new_multi_thread().worker_threads(THREADS).enable_all().build()?.block_on(serve(options))
}

/// Linux doubles a process's table of descriptors as it fills, and once there are threads each doubling stalls them
/// for tens of milliseconds. It never shrinks, so growing it now spares the first burst of reviews. Failing costs only that.
fn reserve_descriptors() {
    let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), RESERVED_DESCRIPTORS);
}

async fn serve(options: &Options) -> Result<()> {
    let (_, conf) = cloud_config::load(&options.cloud_config)?;
    let metrics = Arc::new(Metrics::new());
    let certificate = Certificate::load(&options.tls_cert_file, &options.tls_private_key_file)?;
    let acceptor = certificate.acceptor()?;
    tokio::spawn(certificate.follow_changes(metrics.clone()));

    let mut stop = pin!(stop_signal()?);
    let locator = tokio::select! {
        locator = Locator::start(&conf, metrics.clone(), Instant::now() + START_TIMEOUT) => locator?,
        () = &mut stop => return Ok(()),
    };
    log::info(&locator);
    let listener = bind(&options.listen).await.with_context(|| format!("cannot listen on {}", options.listen))?;
    log::info(format_args!("listening on {}", listener.local_addr()?));

    let app = Arc::new(App { locator, metrics, stopping: AtomicBool::new(false) });
    let router = routes::router(app.clone());
    let connections = GracefulShutdown::new();
    let mut drained = pin!(async {
        stop.await;
        app.stopping.store(true, Ordering::Relaxed);
        log::info("stopping once the reviews under way are answered");
        sleep(Duration::from_secs(options.shutdown_delay.into())).await;
    });
    loop {
        tokio::select! {
            () = &mut drained => break,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    tokio::spawn(converse(stream, acceptor.clone(), router.clone(), connections.watcher()));
                }
                Err(error) => {
                    log::warning(format_args!("cannot accept a connection: {error}"));
                    sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            },
        }
    }
    drop(listener);
    timeout(LONGEST_REVIEW, connections.shutdown()).await.context("some connections did not finish")
}

async fn bind(address: &str) -> std::io::Result<TcpListener> {
    match address.strip_prefix(':') {
        // The first serves both families, and fails on a machine without IPv6.
        Some(port) => match TcpListener::bind(format!("[::]:{port}")).await {
            Ok(listener) => Ok(listener),
            Err(_) => TcpListener::bind(format!("0.0.0.0:{port}")).await,
        },
        None => TcpListener::bind(address).await,
    }
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// A client that fails or goes away is its own concern, so errors end the connection and nothing else.
async fn converse(stream: TcpStream, acceptor: TlsAcceptor, router: Router, shutdown: Watcher) {
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else { return };
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let _ = shutdown.watch(connection).await;
}
