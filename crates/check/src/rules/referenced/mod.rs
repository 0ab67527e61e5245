//! Files that a flag names and that the component will refuse.

mod admission_config;
mod audit_policy;
mod authentication_config;
mod authorization_config;
mod decode;
mod egress_selector_config;
mod encryption_config;
mod file;
mod ignored_in_file;
mod scheduler_config;
mod tracing_config;
mod webhook_kubeconfig;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[
    encryption_config::RULE,
    admission_config::RULE,
    audit_policy::RULE,
    authentication_config::RULE,
    authorization_config::RULE,
    egress_selector_config::RULE,
    tracing_config::RULE,
    webhook_kubeconfig::RULE,
    scheduler_config::RULE,
    ignored_in_file::RULE,
];
