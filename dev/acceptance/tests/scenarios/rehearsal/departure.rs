//! Among several, an API server tells its balancer before it stops.

use kubewright_acceptance::*;

/// Prints what a balancer's check gets, and what a client gets just afterwards.
const WATCH: &str = "while sleep 0.5; do
    curl -sk -w '%{http_code} ' -o /dev/null -o /dev/null https://127.0.0.1:6443/{readyz,version} || true; echo; done";

/// Fails unless `work` has the node's API server fail its check for seconds on end, while it still serves.
fn require_warning(node: &Node, work: impl FnOnce() -> Result<String>) -> Result<String> {
    node.sh(": >/root/watched")?;
    let said = work()?;
    let watched = node.read("/root/watched")?;
    let before_stop = watched.split("000").next().unwrap_or_default();
    ensure!(before_stop.matches("500 200").count() >= 10, "{watched}");
    Ok(said)
}

#[test]
#[ignore = "needs root"]
fn a_server_fails_its_balancers_check_while_it_still_serves() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let ([first, second, third], config) =
            ([1, 2, 3].map(|number| cluster.node(number)), Config::new(Release::NEWEST).quick_keys());
        let invitation = Invitation::from_init(&Tool::Stock.init(first, &config, "--upload-certs")?)?;
        Tool::Kubewright.run(second, &invitation.control_plane(second))?.ok()?;
        Tool::Stock.run(third, &invitation.control_plane(third))?.ok()?;
        first.wait_for_sh("kubectl -n kube-system get pod kube-apiserver-node{1,2,3}")?;
        cluster
            .nodes()
            .iter()
            .try_for_each(|node| node.spawn(&format!("{WATCH} >>/root/watched"), "/root/watch.log"))?;

        // One that kubewright has joined has the delay from its start, and a stock one from any first restart.
        Tool::Kubewright.run(third, "certs renew apiserver-kubelet-client")?.ok()?;
        let apply = || with_config(first, "apply --yes --all-nodes", &config.clone().api_server_arg("v", "1"))?.ok();
        let said = require_warning(second, || require_warning(third, apply))?;
        let (last_rehearsed, first_changed) = (said.rfind("It works on a copy"), said.find("] restart kube-apiserver"));
        assert!(said.matches("It works on a copy").count() == 3 && last_rehearsed < first_changed, "{said}");
        assert!(said.contains("leaves its balancer"), "{said}");
        require_warning(first, || Tool::Kubewright.run(first, "certs renew apiserver-kubelet-client")?.ok())?;
        require_no_drift(first)
    })
}
