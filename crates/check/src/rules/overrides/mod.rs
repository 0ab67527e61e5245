//! Flags that replace something kubeadm needs, or disagree with the field that the rest of the cluster follows.

mod authorization_mode_incomplete;
mod default_list_replaced;
mod flag_contradicts_field;
mod image_lacks_flag;
mod kubelet_breaks_kubeadm;
mod kubelet_certificate_unsigned;
mod kubelet_flag_beats_config;
mod needed_feature_off;
mod node_name_differs;
mod node_value_shared;
mod port_flag_not_followed;
mod trust_replaced;

use crate::{Rule, UserFlag};

pub(super) const RULES: &[Rule] = &[
    default_list_replaced::RULE,
    authorization_mode_incomplete::RULE,
    needed_feature_off::RULE,
    port_flag_not_followed::RULE,
    flag_contradicts_field::RULE,
    image_lacks_flag::RULE,
    trust_replaced::RULE,
    kubelet_certificate_unsigned::RULE,
    node_name_differs::RULE,
    kubelet_flag_beats_config::RULE,
    kubelet_breaks_kubeadm::RULE,
    node_value_shared::RULE,
];

/// Whether `register-with-taints` has a taint of this key. Quotes are taken off by whatever starts the kubelet.
fn names_taint(flag: &UserFlag<'_>, key: &str) -> bool {
    flag.items().any(|taint| taint.trim_matches(['"', '\'']).split(['=', ':']).next() == Some(key))
}
