//! The machine's addresses, and the one that Kubernetes takes as its own.

use std::io;
use std::net::IpAddr;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netdevice};

use super::{Result, failed, read_proc};

// From linux/netlink.h and linux/if_addr.h.
const HEADER_SIZE: usize = 16;
const ADDRESS_HEADER_SIZE: usize = 8;
const MESSAGE_ERROR: u16 = 2;
const MESSAGE_DONE: u16 = 3;
const NEW_ADDRESS: u16 = 20;
const GET_ADDRESS: u16 = 22;
const REQUEST_DUMP: u16 = 0x301;
const ATTRIBUTE_ADDRESS: u16 = 1;
const ATTRIBUTE_LOCAL: u16 = 2;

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
    ask_kernel().map_err(failed("list the network interfaces"))
}

fn ask_kernel() -> io::Result<Vec<InterfaceAddress>> {
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    let mut request = [0; HEADER_SIZE + ADDRESS_HEADER_SIZE];
    let size = request.len() as u32;
    request[..4].copy_from_slice(&size.to_ne_bytes());
    request[4..6].copy_from_slice(&GET_ADDRESS.to_ne_bytes());
    request[6..8].copy_from_slice(&REQUEST_DUMP.to_ne_bytes());
    rustix::net::send(&socket, &request, SendFlags::empty())?;

    let mut found = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let (size, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty())?;
        let mut rest = buffer.get(..size).unwrap_or_default();
        while let Some(&[a, b, c, d, low, high]) = rest.first_chunk() {
            let length = u32::from_ne_bytes([a, b, c, d]) as usize;
            let body = rest.get(HEADER_SIZE..length).ok_or(io::ErrorKind::InvalidData)?;
            match u16::from_ne_bytes([low, high]) {
                MESSAGE_DONE => return Ok(found),
                MESSAGE_ERROR => return Err(io::Error::other("the kernel refused the request")),
                NEW_ADDRESS => found.extend(read_address(body).and_then(|(index, address)| {
                    let interface = netdevice::index_to_name(&socket, index).ok()?;
                    Some(InterfaceAddress { interface, address })
                })),
                _ => {}
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

/// The interface index and the address in one message.
fn read_address(body: &[u8]) -> Option<(u32, IpAddr)> {
    let (&[_, _, _, _, a, b, c, d], mut attributes) = body.split_first_chunk::<ADDRESS_HEADER_SIZE>()?;
    let mut bytes = None;
    while let Some(&[a, b, low, high]) = attributes.first_chunk() {
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(4..length)?;
        match u16::from_ne_bytes([low, high]) {
            // On a point-to-point link the plain address is the peer's.
            ATTRIBUTE_LOCAL => bytes = Some(value),
            ATTRIBUTE_ADDRESS => bytes = bytes.or(Some(value)),
            _ => {}
        }
        attributes = attributes.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    let bytes = bytes?;
    let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
    Some((u32::from_ne_bytes([a, b, c, d]), address.ok()?))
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
