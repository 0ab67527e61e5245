use kubewright_config::net::is_dns_subdomain;
use kubewright_finding::{Finding, Severity};

use super::decode::Format;
use super::{cel, file};
use crate::rules::refusal::{ALWAYS, Field, forms};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "authorization-config",
    summary: "The API server will refuse its authorization configuration",
    explanation: "\
The API server exits if the file named by `authorization-config` has an unknown key, an authorizer without a \
distinct lower-case name, or a webhook that lacks its timeout, version, failure policy or kubeconfig. The file \
replaces kubeadm's `Node,RBAC`: without those two it starts, but kubelets or kubeadm's own roles have no rights.

Mend the field that the finding names.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format =
    Format { groups: "apiserver.config.k8s.io", kinds: "AuthorizationConfiguration", strict: ALWAYS };
const NEEDED: [(&str, &str); 2] =
    [("Node", "kubelets have no rights"), ("RBAC", "admin.conf and joining nodes have no rights")];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| FORMAT.decode(file, validate));
}

fn validate(root: &Field<'_>) {
    let authorizers = root.get("authorizers").required().items();
    for authorizer in &authorizers {
        let (kind, settings) = (authorizer.get("type"), authorizer.get("webhook"));
        kind.required().one_of(forms::AUTHORIZERS);
        authorizer.get("name").required().form(is_dns_subdomain, "lower-case letters, digits, `-` and `.`");
        match kind.text() {
            "Webhook" if settings.required().is_set() => webhook(&settings),
            text if text != "Webhook" && forms::AUTHORIZERS.contains(&text) => {
                settings.forbidden("unless `type` is Webhook")
            }
            _ => {}
        }
    }
    let kinds = Vec::from_iter(authorizers.iter().map(|authorizer| authorizer.get("type")));
    Field::distinct(kinds.iter().filter(|kind| kind.text() != "Webhook").cloned());
    Field::distinct(authorizers.iter().map(|authorizer| authorizer.get("name")));
    let may_grant = kinds.iter().any(|kind| ["Webhook", "ABAC"].contains(&kind.text()));
    let severity = if may_grant { Severity::Warning } else { Severity::Error };
    for (needed, effect) in NEEDED {
        let stands_in = |kind: &Field<'_>| {
            kind.is_unknown() || [needed, "AlwaysAllow"].iter().any(|it| it.eq_ignore_ascii_case(kind.text()))
        };
        if !kinds.is_empty() && !kinds.iter().any(stands_in) {
            root.get("authorizers").object_to(
                severity,
                format!("lacks {needed}, so {effect}"),
                format!("add an authorizer of type {needed}"),
            );
        }
    }
}

fn webhook(webhook: &Field<'_>) {
    webhook.get("timeout").required().within(f64::MIN_POSITIVE..=30.0, "above zero and at most 30s");
    webhook.get("subjectAccessReviewVersion").required().one_of(&["v1", "v1beta1"]);
    webhook.get("failurePolicy").required().one_of(&["NoOpinion", "Deny"]);
    let (conditions, version) =
        (webhook.get("matchConditions").items(), webhook.get("matchConditionSubjectAccessReviewVersion"));
    version.one_of(&["v1"]);
    if !conditions.is_empty() {
        version.required();
    }
    conditions.iter().for_each(|condition| cel::expression(condition.get("expression").required(), "request"));
    Field::distinct(conditions.iter().map(|condition| condition.get("expression")));
    ["authorizedTTL", "unauthorizedTTL"].iter().for_each(|ttl| webhook.get(ttl).within(0.0.., "zero or more"));
    // The other type, InClusterConfig, passes validation, but is of no use to the API server itself.
    let connection = webhook.get("connectionInfo");
    connection.get("type").required().one_of(&["KubeConfigFile"]);
    if connection.get("type").text() == "KubeConfigFile" {
        connection.get("kubeConfigFile").required().form(|path| path.starts_with('/'), "an absolute path");
    }
}
