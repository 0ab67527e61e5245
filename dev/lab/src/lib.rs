//! Throw-away Kubernetes nodes on one machine, with no route out.
//!
//! A [`Cluster`] holds [`Node`]s: real systemd, containerd and kubelet, each in its own namespaces. A [`Sandbox`]
//! has the same disk but no services, starts at once and needs no turn at the lock. An [`EmulatedNode`] has a
//! kernel of its own. Each is a [`Machine`].
//!
//! ```no_run
//! let cluster = Lab::open()?.with_kubewright(binary).cluster(1, Release::NEWEST)?;
//! let node = cluster.node(1);
//! node.write(CONFIG, Config::new(Release::NEWEST).to_yaml()?)?;
//! node.sh(&format!("kubewright init --config {CONFIG}"))?;
//! node.wait_until_ready()?;
//! ```

mod binaries;
mod cache;
mod cluster;
mod config;
mod editors;
mod emulated;
mod image;
mod kubectl;
mod laptop;
mod machine;
mod node;
mod packages;
mod prerequisites;
mod process;
mod programs;
mod release;
mod release_images;
mod sandbox;
mod wait;

pub use cache::Lab;
pub use cluster::{Cluster, SWITCH_ADDRESS};
pub use config::{CONFIG, Config};
pub use emulated::EmulatedNode;
pub use image::Image;
pub use laptop::Laptop;
pub use machine::{DROP_IN, Machine};
pub use node::{Node, SSH_USER};
pub use packages::{Packages, Suite};
pub use prerequisites::require_program;
pub use process::{Background, Output};
pub use release::Release;
pub use release_images::WORKLOAD_IMAGE;
pub use sandbox::Sandbox;
pub use wait::{PATIENCE, wait_for, wait_until};
