//! The manual's first cluster, as its reader types it.

use kubewright_acceptance::*;

const PAGE: &str = include_str!("../../../../docs/tutorial.md");
const DEMO: &str = include_str!("../../../../examples/demo.yaml");

#[test]
#[ignore = "needs root"]
fn the_tutorial_ends_with_a_running_pod() -> Result<()> {
    let blocks: Vec<_> = PAGE.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let (config, rest) = blocks.split_first().context("the page has no commands")?;
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        // The demo's config ends with what a test node needs and a real one does not.
        node.write(
            "/root/lab.yaml",
            DEMO.get(DEMO.find("etcd:").context("the demo has changed")?..).unwrap_or_default(),
        )?;
        node.sh(&format!(
            "rm /etc/cni/net.d/*; ctr -n k8s.io images tag {WORKLOAD_IMAGE} docker.io/library/busybox:1.37"
        ))?;
        let said =
            node.sh(&format!("cd /root; unset KUBECONFIG\n{config}cat lab.yaml >> cluster.yaml\n{}", rest.concat()))?;
        assert!(
            said.lines()
                .any(|line| line.starts_with("hello-") && line.contains("Running") && line.contains("10.244.0."))
        );
        Ok(())
    })
}
