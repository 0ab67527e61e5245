use std::collections::HashSet;

use kubewright_catalog::{Catalog, Component, Release};
use kubewright_config::Kind;
use kubewright_finding::{Finding, Severity, Span, nearest};
use kubewright_render::{PatchFile, PatchName, PatchNameError, PatchType, Patches, paths};
use kubewright_yaml::Node;

use crate::input::{items, text};
use crate::{ClusterApi, Evidence, OnNode, Rule, Subject};

pub(crate) const RULE: Rule = Rule {
    name: "patch-ignored",
    summary: "kubeadm skips a patch file, or drops what it says",
    explanation: "\
A patch is named `TARGET[suffix][+TYPE].yaml` or `.json`, and lies in the folder that `patches.directory` names. \
kubeadm passes over any other file, `.yml` included, and over a target that the release does not know. It drops keys \
that the target lacks. In a strategic merge, a container of another name is a new container, and `command` replaces \
the whole command.

Rename or mend the file. Patches are seen under `--root` and in Cluster API's `files`.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FOLDERS: [(Kind, &str); 4] = [
    (Kind::Init, "patches.directory"),
    (Kind::Join, "patches.directory"),
    (Kind::Upgrade, "apply.patches.directory"),
    (Kind::Upgrade, "node.patches.directory"),
];
const OBJECT_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let mut seen = HashSet::new();
    let folders = FOLDERS.iter().filter_map(|(kind, field)| subject.written(*kind, field));
    for folder in folders.filter(|folder| folder.text.starts_with('/') && seen.insert(folder.text)) {
        let Ok(patches) = Patches::read(subject.disk(), folder.text, &folder.span(), subject.release) else { continue };
        findings.extend(idle(&patches, &folder.span(), subject.release, &|text| subject.is_unknown(text)));
    }
    let whole = subject.cluster_api().filter(|_| !subject.context.is_fragment);
    findings.extend(whole.into_iter().flat_map(|object| unnamed(subject, object)));
}

/// The findings of `patch-ignored` for a folder that no config names, such as that of `apply --patches`.
pub fn ignored_patches(patches: &Patches, named_at: &Span, release: Release) -> Vec<Finding> {
    idle(patches, named_at, release, &|_| false)
}

/// Whether a text holds a placeholder.
type IsUnknown<'a> = &'a dyn Fn(&str) -> bool;

fn idle(patches: &Patches, named_at: &Span, release: Release, is_unknown: IsUnknown<'_>) -> Vec<Finding> {
    let mut findings: Vec<_> =
        patches.skipped.iter().filter_map(|(path, why)| skipped(path, *why, named_at, release)).collect();
    for file in patches.files.iter().filter(|file| file.name.patch_type != PatchType::Json) {
        for (place, problem, help) in file.documents().iter().flat_map(|patch| faults(file, patch, release, is_unknown))
        {
            let finding =
                Finding::error(RULE.name, named_at.clone(), format!("the patch {} {problem}", file.source.name()));
            findings.push(finding.help(help).related(place, "in this patch"));
        }
    }
    findings
}

fn skipped(path: &str, why: PatchNameError, named_at: &Span, release: Release) -> Option<Finding> {
    let name = paths::file_name(path);
    let is_target = release.patch_targets().any(|target| name.starts_with(target));
    // A README, an editor's file, or a patch that was renamed to switch it off.
    let is_meant = [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end))
        || is_target && !name.contains('.');
    if !is_meant || path.contains("/.") {
        return None;
    }
    let added_in = Catalog::current().releases().find(|other| PatchName::parse(name, *other).is_ok());
    let help = match (why, added_in) {
        (PatchNameError::Target, Some(other)) => format!("that target needs {}", other.minor()),
        (PatchNameError::Target, None) => {
            format!("the targets are {}", release.patch_targets().collect::<Vec<_>>().join(", "))
        }
        _ => "rename it".to_owned(),
    };
    let severity = if added_in.is_some() && !release.is_measured() { Severity::Warning } else { Severity::Error };
    let finding =
        Finding::new(RULE.name, severity, named_at.clone(), format!("kubeadm {} skips {path}: {why}", release.minor()));
    Some(finding.label("the patch does nothing").help(help).related(Span::unwritten(path), "this file"))
}

/// The place, the problem and the help of each fault in a merge patch.
fn faults(file: &PatchFile, patch: &Node, release: Release, is_unknown: IsUnknown<'_>) -> Vec<(Span, String, String)> {
    let target = file.name.target;
    let known: Vec<_> = match release.schema("kubelet.config.k8s.io/v1beta1", Kind::Kubelet.name()) {
        _ if target != "kubeletconfiguration" => OBJECT_KEYS.into(),
        Some(schema) if release.is_measured() => schema.fields().map(|field| field.name).chain(["metadata"]).collect(),
        _ => return Vec::new(),
    };
    let is_stray = |key: &str| !known.contains(&key) && !key.starts_with('$') && !is_unknown(key);
    let strays = patch.entries().iter().filter(|entry| is_stray(&entry.key) && !entry.value.is_null()).map(|entry| {
        let help = match nearest(&entry.key, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "a patch has the shape of its target, from the top".to_owned(),
        };
        (entry.key_span.clone(), format!("sets `{}`, which {target} does not have", entry.key), help)
    });
    strays.chain(container_faults(file, patch, is_unknown)).collect()
}

/// Whether this rule already says how a patch breaks its Pod.
pub(crate) fn explains(file: &PatchFile, patch: &Node) -> bool {
    !container_faults(file, patch, &|_| false).is_empty()
}

fn container_faults(file: &PatchFile, patch: &Node, is_unknown: IsUnknown<'_>) -> Vec<(Span, String, String)> {
    let target = file.name.target;
    let containers = items(patch, "spec.containers").iter().filter(|_| Component::from_name(target).is_some());
    let containers = containers.filter(|_| file.name.patch_type == PatchType::Strategic).filter_map(|container| {
        let (name, program) = (text(container, "name"), items(container, "command").first());
        if let Some(flag) =
            program.filter(|word| name == target && word.as_str().is_some_and(|word| word.starts_with('-')))
        {
            let help = "put added flags under `args`, or append them with a `+json` patch".to_owned();
            return Some((flag.span.clone(), format!("replaces the whole `command` of {target} with flags"), help));
        }
        let is_lost = name != target
            && !is_unknown(name)
            && container.get("image").is_none()
            && container.get("$patch").is_none();
        let problem = format!("adds a container {name} that has no image");
        is_lost.then(|| {
            Some((container.get("name")?.span.clone(), problem, format!("kubeadm's container is called {target}")))
        })?
    });
    containers.collect()
}

/// Files that are written like patches, into a folder that nothing names.
fn unnamed(subject: &Subject<'_>, object: &ClusterApi) -> Vec<Finding> {
    let named: Vec<_> = FOLDERS.iter().filter_map(|(kind, field)| subject.node(*kind, field)?.as_str()).collect();
    let commands =
        ["bootCommands", "preKubeadmCommands", "postKubeadmCommands"].iter().flat_map(|key| items(&object.spec, key));
    let has_script = commands.filter_map(Node::as_str).any(|command| command.contains("patch"));
    let severity = if has_script || subject.context.hidden.is_some() { Severity::Warning } else { Severity::Error };
    let unread = |node: &Node| {
        let (folder, name) = node.as_str()?.rsplit_once('/').filter(|(folder, _)| folder.contains("patches"))?;
        PatchName::parse(name, subject.release).ok()?;
        let is_named = named
            .iter()
            .any(|own| subject.is_unknown(own) || paths::strip(&paths::clean(folder), &paths::clean(own)).is_some());
        let finding =
            Finding::new(RULE.name, severity, node.span.clone(), format!("no `patches.directory` names {folder}"))
                .label("kubeadm never reads this patch")
                .help("set it in `joinConfiguration` and, for a control plane, in `initConfiguration`");
        (!is_named).then_some(finding)
    };
    object.files().iter().filter_map(|file| unread(file.get("path")?)).collect()
}
