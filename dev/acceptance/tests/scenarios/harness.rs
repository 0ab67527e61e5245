//! The nodes themselves are sound, as shown with stock kubeadm: a failure here is not kubewright's.

use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn stock_kubeadm_runs_a_cluster_that_survives_a_power_cut() -> Result<()> {
    on_nodes(2, Release::NEWEST, |cluster| {
        let (first, second) = (cluster.node(1), cluster.node(2));
        assert_eq!(first.sh(&format!("ssh -o BatchMode=yes {SSH_USER}@node2 sudo hostname"))?, "node2\n");
        Tool::Stock.init(first, &Config::new(Release::NEWEST), "")?;
        second.sh(&format!(
            "{} --ignore-preflight-errors SystemVerification",
            first.sh("kubeadm token create --print-join-command")?.trim()
        ))?;
        first.make_coredns_ready()?;
        first.serve_http("web", second.name())?;
        let pod = first.get("pod web")?;
        let url = format!("http://{}:8080/", pod["status"]["podIP"].as_str().context("the pod has no address")?);
        let busybox = lab()?.rootfs()?.join("usr/bin/busybox");
        let fetched = Output::capture(cluster.in_switch(&busybox).args(["wget", "-qO-", &url]), "wget", b"")?;
        assert_eq!(fetched.ok()?, "web\n");
        second.import(&Image::new("lab.test/extra:1").program("/busybox", &busybox)?)?;
        assert!(second.sh("ctr -n k8s.io images list --quiet")?.contains("lab.test/extra:1"));

        first.cut_power()?;
        assert!(first.sh("true").is_err());
        first.power_on()?;
        first.wait_for_control_plane()?;
        assert!(first.etcdctl("get --keys-only /registry/pods/default/web")?.contains("web"));
        Ok(())
    })
}
