//! Clusters that stock kubeadm made, and that people have patched and edited since.

use kubewright_acceptance::lived_in::*;
use kubewright_acceptance::*;

const MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const PENDING: &str = "/var/lib/kubewright/journal/pending.json";
const ISSUER: &str = "https://id.lab.test";
const PROXY_TOKEN: &str = "cat /var/lib/kubelet/pods/*/volumes/kubernetes.io~projected/*/token";

#[test]
#[ignore = "needs root"]
fn three_lived_in_control_planes_are_changed_and_upgraded_with_every_edit_in_effect() -> Result<()> {
    on_nodes(3, Release::V1_33, |cluster| {
        let (first, third) = (cluster.node(1), cluster.node(3));
        let config = lived_in_cluster(cluster.nodes(), Release::V1_33)?;
        let apply = |config: &Config| with_config(first, "apply --all-nodes --yes", config);
        let unchanged = apply(&config)?.ok()?;
        assert_eq!(unchanged.matches("  up to date").count(), 3, "{unchanged}");

        let config = config.arg("cluster.scheduler.extraArgs", "v", "1");
        let said = require_only_schedulers_restart(cluster, |_| apply(&config)?.ok())?;
        assert!(said.lines().last().is_some_and(|line| line.starts_with("30 hand edits kept")), "{said}");

        let policy = third.read(POLICY)?;
        third.write(POLICY, format!("{policy}omitStages: [RequestReceived]\n"))?;
        let differing = apply(&config)?;
        assert!(differing.code == 1 && differing.mentions(&format!("node3: {POLICY} differs")), "{differing}");
        with_config(third, "apply --yes", &config.clone().without("init"))?.ok()?;
        let drift = first.try_sh("kubewright drift")?;
        assert!(
            drift.mentions(&format!("node3: {POLICY}")) && drift.mentions("disks of node2, node3 were not seen"),
            "{drift}"
        );
        third.write(POLICY, policy)?;

        let token = first.sh(PROXY_TOKEN)?;
        apply(&config.api_server_arg("service-account-issuer", ISSUER))?.ok()?;
        for node in cluster.nodes() {
            assert_eq!(status_with(node, &token)?, "200");
            assert!(first_issuer(node)?.ends_with(ISSUER));
        }

        cluster.nodes().iter().try_for_each(|node| node.load(Release::V1_34))?;
        let upgraded = first.try_sh("kubewright upgrade apply v1.34.3 --all-nodes --yes")?;
        assert!(upgraded.succeeded() && upgraded.mentions("30 hand edits kept"), "{upgraded}");
        for node in cluster.nodes() {
            let version = node.sh(&format!("kubectl --server https://{}:6443 get --raw /version", node.address()))?;
            assert!(version.contains("v1.34.3") && first_issuer(node)?.ends_with(ISSUER));
            require_edits_in_effect(node)?;
        }

        let too_early = first.try_sh("kubewright rollback --yes")?;
        assert!(too_early.code == 1 && too_early.mentions("kube-proxy is at v1.34.3"), "{too_early}");
        let preview = third.try_sh("kubewright rollback </dev/null")?;
        assert!(preview.mentions("The DaemonSet kube-proxy goes back, for the whole cluster"), "{preview}");
        assert!(preview.mentions("kube-apiserver:v1.34.3 -> registry.k8s.io/kube-apiserver:v1.33.4"), "{preview}");
        third.install("kubelet", Release::V1_34)?;
        let skewed = third.try_sh("kubewright rollback --yes")?;
        assert!(skewed.code == 1 && skewed.mentions("the kubelet on node3 is at v1.34.3"), "{skewed}");
        Ok(())
    })
}

fn status_with(node: &Node, token: &str) -> Result<String> {
    let url = format!("https://{}:6443/api/v1/services?limit=1", node.address());
    node.sh(&format!("curl -sk -o /dev/null -w '%{{http_code}}' -H 'Authorization: Bearer {token}' {url}"))
}

fn first_issuer(node: &Node) -> Result<String> {
    Ok(node
        .sh("tr '\\0' '\\n' </proc/$(pgrep -x kube-apiserver)/cmdline | grep -m1 service-account-issuer")?
        .trim()
        .to_owned())
}

#[test]
#[ignore = "needs root"]
fn a_change_is_seen_in_effect_or_is_not_made() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let config = lived_in_cluster(cluster.nodes(), Release::NEWEST)?;
        a_stored_config_that_was_edited_is_followed(node)?;
        let config = config.set("kubelet.containerLogMaxFiles", 7);
        labels_and_taints_reach_the_node(node, &config)?;
        an_edited_patch_is_applied_and_rolled_back(node, &config.clone().without("init"))?;
        a_flag_of_the_unit_is_not_fought(node, &config)?;
        a_new_issuer_locks_nobody_out(node, &config)?;
        a_bad_reloaded_file_is_taken_back(node, &config)?;
        what_cuts_off_exec_is_undone(node, &config)?;
        require_edits_in_effect(node)?;

        with_config(node, "apply --yes --drop-hand-edits --drop-old-issuers", &config)?.ok()?;
        assert!(!node.read(MANIFEST)?.contains("audit-log-path") && node.read(MANIFEST)?.contains("321Mi"));
        node.wait_for_sh("kubewright drift").map(drop)
    })
}

fn configz(node: &Node) -> Result<Value> {
    let text = node.wait_for_sh("kubectl get --raw /api/v1/nodes/node1/proxy/configz")?;
    Ok(serde_json::from_str::<Value>(&text)?["kubeletconfig"].take())
}

/// kubeadm's own way to change the kubelet's config.
fn a_stored_config_that_was_edited_is_followed(node: &Node) -> Result<()> {
    node.sh("sleep 1; kubectl -n kube-system get configmap kubelet-config -o yaml |
        sed 's/^    cgroupDriver:.*/&\\n    containerLogMaxFiles: 7/' | kubectl replace -f -")?;
    node.sh("kubewright upgrade node phase kubelet-config")?;
    let running = configz(node)?;
    assert_eq!([&running["containerLogMaxFiles"], &running["maxPods"], &running["podPidsLimit"]], [7, 200, 4321]);
    Ok(())
}

fn labels_and_taints_reach_the_node(node: &Node, config: &Config) -> Result<()> {
    let kubelet = process_ids(node)?.kubelet;
    let marked = config.clone().arg("init.nodeRegistration.kubeletExtraArgs", "node-labels", "tier=a");
    let marked = marked.set("init.nodeRegistration.taints", json!([{"key": "own", "effect": "PreferNoSchedule"}]));
    with_config(node, "apply --yes", &marked)?.ok()?;
    let object = node.get("node node1")?;
    assert_eq!(object["metadata"]["labels"]["tier"], "a");
    assert_eq!(object["spec"]["taints"], json!([{"key": "own", "effect": "PreferNoSchedule"}]));
    with_config(node, "apply --yes", &config.clone().set("init.nodeRegistration.taints", json!([])))?.ok()?;
    let object = node.get("node node1")?;
    assert_eq!([&object["metadata"]["labels"]["tier"], &object["spec"]["taints"]], [&Value::Null; 2]);
    assert_eq!(process_ids(node)?.kubelet, kubelet);
    Ok(())
}

fn an_edited_patch_is_applied_and_rolled_back(node: &Node, config: &Config) -> Result<()> {
    let patch = format!("{PATCHES}/kubeletconfiguration.yaml");
    node.write(&patch, "maxPods: 150\n")?;
    assert!(node.try_sh("kubewright drift")?.mentions(&patch));
    with_config(node, "apply --yes", config)?.ok()?;
    assert_eq!(configz(node)?["maxPods"], 150);

    node.sh("echo 'registryBurst: 17' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet")?;
    configz(node)?;
    assert!(node.sh("kubewright rollback --yes")?.contains("~ maxPods: 150 -> 200"));
    let running = configz(node)?;
    assert_eq!([&running["maxPods"], &running["registryBurst"]], [200, 17]);
    node.write(&patch, "maxPods: 200\n")
}

fn a_flag_of_the_unit_is_not_fought(node: &Node, config: &Config) -> Result<()> {
    node.sh("echo KUBELET_EXTRA_ARGS=--container-log-max-files=3 >/etc/default/kubelet; systemctl restart kubelet")?;
    configz(node)?;
    let refused = with_config(node, "apply --yes", &config.clone().set("kubelet.containerLogMaxFiles", 9))?;
    assert!(refused.code == 1 && refused.mentions("--container-log-max-files in its unit makes it 3"), "{refused}");
    assert!(node.try_sh("kubewright drift")?.mentions("containerLogMaxFiles: expected 7, found 3"));
    node.sh("rm /etc/default/kubelet; systemctl restart kubelet")?;
    configz(node).map(drop)
}

fn a_new_issuer_locks_nobody_out(node: &Node, config: &Config) -> Result<()> {
    let (token, moved) = (node.sh(PROXY_TOKEN)?, config.clone().api_server_arg("service-account-issuer", ISSUER));
    assert!(with_config(node, "apply --yes", &moved)?.ok()?.contains("goes on accepting tokens of https://kubernetes"));
    assert!(status_with(node, &token)? == "200" && first_issuer(node)?.ends_with(ISSUER));
    assert!(with_config(node, "apply", &moved)?.ok()?.starts_with("No changes"));
    let refused = node.try_sh("kubewright rollback --yes")?;
    assert!(refused.code == 1 && refused.mentions(&format!("Pods hold tokens of {ISSUER}")), "{refused}");
    Ok(())
}

fn a_bad_reloaded_file_is_taken_back(node: &Node, config: &Config) -> Result<()> {
    let path = "/etc/kubernetes/authentication/config.yaml";
    let with_rule = |rule: &str| {
        let issuer = json!({"url": "https://oidc.lab.test", "audiences": ["a"]});
        let jwt = json!({"issuer": issuer, "claimMappings": {"username": {"expression": rule}}});
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthenticationConfiguration", "jwt": [jwt]})
            .to_string()
    };
    let config = config.clone().api_server_arg("authentication-config", path);
    node.write(path, with_rule("claims.sub"))?;
    with_config(node, "apply --yes", &config)?.ok()?;
    node.write(path, with_rule("claims.sub +"))?;
    node.wait_for_sh("kubewright drift | grep 'refused to reload'")?;
    let failed = with_config(node, "apply --yes --ignore-preflight-errors all", &config)?;
    assert!(
        failed.code == 1 && failed.mentions("cannot use the new content") && failed.mentions("Syntax error"),
        "{failed}"
    );
    assert_eq!(
        [node.read(path)?, node.read(&format!("{path}.rejected"))?],
        [with_rule("claims.sub"), with_rule("claims.sub +")]
    );
    Ok(())
}

/// No list names this flag: the node has no such address.
fn what_cuts_off_exec_is_undone(node: &Node, config: &Config) -> Result<()> {
    let config = config.clone().api_server_arg("kubelet-preferred-address-types", "ExternalDNS");
    let failed = with_config(node, "apply --yes --ignore-preflight-errors all", &config)?;
    assert!(
        failed.code == 1 && failed.mentions("cannot reach the kubelet") && failed.mentions("was undone"),
        "{failed}"
    );
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn after_a_power_cut_at_any_step_the_node_boots_to_a_working_control_plane() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let old = Config::new(Release::NEWEST).set("init.patches.directory", quick_restarts(node)?);
        Tool::Stock.init(node, &old, "--skip-phases addon")?;
        let files =
            || node.sh("cat /etc/kubernetes/{manifests/*,pki/*.{crt,key}} /var/lib/kubelet/config.yaml | sha256sum");
        let before = files()?;
        let apply = format!("apply --yes --ignore-preflight-errors all --skip-rehearsal --config {WANTED}");
        let fatal = old.clone().api_server_arg("bind-address", "203.0.113.9");
        for (command, config, moment) in [
            (apply.as_str(), old.clone().api_server_arg("v", "1"), format!("! test -e {MANIFEST}")),
            (&apply, fatal, format!("grep -qs 203.0.113.9 {MANIFEST}")),
            ("certs renew all", old.clone(), format!("test /etc/kubernetes/pki/apiserver.key -nt {WANTED}")),
        ] {
            node.wait_for_control_plane()?;
            node.write(WANTED, config.to_yaml()?)?;
            // The command is frozen first, so that the cut comes at that very step. In a session of its own, it is not
            // woken when its shell ends.
            node.sh(&format!(
                "setsid kubewright {command} >/root/cut.log 2>&1 </dev/null & id=$!
                until {moment}; do kill -0 $id || {{ cat /root/cut.log; exit 1; }}; sleep 0.005; done
                kill -STOP $id; test -e {PENDING}"
            ))?;
            node.cut_power()?;
            node.power_on()?;
            node.wait_for_sh(&format!(
                "! test -e {PENDING} && ! test -e /etc/systemd/system/kubewright-recover.service"
            ))
            .with_context(|| node.sh("journalctl -u kubewright-recover").unwrap_or_default())?;
            node.wait_for_control_plane()?;
            assert_eq!(files()?, before, "cut when {moment}");
        }
        Ok(())
    })
}
