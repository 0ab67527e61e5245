use kubewright_catalog::Component;
use kubewright_finding::{Finding, Severity};

use crate::{Addon, Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "needed-feature-off",
    summary: "A flag turns off something that kubeadm's cluster depends on",
    explanation: "\
The component takes the flag, but another part of the cluster relies on the default: probes and token discovery are \
anonymous, joining nodes use bootstrap tokens, kube-proxy is privileged, and each controller has rights only through \
its own service account.

Delete the flag. The finding's help gives the other way, where there is one.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// A switch that kubeadm needs on.
struct Switch {
    component: Component,
    flag: &'static str,
    severity: Severity,
    effect: &'static str,
    help: &'static str,
    /// Whether this cluster needs it.
    matters: fn(&Subject<'_>) -> bool,
}

const SWITCHES: &[Switch] = &[
    Switch {
        component: Component::ApiServer,
        flag: "anonymous-auth",
        severity: Severity::Warning,
        effect: "the API server's probes and token discovery get 401",
        help: "delete it; from 1.32, `anonymous.conditions` of an AuthenticationConfiguration can allow only /livez, /readyz and /healthz",
        matters: |_| true,
    },
    Switch {
        component: Component::ApiServer,
        flag: "enable-bootstrap-token-auth",
        severity: Severity::Warning,
        effect: "no node can join with a token",
        help: "delete it, and let tokens expire instead",
        matters: |_| true,
    },
    Switch {
        component: Component::ApiServer,
        flag: "allow-privileged",
        severity: Severity::Error,
        effect: "the API server refuses kube-proxy's DaemonSet",
        help: "delete it, and restrict privileged Pods with Pod Security admission",
        matters: |subject| subject.skips(Addon::KubeProxy).is_none(),
    },
    Switch {
        component: Component::ControllerManager,
        flag: "use-service-account-credentials",
        severity: Severity::Warning,
        effect: "the controllers share one identity, which RBAC gives almost no rights",
        help: "delete it",
        matters: |_| true,
    },
    Switch {
        component: Component::ControllerManager,
        flag: "leader-elect",
        severity: Severity::Warning,
        effect: "the controllers of every control plane act at once",
        help: "delete it",
        matters: has_replicas,
    },
    Switch {
        component: Component::Scheduler,
        flag: "leader-elect",
        severity: Severity::Warning,
        effect: "the schedulers of every control plane act at once",
        help: "delete it",
        matters: has_replicas,
    },
    Switch {
        component: Component::Kubelet,
        flag: "register-node",
        severity: Severity::Warning,
        effect: "kubeadm waits in vain for the Node",
        help: "delete it, unless something else creates the Node",
        matters: |_| true,
    },
];

fn has_replicas(subject: &Subject<'_>) -> bool {
    subject.cluster_api().map_or(subject.endpoints().len() > 1, |object| object.replicas > Some(1))
}

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for switch in SWITCHES {
        let off = subject.flags_named(switch.component, switch.flag).filter(|flag| flag.as_bool() == Some(false));
        for flag in off.filter(|_| (switch.matters)(subject)) {
            let message = format!("{} is off, so {}", switch.flag, switch.effect);
            findings.push(Finding::new(RULE.name, switch.severity, flag.value_span.clone(), message).help(switch.help));
        }
    }
    disabled_plugins(subject, findings);
}

fn disabled_plugins(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let keeps_kubeadms_list = subject.flag(Component::ApiServer, "enable-admission-plugins").is_none();
    for flag in subject.flags_named(Component::ApiServer, "disable-admission-plugins") {
        findings.extend(flag.items().filter_map(|plugin| {
            let (severity, effect, help) = match plugin {
                "NodeRestriction" if keeps_kubeadms_list => (
                    Severity::Error,
                    "kubeadm enables it, and the API server exits when a plugin is in both lists",
                    "to turn it off, give enable-admission-plugins a list without it",
                ),
                "ServiceAccount" => (Severity::Warning, "CoreDNS and kube-proxy get no token", "take it off the list"),
                _ => return None,
            };
            let message = format!("disable-admission-plugins names {plugin}: {effect}");
            Some(Finding::new(RULE.name, severity, flag.span_of(plugin), message).help(help))
        }));
    }
}
