//! Subnets, ports, etcd's URLs and image paths.

mod address_family;
mod cluster_network_differs;
mod endpoint_unreachable;
mod etcd_tls;
mod etcd_url;
mod host_bits;
mod image_path;
mod node_mask;
mod subnet_overlap;

use std::net::IpAddr;

use crate::Rule;

pub(super) const RULES: &[Rule] = &[
    subnet_overlap::RULE,
    host_bits::RULE,
    address_family::RULE,
    node_mask::RULE,
    cluster_network_differs::RULE,
    endpoint_unreachable::RULE,
    etcd_url::RULE,
    etcd_tls::RULE,
    image_path::RULE,
];

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}
