//! The command lines of the programs that drive kubeadm, replayed through the link and read as they read them.
//!
//! With `KUBEWRIGHT_REPLAY_STOCK=1` the real kubeadm answers instead, which shows that a replay is faithful.

mod cluster_api;
mod kind;
mod kubeone;
mod kubespray;
mod minikube;

use kubewright_acceptance::*;

const CRI_SOCKET: &str = "unix:///run/containerd/containerd.sock";
const TOKEN: &str = "abcdef.0123456789abcdef";

/// The keys that all control planes share, under the folder of certificates.
const SHARED_KEYS: [&str; 8] =
    ["ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.key", "sa.pub"];

fn program() -> &'static str {
    if std::env::var_os("KUBEWRIGHT_REPLAY_STOCK").is_some() { Tool::Stock } else { Tool::DropIn }.program()
}

/// Runs `kubeadm WORDS`, which must succeed, and gives its standard output.
fn kubeadm(node: &Node, words: &str) -> Result<String> {
    node.sh(&format!("{} {words}", program()))
}

/// Carries the shared keys over, as the callers do that use no `--upload-certs`.
fn copy_shared_keys(from: &Node, to: &Node) -> Result<()> {
    let paths = SHARED_KEYS.map(|name| format!("/etc/kubernetes/pki/{name}"));
    from.copy_to(to, &paths.each_ref().map(String::as_str))
}

/// The pin of a CA, worked out as the callers do it: without kubeadm.
fn ca_pin(node: &Node, certificate: &str) -> Result<String> {
    let key = format!("openssl x509 -in {certificate} -noout -pubkey | openssl pkey -pubin -outform der");
    Ok(format!("sha256:{}", node.sh(&format!("{key} | sha256sum | cut -c-64"))?.trim()))
}

fn names_in(node: &Node, certificate: &str) -> Result<String> {
    node.sh(&format!("openssl x509 -in {certificate} -noout -subject -ext subjectAltName"))
}

fn expect_nodes(first: &Node, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| first.wait_for_ready(&format!("node {name}")))
}
