//! Helm owns CoreDNS through an upgrade, a take-back and a hand-over.

use super::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;
const INSTALL: &str =
    "helm -n kube-system upgrade --install coredns /root/chart --take-ownership --force-conflicts --wait";
/// CoreDNS's own chart selects its Pods by more labels than kubeadm does.
const OWN_SELECTOR: &str = r#"--set-json 'selector={"app.kubernetes.io/instance": "coredns"}'"#;
/// How the manual has Helm let go without deleting anything.
const LET_GO: &str = "kubectl -n kube-system delete secret --selector owner=helm,name=coredns";
const OBJECTS: &str = "kubectl -n kube-system get deployment/coredns service/kube-dns configmap/coredns";

#[test]
#[ignore = "needs root"]
fn helm_keeps_coredns_until_it_is_taken_back() -> Result<()> {
    assert!(include_str!("../../../../../docs/addons.md").contains(LET_GO));
    let helm = lab()?.helm()?;
    on_nodes(1, OLD, |cluster| {
        let node = cluster.node(1);
        node.put(helm, "/usr/local/bin/helm")?;
        node.write("/root/chart/Chart.yaml", include_str!("coredns-chart/Chart.yaml"))?;
        node.write("/root/chart/templates/coredns.yaml", include_str!("coredns-chart/templates/coredns.yaml"))?;
        Tool::Stock.init(node, &Config::new(OLD).quick_keys(), "")?;
        node.load(NEW)?;
        node.wait_until_ready()?;

        // Nobody tells kubeadm's config that CoreDNS has another owner now.
        node.sh(&format!("kubectl -n kube-system delete deployment coredns; {INSTALL} {OWN_SELECTOR}"))?;
        expect_state(node, "is managed by Helm")?;
        expect_dns(node)?;
        let content = || node.sh(&format!("{OBJECTS} -o jsonpath='{{..generation}} {{.items[1].spec}} {{..data}}'"));
        let helms = content()?;
        let upgrade = format!("upgrade apply {} --yes --patches {}", NEW.tag(), quick_restarts(node)?);
        let upgraded = Tool::Kubewright.run(node, &upgrade)?;
        assert!(upgraded.succeeded() && upgraded.mentions("CoreDNS is managed by Helm"), "{upgraded}");
        assert_eq!(content()?, helms);
        // Without `--force-conflicts`, Helm refuses if anyone else has written one of its fields.
        node.sh("helm -n kube-system upgrade coredns /root/chart --reuse-values")?;

        node.sh(LET_GO)?;
        Tool::Kubewright.run(node, "addon take-back coredns --yes")?.ok()?;
        node.wait_for_sh("test -z \"$(kubectl get pods -A -l app.kubernetes.io/instance=coredns -o name)\"")?;
        expect_own(node)?;
        assert!(content()?.contains("ttl 7"), "the Corefile is kept");

        Tool::Kubewright.run(node, "addon hand-over coredns --yes")?.ok()?;
        node.sh(INSTALL)?;
        expect_state(node, "is managed by Helm")?;
        expect_dns(node)?;

        node.sh("helm -n kube-system uninstall coredns --wait")?;
        Tool::Kubewright.run(node, "addon take-back coredns --yes")?.ok()?;
        node.make_coredns_ready()?;
        expect_own(node)
    })
}

/// CoreDNS is the new release's, and it is kubewright's Pods that answer.
fn expect_own(node: &Node) -> Result<()> {
    expect_state(node, "coredns:v1.12.1")?;
    expect_state(node, "is managed by kubewright")?;
    assert_eq!(node.get("-n kube-system service kube-dns")?["spec"]["selector"], json!({"k8s-app": "kube-dns"}));
    expect_dns(node)?;
    require_no_drift(node)
}

fn expect_state(node: &Node, state: &str) -> Result<()> {
    let list = Tool::Kubewright.run(node, "addon list")?.ok()?;
    ensure!(list.lines().any(|row| row.starts_with("coredns") && row.contains(state)), "not {state:?}:\n{list}");
    Ok(())
}
