use kubewright_finding::{Finding, Severity};
use kubewright_render::{Entry, paths, resolve};

use super::volumes::{UserVolume, user_volumes};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "volume-clash",
    summary: "Two volumes of a Pod share a name or a mount path, or one cannot be mounted inside the other",
    explanation: "\
kubeadm keeps volumes by name, so of two with one name only the last is mounted. Two with one `mountPath` make the \
Pod invalid, and the kubelet refuses it; kubeadm's own volumes count. A volume inside a read-only one needs a file or \
folder to be mounted on, and the runtime cannot create it there.

Give each volume a name and a mount path of its own; `--fix` renames. A path that kubeadm already mounts needs no \
entry. To change where one of kubeadm's volumes comes from, use its name.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let all = user_volumes(subject);
    for (index, own) in all.iter().enumerate() {
        let earlier = all.iter().take(index).filter(|other| other.pod.component == own.pod.component);
        findings.extend(same_name(own, earlier.clone()));
        if own.mount().is_some() && own.is_known("mountPath") && !own.volume.mount_path.is_empty() {
            findings.extend(same_mount_path(subject, own, earlier).or_else(|| no_mount_point(subject, own)));
        }
    }
}

fn same_name<'v>(own: &UserVolume<'_>, mut earlier: impl Iterator<Item = &'v UserVolume<'v>>) -> Option<Finding> {
    let name = &own.volume.name;
    let lost = earlier.find(|other| other.volume.name == *name && other.volume != own.volume && !name.is_empty())?;
    let message =
        format!("two volumes of {} are named {name}, so {} is not mounted", own.pod.component, lost.volume.host_path);
    let fresh = own.pod.fresh_volume_name(&own.volume.mount_path);
    let rename = own.set("name", fresh).filter(|_| lost.volume.mount_path != own.volume.mount_path);
    Some(
        Finding::error(RULE.name, own.span("name"), message)
            .label("this one replaces the first")
            .related(lost.span("name"), "the volume that is lost")
            .help("give each a name of its own")
            .fix(rename),
    )
}

/// The kubelet compares the paths as text.
fn same_mount_path<'v>(
    subject: &Subject<'_>,
    own: &UserVolume<'_>,
    mut earlier: impl Iterator<Item = &'v UserVolume<'v>>,
) -> Option<Finding> {
    let (component, path) = (own.pod.component, &own.volume.mount_path);
    let found = |severity, message| {
        Finding::new(RULE.name, severity, own.span("mountPath"), message).label("the kubelet will refuse the Pod")
    };
    if let Some(first) = earlier.find(|other| other.volume.mount_path == *path && other.mount().is_some()) {
        let found = found(Severity::Error, format!("two volumes of {component} are mounted at {path}"));
        return Some(found.related(first.span("mountPath"), "the other one").help("remove one, or mount it elsewhere"));
    }
    let renderer = subject.renderer();
    let (defaults, kept) = (renderer.default_volumes(component), renderer.volumes(component));
    let name = &defaults.iter().find(|v| v.mount_path == *path && v.name != own.volume.name && kept.contains(v))?.name;
    let is_unsure = renderer.is_optional_volume(path) && resolve(subject.disk(), path).1 == Entry::Unknown;
    let (severity, when) = if is_unsure { (Severity::Warning, " if the node has it") } else { (Severity::Error, "") };
    let found = found(severity, format!("kubeadm already mounts {path} into {component}{when}, as {name}"));
    Some(found.help(format!("remove this volume, or name it {name} to replace kubeadm's")))
}

fn no_mount_point(subject: &Subject<'_>, own: &UserVolume<'_>) -> Option<Finding> {
    let inner = own.mount()?;
    let outer =
        own.pod.view.mount_of(&paths::parent(&inner.mount_path)).filter(|outer| outer.read_only && *outer != inner)?;
    let point = paths::join(outer.host_path.as_ref()?, paths::strip(&inner.mount_path, &outer.mount_path)?);
    if !subject.stays_missing(&point) || inner.host_path.as_ref() == Some(&point) || subject.is_unknown(&point) {
        return None;
    }
    let message =
        format!("{} is inside the read-only volume {}, and {point} does not exist", inner.mount_path, outer.name);
    Some(
        Finding::error(RULE.name, own.span("mountPath"), message)
            .label("the runtime cannot create the mount point, so the container will not start")
            .help(format!("mount it outside {}, or put it at {point} on the node", outer.mount_path)),
    )
}
