//! Runs the stand-in as a process, for tests on real nodes.

use std::net::SocketAddr;

use clap::Parser;
use kubewright_gce_standin::{Cloud, Disk, StandIn};

/// A stand-in for the Compute API and the metadata server.
#[derive(Parser)]
struct Arguments {
    /// The address to serve on.
    #[arg(long)]
    listen: SocketAddr,
    /// A disk that exists.
    #[arg(long, value_name = "NAME=ZONE[,ZONE]", value_parser = disk)]
    disk: Vec<Disk>,
}

fn disk(text: &str) -> Result<Disk, &'static str> {
    let (name, zones) = text.split_once('=').ok_or("expected NAME=ZONE[,ZONE]")?;
    Ok(Disk::new(name, &zones.split(',').collect::<Vec<_>>()))
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let _running = StandIn::start(arguments.listen, Cloud { disks: arguments.disk, ..Cloud::default() })?;
    loop {
        std::thread::park();
    }
}
