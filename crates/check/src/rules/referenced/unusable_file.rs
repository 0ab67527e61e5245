use kubewright_catalog::Component::{self, ApiServer, ControllerManager, Etcd, Kubelet, Scheduler};
use kubewright_catalog::PathRole;
use kubewright_config::Kind;
use kubewright_finding::{Finding, Span};
use kubewright_render::{Entry, paths, resolve};

use super::contents::Holds::{self, AbacPolicy, Authorities, Certificates, Document, PrivateKey, PublicKeys, Tokens};
use super::contents::{is_mismatch, is_untrusted};
use crate::certainty::as_tried;
use crate::rules::refusal::{Process, TRIED, kubelet_field};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "unusable-file",
    summary: "A file is there, but is not what its flag takes",
    explanation: "\
The component exits if a file that should hold certificates or a key holds none, if a certificate belongs to another \
key than the one beside it, if a token or ABAC file has a malformed line, or if a folder stands where it writes a file. \
Files are read under `--root` or from Cluster API's `files`, and no finding quotes them.

Name the right file. A certificate that replaces one of kubeadm's needs the flag for its key too.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const SERVERS: &[Component] = &[ApiServer, ControllerManager, Scheduler];

/// Components, flags parted by spaces, the conditions under which they are read, and what they must hold.
#[rustfmt::skip]
const FILES: &[(&[Component], &str, &str, Holds)] = &[
    (SERVERS, "client-ca-file requestheader-client-ca-file", "", Certificates),
    (&[Kubelet], "client-ca-file", "", Certificates),
    (&[ApiServer], "kubelet-certificate-authority", "", Authorities),
    (&[ApiServer], "oidc-ca-file", "oidc-issuer-url", Authorities),
    (&[ApiServer], "etcd-cafile", "etcd-certfile", Certificates),
    (&[ApiServer], "service-account-key-file", "", PublicKeys),
    (&[ApiServer], "service-account-signing-key-file", "", PrivateKey),
    (&[ApiServer], "token-auth-file", "", Tokens),
    (&[ApiServer], "authorization-policy-file", "", AbacPolicy),
    (&[ControllerManager], "root-ca-file", "", Certificates),
    (&[ControllerManager], "service-account-private-key-file", "", PrivateKey),
    (&[ControllerManager], "pv-recycler-pod-template-filepath-hostpath pv-recycler-pod-template-filepath-nfs", "", Document("containers")),
    (&[Kubelet], "config", "", Document("KubeletConfiguration")),
    (&[Etcd], "config-file", "", Holds::Settings),
];

/// Components, and their flags for a certificate and its key.
#[rustfmt::skip]
const PAIRS: &[(&[Component], &str, &str)] = &[
    (&[ApiServer, ControllerManager, Scheduler, Kubelet], "tls-cert-file", "tls-private-key-file"),
    (&[ApiServer], "etcd-certfile", "etcd-keyfile"),
    (&[ApiServer], "kubelet-client-certificate", "kubelet-client-key"),
    (&[ApiServer], "proxy-client-cert-file", "proxy-client-key-file"),
    (&[ControllerManager], "cluster-signing-cert-file", "cluster-signing-key-file"),
    (&[Etcd], "cert-file", "key-file"),
    (&[Etcd], "client-cert-file", "client-key-file"),
    (&[Etcd], "peer-cert-file", "peer-key-file"),
    (&[Etcd], "peer-client-cert-file", "peer-client-key-file"),
];

/// A path of the node that a setting leads to.
struct Named {
    path: String,
    /// Where the user names it, unless kubeadm does.
    span: Option<Span>,
}

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    if !TRIED.contains(&subject.release.minor().0) {
        return;
    }
    findings.extend(kubelet_fields(subject).map(|finding| as_tried(subject, finding.label("kubelet exits at start"))));
    findings.extend(etcd_trust(subject).map(|finding| as_tried(subject, finding)));
    for process in Process::all(subject).filter(|process| !process.set.flags.is_empty()) {
        let is_its = |components: &[Component]| components.contains(&process.component);
        let mut found = Vec::new();
        for (_, flags, conditions, holds) in FILES.iter().filter(|row| is_its(row.0)) {
            let files = flags.split(' ').filter_map(|flag| Some((flag, by_user(process, flag)?)));
            let read = files.filter(|_| process.meets(conditions));
            found.extend(read.filter_map(|(flag, file)| wrong_content(subject, flag, &file, *holds)));
        }
        for (_, certificate, key) in PAIRS.iter().filter(|row| is_its(row.0)) {
            if by_user(process, certificate).or_else(|| by_user(process, key)).is_some() {
                let files = named(process, certificate).zip(named(process, key));
                let fault = files.and_then(|(first, second)| pair(subject, (certificate, first), (key, second)));
                // This pair is read only when it is used.
                let is_for_kubelets = certificate.starts_with("kubelet-");
                found.extend(
                    fault.map(|it| if is_for_kubelets { it.label("`kubectl logs` and `exec` fail") } else { it }),
                );
            }
        }
        found.extend(named_pairs(process));
        found.extend(outputs(process));
        for mut finding in found {
            finding.label.get_or_insert_with(|| process.exits());
            findings.push(as_tried(subject, finding));
        }
    }
}

/// The files of KubeletConfiguration that no flag replaces.
fn kubelet_fields(subject: &Subject<'_>) -> impl Iterator<Item = Finding> {
    let file = |flag| {
        subject.documents.kubelet.as_ref().filter(|_| subject.flag(Kubelet, flag).is_none())?;
        let (field, _) = kubelet_field(subject.release, flag)?;
        let written = subject.written(Kind::Kubelet, field)?;
        Some((field, Named { path: paths::join("/", written.text), span: Some(written.span()) }))
    };
    let authority = file("client-ca-file").and_then(|(field, file)| wrong_content(subject, field, &file, Certificates));
    let own =
        file("tls-cert-file").zip(file("tls-private-key-file")).and_then(|(first, key)| pair(subject, first, key));
    authority.into_iter().chain(own)
}

fn by_user(process: Process<'_>, flag: &str) -> Option<Named> {
    let given = process.get(flag)?;
    Some(Named { path: on_node(process, given.value)?, span: Some(given.value_span.clone()) })
}

/// The file of a flag that may be kubeadm's own.
fn named(process: Process<'_>, flag: &str) -> Option<Named> {
    by_user(process, flag).or_else(|| Some(Named { path: on_node(process, process.in_pod(flag)?)?, span: None }))
}

fn on_node(process: Process<'_>, path: &str) -> Option<String> {
    let subject = process.subject;
    match process.component {
        _ if path.is_empty() || path.starts_with("/dev/") || process.is_unknown(path) => None,
        Kubelet => Some(paths::join("/", path)),
        component => subject.view_of(component)?.look(subject.disk(), path).host_path().map(str::to_owned),
    }
}

fn text(subject: &Subject<'_>, file: &Named) -> Option<String> {
    subject.read(&file.path).map(|source| source.text().to_owned()).filter(|text| !subject.is_unknown(text))
}

fn wrong_content(subject: &Subject<'_>, flag: &str, file: &Named, holds: Holds) -> Option<Finding> {
    let message = format!("{}, the file of {flag}, {}", file.path, holds.fault(&text(subject, file)?)?);
    Some(Finding::error(RULE.name, file.span.clone()?, message).help("name the right file, or mend this one"))
}

fn pair(subject: &Subject<'_>, (first, certificate): (&str, Named), (second, key): (&str, Named)) -> Option<Finding> {
    let mismatch = || {
        is_mismatch(&text(subject, &certificate)?, &text(subject, &key)?).then_some(())?;
        let message = format!("the certificate in {} is not that of the key in {}", certificate.path, key.path);
        let finding = Finding::error(RULE.name, certificate.span.clone().or(key.span.clone())?, message);
        Some(finding.help(format!("give {first} and {second} the two files of one pair")))
    };
    wrong_content(subject, first, &certificate, Certificates)
        .or_else(|| wrong_content(subject, second, &key, PrivateKey))
        .or_else(mismatch)
}

/// The API server and a local etcd must each trust the other's certificate.
fn etcd_trust(subject: &Subject<'_>) -> Option<Finding> {
    let (server, etcd) = Process::of(subject, ApiServer).zip(Process::of(subject, Etcd))?;
    let sides = [(etcd, "cert-file", server, "etcd-cafile"), (server, "etcd-certfile", etcd, "trusted-ca-file")];
    sides.into_iter().find_map(|(owner, certificate, peer, authority)| {
        let given = owner.get(certificate).or(peer.get(authority))?;
        server
            .in_pod("etcd-servers")
            .filter(|urls| urls.starts_with("https:") && server.get("etcd-servers").is_none())?;
        let read = |process, flag| text(subject, &named(process, flag)?);
        let is_blank = given.value.is_empty() && given.component == ApiServer;
        let is_foreign =
            || read(owner, certificate).zip(read(peer, authority)).is_some_and(|(a, b)| is_untrusted(&a, &b));
        let (one, other) = (owner.component, peer.component);
        let message = format!("{other}'s {authority} does not trust {one}'s {certificate}");
        let finding = Finding::error(RULE.name, given.value_span.clone(), message).label("the API server never starts");
        (is_blank || is_foreign()).then(|| finding.help("name a certificate and the CA that signed it"))
    })
}

/// The pairs of `tls-sni-cert-key`, each of which is one value.
fn named_pairs(process: Process<'_>) -> impl Iterator<Item = Finding> {
    const FLAG: &str = "tls-sni-cert-key";
    process.each(FLAG).filter_map(move |flag| {
        let [certificate, key] = process.component.path_use(FLAG)?.paths(flag.value)[..] else { return None };
        let file = |path| Some((FLAG, Named { path: on_node(process, path)?, span: Some(flag.span_of(path)) }));
        pair(process.subject, file(certificate)?, file(key)?)
    })
}

fn outputs(process: Process<'_>) -> impl Iterator<Item = Finding> {
    process.known().filter_map(move |(given, flag)| {
        let usage = flag.path.filter(|usage| usage.role.is_output())?;
        let is_idle = match flag.name {
            "cert-dir" if process.component == Kubelet => false,
            "cert-dir" => process.has("tls-cert-file"),
            "audit-log-path" => !process.has("audit-policy-file"),
            name => name.ends_with("plugin-dir") || name == "debug-socket-path",
        };
        let path = on_node(process, usage.paths(given.value).first()?).filter(|_| !is_idle)?;
        let problem = match (resolve(process.subject.disk(), &path).1, usage.role) {
            (Entry::Directory, PathRole::OutputFile) => "is a folder, and {} takes a file",
            (Entry::File, PathRole::OutputDir) => "is a file, and {} takes a folder",
            _ => return None,
        };
        let message = format!("{path} {}", problem.replace("{}", flag.name));
        Some(Finding::error(RULE.name, given.value_span.clone(), message).help("name another path"))
    })
}
