//! Validation of the Service and Pod subnets.

use ipnet::IpNet;
use kubewright_catalog::Release;

use super::Validator;
use crate::net::parse_cidrs;
use crate::{Arg, ClusterConfiguration};

type Cluster<'a> = Validator<'a, ClusterConfiguration>;

const SERVICES: &str = "networking.serviceSubnet";
const PODS: &str = "networking.podSubnet";
/// Both subnets need room for a handful of fixed addresses, such as the tenth for DNS.
const FEWEST_HOST_BITS: u8 = 4;
const MOST_SERVICE_HOST_BITS: u8 = 20;
/// The controller manager hands out at most 2^16 node subnets.
const MOST_NODE_BITS: u8 = 16;
/// The first release whose kubeadm checks sizes and node masks.
const SIZES_CHECKED_SINCE: u16 = 20;

pub(super) fn validate(v: &mut Cluster<'_>, release: Release) {
    let cluster = &v.doc.value;
    let services = subnets(v, SERVICES, &cluster.networking.service_subnet);
    let pods = subnets(v, PODS, &cluster.networking.pod_subnet);
    if release.minor().0 < SIZES_CHECKED_SINCE {
        return;
    }
    for subnet in services.into_iter().filter(|subnet| host_bits(*subnet) > MOST_SERVICE_HOST_BITS) {
        let help = format!("use a mask of /{} or longer", subnet.max_prefix_len() - MOST_SERVICE_HOST_BITS);
        v.refuse(SERVICES, format!("is too large: {subnet}"), help);
    }
    let allocates = Arg::last_value(&cluster.controller_manager.extra_args, "allocate-node-cidrs") != Some("false");
    for subnet in pods.into_iter().filter(|_| allocates) {
        node_mask(v, subnet);
    }
}

fn host_bits(subnet: IpNet) -> u8 {
    subnet.max_prefix_len() - subnet.prefix_len()
}

fn subnets(v: &mut Cluster<'_>, path: &str, text: &str) -> Vec<IpNet> {
    let help = "write one CIDR, or an IPv4 and an IPv6 CIDR joined by a comma with no space";
    let Some(subnets) = parse_cidrs(text) else {
        v.refuse(path, format!("is not a subnet: {text}"), help);
        return Vec::new();
    };
    let of_ipv4 = subnets.iter().filter(|subnet| subnet.addr().is_ipv4()).count();
    if of_ipv4 > 1 || subnets.len() - of_ipv4 > 1 {
        v.refuse(path, format!("has two subnets of one family: {text}"), help);
    }
    for subnet in subnets.iter().filter(|subnet| host_bits(**subnet) < FEWEST_HOST_BITS) {
        v.refuse(path, format!("is too small: {subnet}"), "give it at least 16 addresses");
    }
    subnets
}

fn node_mask(v: &mut Cluster<'_>, subnet: IpNet) {
    let (flag, default) = match subnet {
        IpNet::V4(_) => ("node-cidr-mask-size-ipv4", 24),
        IpNet::V6(_) => ("node-cidr-mask-size-ipv6", 64),
    };
    let flags = &v.doc.value.controller_manager.extra_args;
    let mask: u8 = match flags.iter().enumerate().rfind(|(_, arg)| arg.name == flag) {
        None if v.doc.is_unknown("controllerManager.extraArgs") => return,
        None => default,
        Some((index, arg)) => match arg.value.parse() {
            Ok(mask) => mask,
            Err(_) => {
                let path = format!("controllerManager.extraArgs[{index}].value");
                return v.refuse(path, format!("is not a mask size for {flag}"), "write a number, with no `/`");
            }
        },
    };
    let help = format!("resize it, or set the controller manager's `{flag}`");
    match mask.checked_sub(subnet.prefix_len()) {
        None => v.refuse(PODS, format!("{subnet} is smaller than the /{mask} that each node gets"), help),
        Some(bits) if bits > MOST_NODE_BITS => {
            v.refuse(PODS, format!("{subnet} splits into more than 2^{MOST_NODE_BITS} node subnets of /{mask}"), help);
        }
        Some(_) => {}
    }
}
