//! The commands: one file and one row each.

mod check;
mod completion;
mod explain;
mod init;
mod join;
mod manual;
mod reset;
mod version;

use crate::cli::Row;

/// Every command, in the order of the help.
pub const COMMANDS: &[Row] = &[
    // Checking
    Row::verdict::<check::Check>("check", "Find the settings that will be ignored, overwritten or fatal"),
    Row::verdict::<explain::Explain>("explain", "Say what a rule means, or list the rules"),
    // Making and unmaking nodes
    Row::new::<init::Init>("init", "Start a new cluster on this machine"),
    Row::new::<join::Join>("join", "Make this machine a worker or another control plane of a cluster"),
    Row::new::<reset::Reset>("reset", "Undo init or join on this machine, keeping your own files"),
    // Changing a running cluster
    // The rest of kubeadm's commands
    Row::new::<version::Version>("version", "Print the version"),
    Row::new::<completion::Completion>("completion", "Print a shell's completion script"),
    Row::new::<manual::Manual>("manual", "Write the manual pages to a folder"),
];
