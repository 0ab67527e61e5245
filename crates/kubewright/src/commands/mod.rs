//! The commands: one file and one row each.

use crate::cli::Row;

/// Every command, in the order of the help.
pub const COMMANDS: &[Row] = &[
    // Checking
    // Making and unmaking nodes
    // Changing a running cluster
    // The rest of kubeadm's commands
];
