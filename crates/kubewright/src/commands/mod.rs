//! The commands: one file and one row each.

mod completion;
mod manual;
mod version;

use crate::cli::Row;

/// Every command, in the order of the help.
pub const COMMANDS: &[Row] = &[
    // Checking
    // Making and unmaking nodes
    // Changing a running cluster
    // The rest of kubeadm's commands
    Row::new::<version::Version>("version", "Print the version"),
    Row::new::<completion::Completion>("completion", "Print a shell's completion script"),
    Row::new::<manual::Manual>("manual", "Write the manual pages to a folder"),
];
