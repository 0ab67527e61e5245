//! The machine's addresses, and the one that Kubernetes takes as its own.

use std::net::IpAddr;

use super::{Result, failed, read_proc};

/// An address of a network interface.
#[derive(Debug, PartialEq, Eq)]
struct InterfaceAddress {
    interface: String,
    address: IpAddr,
}

/// The address that kubeadm and the kubelet take when none is configured: the first global one of the interface
/// with the default route. The preferred family is tried first, then the other. `None` if there is no such route.
pub fn default_address(prefer_ipv6: bool) -> Result<Option<IpAddr>> {
    let ipv4_routes = read_proc("/proc/net/route")?;
    let ipv6_routes = read_proc("/proc/net/ipv6_route").unwrap_or_default();
    let addresses = interface_addresses()?;
    let of_family = |ipv6| choose(if ipv6 { &ipv6_routes } else { &ipv4_routes }, ipv6, &addresses);
    Ok(of_family(prefer_ipv6).or_else(|| of_family(!prefer_ipv6)))
}

/// Every address of this machine that another could reach it at.
pub fn addresses() -> Result<Vec<IpAddr>> {
    Ok(interface_addresses()?.into_iter().map(|entry| entry.address).filter(|address| is_global(*address)).collect())
}

fn choose(routes: &str, ipv6: bool, addresses: &[InterfaceAddress]) -> Option<IpAddr> {
    let on = |interface: &str| {
        let own = addresses.iter().filter(|entry| entry.interface == interface).map(|entry| entry.address);
        own.into_iter().find(|address| address.is_ipv6() == ipv6 && is_global(*address))
    };
    // A routed host may have only link-local addresses on its uplink, and its own on loopback.
    routes.lines().filter_map(|line| default_route(line, ipv6)).find_map(|uplink| on(uplink).or_else(|| on("lo")))
}

/// The interface of a line of the kernel's routing table, if that line is a default route.
fn default_route(line: &str, ipv6: bool) -> Option<&str> {
    let is_zero = |hex: &str| hex.bytes().all(|digit| digit == b'0');
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [target, _, _, _, gateway, _, _, _, _, interface] if ipv6 => {
            (is_zero(target) && !is_zero(gateway)).then_some(interface)
        }
        [interface, target, ..] if !ipv6 => is_zero(target).then_some(interface),
        _ => None,
    }
}

fn is_global(address: IpAddr) -> bool {
    let local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(local || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

/// Every address of every interface, in the kernel's order.
fn interface_addresses() -> Result<Vec<InterfaceAddress>> {
    let all = if_addrs::get_if_addrs().map_err(failed("list the network interfaces"))?;
    // An address with a label is listed under `eth0:label`.
    let interface = |name: &str| name.split(':').next().unwrap_or(name).to_owned();
    Ok(all.iter().map(|one| InterfaceAddress { interface: interface(&one.name), address: one.ip() }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUTES: &str = "Iface\tDestination\tGateway\ndocker0\t000011AC\t00000000\neth1\t00000000\t010200C0\n";

    fn on(interface: &str, address: &str) -> InterfaceAddress {
        InterfaceAddress { interface: interface.to_owned(), address: address.parse().unwrap() }
    }

    #[test]
    fn the_default_route_names_the_interface() {
        let addresses = [on("docker0", "172.17.0.1"), on("eth1", "169.254.0.2"), on("eth1", "192.0.2.7")];
        assert_eq!(choose(ROUTES, false, &addresses), "192.0.2.7".parse().ok());
        assert_eq!(choose("", false, &addresses), None);
    }

    #[test]
    fn a_routed_host_uses_its_global_address_on_loopback() {
        let zero = "0".repeat(32);
        let routes = format!("{zero} 00 {zero} 00 fe80{} 00000400 1 0 3 eth1", &zero[4..]);
        let addresses = [on("lo", "::1"), on("lo", "2001:db8::7"), on("eth1", "fe80::2")];
        assert_eq!(choose(&routes, true, &addresses), "2001:db8::7".parse().ok());
    }

    #[test]
    fn the_kernel_lists_loopback() {
        assert!(interface_addresses().unwrap().contains(&on("lo", "127.0.0.1")));
    }
}
