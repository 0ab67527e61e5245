use kubewright_catalog::Shape;
use kubewright_finding::Finding;

use super::file;
use crate::rules::refusal::Field;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "webhook-kubeconfig",
    summary: "The API server will refuse the kubeconfig of a webhook",
    explanation: "\
The authentication, authorization and audit webhooks are each described by a kubeconfig. The API server exits unless \
its `current-context` leads to a cluster with a server, and its credentials are complete.

Give the file a cluster, a context that names it, and a `current-context`.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, "kubeconfig"), |file| {
        // The kubeconfig of admission webhooks holds users alone.
        if file.need.flag.ends_with("webhook-config-file") || file.need.flag == "authorization-config" {
            validate(&file.inspection.root(&file.document.root));
        }
    });
}

fn validate(root: &Field<'_>) {
    root.get("kind").one_of(&["Config"]);
    // A name that is left out is the empty one, and matches another such.
    let named = |list: &str, name: &Field<'_>| {
        root.get(list).items().into_iter().find(|item| item.get("name").text() == name.text())
    };
    let current = root.get("current-context");
    let context = named("contexts", &current).map(|item| item.get("context"));
    let is_hidden =
        |list| root.get(list).is_unknown() || root.get(list).items().iter().any(|item| item.get("name").is_unknown());
    if current.is_unknown() || is_hidden("contexts") || is_hidden("clusters") {
        return;
    }
    if context.is_none() && current.is_filled() {
        return current.refuse("names no context of the file", "name one of `contexts`");
    }
    let choice = |key| context.as_ref().map_or_else(|| current.clone(), |context| context.get(key));
    let Some(cluster) = named("clusters", &choice("cluster")).map(|item| item.get("cluster")) else {
        return choice("cluster")
            .refuse("leads to no cluster", "set `current-context` to a context that names one of `clusters`");
    };
    cluster.get("server").required();
    require_base64(&cluster.get("certificate-authority-data"));
    let has =
        |holder: &Field<'_>, key: &str| holder.get(key).is_filled() || holder.get(&format!("{key}-data")).is_filled();
    if cluster.get("insecure-skip-tls-verify").is(true) && has(&cluster, "certificate-authority") {
        cluster.get("insecure-skip-tls-verify").forbidden("beside a certificate authority");
    }
    if let Some(user) = named("users", &choice("user")).map(|item| item.get("user")) {
        ["client-certificate-data", "client-key-data"].iter().for_each(|key| require_base64(&user.get(key)));
        if has(&user, "client-certificate") && !has(&user, "client-key") {
            user.refuse("has a client certificate and no key", "add `client-key`");
        }
    }
}

fn require_base64(field: &Field<'_>) {
    if field.node().is_some_and(|node| !kubewright_config::shape::fits(Shape::Bytes, node)) {
        field.refuse("is not base64", "encode the PEM text with `base64 -w0`");
    }
}
