use std::collections::HashSet;

use kubewright_catalog::Component;
use kubewright_config::WantedVersion;
use kubewright_finding::{Finding, Severity, Span};
use kubewright_render::Renderer;
use serde_json::Value;

use crate::{Addon, Evidence, ImageFault, Images, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "image-missing",
    summary: "An image that the config uses is not there for the node's platform",
    explanation: "\
Under `--images`, every image that the config and its patches name is looked for in the archive or in its registry. If \
one is absent, or built only for other platforms, `init` fails at the pull or its Pod never starts. Where the registry \
cannot be reached or refuses the credentials, the finding is a warning that says so.

Copy the image, or correct `imageRepository` or the tag. kubeadm looks for CoreDNS at `REPOSITORY/coredns`, and at \
`REPOSITORY/coredns/coredns` only in the default registry.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// An image, and the setting that chose it.
struct Wanted {
    image: String,
    span: Span,
    /// The patches that gave the name, if they did.
    patched_by: Option<Span>,
    /// A patch replaces it, so only preflight asks for it.
    is_replaced: bool,
}

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let (Some(images), Some(cluster)) = (subject.surroundings.images, &subject.documents.cluster) else { return };
    if !has_exact_version(subject) {
        let span = subject.context.version_span.clone().unwrap_or_else(|| cluster.span("kind"));
        let message = "no image was looked for, since their tags depend on an exact version";
        return findings.push(Finding::warning(RULE.name, span, message).help("pass --kubernetes-version"));
    }
    // A patch that cannot be read is another rule's finding.
    let renderer = subject.patched_renderer().unwrap_or_else(|_| subject.renderer());
    let mut said = HashSet::new();
    for wanted in wanted(subject, &renderer).into_iter().filter(|wanted| !subject.is_unknown(&wanted.image)) {
        let Err(fault) = images.confirm(&wanted.image) else { continue };
        // A registry that is out of reach is one fault, however many images it holds.
        if said.insert(if fault.is_certain { wanted.image.clone() } else { fault.cause.clone() }) {
            findings.push(report(images, wanted, fault));
        }
    }
}

/// Whether image tags can be known. A label such as `stable-1.33` names only a release line.
pub(super) fn has_exact_version(subject: &Subject<'_>) -> bool {
    let is_label = |span: &Span| matches!(span.text().trim_matches(['"', '\'']).parse(), Ok(WantedVersion::Label(_)));
    subject.context.version.is_some() && !subject.context.version_span.as_ref().is_some_and(is_label)
}

fn report(images: &dyn Images, wanted: Wanted, ImageFault { is_certain, cause, help }: ImageFault) -> Finding {
    let Wanted { image, span, patched_by, is_replaced } = wanted;
    let origin = patched_by.as_ref().map(|patch| format!(", which {} selects,", patch.file())).unwrap_or_default();
    let (severity, message, effect) = match (is_certain, is_replaced) {
        (false, _) => (Severity::Warning, format!("cannot confirm {image}: {cause}"), "nodes may fail to pull it too"),
        (true, true) => {
            (Severity::Warning, format!("{image} {cause}"), "preflight pulls it, though a patch replaces it")
        }
        (true, false) => (Severity::Error, format!("{image}{origin} {cause}"), "the node cannot pull it"),
    };
    let nested = image.rsplit_once("/coredns:").filter(|(repository, tag)| {
        is_certain && patched_by.is_none() && images.confirm(&format!("{repository}/coredns/coredns:{tag}")).is_ok()
    });
    let help = nested.map_or(help, |(repository, _)| {
        format!("it is one folder deeper: set dns.imageRepository to {repository}/coredns")
    });
    let finding = Finding::new(RULE.name, severity, span, message).label(effect).help(help);
    patched_by.into_iter().fold(finding, |finding, patch| finding.related(patch, "named here"))
}

fn wanted(subject: &Subject<'_>, renderer: &Renderer<'_>) -> Vec<Wanted> {
    let cluster = &renderer.cluster;
    let place = |own: &[&str]| {
        let field = own.iter().chain(&["imageRepository"]).find(|field| cluster.is_written(**field));
        let version = || subject.context.version_span.clone().unwrap_or_else(|| cluster.span("kind"));
        field.map_or_else(version, |field| cluster.span(*field))
    };
    let workload =
        |objects: Vec<Value>| objects.into_iter().find_map(|object| object.pointer("/spec/template").cloned());

    let mut pods = Vec::new();
    for component in renderer.pod_components() {
        let own: &[_] =
            if component == Component::Etcd { &["etcd.local.imageTag", "etcd.local.imageRepository"] } else { &[] };
        pods.push((renderer.image(component), place(own), renderer.pod(component).ok()));
    }
    if subject.skips(Addon::KubeProxy).is_none() {
        pods.push((
            renderer.image(Component::KubeProxy),
            place(&[]),
            renderer.kube_proxy_objects().ok().and_then(workload),
        ));
    }
    if subject.skips(Addon::CoreDns).is_none() {
        let span = place(&["dns.imageTag", "dns.imageRepository"]);
        pods.push((renderer.coredns_image(), span, renderer.coredns_objects().ok().and_then(workload)));
    }
    pods.push((renderer.pause_image(), place(&[]), None));

    let mut all = Vec::new();
    for (default, span, pod) in pods {
        let used = pod.as_ref().map(images_of).unwrap_or_default();
        let is_replaced = !used.is_empty() && !used.contains(&default.as_str());
        all.extend(used.into_iter().filter(|image| *image != default).map(|image| {
            let span = subject.patches_folder().map_or(span.clone(), |(_, folder)| folder);
            Wanted { image: image.to_owned(), span, patched_by: in_patches(renderer, image), is_replaced: false }
        }));
        all.push(Wanted { image: default, span, patched_by: None, is_replaced });
    }
    all
}

fn images_of(pod: &Value) -> Vec<&str> {
    let lists = ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array());
    lists.flatten().filter_map(|container| container["image"].as_str()).collect()
}

fn in_patches(renderer: &Renderer<'_>, image: &str) -> Option<Span> {
    let mut sources = renderer.patches.files.iter().rev().map(|file| &file.source);
    sources.find_map(|source| source.text().find(image).map(|start| source.span(start..start + image.len())))
}
