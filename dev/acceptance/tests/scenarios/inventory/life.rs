//! From bare hosts to the next release. Each command is killed on one machine, and finished from another.

use kubewright_acceptance::*;

use super::site::{Format, Site};
use crate::writer::Writer;

const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
/// Prints a line whenever the Service has not answered three times in a row.
const VISITOR: &str = r#"
url=http://$(kubectl get service web -o 'jsonpath={.spec.clusterIP}')/
while sleep 0.5; do curl -fs --max-time 3 --retry 2 --retry-all-errors -o /dev/null "$url" && echo up || echo down; done"#;

#[test]
#[ignore = "needs root"]
fn a_cluster_is_built_changed_grown_and_upgraded_through_a_jump_host() -> Result<()> {
    on_nodes(7, Release::V1_33, |cluster| {
        let (hosts, first, jump) = (&cluster.nodes()[..5], cluster.node(1), cluster.node(6));
        let site = Site::open(jump, Format::Deb, &[Release::V1_33, Release::V1_34])?;
        hosts.iter().try_for_each(|host| site.install_system(host))?;
        let laptops @ [one, other] = [Laptop::on(cluster.node(7))?, Laptop::on(jump)?];
        one.cut_off_from(hosts)?;
        let on_both = |name: &str, text: &str| laptops.iter().try_for_each(|laptop| laptop.write(name, text));
        let apply_in_two_parts = |config: &Config, killed_at: &str| {
            on_both("cluster.yaml", &config.to_yaml()?)?;
            shown(one.signal_apply("KILL", killed_at)?);
            shown(other.apply()?);
            require_nothing_to_do(&one)
        };
        let config = Config::new(Release::V1_33)
            .with_hosts(&hosts[..4], 3)
            .set("inventory.ssh.proxyJump", jump.name())
            .set("inventory.patches", "patches")
            .push("inventory.files", json!({"source": "policy.yaml", "path": POLICY, "role": "control-plane"}))
            .api_server_arg("audit-policy-file", POLICY)
            .api_server_arg("audit-log-path", "/var/log/audit/api.log");
        site.name_in(config.clone(), &other)?;
        let config = site.name_in(config, &one)?;
        on_both("policy.yaml", &AUDIT_POLICY.replace("Metadata", "None"))?;
        on_both("patches/kube-apiserver.yaml", "spec: {terminationGracePeriodSeconds: 2}")?;

        apply_in_two_parts(&config, "Announced new etcd member")?;
        first.wait_for_ready("nodes")?;
        assert_eq!((first.etcd_voters()?, first.sh("kubectl get nodes -o name")?.lines().count()), (3, 4));
        // The lab's CoreDNS is too old for its Corefile, and would only take time.
        first.sh("kubectl -n kube-system scale deployment coredns --replicas 0")?;

        let writer = Writer::start(first)?;
        on_both("policy.yaml", &AUDIT_POLICY.replace("Metadata", "Metadata, verbs: [create]"))?;
        apply_in_two_parts(&config, "[node2] restart kube-apiserver")?;
        hosts[..3]
            .iter()
            .try_for_each(|host| host.wait_for_sh("grep -q configmaps /var/log/audit/api.log").map(drop))?;

        let config = config.with_hosts(hosts, 3);
        apply_in_two_parts(&config, "Joining node5")?;
        hosts[4].sh("apt-mark showhold | grep -x kubelet")?;

        first.apply(&web(2))?;
        first.sh("kubectl rollout status deployment web --timeout 4m; kubectl cordon node3")?;
        let config = config.set("cluster.kubernetesVersion", Release::V1_34.tag());
        one.describe(&config)?;
        let blocked = shown(one.kubewright("plan")?);
        assert!(blocked.code == 1 && blocked.mentions("drain-blocked") && blocked.mentions("default/web"), "{blocked}");
        first.apply(&web(1))?;
        first.wait_for_sh("kubectl get pdb web -o 'jsonpath={.status.disruptionsAllowed}' | grep -x 1")?;
        first.spawn(VISITOR, "/root/visits")?;
        one.describe(&config)?;
        shown(one.signal_apply("KILL", "[node2] restart")?);
        apply_in_two_parts(&config, "[node4] Draining")?;

        let visits = first.read("/root/visits")?;
        assert!(visits.matches("up").count() > 20 && !visits.contains("down"), "{visits}");
        writer.require_nothing_lost()?;
        assert_eq!(first.sh("kubectl get nodes -o 'jsonpath={..kubeletVersion}'")?, ["v1.34.3"; 5].join(" "));
        assert_eq!(first.sh("kubectl get nodes --field-selector spec.unschedulable=true -o name")?, "node/node3\n");
        for host in &hosts[..3] {
            assert!(
                host.sh(&format!("kubectl --server https://{}:6443 get --raw /version", host.address()))?
                    .contains("v1.34.3")
            );
        }
        let status = shown(one.kubewright("status")?);
        assert!(status.mentions("3 of 3 members serve, can spare 1"), "{status}");

        shown(one.kubewright("node remove node3 --yes")?).ok()?;
        assert_eq!((first.etcdctl("member list")?.lines().count(), hosts[2].files("/var/lib/etcd")?.len()), (2, 0));
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn dnf_prepares_a_host_and_upgrades_its_kubelet() -> Result<()> {
    on_nodes(2, Release::V1_33, |cluster| {
        let (host, outside) = (cluster.node(1), cluster.node(2));
        let site = Site::open(outside, Format::Rpm, &[Release::V1_33, Release::V1_34])?;
        site.install_system(host)?;
        let laptop = Laptop::on(outside)?;
        laptop.write("patches/kube-apiserver.yaml", "spec: {terminationGracePeriodSeconds: 2}")?;
        let config =
            Config::new(Release::V1_33).with_hosts(&cluster.nodes()[..1], 1).set("inventory.patches", "patches");
        let config = site.name_in(config, &laptop)?;
        for release in [Release::V1_33, Release::V1_34] {
            laptop.describe(&config.clone().set("cluster.kubernetesVersion", release.tag()))?;
            shown(laptop.apply()?);
            assert_eq!(host.sh("rpm --query --queryformat '%{version}' kubelet")?, release.to_string());
            assert_eq!(host.get("node node1")?["status"]["nodeInfo"]["kubeletVersion"], release.tag());
        }
        require_nothing_to_do(&laptop)
    })
}

#[test]
#[ignore = "needs root"]
fn two_releases_are_passed_with_no_network() -> Result<()> {
    on_nodes(2, Release::V1_32, |cluster| {
        let (host, laptop) = (cluster.node(1), Laptop::on(cluster.node(2))?);
        let stock = Config::new(Release::V1_32).set("init.patches.directory", quick_restarts(host)?);
        Tool::Stock.init(host, &stock, "--skip-phases addon/coredns")?;
        let mut config =
            stock.with_hosts(&cluster.nodes()[..1], 1).set("cluster.kubernetesVersion", Release::V1_34.tag());
        for release in [Release::V1_33, Release::V1_34] {
            lab()?.image_archive(release)?;
            config = laptop.supply(config.without("inventory.files"), release)?;
        }
        laptop.describe(&config.without("inventory.files"))?;
        host.wait_until_ready()?;
        let said = shown(laptop.apply()?);
        assert!(said.contains("Runs the kubelet of v1.33.4"), "{said}");
        assert_eq!(host.get("node node1")?["status"]["nodeInfo"]["kubeletVersion"], "v1.34.3");
        require_nothing_to_do(&laptop)
    })
}

/// A Deployment of two Pods behind a Service, of which its budget keeps so many.
fn web(kept: u32) -> String {
    let (metadata, labels) = (json!({"name": "web"}), json!({"app": "web"}));
    let container = json!({"name": "http", "image": WORKLOAD_IMAGE, "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}});
    let template = json!({"metadata": {"labels": labels}, "spec": {"terminationGracePeriodSeconds": 3, "containers": [container]}});
    let object = |api: &str, kind: &str, spec: Value| {
        json!({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}).to_string()
    };
    [
        object(
            "apps/v1",
            "Deployment",
            json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template}),
        ),
        object("v1", "Service", json!({"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]})),
        object("policy/v1", "PodDisruptionBudget", json!({"minAvailable": kept, "selector": {"matchLabels": labels}})),
    ]
    .join("\n")
}
