//! The clusters that the tests start from, and the files that they apply.

use kubewright_catalog::{Component, Version};
use kubewright_model::Error;
use kubewright_model::settings::pod_flag;
use kubewright_planner::desired::Terms;
use kubewright_planner::plan::Plan;
use kubewright_planner::refusal;
use kubewright_sim::{Cluster, Stock};
use serde_json::{Value, json};

pub const NEXT: Version = Version::new(1, 34, 3);
pub const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
pub const KUBELET_PATCH: &str = "/etc/kubernetes/patches/kubeletconfiguration.yaml";
pub const PASSWORD: &str = "made-up-swordfish";

pub fn policy(level: &str) -> String {
    format!("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{{level: {level}}}]\n")
}

/// The file that made the clusters, with `changes` laid over its `cluster`, `kubelet` and `init` documents.
pub fn file(changes: &str) -> String {
    let mut documents = json!({
        "cluster": {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "ClusterConfiguration",
            "kubernetesVersion": "v1.33.4",
            "controlPlaneEndpoint": "api.example.test:6443",
            "networking": {"podSubnet": "10.244.0.0/16"},
        },
        "kubelet": {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"},
    });
    json_patch::merge(&mut documents, &kubewright_yaml::parse_json_value("", &format!("{{{changes}}}")).unwrap());
    for (key, kind) in [("init", "InitConfiguration"), ("join", "JoinConfiguration")] {
        if let Some(document) = documents.get_mut(key) {
            json_patch::merge(document, &json!({"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind}));
        }
    }
    let texts = documents.as_object().unwrap().values().map(|document| kubewright_yaml::to_yaml(document).unwrap());
    texts.collect::<Vec<_>>().join("---\n")
}

/// The change that gives a component one flag.
pub fn flag(component: &str, name: &str, value: &str) -> String {
    let flags = format!("extraArgs: [{{name: {name}, value: '{value}'}}]");
    match component {
        "etcd" => format!("cluster: {{etcd: {{local: {{{flags}}}}}}}"),
        _ => format!("cluster: {{{component}: {{{flags}}}}}"),
    }
}

pub fn clean(control_planes: u8) -> Cluster {
    Stock { config: &file(""), control_planes, workers: 1, ..Stock::default() }.build().unwrap()
}

/// Made with a patches folder, and then edited by hand.
pub fn lived_in(control_planes: u8) -> Cluster {
    let memory = format!(
        "# The password is {PASSWORD}.\nspec: {{containers: [{{name: kube-apiserver, resources: {{requests: {{memory: 300Mi}}}}}}]}}"
    );
    let files = [
        ("/etc/kubernetes/patches/kube-apiserver.yaml", &*memory),
        (KUBELET_PATCH, "maxPods: 200"),
        (POLICY, &policy("Metadata")),
    ];
    let patches = Some("/etc/kubernetes/patches");
    let mut cluster = Stock { config: &file(""), control_planes, workers: 1, files: &files, patches }.build().unwrap();
    for node in (1..=control_planes).map(|number| format!("node{number}")) {
        let audit = |pod: &mut Value| {
            add_flag(pod, &format!("--audit-policy-file={POLICY}"));
            add_flag(pod, "--audit-log-path=-");
            push(
                pod,
                "/spec/containers/0/volumeMounts",
                json!({"name": "audit", "mountPath": "/etc/kubernetes/audit"}),
            );
            push(pod, "/spec/volumes", json!({"name": "audit", "hostPath": {"path": "/etc/kubernetes/audit"}}));
        };
        cluster.edit(&node, Component::ApiServer, audit).unwrap();
        cluster.edit(&node, Component::Scheduler, |pod| add_flag(pod, "--kube-api-qps=77")).unwrap();
        cluster.edit(&node, Component::Kubelet, |config| config["podPidsLimit"] = 4321.into()).unwrap();
    }
    cluster.starts.clear();
    cluster
}

pub fn assert_lived_in(cluster: &Cluster, node: &str) {
    let running = |component| &cluster.nodes[node].running[&component].file;
    assert_eq!(running_flag(cluster, node, Component::ApiServer, "audit-policy-file"), Some(POLICY));
    assert_eq!(running(Component::ApiServer)["spec"]["containers"][0]["resources"]["requests"]["memory"], "300Mi");
    assert_eq!(running_flag(cluster, node, Component::Scheduler, "kube-api-qps"), Some("77"));
    assert_eq!([&running(Component::Kubelet)["maxPods"], &running(Component::Kubelet)["podPidsLimit"]], [200, 4321]);
    assert!(!cluster.published().contains(PASSWORD));
}

pub fn running_flag<'a>(cluster: &'a Cluster, node: &str, component: Component, name: &str) -> Option<&'a str> {
    pod_flag(&cluster.nodes[node].running[&component].file, name)
}

pub fn add_flag(pod: &mut Value, word: &str) {
    push(pod, "/spec/containers/0/command", word.into());
}

fn push(document: &mut Value, list: &str, item: Value) {
    document.pointer_mut(list).unwrap().as_array_mut().unwrap().push(item);
}

pub fn plan(cluster: &Cluster, node: &str, changes: &str) -> Plan {
    plan_with(cluster, node, changes, &Terms::of_apply())
}

pub fn plan_with(cluster: &Cluster, node: &str, changes: &str, terms: &Terms) -> Plan {
    cluster.desired(node, &file(changes), terms).and_then(|desired| cluster.plan(node, &desired)).unwrap_or_else(
        |error| match error.downcast_ref() {
            Some(Error::Findings { findings, .. }) => {
                panic!("{changes}: {:?}", findings.iter().map(|it| (it.rule, &it.message)).collect::<Vec<_>>())
            }
            _ => panic!("{changes}: {error:#}"),
        },
    )
}

pub fn apply(cluster: &mut Cluster, node: &str, changes: &str) -> Plan {
    let plan = plan(cluster, node, changes);
    cluster.carry_out(&plan).unwrap();
    plan
}

pub fn ignoring(check: &str) -> Terms {
    Terms { ignored: vec![check.to_owned()], ..Terms::of_apply() }
}

#[track_caller]
pub fn assert_refused(plan: &Plan, words: &str) {
    let lines: Vec<_> = plan.refusals.iter().map(refusal::line).collect();
    assert!(lines.iter().any(|line| line.contains(words)), "no {words:?} in {lines:#?}");
    assert!(plan.refusals.iter().all(|it| kubewright_check::rule(it.rule).is_some()), "`explain` must know {lines:#?}");
}
