//! Rules that find what will be ignored, overwritten or fatal.
//!
//! [`check`] takes a file apart into clusters and shows each to every [`Rule`] as a `Subject`. [`check_files`] first
//! puts together the files that belong together. The commands that change a node enter through [`check_node`].
//! Nothing here touches a disk or a network.
//!
//! A new rule is one file under `src/rules`, its entry in that folder's `RULES`, and `fixtures/NAME.txt`, whose
//! format `tests/check/fixtures.rs` describes.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod certainty;
mod fix;
mod input;
mod node;
mod options;
mod project;
mod releases;
mod repository;
mod rule;
mod rules;
mod silence;
mod subject;

pub use fix::{Fixed, fix, fix_files};
pub use input::marks::{is_relevant, is_worth_reading, may_be_config};
pub use node::{Policy, Verdict, check_node, check_rendered_node};
pub use options::{ImageFault, Images, Options, Surroundings};
pub use project::{Globs, Project, ProjectError, release, rule_name};
pub use repository::{Input, PassedOver, Report, Tree, check, check_files, check_in_turn};
pub use rule::{Family, OnNode, Rule};
pub use rules::dropped::file_form::refused_forms;
pub use rules::dropped::patch_ignored::ignored_patches;
pub use rules::refusal::kubelet_field;
pub use rules::{COMPONENT_FAILED, DIFFERS_FROM_CLUSTER, FAMILIES, change, rule, rules};
pub use subject::Command;

use kubewright_render::objects::Addon;
use rule::Evidence;
use subject::{
    ClusterApi, Context, Endpoint, FlagSet, MachineRole, Origin, POD_SUBNET, SERVICE_SUBNET, StaticPod, Subject,
    UserFlag, Written, span_within,
};
