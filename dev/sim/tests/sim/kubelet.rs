//! What an upgrade changes of the kubelet's beside its config.

use kubewright_catalog::Version;
use kubewright_planner::desired::Part;
use kubewright_render::paths;
use kubewright_sim::{Cluster, Stock};

use crate::fixtures::*;

const SHARED: &str = "https://api.example.test:6443";

fn at(version: &str) -> Cluster {
    let config = file(&format!("cluster: {{kubernetesVersion: {version}}}"));
    Stock { config: &config, control_planes: 1, workers: 1, ..Stock::default() }.build().unwrap()
}

#[test]
fn only_a_control_planes_kubelet_at_the_shared_endpoint_is_moved() {
    let server_after = |node: &str, before: &str| {
        let mut cluster = at("v1.32.3");
        let kubeconfig = |cluster: &Cluster| cluster.nodes[node].disk.text(paths::KUBELET_KUBECONFIG);
        cluster.write(node, paths::KUBELET_KUBECONFIG, &kubeconfig(&cluster).replace(SHARED, before)).unwrap();
        for (node, version) in [("node1", Some(Version::new(1, 33, 4))), ("node2", None)] {
            cluster.carry_out(&cluster.plan_upgrade(node, version).unwrap()).unwrap();
        }
        kubewright_pki::Kubeconfig::parse(kubeconfig(&cluster)).unwrap().server().to_owned()
    };
    assert_eq!(server_after("node1", SHARED), "https://192.0.2.11:6443");
    assert_eq!(server_after("node1", "https://127.0.0.1:8443"), "https://127.0.0.1:8443");
    assert_eq!(server_after("node2", SHARED), SHARED);
}

#[test]
fn the_pause_flag_goes_at_1_35_even_if_the_kubelets_config_is_skipped() {
    for (version, stays) in [(NEXT, true), (Version::new(1, 35, 0), false)] {
        let mut cluster = at("v1.34.1");
        let mut desired = cluster.desired_upgrade("node1", Some(version)).unwrap();
        desired.terms.parts.retain(|part| *part != Part::KubeletConfig);
        cluster.carry_out(&cluster.plan("node1", &desired).unwrap()).unwrap();
        let flags = cluster.nodes["node1"].disk.text(paths::KUBELET_FLAGS);
        assert_eq!(flags.contains("--pod-infra-container-image"), stays, "{flags}");
    }
}
