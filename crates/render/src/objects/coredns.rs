//! The CoreDNS addon.

use kubewright_catalog::Minor;
use kubewright_config::CONTROL_PLANE_ROLE;
use serde_json::{Value, json};

use super::{SYSTEM_NAMESPACE, config_map, rbac};
use crate::{Quirk, Renderer, Result};

/// The Corefile that a release's kubeadm installs.
fn corefile(minor: Minor, domain: &str) -> String {
    let cache = if Quirk::CoreDnsSkipsCache.holds(minor) {
        format!(" {{\n       disable success {domain}\n       disable denial {domain}\n    }}")
    } else {
        String::new()
    };
    format!(
        "\
.:53 {{
    errors
    health {{
       lameduck 5s
    }}
    ready
    kubernetes {domain} in-addr.arpa ip6.arpa {{
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
       ttl 30
    }}
    prometheus :9153
    forward . /etc/resolv.conf {{
       max_concurrent 1000
    }}
    cache 30{cache}
    loop
    reload
    loadbalance
}}
"
    )
}

impl Renderer<'_> {
    /// `addon/coredns`, with the Deployment patched. It does not look at `dns.disabled`.
    pub fn coredns_objects(&self) -> Result<Vec<Value>> {
        let corefile = corefile(self.release.minor(), &self.cluster.networking.dns_domain);
        let watch = |group, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["list", "watch"]});
        let rules = [
            watch("", &["endpoints", "services", "pods", "namespaces"]),
            watch("discovery.k8s.io", &["endpointslices"]),
        ];
        let mut deployment = self.coredns_deployment();
        self.patches.apply("corednsdeployment", &mut deployment)?;
        Ok(vec![
            config_map("coredns", SYSTEM_NAMESPACE, json!({"Corefile": corefile})),
            rbac::cluster_role("system:coredns", json!(rules)),
            rbac::cluster_binding("system:coredns", "system:coredns", rbac::service_account_subject("coredns")),
            rbac::service_account("coredns"),
            deployment,
            self.dns_service(),
        ])
    }

    fn coredns_deployment(&self) -> Value {
        let labels = json!({"k8s-app": "kube-dns"});
        let other_replicas =
            json!({"matchExpressions": [{"key": "k8s-app", "operator": "In", "values": ["kube-dns"]}]});
        let apart = json!({
            "weight": 100,
            "podAffinityTerm": {"labelSelector": other_replicas, "topologyKey": "kubernetes.io/hostname"},
        });
        let pod = json!({
            "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
            "containers": [self.coredns_container()],
            "dnsPolicy": "Default",
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "priorityClassName": "system-cluster-critical",
            "serviceAccountName": "coredns",
            "tolerations": [
                {"key": "CriticalAddonsOnly", "operator": "Exists"},
                {"key": CONTROL_PLANE_ROLE, "effect": "NoSchedule"},
            ],
            "volumes": [{
                "name": "config-volume",
                "configMap": {"name": "coredns", "items": [{"key": "Corefile", "path": "Corefile"}]},
            }],
        });
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"labels": labels, "name": "coredns", "namespace": SYSTEM_NAMESPACE},
            "spec": {
                "replicas": 2,
                "selector": {"matchLabels": labels},
                "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        })
    }

    fn coredns_container(&self) -> Value {
        let port = |(name, number, protocol)| json!({"containerPort": number, "name": name, "protocol": protocol});
        let mut ports = Vec::from(SERVED_PORTS.map(port));
        let mut probe = |path, name, number| {
            let is_named = self.has(Quirk::NamedProbePorts);
            ports.extend(is_named.then(|| port((name, number, "TCP"))));
            json!({"path": path, "port": if is_named { json!(name) } else { json!(number) }, "scheme": "HTTP"})
        };
        let (live, ready) = (probe("/health", "liveness-probe", 8080), probe("/ready", "readiness-probe", 8181));
        json!({
            "args": ["-conf", "/etc/coredns/Corefile"],
            "image": self.coredns_image(),
            "imagePullPolicy": "IfNotPresent",
            "livenessProbe": {
                "httpGet": live,
                "failureThreshold": 5,
                "initialDelaySeconds": 60,
                "successThreshold": 1,
                "timeoutSeconds": 5,
            },
            "name": "coredns",
            "ports": ports,
            "readinessProbe": {"httpGet": ready},
            "resources": {"limits": {"memory": "170Mi"}, "requests": {"cpu": "100m", "memory": "70Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
            },
            "volumeMounts": [{"mountPath": "/etc/coredns", "name": "config-volume", "readOnly": true}],
        })
    }

    fn dns_service(&self) -> Value {
        let port = |(name, number, protocol)| json!({"name": name, "port": number, "protocol": protocol, "targetPort": number});
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {
                "annotations": {"prometheus.io/port": "9153", "prometheus.io/scrape": "true"},
                "labels": {"k8s-app": "kube-dns", "kubernetes.io/cluster-service": "true", "kubernetes.io/name": "CoreDNS"},
                "name": "kube-dns",
                "namespace": SYSTEM_NAMESPACE,
            },
            "spec": {
                "clusterIP": self.dns_service_address(),
                "ports": SERVED_PORTS.map(port),
                "selector": {"k8s-app": "kube-dns"},
            },
        })
    }
}

const SERVED_PORTS: [(&str, u16, &str); 3] = [("dns", 53, "UDP"), ("dns-tcp", 53, "TCP"), ("metrics", 9153, "TCP")];
