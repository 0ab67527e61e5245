//! A cluster in memory, behind the traits through which the planner sees a node and the executor changes one.
//!
//! Its processes do nothing but remember what they started from. So it shows what kubewright decides, and in which
//! order; what a real component makes of that is for the tests on real nodes.

mod cluster;
mod commands;
mod disaster;
mod disk;
mod estate;
mod machine;
mod operator;
mod probes;
mod rotating;
mod stock;
mod wire;

pub use cluster::{Cluster, Node, Process};
pub use disaster::Disaster;
pub use disk::MemoryDisk;
pub use estate::{Estate, Traffic, wanted};
pub use operator::{Mishap, Rolled};
pub use rotating::{Blow, KEYS, Rotated};
pub use stock::Stock;
