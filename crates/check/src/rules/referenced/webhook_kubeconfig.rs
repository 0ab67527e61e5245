use kubewright_catalog::{Component, Shape};
use kubewright_finding::Finding;
use kubewright_yaml::Value;

use super::contents::Holds;
use super::file::{self, File};
use crate::rules::refusal::{Field, Outcome, TRIED, forms};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "webhook-kubeconfig",
    summary: "A component will refuse the kubeconfig of a webhook, or its own",
    explanation: "\
The API server's webhooks are each described by a kubeconfig, and the controller manager and the scheduler reach the \
API server by one. Each exits unless the file's `current-context` leads to a cluster with a server, and its credentials are complete.

Give the file a cluster, a context that names it, and a `current-context`.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, "kubeconfig"), |file| {
        let (root, need) = (file.inspection.root(&file.document.root), file.need);
        let is_tried = root.is_at(TRIED);
        let has_master = file.inspection.process.is_some_and(|process| process.has("master"));
        let is_own = need.component != Component::ApiServer && !has_master;
        // The kubeconfig of admission webhooks holds users alone.
        let needs_server =
            need.flag.ends_with("webhook-config-file") || need.flag == "authorization-config" || (is_tried && is_own);
        let is_idle = need.flag.starts_with("audit-") && file.view.flag("audit-policy-file").is_none_or(str::is_empty);
        if !is_idle && (!is_tried || decodes(&root)) && needs_server {
            validate(file, &root);
        }
    });
}

/// Refuses what is of the wrong type, and says whether all is sound. The catalogue lacks this type.
fn decodes(root: &Field<'_>) -> bool {
    let holds = |field: &Field<'_>, wanted: &str| {
        let found = match field.node().map(|node| &node.value) {
            Some(Value::Map(_)) => "a map",
            Some(Value::List(_)) => "a list",
            Some(Value::String(_)) => "a string",
            Some(Value::Unknown) | None => wanted,
            Some(_) => "",
        };
        if found != wanted {
            field.refuse("has the wrong type", format!("it must be {wanted}"));
        }
        found == wanted
    };
    let strings = |holder: &Field<'_>, keys: &str| keys.split(' ').all(|key| holds(&holder.get(key), "a string"));
    let lists = [
        ("clusters", "cluster", "server certificate-authority"),
        ("users", "user", "client-certificate client-key token tokenFile"),
        ("contexts", "context", "cluster user"),
    ];
    root.get("apiVersion").one_of(&["v1"]);
    holds(root, "a map")
        && strings(root, "apiVersion kind current-context")
        && lists.into_iter().all(|(list, key, keys)| {
            let is_sound = |item: &Field<'_>| {
                holds(item, "a map")
                    && strings(item, "name")
                    && holds(&item.get(key), "a map")
                    && strings(&item.get(key), keys)
            };
            Field::distinct(root.get(list).items().iter().map(|item| item.get("name")));
            holds(&root.get(list), "a list") && root.get(list).items().iter().all(is_sound)
        })
}

fn validate(file: &File<'_>, root: &Field<'_>) {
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
    cluster.get("server").required().form(|text| forms::is_server(text) || !root.is_at(TRIED), "a URL");
    // The files are read only for a server that is reached over TLS.
    let uses_tls = !cluster.get("server").text().starts_with("http://");
    if uses_tls {
        file.require_content(&cluster.get("certificate-authority"), Holds::Authorities);
    }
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
        } else if uses_tls && user.get("client-certificate").is_filled() {
            file.require_pair(&user.get("client-certificate"), &user.get("client-key"), Outcome::Obeys);
        }
    }
}

fn require_base64(field: &Field<'_>) {
    if field.node().is_some_and(|node| !kubewright_config::shape::fits(Shape::Bytes, node)) {
        field.refuse("is not base64", "encode the PEM text with `base64 -w0`");
    }
}
