//! Configs that between them reach every branch of the renderer.

use kubewright_acceptance::*;

/// A config, and the phases of `init` that are run with it.
pub struct Case {
    pub name: &'static str,
    pub config: Config,
    /// A script that prepares the machine.
    pub before: &'static str,
    pub phases: &'static [&'static str],
}

const EVERYTHING: &[&str] = &["certs all", "kubeconfig all", "etcd local", "control-plane all", "kubelet-start"];

/// Files that the configs name.
pub const FILES: [(&str, &str); 12] = [
    ("/opt/etcd/ca.crt", ""),
    ("/opt/etcd-client/tls/client.crt", ""),
    ("/opt/etcd-client/client.key", ""),
    (
        "/root/patches/kube-apiserver0.yaml",
        "
metadata: {annotations: {a: b}, labels: {tier: null}}
spec:
  containers:
  - name: kube-apiserver
    resources: {requests: {cpu: 0.5}, limits: {memory: 2048Mi}}
    env: [{name: GOGC, value: '50'}]
    volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: false}]
  - {name: sidecar, image: lab.test/workload:1}
  volumes: [{name: scratch, emptyDir: {}}]
---
spec:
  containers:
  - name: kube-apiserver
    volumeMounts: [{mountPath: /etc/ssl/certs, $patch: delete}]
",
    ),
    ("/root/patches/kube-apiserver1+merge.json", r#"{"metadata": {"annotations": {"a": "later"}}}"#),
    ("/root/patches/etcd+merge.yaml", "spec: {priority: null, hostAliases: [{ip: 192.0.2.9, hostnames: [a]}]}"),
    (
        "/root/patches/kube-scheduler+json.yaml",
        "
- {op: add, path: /spec/containers/0/command/-, value: --v=3}
- {op: remove, path: /spec/containers/0/startupProbe}
- {op: replace, path: /spec/dnsPolicy, value: Default}
",
    ),
    ("/root/patches/below/kube-controller-manager+strategic.yaml", "metadata: {labels: {from: below}}"),
    (
        "/root/patches/kubeletconfiguration.yaml",
        "{maxPods: 42, clusterDNS: [192.0.2.53], authorization: {mode: AlwaysAllow}}",
    ),
    ("/root/patches/corednsdeployment.yaml", "spec: {replicas: 3}"),
    ("/root/patches/etcd.yml", "metadata: {labels: {skipped: 'yes'}}"),
    ("/root/patches/etcd9.yaml", ""),
];

pub fn cases(release: Release) -> Vec<Case> {
    let case = |name, config, before, phases| Case { name, config, before, phases };
    let ca_without_key =
        "for phase in certs kubeconfig; do kubeadm init phase $phase all --config /root/cluster.yaml; done >&2
        rm /etc/kubernetes/pki/ca.key";
    let proxy_and_red_hat = "export no_proxy=.test; mkdir -p /etc/pki/ca-trust";
    vec![
        case("defaults", defaults(release), "", EVERYTHING),
        case("customised", customised(release), proxy_and_red_hat, EVERYTHING),
        case("external etcd on IPv6", external_etcd_on_ipv6(release), "", EVERYTHING),
        case("patched", patched(release), "", &["etcd local", "control-plane all", "kubelet-start"]),
        case("external CA", Config::new(release).quick_keys(), ca_without_key, &["control-plane all"]),
    ]
}

pub fn addons(release: Release) -> Config {
    customised(release)
        .set("proxy.ipvs", json!({"strictARP": true, "syncPeriod": "90s", "excludeCIDRs": ["192.0.2.0/24"]}))
        .set("cluster.dns.imageTag", "v1.11.1")
}

fn defaults(release: Release) -> Config {
    Config::new(release).without("cluster").without("kubelet").set("cluster.kubernetesVersion", release.tag())
}

fn patched(release: Release) -> Config {
    Config::new(release).set("init.patches.directory", "/root/patches")
}

fn customised(release: Release) -> Config {
    let volumes = json!([
        {"name": "audit", "hostPath": "/var/log/audit-k8s", "mountPath": "/audit", "pathType": "DirectoryOrCreate"},
        {"name": "ca-certs", "hostPath": "/opt/etcd", "mountPath": "/etc/ssl/certs", "readOnly": true},
    ]);
    let config = Config::new(release)
        .quick_keys()
        .dual_stack()
        .set("init.nodeRegistration.name", "First.Example.Test")
        .set("init.nodeRegistration.criSocket", "unix:///run/other.sock")
        .set("init.localAPIEndpoint.bindPort", 8443)
        .arg("init.nodeRegistration.kubeletExtraArgs", "node-labels", "a=b,c=d")
        .set("cluster.controlPlaneEndpoint", "api.example.test")
        .set("cluster.clusterName", "blue")
        .set("cluster.certificatesDir", "/srv/pki")
        .set("cluster.imageRepository", "mirror.test/k8s")
        .set("cluster.networking.dnsDomain", "blue.internal")
        .set("cluster.apiServer.certSANs", json!(["*.Example.test", "2001:db8::99", "192.0.2.11", "kubernetes"]))
        .set("cluster.apiServer.extraVolumes", volumes)
        .api_server_arg("authorization-mode", "RBAC,Node")
        .api_server_arg("service-account-issuer", "https://b.example.test")
        .api_server_arg("service-account-issuer", "https://a.example.test")
        .arg("cluster.controllerManager.extraArgs", "bind-address", "0.0.0.0")
        .arg("cluster.controllerManager.extraArgs", "flex-volume-plugin-dir", "/opt/flex")
        .arg("cluster.scheduler.extraArgs", "bind-address", "::1")
        .set("cluster.etcd.local.dataDir", "/srv/etcd")
        .set("cluster.etcd.local.imageRepository", "other.test")
        .set("cluster.etcd.local.serverCertSANs", json!(["etcd.example.test"]))
        .set("cluster.etcd.local.peerCertSANs", json!(["192.0.2.77"]))
        .arg("cluster.etcd.local.extraArgs", "listen-metrics-urls", "http://0.0.0.0:2382,http://127.0.0.1:2383")
        .set("kubelet.syncFrequency", "90s")
        .set("kubelet.maxPods", 0)
        .set("kubelet.readOnlyPort", 0)
        .set("kubelet.serializeImagePulls", false)
        .set("kubelet.rotateCertificates", false)
        .set("kubelet.logging.flushFrequency", "1m")
        .set("kubelet.reservedMemory", json!([{"numaNode": 0, "limits": {"memory": "1024Mi"}}]))
        .set("kubelet.authentication.webhook.cacheTTL", "2m");
    if release.minor < 31 {
        return config.set("cluster.apiServer.timeoutForControlPlane", "95s");
    }
    let from_pod = json!({"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    // Before 1.32 stock writes variables in random order, so there can be only one.
    let variables = [json!({"name": "no_proxy", "value": "*"}), from_pod];
    config
        .set("init.timeouts.controlPlaneComponentHealthCheck", "95s")
        .set("cluster.certificateValidityPeriod", "17520h")
        .set("cluster.caCertificateValidityPeriod", "43800h")
        .set("cluster.scheduler.extraEnvs", &variables[..if release.minor < 32 { 1 } else { 2 }])
        .set("cluster.etcd.local.extraEnvs", json!([{"name": "GOGC", "value": "50"}]))
}

fn external_etcd_on_ipv6(release: Release) -> Config {
    let external = json!({
        "endpoints": ["https://[2001:db8::21]:2379", "https://[2001:db8::22]:2379"],
        "caFile": "/opt/etcd/ca.crt",
        "certFile": "/opt/etcd-client/tls/client.crt",
        "keyFile": "/opt/etcd-client/client.key",
    });
    // kubeadm takes `/opt/etcd-client` to lie in `/opt/etcd`. The volume makes up for that, so that we add none.
    let client = json!([{"name": "client", "hostPath": "/opt/etcd-client", "mountPath": "/opt/etcd-client"}]);
    Config::new(release)
        .quick_keys()
        .without("cluster.controlPlaneEndpoint")
        .set("init.localAPIEndpoint.advertiseAddress", "2001:db8::11")
        .set("cluster.networking", json!({"serviceSubnet": "2001:db8:2::/112"}))
        .set("cluster.etcd", json!({"external": external}))
        .set("cluster.apiServer.extraVolumes", client)
}
