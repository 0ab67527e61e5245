//! Subnets, ports, etcd's URLs and image paths.

use crate::Rule;

pub(super) const RULES: &[Rule] = &[];
