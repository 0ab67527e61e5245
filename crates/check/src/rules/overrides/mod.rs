//! Flags that replace something kubeadm needs, or disagree with the field that the rest of the cluster follows.

mod default_list_replaced;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[default_list_replaced::RULE];
