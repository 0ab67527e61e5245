//! Addresses and names, read as Kubernetes reads them.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

/// An IP address. Like Kubernetes, it reads leading zeros as decimal and an IPv4-mapped address as IPv4.
pub fn parse_ip(text: &str) -> Option<IpAddr> {
    let padded = || {
        let octet = |part: &str| part.parse::<u8>().ok().filter(|_| !part.starts_with('+'));
        let octets: [u8; 4] = text.split('.').map(octet).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Ipv4Addr::from(octets).into())
    };
    text.parse().ok().or_else(padded).map(|address: IpAddr| address.to_canonical())
}

/// One CIDR, with its host bits cleared.
pub fn parse_cidr(text: &str) -> Option<IpNet> {
    let (address, prefix) = text.split_once('/')?;
    IpNet::new(parse_ip(address)?, prefix.parse().ok()?).ok().map(|subnet| subnet.trunc())
}

/// CIDRs joined by commas. Empty text has none.
pub fn parse_cidrs(text: &str) -> Option<Vec<IpNet>> {
    if text.is_empty() { Some(Vec::new()) } else { text.split(',').map(parse_cidr).collect() }
}

/// The host and the port of `host:port` or `[host]:port`, neither of them checked.
pub fn split_host_port(text: &str) -> Option<(&str, &str)> {
    let (host, port) = text.rsplit_once(':')?;
    match host.strip_prefix('[') {
        Some(bracketed) => Some((bracketed.strip_suffix(']')?, port)),
        None => (!host.contains(':')).then_some((host, port)),
    }
}

/// An address or DNS name with an optional port, as `controlPlaneEndpoint` takes it.
pub fn parse_endpoint(text: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = split_host_port(text).unwrap_or((text, ""));
    let port = if port.is_empty() { None } else { Some(port.parse().ok().filter(|port| *port != 0)?) };
    (parse_ip(host).is_some() || is_dns_subdomain(host)).then_some((host, port))
}

/// `host:port`, with brackets around an IPv6 address.
pub fn join_host_port(host: &str, port: impl std::fmt::Display) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Whether `text` is lower-case RFC 1123 labels joined by dots.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        !label.is_empty() && label.bytes().all(allowed) && !label.starts_with('-') && !label.ends_with('-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_kubernetes_reads_them() {
        assert_eq!(parse_ip("010.0.0.01"), "10.0.0.1".parse().ok());
        assert_eq!(parse_ip("::ffff:10.0.0.1"), "10.0.0.1".parse().ok());
        assert_eq!(parse_ip("10.0.0"), None);
        assert_eq!(parse_cidr("10.1.2.3/16"), "10.1.0.0/16".parse().ok());
        assert_eq!(parse_cidrs("10.0.0.0/8, fd00::/64"), None);
    }

    #[test]
    fn an_endpoint_is_a_host_and_perhaps_a_port() {
        assert_eq!(parse_endpoint("[fd00::1]:443"), Some(("fd00::1", Some(443))));
        assert_eq!(parse_endpoint("fd00::1"), Some(("fd00::1", None)));
        assert_eq!(parse_endpoint("api.example.com"), Some(("api.example.com", None)));
        for text in ["https://api.example.com:6443", "api:0", "api:70000", "API", "[fd00::1]"] {
            assert_eq!(parse_endpoint(text), None, "{text}");
        }
    }
}
