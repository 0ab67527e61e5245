//! Three control planes and a worker, one of them with a setting of its own.

use kubewright_acceptance::*;

use crate::place_of;

const PLUGINS: &str = "NodeRestriction,AlwaysPullImages";

/// The pull policy that this node's own API server gives a Pod that asks for none.
fn admitted_policy(node: &Node) -> Result<String> {
    let server = format!("--server https://{}:6443", node.address());
    let pod = format!("run probe --image {WORKLOAD_IMAGE} --dry-run=server");
    node.wait_for_sh(&format!("kubectl {server} {pod} -o 'jsonpath={{.spec.containers[0].imagePullPolicy}}'"))
}

#[test]
#[ignore = "needs root"]
fn joined_control_planes_ignore_nothing_and_outlive_the_first() -> Result<()> {
    let release = Release::NEWEST;
    on_nodes(4, release, |cluster| {
        let [first, second, third, worker] = [1, 2, 3, 4].map(|number| cluster.node(number));
        let invitation =
            Invitation::from_init(&Tool::Kubewright.init(first, &Config::new(release), "--upload-certs")?)?;

        let config =
            invitation.control_plane_config(release, second).api_server_arg("enable-admission-plugins", PLUGINS);
        let text = config.to_yaml()?;
        let place = place_of(&text, PLUGINS);
        second.write(CONFIG, text)?;
        for command in ["join", "join phase control-plane-prepare all"] {
            let refused = Tool::Kubewright.run(second, &format!("{command} --config {CONFIG}"))?;
            assert!(refused.code == 1 && refused.mentions(&place), "{refused}");
            assert!(
                refused.mentions("AlwaysPullImages` in the file, and `NodeRestriction` in the cluster"),
                "{refused}"
            );
            assert_eq!(second.files("/etc/kubernetes")?, [""; 0]);
        }
        let joined = Tool::Kubewright.run(second, &format!("join --config {CONFIG} --cluster-config file"))?;
        assert!(joined.succeeded(), "{joined}");
        assert_eq!([admitted_policy(second)?, admitted_policy(first)?], ["Always", "IfNotPresent"]);
        let records = first.get("-n kube-system configmap kubewright-state")?;
        assert!(records["data"]["node.node2"].as_str().is_some_and(|record| record.contains(PLUGINS)), "{records}");
        assert!(!stored_config(first)?.contains(PLUGINS));

        let joined = Tool::Kubewright.run(third, &invitation.control_plane(third))?;
        assert!(joined.succeeded(), "{joined}");
        // A file that agrees with the cluster gets no remark.
        let agreeing = [invitation.worker_config(release).to_yaml()?, Config::new(release).to_yaml()?];
        worker.write(CONFIG, agreeing.join("---\n"))?;
        let joined = Tool::Kubewright.run(worker, &format!("join --config {CONFIG}"))?;
        assert!(joined.succeeded() && !joined.mentions("differs-from-cluster"), "{joined}");
        assert!(!worker.exists("/etc/kubernetes/bootstrap-kubelet.conf")?, "the token was left on the node");

        first.wait_for_ready("nodes node1 node2 node3 node4")?;
        let marked = first.sh("kubectl get nodes -l node-role.kubernetes.io/control-plane -o name")?;
        assert_eq!(marked, "node/node1\nnode/node2\nnode/node3\n");
        assert_eq!(first.etcd_voters()?, 3);

        first.cut_power()?;
        for node in [second, third] {
            let write = format!("create configmap from-{} --dry-run=client -o json", node.name());
            node.wait_for_sh(&format!(
                "kubectl {write} | kubectl --server https://{}:6443 apply -f -",
                node.address()
            ))?;
        }

        second.cut_power()?;
        shown(third.try_sh("kubewright etcd recover --yes")?).ok()?;
        third.sh("kubectl --server https://192.0.2.13:6443 delete configmap from-node2 from-node3")?;
        Ok(())
    })
}
