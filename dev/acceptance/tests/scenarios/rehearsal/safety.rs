//! A rehearsal is killed at each stage, and then given much data and little memory.

use kubewright_acceptance::*;

const OLD: Release = Release::V1_33;
const NEW: Release = Release::V1_34;
/// Each with what shows that a rehearsal has reached it.
const STAGES: [&str; 7] = [
    "test -e /var/lib/kubewright/holder",
    "ctr -n k8s.io containers list | grep -q -F v1.34.3",
    "pgrep -f 'sandbox firs[t]'",
    "pgrep -x etcdctl",
    "test $(pgrep -c -x etcd) = 2",
    "test $(pgrep -c -x kube-apiserver) = 2",
    "test $(pgrep -c -x kube-scheduler) = 2",
];
const TRACES: &str = r#"
    set -x
    ls -A / | diff - /root/top
    test -z "$(pgrep -f 'sandbox (firs[t]|ente[r]|hol[d])')"
    for name in etcd kube-apiserver kube-controller kube-scheduler; do test $(pgrep -c -x $name) = 1; done
    test -z "$(systemctl list-units --all --no-legend 'run-*.scope')"
    test -z "$(ctr -n k8s.io containers list | grep -F v1.34.3)"
    test -z "$(find /var/lib/kubewright /tmp /var/tmp /run -xdev -type f -size +512k -not -path '/run/log/*' 2>/dev/null)""#;
/// Writes ConfigMaps of about a kilobyte, over a few connections.
const FILL: &str = r#"cd /root
    for part in certificate key; do awk "/client-$part-data/ {print \$2}" $KUBECONFIG | base64 -d >$part; done
    curl -sk --cert certificate --key key --parallel --parallel-max 32 -o /dev/null \
        --json "{\"metadata\": {\"generateName\": \"bulk-\"}, \"data\": {\"text\": \"$(head -c 750 /dev/urandom | base64 -w0)\"}}" \
        'https://127.0.0.1:6443/api/v1/namespaces/default/configmaps?n=[1-50000]' >/dev/null"#;

#[test]
#[ignore = "needs root"]
fn a_killed_rehearsal_leaves_nothing_and_a_large_one_keeps_its_caps() -> Result<()> {
    on_nodes(1, OLD, |cluster| {
        let (node, config) = (cluster.node(1), Config::new(OLD).quick_keys());
        Tool::Stock.init(node, &config, "--skip-phases addon/coredns")?;
        node.load(NEW)?;
        node.wait_until_ready()?;
        node.wait_for_ready("-n kube-system pods")?;
        node.sh("touch /a-file-of-the-users; ls -A / >/root/top")?;
        let (before, rehearse) =
            (format!("{:?}", process_ids(node)?), format!("kubewright upgrade plan {} --rehearse", NEW.tag()));
        let reach = |stage: &str| {
            node.sh(&format!("setsid -f sh -c 'echo $$ >/root/pid; exec {rehearse}' >/root/log 2>&1 </dev/null; timeout 60 sh -c \"until {}; do sleep 0.01; done\"", stage.replace('$', "\\$")))
        };
        for stage in STAGES {
            reach(stage).with_context(|| node.read("/root/log").unwrap_or_default())?;
            node.sh("kill -KILL $(cat /root/pid)")?;
            node.wait_for_sh(&format!("kubewright apply --yes --config {CONFIG}\n{TRACES}"))?;
            assert_eq!(format!("{:?}", process_ids(node)?), before, "{stage}");
        }
        reach(STAGES[5])?;
        node.cut_power()?;
        node.power_on()?;
        node.wait_for_control_plane()?;
        // Only a copy of the program itself can outlast a boot, until the next command.
        node.wait_for_sh(&TRACES.replace("-not", "-not -path '*/holder/*' -not"))?;
        node.wait_for_sh(&format!("kubewright apply --yes --config {CONFIG}\n{TRACES}"))?;

        node.sh(FILL)?;
        node.spawn(
            "while sleep 0.5; do curl -fsk --max-time 5 https://127.0.0.1:6443/readyz || echo down; done",
            "/root/ready",
        )?;
        let (before, changed) = (format!("{:?}", process_ids(node)?), config.api_server_arg("v", "1"));
        let large = with_config(node, "plan --rehearse", &changed)?.ok()?;
        let figure =
            |after: &str| large.split_once(after).and_then(|(_, rest)| rest.split(' ').next()?.parse::<u64>().ok());
        assert!(figure("a copy of ") > Some(50_000) && figure(" s, ").is_some_and(|peak| peak < 1536), "{large}");
        let small =
            shown(node.try_sh(&format!("KUBEWRIGHT_REHEARSAL_MIB=420 kubewright plan --rehearse --config {WANTED}"))?);
        assert!(small.succeeded() && small.mentions("on an empty store, since the data does not fit"), "{small}");
        let tiny =
            shown(node.try_sh(&format!("KUBEWRIGHT_REHEARSAL_MIB=200 kubewright plan --rehearse --config {WANTED}"))?);
        assert!(tiny.code == 1 && tiny.mentions("too little free memory"), "{tiny}");
        let ready = node.read("/root/ready")?;
        assert!(ready.contains("ok") && !ready.contains("down"), "{ready}");
        assert_eq!(format!("{:?}", process_ids(node)?), before);
        Ok(())
    })
}

/// The node's memory ends a little above what it holds. An ordinary program then gets more and more, until `$copy` dies.
const SQUEEZE: &str = r#"cd /sys/fs/cgroup/memory; echo $$ >cgroup.procs
    sync; echo $(($(cat memory.usage_in_bytes) + (50 << 20))) >memory.limit_in_bytes
    trap 'echo -1 >memory.limit_in_bytes' EXIT
    for size in {50..1000..50}; do
        dd if=/dev/zero of=/dev/null bs=${size}M count=1; sleep 0.3
        test -e /proc/$copy || exit 0
    done
    exit 1"#;

#[test]
#[ignore = "needs root"]
fn a_rehearsal_dies_before_any_live_process_when_memory_runs_out() -> Result<()> {
    on_nodes(1, NEW, |cluster| {
        let (node, config) = (cluster.node(1), Config::new(NEW).quick_keys());
        Tool::Stock.init(node, &config, "--skip-phases addon/coredns")?;
        node.wait_for_ready("-n kube-system pods")?;
        node.write(WANTED, config.api_server_arg("v", "1").to_yaml()?)?;
        let before = format!("{:?}", process_ids(node)?);
        node.spawn(&format!("kubewright plan --rehearse --config {WANTED} || true; echo ended"), "/root/log")?;
        // Stopped, the copy of the API server keeps its memory, and the rehearsal goes on waiting for it.
        let copy = node.sh("until test $(pgrep -c -x kube-apiserver) = 2; do sleep 0.05; done
            copy=$(pgrep -n -x kube-apiserver)
            until test $(ps -o rss= -p $copy) -gt 200000; do sleep 0.01; done; kill -STOP $copy; echo $copy")?;
        node.sh(&format!("copy={copy}{SQUEEZE}"))?;
        let said = node.wait_for_sh("grep -q '^ended' /root/log; cat /root/log")?;
        assert!(said.contains("free memory") && !said.contains("rehearsal failed"), "{said}");
        assert_eq!(format!("{:?}", process_ids(node)?), before);
        node.sh("kubectl get --raw /readyz").map(drop)
    })
}
