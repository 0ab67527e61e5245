use kubewright_catalog::Component;
use kubewright_finding::Finding;

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "default-list-replaced",
    summary: "A list flag replaces kubeadm's own list and leaves out an entry that the cluster relies on",
    explanation: "\
An `extraArgs` entry replaces kubeadm's value for that flag; it does not add to it. `enable-admission-plugins: \
AlwaysPullImages` therefore turns `NodeRestriction` off, and `controllers: \"*,-ttl\"` stops the controllers that sign \
and expire join tokens. kubeadm says nothing.

Repeat kubeadm's entries in your list; `--fix` adds them. To turn one off on purpose, name it in \
`disable-admission-plugins`, or write it with a minus sign in `controllers`.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// An entry of kubeadm's own value for a flag.
struct Needed {
    component: Component,
    flag: &'static str,
    /// The entry, then other entries that do the same job.
    names: &'static [&'static str],
    /// What happens without it.
    effect: &'static str,
}

const NEEDED: &[Needed] = &[
    Needed {
        component: Component::ApiServer,
        flag: "enable-admission-plugins",
        names: &["NodeRestriction"],
        effect: "any kubelet may change other nodes and their Pods",
    },
    Needed {
        component: Component::ControllerManager,
        flag: "controllers",
        names: &["*"],
        effect: "only the controllers that are named will run",
    },
    Needed {
        component: Component::ControllerManager,
        flag: "controllers",
        names: &["bootstrapsigner", "bootstrap-signer-controller"],
        effect: "join tokens are never signed, so nodes cannot join with one",
    },
    Needed {
        component: Component::ControllerManager,
        flag: "controllers",
        names: &["tokencleaner", "token-cleaner-controller"],
        effect: "expired tokens and uploaded certificates are never deleted",
    },
    Needed {
        component: Component::ApiServer,
        flag: "requestheader-allowed-names",
        names: &["front-proxy-client"],
        effect: "aggregated APIs such as metrics-server refuse the API server's requests",
    },
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for needed in NEEDED {
        // kubeadm replaces its own flag only with one that is spelt the same.
        let Some(flag) =
            subject.flags_named(needed.component, needed.flag).filter(|flag| flag.name == needed.flag).last()
        else {
            continue;
        };
        let opt_outs = subject.flags_named(needed.component, "disable-admission-plugins");
        let mut lists = subject.flags_named(needed.component, needed.flag).chain(opt_outs);
        let names_it = |item: &str| needed.names.contains(&item.trim_start_matches('-'));
        if lists.any(|list| subject.is_unknown(list.value) || list.items().any(names_it)) {
            continue;
        }
        // An empty list of names allows all, and another client certificate has another name.
        let own_certificate = subject.flag(needed.component, "proxy-client-cert-file").is_some();
        if flag.name == "requestheader-allowed-names" && (flag.value.is_empty() || own_certificate) {
            continue;
        }
        let missing = needed.names[0];
        let mended = flag.items().chain([missing]).collect::<Vec<_>>().join(",");
        let message = format!("{} replaces kubeadm's own list, which held {missing}", flag.name);
        findings.push(
            Finding::warning(RULE.name, flag.value_span.clone(), message)
                .label(needed.effect)
                .help(format!("add {missing} to the list (`--fix` does)"))
                .fix(flag.set_value(&mended)),
        );
    }
}
