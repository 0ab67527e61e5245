//! No change leaves data, or another API server's writes, with a key that cannot be read.

use kubewright_sim::{Cluster, Stock};

use crate::fixtures::*;
use crate::ordering::assert_order;

pub const PATH: &str = "/etc/kubernetes/pki/encryption.yaml";
const NODES: [&str; 3] = ["node1", "node2", "node3"];

/// KMS keys, since those are judged by name, and so need no real ciphertext.
pub fn config(resources: &str, keys: &[&str]) -> String {
    let provider =
        |name| format!("{{kms: {{apiVersion: v2, name: {name}, endpoint: 'unix:///etc/kubernetes/pki/{name}'}}}}");
    let providers = keys.iter().map(provider).collect::<Vec<_>>().join(", ");
    format!(
        "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n\
         resources: [{{resources: [{resources}], providers: [{providers}]}}]\n"
    )
}

pub fn encrypting() -> String {
    flag("apiServer", "encryption-provider-config", PATH)
}

fn store(cluster: &mut Cluster, name: &str, key: &str) {
    cluster.data.insert(name.to_owned(), format!("k8s:enc:kms:v2:{key}:sealed").into_bytes());
}

pub fn cluster(control_planes: u8, resources: &str) -> Cluster {
    let files = [(PATH, &*config(resources, &["old"]))];
    let stock = Stock { config: &file(&encrypting()), control_planes, files: &files, ..Stock::default() };
    let mut cluster = stock.build().unwrap();
    store(&mut cluster, "secrets/default/a", "old");
    cluster
}

fn plan_for(cluster: &mut Cluster, node: &str, text: &str) -> kubewright_planner::plan::Plan {
    cluster.write(node, PATH, text).unwrap();
    plan_with(cluster, node, &encrypting(), &ignoring("all"))
}

#[test]
fn each_stored_resource_must_stay_readable() {
    let mut cluster = cluster(1, "secrets, gadgets.example.com");
    store(&mut cluster, "example.com/gadgets/default/a", "old");
    assert_refused(&plan(&cluster, "node1", ""), "secrets in etcd are stored with the kms key `old`");
    assert_refused(&plan_for(&mut cluster, "node1", &config("secrets", &["old"])), "gadgets.example.com in etcd");
    assert_refused(&plan_for(&mut cluster, "node1", &config("'*.*'", &["new"])), "secrets in etcd");
    assert!(plan_for(&mut cluster, "node1", &config("'*.*'", &["old"])).refusals.is_empty());
}

#[test]
fn a_key_is_rotated_only_in_the_safe_order() {
    let mut cluster = cluster(3, "secrets");
    let put_in_use = |cluster: &mut Cluster, nodes: &[&str], keys: &[&str]| {
        for node in nodes {
            let plan = plan_for(cluster, node, &config("secrets", keys));
            cluster.carry_out(&plan).unwrap();
        }
    };
    let attempt = |cluster: &Cluster, keys: &[&str]| plan_for(&mut cluster.clone(), "node1", &config("secrets", keys));
    assert_refused(&attempt(&cluster, &["new", "old"]), "node2 cannot read the kms key `new` yet");
    put_in_use(&mut cluster, &NODES[..1], &["old", "new"]);
    assert_refused(&attempt(&cluster, &["new", "old"]), "node2 cannot read the kms key `new` yet");
    put_in_use(&mut cluster, &NODES[1..], &["old", "new"]);
    put_in_use(&mut cluster, &NODES[..2], &["new", "old"]);
    assert_refused(&attempt(&cluster, &["new"]), "secrets in etcd are stored with the kms key `old`");
    store(&mut cluster, "secrets/default/a", "new");
    assert_refused(&attempt(&cluster, &["new"]), "node3 still writes with the kms key `old`");
    put_in_use(&mut cluster, &NODES[2..], &["new", "old"]);
    put_in_use(&mut cluster, &NODES, &["new"]);
}

#[test]
fn what_can_fail_goes_before_an_api_server_that_may_write_with_a_new_key() {
    let mut cluster = cluster(1, "secrets");
    apply(&mut cluster, "node1", &encrypting());
    cluster.write("node1", PATH, &config("secrets", &["new", "old"])).unwrap();
    let changes = encrypting().replace("{apiServer", "{scheduler: {extraArgs: [{name: v, value: '2'}]}, apiServer");
    assert_order(
        &plan_with(&cluster, "node1", &changes, &ignoring("all")),
        &["restart kube-scheduler", "restart kube-apiserver"],
    );
}
