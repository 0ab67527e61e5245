use kubewright_finding::{Finding, Severity};
use kubewright_render::{Sight, paths};

use super::volumes::user_volumes;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "volume-replaces-default",
    summary: "An extra volume takes the name of one of kubeadm's own, which is then not mounted",
    explanation: "\
kubeadm keeps volumes by name. An extra volume named `k8s-certs`, `ca-certs` or `kubeconfig` takes the place of \
kubeadm's without a word, and the component loses its keys, the node's CA certificates or its kubeconfig.

Give yours another name; `--fix` does. A volume with the same name and the same `mountPath` is taken as a deliberate \
replacement.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for own in user_volumes(subject).iter().filter(|own| own.is_known("mountPath")) {
        let (pod, name) = (own.pod, &own.volume.name);
        let defaults = subject.renderer().default_volumes(pod.component);
        let Some(default) = defaults.iter().find(|default| default.name == *name) else { continue };
        let lost = paths::clean(&default.mount_path);
        if pod.view.mount_of(&lost).is_some() || subject.is_unknown(&lost) {
            continue;
        }
        let needed = pod
            .needs
            .iter()
            .find(|need| matches!(&need.sight, Sight::Unmounted { path } if paths::strip(path, &lost).is_some()));
        let (severity, effect) = match needed {
            Some(need) => (Severity::Error, format!("{} cannot see {}, so it will exit", pod.component, need.path)),
            None => (Severity::Warning, format!("{} no longer sees the node's {lost}", pod.component)),
        };
        let fresh = pod.fresh_volume_name(&own.volume.mount_path);
        let message = format!("the volume {name} replaces kubeadm's own of that name, which mounts {lost}");
        findings.push(
            Finding::new(RULE.name, severity, own.span("name"), message)
                .label(effect)
                .help(format!("give it another name, such as {fresh} (`--fix` does)"))
                .fix(own.set("name", fresh)),
        );
    }
}
