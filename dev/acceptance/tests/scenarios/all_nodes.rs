//! `--all-nodes`, on clusters that stock kubeadm made.

use kubewright_acceptance::*;

use crate::writer::Writer;

const IGNORED: &str = "--ignore-preflight-errors SystemVerification";

/// Makes the first `control_planes` nodes control planes, and the rest workers.
fn stock_cluster(cluster: &Cluster, config: &Config, control_planes: usize) -> Result<()> {
    let first = cluster.node(1);
    let key = first.sh("kubeadm certs certificate-key")?;
    Tool::Stock.init(
        first,
        &config.clone().set("init.certificateKey", key.trim()),
        "--upload-certs --skip-phases addon/coredns",
    )?;
    let join = first.sh("kubeadm token create --print-join-command")?;
    for (index, node) in cluster.nodes().iter().enumerate().skip(1) {
        let role = format!(
            "--control-plane --certificate-key {} --apiserver-advertise-address {}",
            key.trim(),
            node.address()
        );
        node.sh(&format!("{} {IGNORED} {}", join.trim(), if index < control_planes { &role } else { "" }))?;
    }
    first.wait_for_ready("nodes")
}

fn has_row(output: &Output, node: &str, state: &str) -> bool {
    output.stdout.lines().any(|line| line.starts_with(node) && line.ends_with(&format!("  {state}")))
}

#[test]
#[ignore = "needs root"]
fn apply_rolls_through_three_control_planes_and_loses_no_write() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let (first, third) = (cluster.node(1), cluster.node(3));
        let config = Config::new(Release::NEWEST);
        stock_cluster(cluster, &config, 3)?;
        let policy = "/etc/kubernetes/audit.yaml";
        let config = config
            .api_server_arg("audit-policy-file", policy)
            .api_server_arg("audit-log-path", "/var/log/audit/api.log");
        first.write(CONFIG, config.to_yaml()?)?;
        first
            .write(policy, "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [create]}]")?;
        first.copy_to(cluster.node(2), &[policy, CONFIG])?;
        let apply = format!("kubewright apply --config {CONFIG} --all-nodes --ssh-user {SSH_USER}");

        let refused = first.try_sh(&apply)?;
        assert!(refused.code == 1 && refused.stderr.contains("node3") && refused.mentions(policy), "{refused}");
        assert!(!first.read("/etc/kubernetes/manifests/kube-apiserver.yaml")?.contains("audit"));

        first.copy_to(third, &[policy])?;
        let writer = Writer::start(first)?;
        // It waits at its question, with the Lease held, while a second operator tries.
        let answer = "(until [ -e /root/go ]; do sleep 0.2; done; echo y)";
        first.spawn(&format!("{answer} | {apply} && echo exit 0 || echo exit 1"), "/root/apply.log")?;
        first.wait_for_sh("grep -q 'Make these changes' /root/apply.log")?;
        let second = cluster.node(2).try_sh(&format!("kubewright apply --config {CONFIG} --yes"))?;
        assert!(second.code == 1 && second.mentions("another operator"), "{second}");
        first.sh("touch /root/go")?;
        wait_until("the rollout to end", 2 * PATIENCE, || Ok(first.read("/root/apply.log")?.contains("\nexit ")))?;
        let log = first.read("/root/apply.log")?;
        assert!(log.ends_with("exit 0\n"), "{log}");

        for node in cluster.nodes() {
            node.wait_for_sh("grep -q configmaps /var/log/audit/api.log")?;
            assert!(
                node.read("/etc/kubernetes/manifests/kube-apiserver.yaml")?
                    .contains(&format!("address={}", node.address()))
            );
        }
        writer.require_nothing_lost()?;

        let again = first.try_sh(&apply)?;
        assert!(["node1", "node2", "node3"].iter().all(|node| has_row(&again, node, "up to date")), "{again}");
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn an_upgrade_stops_at_a_failed_node_and_resumes() -> Result<()> {
    on_nodes(3, Release::V1_33, |cluster| {
        let (first, second, worker) = (cluster.node(1), cluster.node(2), cluster.node(3));
        stock_cluster(cluster, &Config::new(Release::V1_33), 2)?;
        cluster.nodes().iter().try_for_each(|node| node.load(Release::V1_34))?;
        worker.sh("rm /usr/local/bin/kubewright")?;
        let upgrade = || first.try_sh("kubewright upgrade apply v1.34.3 --all-nodes --yes");
        let proxy = || first.sh("kubectl -n kube-system get daemonset kube-proxy -o wide");

        let files =
            || second.sh("find /etc/kubernetes /var/lib/kubelet/config.yaml -type f -printf '%p %T@\\n' | sort");
        let (before, tried) = (files()?, first.sh("kubewright upgrade apply v1.34.3 --all-nodes --dry-run")?);
        assert!(tried.contains("node2") && tried.contains("kube-apiserver:v1.34.3") && files()? == before, "{tried}");

        // A file where the backups' folder belongs passes the checks, and fails the run.
        second.write("/var/lib/kubewright/backups", "")?;
        let stopped = upgrade()?;
        for (node, state) in [("node1", "changed"), ("node2", "failed"), ("node3", "not started")] {
            assert!(stopped.code == 1 && has_row(&stopped, node, state), "{stopped}");
        }
        assert!(proxy()?.contains("v1.33.4"), "addons wait for the last control plane");

        second.sh("rm /var/lib/kubewright/backups")?;
        let resumed = upgrade()?;
        for (node, state) in [("node1", "up to date"), ("node2", "changed"), ("node3", "changed")] {
            assert!(resumed.succeeded() && has_row(&resumed, node, state), "{resumed}");
        }
        assert!(resumed.mentions("node1, node2, node3") && resumed.mentions("drain"), "{resumed}");
        assert!(second.sh("kubectl --server https://192.0.2.12:6443 get --raw /version")?.contains("v1.34.3"));
        assert!(proxy()?.contains("v1.34.3"));
        worker.sh("kubewright version && test -e /var/lib/kubelet/instance-config.yaml")?;
        second.etcdctl("endpoint health --cluster")?;
        first.wait_for_ready("nodes")
    })
}

#[test]
#[ignore = "needs root"]
fn apply_reaches_workers_in_batches_and_starts_none_after_a_failure() -> Result<()> {
    on_nodes(4, Release::NEWEST, |cluster| {
        let (first, config) = (cluster.node(1), Config::new(Release::NEWEST));
        stock_cluster(cluster, &config, 1)?;
        let config = config.set("kubelet.maxPods", 77);
        let apply = || with_config(first, "apply --yes --all-nodes --batch-size 2", &config);

        let plan = with_config(first, "plan --all-nodes", &config)?.ok()?;
        assert!(plan.contains("node2, node3, node4:") && plan.matches("Restarts: kubelet").count() == 2, "{plan}");

        // A full disk passes the checks, and fails the run.
        let journal = "/var/lib/kubewright/journal";
        cluster.node(2).sh(&format!("mkdir -p {journal}; mount -t tmpfs -o size=4k none {journal}"))?;
        cluster.node(2).sh(&format!("head -c 4096 /dev/zero >{journal}/filler"))?;
        let stopped = apply()?;
        for (node, state) in [("node2", "failed"), ("node3", "changed"), ("node4", "not started")] {
            assert!(stopped.code == 1 && has_row(&stopped, node, state), "{stopped}");
        }

        cluster.node(2).sh(&format!("umount {journal}"))?;
        let resumed = apply()?;
        for (node, state) in [("node2", "changed"), ("node3", "up to date"), ("node4", "changed")] {
            assert!(resumed.succeeded() && has_row(&resumed, node, state), "{resumed}");
        }
        first.wait_for_sh("kubectl get nodes -o 'jsonpath={..capacity.pods}' | grep -x '77 77 77 77'")?;

        // The run that stopped and the one that resumed it go back as one.
        shown(first.try_sh("kubewright rollback --all-nodes --yes")?).ok()?;
        first.wait_for_sh("kubectl get nodes -o 'jsonpath={..capacity.pods}' | grep -x '110 110 110 110'")?;
        shown(first.try_sh("kubewright drift --all-nodes")?).ok()?;
        first.sh("kubewright status || true; mv /etc/kubernetes/manifests/kube-apiserver.yaml /root; pkill -KILL -x kube-apiserver")?;
        let status = shown(first.try_sh("kubewright status")?);
        assert!(status.code == 1 && status.mentions("failing: kube-apiserver") && status.mentions("node4"), "{status}");
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn a_rollout_leaves_nothing_before_the_answer_and_keeps_other_commands_out() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let (first, second, third) = (cluster.node(1), cluster.node(2), cluster.node(3));
        let config = Config::new(Release::NEWEST).quick_keys();
        let invitation =
            Invitation::from_init(&Tool::Stock.init(first, &config, "--upload-certs --skip-phases addon")?)?;
        Tool::Kubewright.run(second, &invitation.control_plane(second))?.ok()?;
        // Another build that calls itself by the same version.
        let (program, other) =
            ("/usr/local/bin/kubewright", format!("#!/bin/sh\necho {}", first.sh("kubewright --version")?));
        second.sh(&format!("mv {program} /root/kubewright"))?;
        second.write(program, &other)?;
        second.sh(&format!("chmod +x {program}"))?;
        let files = || {
            second.sh("find /usr/local/bin /opt /var/lib/kubewright /etc/kubernetes -type f -printf '%p %T@\\n' | sort")
        };
        let before = files()?;

        first.write(WANTED, config.arg("cluster.scheduler.extraArgs", "v", "1").to_yaml()?)?;
        let apply = format!("kubewright apply --config {WANTED} --all-nodes --ssh-user {SSH_USER}");
        let answer = "(until [ -e /root/answer ]; do sleep 0.2; done; echo n)";
        first.spawn(&format!("{answer} | {apply} || echo exit $?"), "/root/apply.log")?;
        first.wait_for_sh("grep -qE 'Make these changes|^exit' /root/apply.log")?;
        for command in ["rollback --yes", "certs renew all", "reset --force"] {
            let refused = second.try_sh(&format!("/root/kubewright {command}"))?;
            assert!(
                refused.code == 1 && refused.mentions("another operator"),
                "{refused}{}",
                first.read("/root/apply.log")?
            );
        }
        let refused = Tool::Kubewright.run(third, &invitation.control_plane(third))?;
        assert!(refused.code == 1 && refused.mentions("another operator"), "{refused}");
        assert_eq!((first.etcd_voters()?, third.files("/etc/kubernetes")?), (2, Vec::new()));
        first.sh("touch /root/answer")?;
        let log = first.wait_for_sh("grep -q '^exit 1' /root/apply.log; cat /root/apply.log")?;
        assert!(
            log.contains("[node2] Changes, and restarts kube-scheduler") && log.contains("nothing was changed"),
            "{log}"
        );
        assert_eq!(files()?, before);

        let applied = first.try_sh(&format!("{apply} --yes"))?;
        assert!(applied.succeeded() && has_row(&applied, "node2", "changed"), "{applied}");
        assert_eq!(second.read(program)?, other);
        second.sh(&format!("cmp /root/kubewright {program}-*; pgrep -f '^kube-scheduler .*--v=1'"))?;
        assert!(!first.sh(&apply)?.contains("Copied"));
        Ok(())
    })
}
