//! Flags and feature gates that a component refuses or ignores.

mod constraints;
mod flag_conflict;
mod flag_needs_partner;
mod flag_syntax;
mod flag_type;
mod flag_value;
mod flag_without_effect;
mod gate_needs_gate;
mod gates;
mod kube_proxy_setting;
mod kubeadm_setting;
mod kubelet_resources;
mod kubelet_setting;
mod locked_gate;
mod node_label;
mod release_not_catalogued;
mod removed_flag;
mod repeated_flag;
mod runtime_config;
mod unknown_flag;
mod unknown_gate;
mod unknown_list_entry;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[
    flag_syntax::RULE,
    unknown_flag::RULE,
    removed_flag::RULE,
    repeated_flag::RULE,
    flag_type::RULE,
    flag_value::RULE,
    flag_conflict::RULE,
    flag_needs_partner::RULE,
    flag_without_effect::RULE,
    unknown_gate::RULE,
    locked_gate::RULE,
    gate_needs_gate::RULE,
    unknown_list_entry::RULE,
    runtime_config::RULE,
    node_label::RULE,
    kubeadm_setting::RULE,
    kubelet_setting::RULE,
    kube_proxy_setting::RULE,
    release_not_catalogued::RULE,
];
