//! The registry. Each folder is a family, and each file in it that declares a `RULE` is one rule. `refusal` is no
//! family: it holds what several of them share.

pub mod change;
mod cloud;
pub(crate) mod dropped;
mod flags;
mod network;
mod on_node;
mod overrides;
mod owners;
mod paths;
mod referenced;
pub(crate) mod refusal;

pub use on_node::{COMPONENT_FAILED, DIFFERS_FROM_CLUSTER};

use crate::{Family, Rule};

/// Every family, in the order of the rule reference.
pub const FAMILIES: &[Family] = &[
    Family { title: "Paths", rules: paths::RULES },
    Family { title: "Flags and gates", rules: flags::RULES },
    Family { title: "Overrides", rules: overrides::RULES },
    Family { title: "Dropped input", rules: dropped::RULES },
    Family { title: "Referenced configs", rules: referenced::RULES },
    Family { title: "Networks, etcd and images", rules: network::RULES },
    Family { title: "Two owners", rules: owners::RULES },
    Family { title: "Cloud and storage", rules: cloud::RULES },
    Family { title: "Met on a node", rules: on_node::RULES },
    Family { title: "Refused changes", rules: change::RULES },
];

/// Where Kubernetes publishes its own images, and where it used to.
const STOCK_REPOSITORIES: [&str; 2] = [kubewright_config::DEFAULT_IMAGE_REPOSITORY, "k8s.gcr.io"];

/// Every rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|family| family.rules)
}

/// The rule of this name.
pub fn rule(name: &str) -> Option<&'static Rule> {
    rules().find(|rule| rule.name == name)
}

/// Whether two spellings name one CRI socket. `/var/run` is a link to `/run`.
fn is_same_socket(one: &str, other: &str) -> bool {
    let real = |socket| kubewright_config::normalize_socket(socket).replace("/var/run/", "/run/");
    real(one) == real(other)
}
