//! What the tests against real kubeadm and on real nodes share. `docs/testing.md` shows how to write one.

pub mod agreement;
mod compare;
mod day2;
mod inputs;
mod invitation;
pub mod lived_in;
mod read;
mod setup;
mod tool;

pub use anyhow::{Context, Result, ensure};
pub use compare::differences;
pub use day2::{
    ProcessIds, WANTED, process_ids, quick_restarts, require_no_drift, require_nothing_to_do, shown, with_config,
};
pub use inputs::{AUDIT_POLICY, encryption_config, spawn_registry};
pub use invitation::Invitation;
pub use kubewright_lab::*;
pub use read::{findings, static_pod_command, stored_config, yaml};
pub use serde_json::{Value, json};
pub use setup::{built_program, lab, on_nodes, sandbox};
pub use tool::Tool;
