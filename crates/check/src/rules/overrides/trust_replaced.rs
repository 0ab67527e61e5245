use kubewright_catalog::Component;
use kubewright_finding::Finding;
use kubewright_render::paths;

use crate::{Evidence, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "trust-replaced",
    summary: "A flag replaces one of kubeadm's keys or CAs, and the other side keeps the old one",
    explanation: "\
kubeadm's certificates and tokens work in pairs: one side signs and the other verifies. A flag that names another \
file replaces kubeadm's; it does not add to it. Unless the new file also holds kubeadm's CA or key, the cluster's \
own clients are refused.

Make the file a bundle that includes kubeadm's, or change both sides. With `--root`, a file that is seen to hold \
kubeadm's is not reported.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// A flag, and the file of `certificatesDir` that kubeadm gives it.
struct Trust {
    component: Component,
    flag: &'static str,
    file: &'static str,
    /// The flag of the other side. A user who sets that too has a scheme of their own.
    partner: (Component, &'static str),
    effect: &'static str,
}

const TRUSTS: &[Trust] = &[
    Trust {
        component: Component::ApiServer,
        flag: "tls-cert-file",
        file: "apiserver.crt",
        partner: (Component::ControllerManager, "root-ca-file"),
        effect: "clients that trust only the cluster's CA refuse the API server",
    },
    Trust {
        component: Component::ApiServer,
        flag: "etcd-cafile",
        file: "etcd/ca.crt",
        partner: (Component::ApiServer, "etcd-certfile"),
        effect: "the API server does not trust etcd",
    },
    Trust {
        component: Component::Etcd,
        flag: "trusted-ca-file",
        file: "etcd/ca.crt",
        partner: (Component::ApiServer, "etcd-certfile"),
        effect: "etcd refuses the API server",
    },
    Trust {
        component: Component::ApiServer,
        flag: "client-ca-file",
        file: "ca.crt",
        partner: (Component::ControllerManager, "cluster-signing-cert-file"),
        effect: "kubelets, controllers and admin.conf are refused",
    },
    Trust {
        component: Component::ApiServer,
        flag: "service-account-key-file",
        file: "sa.pub",
        partner: (Component::ApiServer, "service-account-signing-key-file"),
        effect: "the tokens that the cluster signs are refused",
    },
    Trust {
        component: Component::ApiServer,
        flag: "service-account-signing-key-file",
        file: "sa.key",
        partner: (Component::ApiServer, "service-account-key-file"),
        effect: "the tokens that it signs are refused",
    },
    Trust {
        component: Component::ApiServer,
        flag: "requestheader-client-ca-file",
        file: "front-proxy-ca.crt",
        partner: (Component::ApiServer, "proxy-client-cert-file"),
        effect: "aggregated APIs refuse the API server's requests",
    },
    Trust {
        component: Component::ControllerManager,
        flag: "cluster-signing-cert-file",
        file: "ca.crt",
        partner: (Component::ApiServer, "client-ca-file"),
        effect: "the certificates of joining kubelets are refused",
    },
    Trust {
        component: Component::ControllerManager,
        flag: "root-ca-file",
        file: "ca.crt",
        partner: (Component::ApiServer, "tls-cert-file"),
        effect: "Pods do not trust the API server",
    },
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(cluster) = subject.documents.cluster.as_ref().filter(|doc| !doc.is_unknown("certificatesDir")) else {
        return;
    };
    for trust in TRUSTS.iter().filter(|trust| cluster.etcd.external.is_none() || !trust.file.starts_with("etcd/")) {
        let Some(flag) = subject.flag(trust.component, trust.flag) else { continue };
        let own = paths::join(&cluster.certificates_dir, trust.file);
        // The private key verifies as well as the public one.
        let is_own = |path: &str| paths::clean(path).replace("/sa.key", "/sa.pub") == own.replace("/sa.key", "/sa.pub");
        let holds_own = |path: &str| {
            subject
                .read(path)
                .zip(subject.read(&own))
                .is_some_and(|(bundle, own)| bundle.text().contains(own.text().trim()))
        };
        let keeps = |flag: &UserFlag<'_>| is_own(flag.value) || holds_own(flag.value) || subject.is_unknown(flag.value);
        if subject.flags_named(trust.component, trust.flag).any(keeps)
            || subject.flag(trust.partner.0, trust.partner.1).is_some()
        {
            continue;
        }
        findings.push(
            Finding::warning(RULE.name, flag.value_span.clone(), format!("{} replaces kubeadm's {own}", trust.flag))
                .label(format!("unless it stands in for that one, {}", trust.effect))
                .help(format!("see that it does, or set {} of {} to match", trust.partner.1, trust.partner.0)),
        );
    }
}
