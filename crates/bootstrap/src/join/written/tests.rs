use kubewright_config::{Arg, JoinConfiguration, JoinControlPlane, WantedVersion};
use kubewright_finding::Source;
use kubewright_model::stored::Stored;
use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};

use super::*;

const CLUSTER: &str = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n";
const KUBELET: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const STORED: &str = "kubernetesVersion: v1.33.4
controlPlaneEndpoint: api.example:6443
networking: {podSubnet: 10.1.0.0/16, serviceSubnet: 10.2.0.0/16}
apiServer: {certSANs: [a.example, b.example], extraArgs: [{name: v, value: '2'}]}
";
const PLUGINS: &str = "apiServer:
  extraArgs:
  - name: enable-admission-plugins
    value: NodeRestriction,AlwaysPullImages
";

fn settled(text: &str, is_control_plane: bool, winner: Option<Winner>) -> Result<Settled> {
    let kubelet = format!("{KUBELET}syncFrequency: 1m0s\nmaxPods: 50\n");
    let stored = Stored::parse(&format!("{CLUSTER}{STORED}"), Some(&kubelet), None).unwrap();
    let join =
        JoinConfiguration { control_plane: is_control_plane.then(JoinControlPlane::default), ..Default::default() };
    let (documents, node) = (stored.documents(), NodeSettings::of_join(&join));
    let shared = Renderer::new(&documents, node, &stored.version, HostFacts::default(), &UnknownDisk);
    let file = kubewright_config::read(&Source::new("join.yaml", text), stored.release).documents;
    let version = match file.cluster.as_ref().and_then(|doc| doc.kubernetes_version.parse().ok()) {
        Some(WantedVersion::Exact(version)) => version,
        _ => stored.version.clone(),
    };
    settle(&file, &version, documents, &shared, winner)
}

fn findings(text: &str, is_control_plane: bool, winner: Option<Winner>) -> Vec<Finding> {
    match settled(text, is_control_plane, winner) {
        Ok(Settled { findings, .. }) | Err(Error::Findings { findings, .. }) => findings,
        Err(other) => panic!("{other}"),
    }
}

/// The severities with no choice, with `cluster` and with `file`.
fn verdicts(text: &str, is_control_plane: bool) -> [Severity; 3] {
    [None, Some(Winner::Cluster), Some(Winner::File)].map(|winner| findings(text, is_control_plane, winner)[0].severity)
}

#[test]
fn other_spellings_of_the_clusters_values_agree() {
    let same = "controlPlaneEndpoint: api.example
imageRepository: ''
networking: {dnsDomain: cluster.local}
dns: {disabled: false}
apiServer:
  certSANs: [B.example, a.example]
  extraArgs: [{name: enable-admission-plugins, value: NodeRestriction}]
";
    let old = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\napiServer: {extraArgs: {v: '2'}}";
    let kubelet = format!("{KUBELET}syncFrequency: 60s\ncgroupDriver: systemd\n");
    for text in [format!("{CLUSTER}{STORED}"), format!("{CLUSTER}{same}"), old.to_owned(), kubelet] {
        let found = findings(&text, true, None);
        assert!(found.is_empty(), "{found:?}");
    }
}

#[test]
fn a_difference_gives_its_line_and_both_values() {
    let [found] = &findings(&format!("{CLUSTER}{PLUGINS}"), true, None)[..] else { panic!("not one finding") };
    assert_eq!(found.span.line(), 6);
    assert!(
        found.message.ends_with("`NodeRestriction,AlwaysPullImages` in the file, and `NodeRestriction` in the cluster")
    );
}

#[test]
fn the_verdict_follows_the_settings_reach() {
    use Severity::{Error, Note, Warning};
    let (own, shared, elsewhere) = ([Error, Warning, Note], [Error, Warning, Error], [Warning; 3]);
    let issuer = "apiServer: {extraArgs: [{name: service-account-issuer, value: 'https://other'}]}";
    for (text, on_control_plane, on_worker) in [
        (format!("{CLUSTER}{PLUGINS}"), own, elsewhere),
        (format!("{CLUSTER}{issuer}"), shared, elsewhere),
        (format!("{CLUSTER}networking: {{podSubnet: 10.9.0.0/16}}"), shared, shared),
        (format!("{CLUSTER}controlPlaneEndpoint: api.example:443"), shared, shared),
        (format!("{CLUSTER}etcd: {{external: {{caFile: /ca}}}}"), shared, elsewhere),
        (format!("{CLUSTER}dns: {{imageTag: v1}}"), elsewhere, elsewhere),
        (format!("{CLUSTER}kubernetesVersion: v1.34.3"), [Error, Warning, Warning], elsewhere),
        (format!("{CLUSTER}kubernetesVersion: v1.35.0"), shared, elsewhere),
        (format!("{CLUSTER}kubernetesVersion: v1.32.3"), shared, elsewhere),
        (format!("{KUBELET}maxPods: 60"), own, own),
    ] {
        assert_eq!([verdicts(&text, true), verdicts(&text, false)], [on_control_plane, on_worker], "{text}");
    }
}

#[test]
fn only_written_settings_are_laid_over_and_they_keep_their_lines() {
    let text = format!("{CLUSTER}{PLUGINS}kubernetesVersion: v1.34.3\n---\n{KUBELET}maxPods: 60\n");
    let Settled { documents, version, .. } = settled(&text, true, Some(Winner::File)).unwrap();
    let (cluster, kubelet) = (documents.cluster.unwrap(), documents.kubelet.unwrap());
    let plugins = Arg::new("enable-admission-plugins", "NodeRestriction,AlwaysPullImages");
    assert_eq!(cluster.api_server.component.extra_args, [Arg::new("v", "2"), plugins]);
    assert_eq!(cluster.networking.service_subnet, "10.2.0.0/16");
    assert_eq!(cluster.span("apiServer.extraArgs[1].value").to_string(), "join.yaml:6:12");
    assert_eq!((&kubelet["maxPods"], &kubelet["syncFrequency"], version.minor), (&json!(60), &json!("1m0s"), 34));

    let ignored = settled(&text, true, Some(Winner::Cluster)).unwrap();
    assert_eq!((&ignored.documents.kubelet.unwrap()["maxPods"], ignored.version.minor), (&json!(50), 33));
}
