//! Files that a flag names and that the component will refuse.

mod admission_config;
mod audit_policy;
mod authentication_config;
mod authorization_config;
mod cel;
mod contents;
mod credential_provider_config;
mod decode;
mod egress_selector_config;
mod encryption_config;
mod file;
mod ignored_in_file;
mod leader_migration_config;
mod scheduler_arguments;
mod scheduler_config;
mod tracing_config;
mod unusable_file;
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
    leader_migration_config::RULE,
    credential_provider_config::RULE,
    unusable_file::RULE,
    ignored_in_file::RULE,
];
