//! A mutating admission webhook that gives GCE persistent disks their zone labels and node affinity.

mod admission;
mod cloud_config;
mod deploy;
mod gce;
mod labels;
mod locate;
mod log;
mod metrics;
mod server;
mod volume;

use std::process::ExitCode;

use clap::Parser;

/// Labels GCE persistent disks with their zones, as gce.conf says.
#[derive(Parser)]
#[command(name = "kubewright-pv-labeler", version)]
enum Command {
    /// Serve the webhook at POST /mutate.
    Serve(server::Options),
    /// Print everything needed to deploy the webhook, for `kubectl apply -f -`.
    Manifests(deploy::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(options) => server::run(&options),
        Command::Manifests(options) => deploy::print(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
