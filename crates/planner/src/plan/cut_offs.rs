//! Changes that a component starts with, and that cut off what is running.
//!
//! What no list can know is caught afterwards: `apply::clients` sees that tokens and `kubectl exec` still work.

use kubewright_catalog::{Component, boolean};
use kubewright_check::change::{CA_REPLACED, CUTS_OFF_RUNNING, FIXED_SETTING};
use kubewright_config::Arg;
use kubewright_model::json::{items, text};
use kubewright_model::objects::Kind;
use kubewright_model::settings::{Difference, Setting, Settings, UNSET};
use kubewright_model::{Context, Result};
use kubewright_pki::Certificate;
use kubewright_render::{Ca, PodView, paths};
use serde_json::Value;

use super::Planner;

/// Flags that must not take this value.
const HARMFUL: [(Component, &str, bool, &str); 4] = [
    (Component::ApiServer, "allow-privileged", false, "kube-proxy and most Pod networks could start no new Pod"),
    (Component::Etcd, "force-new-cluster", true, "at every start it drops all other members"),
    (Component::ControllerManager, "leader-elect", false, "each control plane would run its controllers at once"),
    (Component::Scheduler, "leader-elect", false, "each control plane would place the same Pods"),
];

/// Each must go on holding a CA of the cluster.
const CA_FLAGS: [(Component, &str, Ca); 7] = [
    (Component::ApiServer, "client-ca-file", Ca::Kubernetes),
    (Component::ApiServer, "requestheader-client-ca-file", Ca::FrontProxy),
    (Component::ControllerManager, "root-ca-file", Ca::Kubernetes),
    (Component::ControllerManager, "cluster-signing-cert-file", Ca::Kubernetes),
    (Component::ControllerManager, "client-ca-file", Ca::Kubernetes),
    (Component::Etcd, "trusted-ca-file", Ca::Etcd),
    (Component::Etcd, "peer-trusted-ca-file", Ca::Etcd),
];

const CGROUPS: &str = "running Pods live in the old cgroups; drain the node first";
const CHECKPOINT: &str =
    "the kubelet exits on its saved state; drain the node, and remove that state from /var/lib/kubelet";

/// The kubelet's settings that running Pods depend on.
const KUBELET: [(&str, &str); 8] = [
    ("cgroupRoot", CGROUPS),
    ("cgroupsPerQOS", CGROUPS),
    ("cpuManagerPolicy", CHECKPOINT),
    ("memoryManagerPolicy", CHECKPOINT),
    ("topologyManagerPolicy", "the kubelet admits its Pods anew, and ends those that do not fit; drain the node first"),
    ("podLogsDir", "the logs of running Pods would be out of reach; drain the node first"),
    ("clusterDomain", "new Pods would search a domain that the cluster's DNS does not serve"),
    ("userNamespaces", "running Pods hold their ranges of user ids; drain the node first"),
];

/// The value that the kubelet takes for a setting that is left out, where spelling it out changes nothing.
const DEFAULTS: [&str; 6] = ["", "none", "None", "true", "/var/log/pods", "/"];

impl Planner<'_> {
    pub(super) fn refuse_cut_off_by_pod(&mut self, component: Component, old: &PodView, new: &PodView) {
        for (_, flag, harmful, effect) in HARMFUL.iter().filter(|(owner, ..)| *owner == component) {
            let [was, is] = [old, new].map(|view| view.flag(flag).and_then(boolean) == Some(*harmful));
            if is && !was && (*flag != "leader-elect" || self.seen.mirrors.len() > 1) {
                self.refuse_unless_ignored(
                    &CUTS_OFF_RUNNING,
                    format!("{component} cannot take --{flag}={harmful}: {effect}"),
                );
            }
        }
        let (node, disk) = (&self.target.node, self.seen.disk());
        let bundle =
            |path: &str| Certificate::bundle_from_pem(disk.bytes(path).unwrap_or_default()).unwrap_or_default();
        let named =
            |view: &PodView, flag| view.flag(flag).and_then(|path| view.look(node.disk, path).host_path().map(bundle));
        let authority = |ca: Ca| bundle(&node.pki_path(ca.keys().accepted));
        for (_, flag, ca) in CA_FLAGS.iter().filter(|(owner, ..)| *owner == component) {
            let holds = |view| {
                named(view, flag).into_iter().flatten().any(|it| authority(*ca).iter().any(|ca| ca.pin() == it.pin()))
            };
            if holds(old) && !holds(new) {
                let ca = node.pki_path(ca.keys().accepted);
                self.plan.refuse(
                    &CA_REPLACED,
                    format!(
                        "{component}'s --{flag} must go on holding the cluster's CA of {ca}, which every node relies on"
                    ),
                );
            }
        }
        let is_trusted = |view| {
            let chain = named(view, "tls-cert-file").unwrap_or_default();
            chain.split_first().is_some_and(|(own, rest)| own.chains_to(&authority(Ca::Kubernetes), rest))
        };
        let allows_proxy = |view: &PodView| {
            let names = view.flag("requestheader-allowed-names").unwrap_or_default();
            let client = named(view, "proxy-client-cert-file").and_then(|chain| Some(chain.first()?.common_name()));
            names.is_empty() || names.split(',').any(|name| Some(name) == client.as_deref())
        };
        let faults = [
            (
                is_trusted(old) && !is_trusted(new),
                "--tls-cert-file is not signed by the cluster's CA, so no node or Pod would trust it; serve it by --tls-sni-cert-key",
            ),
            (
                allows_proxy(old) && !allows_proxy(new),
                "--requestheader-allowed-names leaves out its own proxy client, so aggregated APIs such as metrics would refuse it",
            ),
        ];
        for (_, fault) in faults.into_iter().filter(|(holds, _)| *holds && component == Component::ApiServer) {
            self.refuse_unless_ignored(&CUTS_OFF_RUNNING, format!("{component}'s {fault}"));
        }
    }

    /// `changes` lead to `new`. Both count the kubelet's flags as the settings that they stand for.
    pub(super) fn refuse_cut_off_by_kubelet(&mut self, changes: &[Difference], new: &Settings) -> Result<()> {
        let is_changed = |name: &str| changes.iter().any(|change| change.setting.is_under(name));
        let mut faults = Vec::new();
        for change in changes {
            let [from, to] = change.shown().map(|value| value.unwrap_or_default());
            let effect = KUBELET.iter().find(|(name, _)| change.setting.is_under(name));
            if let Some((name, effect)) =
                effect.filter(|_| !(DEFAULTS.contains(&from.as_str()) && DEFAULTS.contains(&to.as_str())))
            {
                let is_cluster_domain =
                    *name == "clusterDomain" && to == self.target.node.cluster.networking.dns_domain;
                let [from, to] = [from, to].map(|value| if value.is_empty() { UNSET.to_owned() } else { value });
                faults.extend(
                    (!is_cluster_domain).then(|| format!("{name} cannot change from {from} to {to}: {effect}")),
                );
            }
        }
        let asks_for_certificate =
            new.get(&Setting::named("serverTLSBootstrap")).is_some_and(|it| *it == true || *it == "true");
        if is_changed("serverTLSBootstrap")
            && asks_for_certificate
            && !self.seen.disk().exists(&format!("{}/pki/kubelet-server-current.pem", paths::KUBELET_DIR))
        {
            faults.push(
                "with serverTLSBootstrap the kubelet serves nothing until its certificate request is approved, which \
                 Kubernetes never does by itself, so `kubectl exec` and `logs` would fail; run an approver first"
                    .to_owned(),
            );
        }
        if ["maxPods", "podsPerCore", "kubeReserved", "systemReserved", "reservedSystemCPUs", "allowedUnsafeSysctls"]
            .into_iter()
            .any(is_changed)
        {
            let running = format!("spec.nodeName={},status.phase!=Succeeded,status.phase!=Failed", self.seen.node.name);
            let pods =
                self.probes.objects().list(Kind::POD, "", "", &running).context("cannot list this node's Pods")?;
            let sysctls = changes.iter().find(|change| change.setting.is_under("allowedUnsafeSysctls"));
            let lacks = shortfall(&pods, &self.seen.node.object["status"]["capacity"], new)
                .or_else(|| lost_sysctl(&pods, sysctls?));
            faults.extend(lacks.map(|lack| {
                format!("the kubelet would end running Pods as it restarts: {lack}; drain the node first")
            }));
        }
        faults.into_iter().for_each(|fault| self.refuse_unless_ignored(&CUTS_OFF_RUNNING, fault));
        Ok(())
    }

    /// The flags that say who the node is, and where its state lies.
    pub(super) fn refuse_moved_kubelet(&mut self, old: &[Arg], new: &[Arg]) {
        let node = &self.seen.node;
        for (name, present) in [
            ("hostname-override", node.name.as_str()),
            ("root-dir", paths::KUBELET_DIR),
            ("cert-dir", "/var/lib/kubelet/pki"),
            ("provider-id", text(&node.object, "/spec/providerID")),
            ("container-runtime-endpoint", &node.cri_socket),
        ] {
            let [from, to] =
                [old, new].map(|flags| Arg::last_value(flags, name).unwrap_or(present).replace("/var/run/", "/run/"));
            if from != to && !from.is_empty() {
                self.plan.refuse(&FIXED_SETTING, format!(
                    "the kubelet's --{name} cannot change from {from} to {to}: the node would lose its Pods or its identity; drain, reset and join it"
                ));
            }
        }
    }
}

/// What the Pods need, and a kubelet with these settings would not have for them.
fn shortfall(pods: &[Value], capacity: &Value, settings: &Settings) -> Option<String> {
    let number = |path: &str| settings.get(&Setting(path.split('.').map(str::to_owned).collect())).and_then(quantity);
    let per_core = number("podsPerCore").zip(quantity(&capacity["cpu"])).map(|(each, cores)| each * cores);
    let room = per_core.filter(|room| *room > 0.0).into_iter().fold(number("maxPods").unwrap_or(110.0), f64::min);
    if pods.len() as f64 > room {
        return Some(format!("it has {} of them, and room for {room}", pods.len()));
    }
    ["cpu", "memory"].into_iter().find_map(|resource| {
        let containers = pods.iter().flat_map(|pod| items(pod, "/spec/containers"));
        let asked: f64 =
            containers.filter_map(|container| quantity(&container["resources"]["requests"][resource])).sum();
        let reserved: f64 =
            ["kubeReserved", "systemReserved"].iter().filter_map(|name| number(&format!("{name}.{resource}"))).sum();
        (asked > quantity(&capacity[resource])? - reserved)
            .then(|| format!("they ask for more {resource} than would be left to them"))
    })
}

fn lost_sysctl(pods: &[Value], allowed: &Difference) -> Option<String> {
    let allows = |patterns: &Option<Value>, name: &str| {
        let mut patterns = patterns.iter().flat_map(kubewright_model::json::list).filter_map(Value::as_str);
        patterns.any(|pattern| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start)))
    };
    let used =
        pods.iter().flat_map(|pod| items(pod, "/spec/securityContext/sysctls")).map(|sysctl| text(sysctl, "/name"));
    used.into_iter()
        .find(|name| allows(&allowed.from, name) && !allows(&allowed.to, name))
        .map(|name| format!("one sets {name}"))
}

/// A quantity such as `250m` or `2Gi`, as a plain number.
fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let digits = text.trim_end_matches(char::is_alphabetic);
    let factor = match text.strip_prefix(digits)? {
        "" => 1.0,
        "m" => 1e-3,
        suffix => {
            let power = "KMGTPE".find(suffix.chars().next()?.to_ascii_uppercase())?;
            f64::powi(if suffix.ends_with('i') { 1024.0 } else { 1000.0 }, i32::try_from(power).ok()? + 1)
        }
    };
    Some(digits.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use kubewright_model::settings::settings;

    #[test]
    fn running_pods_must_still_fit() {
        let pod = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}]}});
        let lacks = |config| {
            shortfall(&[pod.clone(), pod.clone()], &json!({"cpu": "2", "memory": "4194304Ki"}), &settings(&config))
        };
        assert_eq!(lacks(json!({"maxPods": 2, "podsPerCore": 1, "kubeReserved": {"cpu": "1", "memory": "2G"}})), None);
        assert_eq!(lacks(json!({"maxPods": 1})).unwrap(), "it has 2 of them, and room for 1");
        assert!(
            lacks(json!({"kubeReserved": {"cpu": "1"}, "systemReserved": {"cpu": "100m"}})).unwrap().contains("cpu")
        );
        assert!(lacks(json!({"systemReserved": {"memory": "2049Mi"}})).unwrap().contains("memory"));
    }

    #[test]
    fn a_sysctl_in_use_must_stay_allowed() {
        let pods = [json!({"spec": {"securityContext": {"sysctls": [{"name": "net.core.somaxconn"}]}}})];
        let lost =
            |to| lost_sysctl(&pods, &Difference { setting: Setting::default(), from: Some(json!(["net.*"])), to });
        assert_eq!(lost(Some(json!(["net.core.somaxconn"]))), None);
        assert_eq!(lost(None).unwrap(), "one sets net.core.somaxconn");
    }
}
