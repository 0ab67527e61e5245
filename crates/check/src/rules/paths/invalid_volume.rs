use kubewright_config::net::is_dns_subdomain;
use kubewright_finding::Finding;

use super::volumes::user_volumes;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "invalid-volume",
    summary: "An `extraVolumes` entry makes the Pod invalid",
    explanation: "\
A volume needs a `name` of at most 63 lower-case letters, digits and hyphens, a `hostPath` without `..`, and a \
`mountPath`. kubeadm checks none of this. The kubelet refuses the manifest, and says so only in its own log.

Write all three keys. `--fix` respells a name.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for own in user_volumes(subject) {
        let (component, volume) = (own.pod.component, own.volume);
        let refuse = |key, message| {
            Finding::error(RULE.name, own.span(key), message)
                .label(format!("the kubelet will refuse the {component} Pod"))
        };
        for (key, value) in [("name", &volume.name), ("hostPath", &volume.host_path), ("mountPath", &volume.mount_path)]
        {
            if value.is_empty() && own.is_known(key) {
                let found = refuse(key, format!("a volume of {component} has no {key}"));
                findings.push(found.help("write name, hostPath and mountPath"));
            }
        }
        let name = &volume.name;
        if !name.is_empty() && (name.len() > 63 || name.contains('.') || !is_dns_subdomain(name)) {
            let valid = own.pod.fresh_volume_name(name);
            let found = refuse("name", format!("{name} is not a valid volume name"))
                .help(format!("use lower-case letters, digits and hyphens, as in {valid} (`--fix` does)"));
            findings.push(found.fix(own.set("name", valid)));
        }
        if volume.host_path.split('/').any(|part| part == "..") {
            let found = refuse("hostPath", format!("the hostPath {} holds `..`", volume.host_path));
            findings.push(found.help("write the path without it"));
        }
    }
}
