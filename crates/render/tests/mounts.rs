//! Which volumes are added for which paths.
#![cfg(test)]

use kubewright_catalog::{Catalog, Component, Minor, Version};
use kubewright_finding::Source;
use kubewright_render::{Disk, Entry, HostFacts, Mounts, NodeSettings, PATH_NEEDS_FOLDER, Renderer};

/// Paths with their texts; a text that starts with `->` makes a link.
struct Files(&'static [(&'static str, &'static str)]);

impl Disk for Files {
    fn entry(&self, path: &str) -> Entry {
        let holds_more = self.0.iter().any(|(file, _)| file.starts_with(&format!("{}/", path.trim_end_matches('/'))));
        match self.read(path) {
            Some(text) => text.strip_prefix("->").map_or(Entry::File, |target| Entry::Link(target.into())),
            None if holds_more => Entry::Directory,
            None => Entry::Missing,
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        self.0.iter().find(|(file, _)| *file == path).map(|(_, text)| (*text).to_owned())
    }
}

fn renderer<'a>(settings: &str, disk: &'a Files) -> Renderer<'a> {
    let text = format!("apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n{settings}");
    let reading = kubewright_config::read(&Source::new("cluster.yaml", text), Catalog::embedded().release(Minor(34)));
    let node = NodeSettings::of(&reading.documents);
    Renderer::new(&reading.documents, node, &Version::new(1, 34, 3), HostFacts::default(), disk)
}

fn summary(mounts: &Mounts) -> Vec<String> {
    let volumes = mounts.added.iter().map(|added| &added.volume);
    volumes.map(|v| format!("{} {} {}", v.host_path, v.path_type, if v.read_only { "ro" } else { "rw" })).collect()
}

fn added(settings: &str, files: &'static [(&str, &str)]) -> Vec<String> {
    let disk = Files(files);
    let mut renderer = renderer(settings, &disk);
    let mounts = renderer.add_mounts().unwrap();
    assert!(mounts.findings.is_empty(), "{:?}", mounts.findings);
    assert!(renderer.add_mounts().unwrap().added.is_empty(), "once is enough");
    summary(&mounts)
}

#[test]
fn a_dedicated_folder_is_mounted_whole_and_a_shared_one_never() {
    let flags =
        "apiServer: {extraArgs: {token-auth-file: /etc/tokens/a.csv, audit-policy-file: /etc/kubernetes/p.yaml}}";
    assert_eq!(added(flags, &[]), ["/etc/kubernetes/p.yaml File ro", "/etc/tokens Directory ro"]);
}

#[test]
fn the_scheduler_is_not_handed_the_ca_keys() {
    let flags = "certificatesDir: /srv/k/pki\nscheduler: {extraArgs: {config: /srv/k/s.yaml, client-ca-file: /srv/k/pki/ca.crt}}";
    assert_eq!(added(flags, &[]), ["/srv/k/s.yaml File ro", "/srv/k/pki/ca.crt File ro"]);
}

#[test]
fn an_input_beside_an_output_stays_read_only() {
    let flags = "apiServer: {extraArgs: {audit-log-path: /srv/audit/a.log, audit-policy-file: /srv/audit/p.yaml}}";
    assert_eq!(added(flags, &[]), ["/srv/audit DirectoryOrCreate rw", "/srv/audit/p.yaml File ro"]);
}

#[test]
fn what_files_name_and_where_links_lead_is_mounted_too() {
    let flags = "apiServer: {extraArgs: {encryption-provider-config: /etc/keys/now.yaml}}";
    let files = &[
        ("/etc/keys/now.yaml", "->../keys-2/a.yaml"),
        ("/etc/keys-2/a.yaml", "resources: [{providers: [{kms: {endpoint: 'unix:///run/kms/k.sock'}}]}]"),
    ];
    assert_eq!(
        added(flags, files),
        ["/etc/keys Directory ro", "/etc/keys-2 Directory ro", "/run/kms DirectoryOrCreate ro"]
    );
}

#[test]
fn loops_of_links_and_of_files_end() {
    let flags = "scheduler: {extraArgs: {config: /etc/s/a, tls-cert-file: /etc/s/loop}}";
    let files = &[("/etc/s/a", "clientConnection: {kubeconfig: /etc/s/a}"), ("/etc/s/loop", "->loop")];
    assert_eq!(added(flags, files), ["/etc/s Directory ro"]);
}

#[test]
fn an_output_in_a_shared_folder_is_refused_at_its_line() {
    let mounts =
        renderer("apiServer:\n  extraArgs:\n    audit-log-path: /var/log/a.log", &Files(&[])).add_mounts().unwrap();
    assert!(mounts.added.is_empty());
    assert_eq!(mounts.findings.iter().map(|f| (f.rule, f.span.line())).collect::<Vec<_>>(), [(PATH_NEEDS_FOLDER, 5)]);
}

#[test]
fn stock_kubeadm_can_keep_what_was_added() {
    let flags = "scheduler: {extraArgs: {config: /etc/s/a}}\netcd: {local: {extraArgs: {wal-dir: /srv/wal}}}";
    let (mut ours, mut stock) = (renderer(flags, &Files(&[])), renderer(flags, &Files(&[])));
    let patch = ours.add_mounts().unwrap().etcd_patch.unwrap();
    assert_eq!(ours.cluster_config()["scheduler"]["extraVolumes"][0]["hostPath"], "/etc/s");
    stock.patches.add(&patch.path, &patch.text, stock.release).unwrap();
    assert_eq!(stock.pod(Component::Etcd).unwrap(), ours.pod(Component::Etcd).unwrap());
    assert!(stock.view(Component::Etcd).unwrap().mount_of("/srv/wal").is_some_and(|mount| !mount.read_only));
}

#[test]
fn names_are_valid_and_distinct() {
    let long = format!("/etc/{}/a", "x".repeat(80));
    let flags =
        format!("scheduler: {{extraArgs: {{config: /etc/a_b/a, tls-cert-file: /etc/A.b/a, kubeconfig: {long}}}}}");
    let mounts = renderer(&flags, &Files(&[])).add_mounts().unwrap();
    let names: std::collections::BTreeSet<_> = mounts.added.iter().map(|added| &added.volume.name).collect();
    assert_eq!(names.len(), 3);
    assert!(names.iter().all(|name| name.len() <= 63 && kubewright_config::net::is_dns_subdomain(name)), "{names:?}");
}

#[test]
fn a_patched_flag_is_not_placed_at_one_whose_name_only_starts_alike() {
    let mut renderer = renderer("", &Files(&[]));
    let flags = ["--encryption-provider-config-automatic-reload=true", "--encryption-provider-config=/etc/enc/a.yaml"];
    let patch = flags.map(|flag| format!("- {{op: add, path: /spec/containers/0/command/-, value: '{flag}'}}\n"));
    renderer.patches.add("/p/kube-apiserver+json.yaml", &patch.concat(), renderer.release).unwrap();
    let mounts = renderer.add_mounts().unwrap();
    assert_eq!(mounts.added[0].need.span.as_ref().map(|span| span.line()), Some(2));
}
