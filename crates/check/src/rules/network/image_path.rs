use kubewright_catalog::Minor;
use kubewright_config::{DEFAULT_IMAGE_REPOSITORY, Kind};
use kubewright_finding::{Finding, Severity};

use crate::rules::STOCK_REPOSITORIES;
use crate::{Addon, Evidence, OnNode, Rule, Subject, Written};

pub(super) const RULE: Rule = Rule {
    name: "image-path",
    summary: "An image's repository or tag gives a name that probably does not exist",
    explanation: "\
Upstream keeps CoreDNS at `registry.k8s.io/coredns/coredns`. With any other `imageRepository` kubeadm asks for \
`REPOSITORY/coredns`, which a flat mirror has and a pull-through cache does not. kubeadm adds each image's name \
itself, so a repository must not end in it. CoreDNS's tags start with `v` on registry.k8s.io and without on Docker \
Hub, and k8s.gcr.io has had no new images since April 2023.

`kubeadm config images list` shows the names, and `check --images` looks them up.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const NOT_PULLED: &str = "the pull will probably fail";
const COREDNS_HAS_A_FOLDER_SINCE: Minor = Minor(21);
const ONLY_ON_THE_NEW_REGISTRY_SINCE: Minor = Minor(27);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let field = |path| subject.written(Kind::Cluster, path);
    findings.extend(field("imageRepository").and_then(|repository| mirror(subject, repository)));
    let doubled = [
        ("imageRepository", "kube-apiserver", "/kube-apiserver"),
        ("dns.imageRepository", "coredns", "/coredns/coredns"),
        ("etcd.local.imageRepository", "etcd", "/etcd"),
    ];
    for (path, image, ending) in doubled {
        let Some(repository) = field(path) else { continue };
        if repository.text.ends_with(ending) || repository.text == ending.trim_start_matches('/') {
            let message =
                format!("kubeadm adds the image's name to `{path}`, and asks for {}/{image}", repository.text);
            findings.push(
                Finding::warning(RULE.name, repository.span(), message)
                    .label(NOT_PULLED)
                    .help(format!("leave the last /{image} out")),
            );
        } else if repository.text.starts_with("k8s.gcr.io")
            && subject.release.minor() >= ONLY_ON_THE_NEW_REGISTRY_SINCE
            && subject.context.version.is_some()
        {
            let message = format!("`{path}` is k8s.gcr.io, which is frozen and lacks {}", subject.release.minor());
            let finding =
                Finding::warning(RULE.name, repository.span(), message).label("pulls work only while it redirects");
            findings.push(finding.help(format!("delete it, to use {DEFAULT_IMAGE_REPOSITORY}")));
        }
    }
    for path in ["dns.imageTag", "etcd.local.imageTag"] {
        findings.extend(field(path).and_then(|tag| malformed_tag(path, tag)));
    }
    findings.extend(field("dns.imageTag").and_then(|tag| coredns_tag(subject, tag)));
}

fn mirror(subject: &Subject<'_>, repository: Written<'_>) -> Option<Finding> {
    let is_upstream = STOCK_REPOSITORIES.contains(&repository.text);
    let has_own = subject.node(Kind::Cluster, "dns.imageRepository").is_some_and(|node| node.as_str() != Some(""));
    if is_upstream
        || has_own
        || subject.release.minor() < COREDNS_HAS_A_FOLDER_SINCE
        || subject.skips(Addon::CoreDns).is_some()
    {
        return None;
    }
    let text = repository.text;
    // A mirror that is named after the registry, as `HOST/registry.k8s.io` is, copies all of it.
    let keeps_paths = STOCK_REPOSITORIES.iter().any(|stock| text.replace(['-', '_'], ".").contains(stock));
    let message = format!(
        "with this imageRepository kubeadm asks for {text}/coredns, not {text}/coredns/coredns as upstream has it"
    );
    let finding = Finding::new(
        RULE.name,
        if keeps_paths { Severity::Warning } else { Severity::Note },
        repository.span(),
        message,
    );
    Some(finding.help(format!("if the mirror keeps upstream's paths, set `dns.imageRepository: {text}/coredns`")))
}

fn malformed_tag(path: &str, tag: Written<'_>) -> Option<Finding> {
    let name = tag.text.split("@sha256:").next()?;
    let is_sound = !name.starts_with(['.', '-'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    let finding = Finding::error(RULE.name, tag.span(), format!("`{path}` is not a tag: {}", tag.text))
        .label("the image cannot be pulled");
    (!is_sound).then(|| finding.help("write only what follows the colon; the rest goes in `imageRepository`"))
}

fn coredns_tag(subject: &Subject<'_>, tag: Written<'_>) -> Option<Finding> {
    let cluster = subject
        .documents
        .cluster
        .as_ref()
        .filter(|doc| !doc.is_unknown("imageRepository") && !doc.is_unknown("dns"))?;
    let repository =
        Some(&cluster.dns.image_repository).filter(|own| !own.is_empty()).unwrap_or(&cluster.image_repository);
    let bare = tag.text.trim_start_matches('v');
    // Older tags have no `v` anywhere.
    bare.strip_prefix("1.")?.split('.').next()?.parse::<u16>().ok().filter(|minor| *minor >= 8)?;
    let meant = match repository.as_str() {
        "registry.k8s.io" | "registry.k8s.io/coredns" => format!("v{bare}"),
        "coredns" | "docker.io/coredns" => bare.to_owned(),
        _ => return None,
    };
    let finding = Finding::warning(
        RULE.name,
        tag.span(),
        format!("`dns.imageTag` is {}, but {repository} calls it {meant}", tag.text),
    );
    (meant != tag.text).then(|| finding.label(NOT_PULLED).help(format!("write {meant}")))
}
