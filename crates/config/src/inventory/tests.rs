use kubewright_finding::Source;

use super::*;

const FIRST: &str = "{name: Node1, address: 192.0.2.11, role: control-plane}";

fn reading(body: &str) -> (Option<Inventory>, Vec<Finding>) {
    let text = format!("apiVersion: {API_VERSION}\nkind: {KIND}\n{body}\n");
    let (documents, mut findings) = (kubewright_yaml::parse(&Source::new("a.yaml", text)).documents, Vec::new());
    (read(&documents, false, &mut findings).map(|doc| doc.value), findings)
}

#[test]
fn the_forms_that_people_write_mean_the_same() {
    let with = |flags: &str, mode: &str| {
        let worker = format!("{{name: b, address: b, role: worker, kubeletExtraArgs: {flags}, labels: {{gpu: }}}}");
        let (inventory, findings) =
            reading(&format!("hosts: [{FIRST}, {worker}]\nfiles: [{{source: a, path: /a, mode: {mode}}}]\npatches:"));
        assert!(findings.is_empty(), "{findings:?}");
        inventory.unwrap()
    };
    let plain = with("[{name: v, value: '2'}]", "0640");
    assert_eq!((plain.hosts[0].name.as_str(), plain.files[0].mode), ("node1", Some(0o640)));
    assert_eq!(plain.hosts[1].kubelet_extra_args, [Arg::new("v", "2")]);
    ["640", "'0640'", "0o640"].into_iter().for_each(|mode| assert_eq!(with("{v: '2'}", mode), plain));
}

#[test]
fn each_fault_is_one_finding_on_its_own_words() {
    let second = |rest: &str| format!("hosts: [{FIRST}, {{role: worker, {rest}}}]");
    let own = |rest: &str| second(&format!("name: b, address: b, {rest}"));
    let beside = |rest: &str| format!("hosts: [{FIRST}]\n{rest}");
    for (body, place, words) in [
        (second("name: node1, address: b"), "node1", "earlier host"),
        (second("name: b, address: 192.0.2.11"), "192.0.2.11", "earlier host"),
        (second("name: b, adress: b"), "adress", "no field"),
        (second("name: b"), "role", "lacks `address`"),
        (second("name: a;b, address: b"), "a;b", "DNS name"),
        (second("name: b, address: -oProxyCommand=x"), "-oProxyCommand=x", "neither"),
        (second("name: b, address: '192.0.2.12:22'"), "'192.0.2.12:22'", "neither"),
        (own("ssh: {user: $(id)}"), "$(id)", "user's name"),
        (own("ssh: {port: 0}"), "0", "65535"),
        (beside("backup: {every: 1d}"), "1d", "a duration"),
        (beside("backup: {keep: 0}"), "0", "1 or more"),
        (beside("backup: {to: 's3://a/b'}"), "'s3://a/b'", "needs recipients"),
        (beside("certificates: {renewBefore: 5m}"), "5m", "an hour or more"),
        (own("labels: {tier: 1}"), "1", "a string"),
        (own("labels: {tier: a b}"), "a b", "valid label"),
        (own("taints: [{key: a, effect: Never}]"), "Never", "NoSchedule"),
        (own("kubeletExtraArgs: {--v: '1'}"), "kubeletExtraArgs", "`--v`"),
        ("hosts: [{name: a, address: a, role: worker}]".to_owned(), "hosts", "no control plane"),
        ("hosts: [{name: a, address: a, role: master}]".to_owned(), "master", "control-plane or worker"),
        (beside("files: [{source: a, path: /etc/../a}]"), "/etc/../a", "absolute path"),
        (beside("files: [{source: a, path: /var/lib/kubewright/a}]"), "/var/lib/kubewright/a", "not for a file"),
        (beside("files: [{source: a, path: /a}, {source: b, path: '/a'}]"), "'/a'", "second file"),
        (beside("files: [{source: a, path: /a, hosts: [c]}]"), "c", "no host"),
        (beside("files: [{source: a, path: /a, mode: 999}]"), "999", "octal"),
        (beside("kubelet: {repository: 'http://a/b'}"), "'http://a/b'", "not encrypted"),
    ] {
        let (_, findings) = reading(&body);
        let fits = |one: &Finding| one.is_error() && one.span.text() == place && one.message.contains(words);
        assert!(matches!(&findings[..], [one] if fits(one)), "{body}: {findings:?}");
    }
}
