use kubewright_catalog::PathRole;
use kubewright_finding::{Finding, Severity, nearest};
use kubewright_render::{Entry, Mount, paths, resolve};

use super::volumes::{UserVolume, user_volumes};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "wrong-path-type",
    summary: "A volume's `pathType` does not fit what is at its `hostPath`",
    explanation: "\
The kubelet compares `pathType` with what is on the node, and does not start the Pod if they differ: a file mounted \
as `DirectoryOrCreate`, a folder as `File`, or nothing at all as `Directory`. No container runs, so there is no log \
to read. kubeadm copies the value without looking at it.

Write the type of what is there; `--fix` does. Without `--root`, the flags that use the volume tell a file from a folder.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const TYPES: [&str; 7] =
    ["Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for own in user_volumes(subject).iter().filter(|own| !own.volume.path_type.is_empty() && own.is_known("pathType")) {
        let (path, written) = (&own.volume.host_path, own.volume.path_type.as_str());
        let found = |severity, message| {
            Finding::new(RULE.name, severity, own.span("pathType"), message).label("the kubelet will not start the Pod")
        };
        if !TYPES.contains(&written) {
            let recased = TYPES.into_iter().find(|known| known.eq_ignore_ascii_case(written));
            let help = nearest(written, TYPES).map_or_else(|| format!("one of {}", TYPES.join(", ")), str::to_owned);
            let found = found(Severity::Error, format!("{written} is not a pathType")).help(format!("write {help}"));
            findings.push(found.fix(recased.and_then(|known| own.set("pathType", known))));
            continue;
        }
        let Some(mount) = own.mount().filter(|_| own.is_known("hostPath") && !path.is_empty()) else { continue };
        let entry = resolve(subject.disk(), path).1;
        let is_certain = !matches!(entry, Entry::Unknown | Entry::Missing);
        match kind_of(&entry).or_else(|| kind_by_use(own, mount)) {
            Some((right, noun)) if !written.starts_with(right) => {
                // A socket's server replaces a stale file.
                let severity = if written == "Socket" && right == "File" { Severity::Warning } else { Severity::Error };
                let verb = if is_certain { "is" } else { "is used as" };
                let found = found(severity, format!("{path} {verb} {noun}, but its pathType is {written}"))
                    .related(own.span("hostPath"), "the path on the node")
                    .help(format!("write `pathType: {right}`"));
                findings.push(found.fix(own.set("pathType", right).filter(|_| is_certain && written != "Socket")));
            }
            _ if entry == Entry::Missing => findings.extend(absence(subject, own).map(|(severity, help)| {
                found(severity, format!("{path} is not on the node, and pathType {written} will not make it"))
                    .help(help)
            })),
            _ => {}
        }
    }
}

fn kind_of(entry: &Entry) -> Option<(&'static str, &'static str)> {
    match entry {
        Entry::File => Some(("File", "a file")),
        Entry::Directory => Some(("Directory", "a folder")),
        Entry::Socket => Some(("Socket", "a socket")),
        _ => None,
    }
}

fn kind_by_use(own: &UserVolume<'_>, mount: &Mount) -> Option<(&'static str, &'static str)> {
    let need = own.pod.needs.iter().find(|need| own.pod.view.mount_of(&need.path) == Some(mount))?;
    kind_of(&match need.role {
        role if role.is_dir() || need.path != mount.mount_path => Entry::Directory,
        PathRole::Socket => Entry::Socket,
        _ => Entry::File,
    })
}

/// How bad it is that nothing is at the volume's path, and the way out.
fn absence(subject: &Subject<'_>, own: &UserVolume<'_>) -> Option<(Severity, &'static str)> {
    let path = paths::join("/", &own.volume.host_path);
    let renderer = subject.renderer();
    // The kubelet retries, so a folder that another volume makes will do.
    let makes = |folder: &str| {
        let all = renderer.pod_components().into_iter().flat_map(|component| renderer.volumes(component));
        let mut made = all.filter(|volume| volume.path_type == "DirectoryOrCreate");
        renderer.will_be_made(folder)
            || made.any(|volume| paths::strip(&paths::clean(&volume.host_path), folder).is_some())
    };
    match own.volume.path_type.as_str() {
        "DirectoryOrCreate" => None,
        "FileOrCreate" => {
            let folder = paths::parent(&path);
            let is_absent = resolve(subject.disk(), &folder).1 == Entry::Missing && !makes(&folder);
            is_absent.then_some((Severity::Error, "create its folder first, which FileOrCreate does not"))
        }
        _ if makes(&path) => None,
        "Socket" => Some((Severity::Warning, "start the program that serves it, or mount its folder")),
        // The folder of a socket may come with it.
        _ if own
            .pod
            .needs
            .iter()
            .any(|need| need.role == PathRole::Socket && own.pod.view.mount_of(&need.path) == own.mount()) =>
        {
            Some((Severity::Warning, "write `pathType: DirectoryOrCreate`"))
        }
        "Directory" => Some((Severity::Error, "create it first, or for an output write `pathType: DirectoryOrCreate`")),
        _ => Some((Severity::Error, "put it there first, or correct hostPath")),
    }
}
