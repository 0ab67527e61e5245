//! `HTTPProxy` and `HTTPProxyCIDR`: the control plane inherits this process's proxy variables.

use kubewright_config::net::{parse_cidr, parse_cidrs, parse_ip};

use super::Preflight;

impl Preflight<'_> {
    /// Warns if traffic to `host`, an address or a name, would go through a proxy.
    pub fn direct_route(&mut self, host: &str) -> &mut Self {
        if is_proxied(host) {
            self.warn("HTTPProxy", &format!("connections to {host} go through HTTPS_PROXY; add it to NO_PROXY"));
        }
        self
    }

    pub(super) fn direct_routes_to_subnets(&self, subnets: &str) {
        let subnets = parse_cidrs(subnets).unwrap_or_default();
        for subnet in subnets.iter().filter(|subnet| is_proxied(&subnet.addr().to_string())) {
            self.warn("HTTPProxyCIDR", &format!("connections to {subnet} go through HTTPS_PROXY; add it to NO_PROXY"));
        }
    }
}

fn is_proxied(host: &str) -> bool {
    let variable = |name: &str| {
        let spellings = [name.to_uppercase(), name.to_owned()];
        spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
    };
    variable("https_proxy").is_some() && !is_exempt(host, &variable("no_proxy").unwrap_or_default())
}

fn is_exempt(host: &str, no_proxy: &str) -> bool {
    let address = parse_ip(host);
    let covers = |entry: &str| match (address, parse_cidr(entry)) {
        (Some(address), Some(subnet)) => subnet.contains(&address),
        (Some(address), None) => parse_ip(entry) == Some(address),
        (None, _) => host == entry || host.ends_with(&format!(".{}", entry.trim_start_matches(['*', '.']))),
    };
    let is_local = host == "localhost" || address.is_some_and(|address| address.is_loopback());
    is_local || no_proxy.split(',').map(str::trim).any(|entry| entry == "*" || covers(entry))
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    #[test]
    fn no_proxy_takes_addresses_subnets_and_domains() {
        let list = "10.0.0.0/8, 192.0.2.1,.example.org";
        assert!(["10.96.0.0", "192.0.2.1", "api.example.org", "::1"].iter().all(|host| is_exempt(host, list)));
        assert!(["192.0.2.11", "badexample.org"].iter().all(|host| !is_exempt(host, list)));
    }
}
