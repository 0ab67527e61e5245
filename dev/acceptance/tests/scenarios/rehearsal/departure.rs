//! Among several, an API server tells its balancer before it stops.

use kubewright_acceptance::*;

/// Prints what a balancer's check gets, and what a client gets just afterwards.
const WATCH: &str = "while sleep 0.5; do
    curl -sk -w '%{http_code} ' -o /dev/null -o /dev/null https://127.0.0.1:6443/{readyz,version} || true; echo; done";

#[test]
#[ignore = "needs root"]
fn a_server_fails_its_balancers_check_while_it_still_serves() -> Result<()> {
    on_nodes(2, Release::NEWEST, |cluster| {
        let (first, second, config) = (cluster.node(1), cluster.node(2), Config::new(Release::NEWEST).quick_keys());
        let invitation = Invitation::from_init(&Tool::Kubewright.init(first, &config, "--upload-certs")?)?;
        Tool::Kubewright.run(second, &invitation.control_plane(second))?.ok()?;
        first.wait_for_sh("kubectl -n kube-system get pod kube-apiserver-node1 kube-apiserver-node2")?;
        let apply = |ttl: &str| {
            with_config(first, "apply --yes --all-nodes", &config.clone().api_server_arg("event-ttl", ttl))?.ok()
        };
        let said = apply("2h")?;
        let (last_rehearsed, first_changed) = (said.rfind("It works on a copy"), said.find("] restart kube-apiserver"));
        assert!(said.matches("It works on a copy").count() == 2 && last_rehearsed < first_changed, "{said}");

        first.spawn(WATCH, "/root/watched")?;
        apply("3h")?;
        let watched = first.read("/root/watched")?;
        let before_stop = watched.split("000").next().unwrap_or_default();
        assert!(before_stop.matches("500 200").count() >= 10, "{watched}");
        require_no_drift(first)
    })
}
