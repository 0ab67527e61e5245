use kubewright_config::net::is_dns_subdomain;
use kubewright_finding::Finding;

use super::decode::Format;
use super::file;
use crate::rules::refusal::{Field, NEVER, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "audit-policy",
    summary: "The API server will refuse its audit policy",
    explanation: "\
The API server exits if the file named by `audit-policy-file` has an apiVersion that the release no longer reads, \
has no rules, or has a rule with an unknown level or stage, or with both resources and URLs.

Mend the field that the finding names. Only `audit.k8s.io/v1` is read from 1.24.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format = Format { groups: "audit.k8s.io", kinds: "Policy", strict: NEVER };
const STAGES: [&str; 4] = ["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        let root = file.inspection.root(&file.document.root);
        // The kind may be left out.
        match subject.release.schema(root.get("apiVersion").text(), FORMAT.kinds).filter(|_| !root.get("kind").is_set())
        {
            Some(schema) => FORMAT.decode_as(&root, schema, &file.document.duplicates, validate),
            None => FORMAT.decode(file, validate),
        }
    });
}

fn validate(root: &Field<'_>) {
    let rules = root.get("rules").required().items();
    for holder in rules.iter().chain([root]) {
        holder.get("omitStages").items().iter().for_each(|stage| stage.required().one_of(&STAGES));
    }
    for rule in &rules {
        rule.get("level").required().one_of(&["None", "Metadata", "Request", "RequestResponse"]);
        let urls = rule.get("nonResourceURLs");
        let is_pattern =
            |url: &str| url == "*" || (url.starts_with('/') && !url.strip_suffix('*').unwrap_or(url).contains('*'));
        urls.items()
            .iter()
            .for_each(|url| url.required().form(is_pattern, "a path that starts with /, with `*` only at its end"));
        if rule.get("resources").is_filled() || rule.get("namespaces").is_filled() {
            urls.forbidden("in a rule that has `resources` or `namespaces`");
        }
        for group in rule.get("resources").items() {
            let is_group = |name: &str| is_dns_subdomain(name) || name == "*" && group.is_at(since(36));
            group.get("group").form(is_group, "an API group with no version, \"\", or from 1.36 \"*\"");
            if group.get("resourceNames").is_filled() {
                group.get("resources").required();
            }
        }
    }
}
