use kubewright_config::net::is_dns_subdomain;
use kubewright_finding::{Finding, Severity};

use super::decode::Format;
use super::{cel, file};
use crate::rules::refusal::{ALWAYS, Field, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "authentication-config",
    summary: "The API server will refuse its authentication configuration",
    explanation: "\
The API server exits if the file named by `authentication-config` has an unknown key, an issuer that is not a \
distinct https URL with audiences, a claim mapping that is incomplete or has both a claim and an expression, or an \
`anonymous` section while the `anonymous-auth` flag is given too. Closing the anonymous paths that probes and token discovery use is a warning. \
In CEL expressions, syntax and variables are checked, and types are not.

Mend the field that the finding names.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format =
    Format { groups: "apiserver.config.k8s.io", kinds: "AuthenticationConfiguration", strict: ALWAYS };
const URL: &str = "an https URL with no user, query or fragment";

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| FORMAT.decode(file, validate));
}

fn validate(root: &Field<'_>) {
    let authenticators = root.get("jwt").items();
    for jwt in &authenticators {
        issuer(&jwt.get("issuer"));
        claims(jwt);
    }
    for url in ["issuer.url", "issuer.discoveryURL"] {
        Field::distinct(authenticators.iter().map(|jwt| jwt.get(url)));
    }
    if let Some(second) = authenticators.get(1).filter(|_| root.is_at(0..=29)) {
        second.refuse("is a second issuer, and this release takes one", "upgrade to 1.30");
    }
    let anonymous = root.get("anonymous");
    if !anonymous.is_set() || !root.is_at(since(31)) {
        return;
    }
    if root.gate_is_off("AnonymousAuthConfigurableEndpoints") {
        let help = "add AnonymousAuthConfigurableEndpoints=true to the API server's feature-gates";
        anonymous.refuse("needs a feature gate that is off", help);
    }
    if root.inspection.process.is_some_and(|process| process.get("anonymous-auth").is_some()) {
        anonymous.refuse("cannot be set while the anonymous-auth flag is given", "remove the flag");
    }
    if !anonymous.get("enabled").is(true) && !anonymous.get("enabled").is_unknown() {
        anonymous.get("conditions").forbidden("unless `enabled` is true");
    }
    open_paths(&anonymous);
}

/// The kubelet's probes and a joining node's first request carry no credentials.
fn open_paths(anonymous: &Field<'_>) {
    const NEEDED: [(&str, &str); 2] = [
        ("/livez /readyz", "the API server's probes get 401, and it is restarted again and again"),
        ("/api/v1/namespaces/kube-public/configmaps/cluster-info", "no node can join by token discovery"),
    ];
    let paths = Vec::from_iter(anonymous.get("conditions").items().iter().map(|condition| condition.get("path")));
    let is_open = |path: &str| {
        let is_listed = paths.is_empty() || paths.iter().any(|open| open.text() == path || open.is_unknown());
        is_listed && (anonymous.get("enabled").is(true) || anonymous.get("enabled").is_unknown())
    };
    if let Some((needed, effect)) = NEEDED.into_iter().find(|(needed, _)| !needed.split(' ').all(is_open)) {
        let needed = needed.replace(' ', " and ");
        anonymous.object_to(
            Severity::Warning,
            format!("closes {needed}, so {effect}"),
            format!("enable it, and list {needed} in `conditions`"),
        );
    }
}

fn issuer(issuer: &Field<'_>) {
    let (url, discovery) = (issuer.get("url"), issuer.get("discoveryURL"));
    url.required().form(forms::is_issuer_url, URL);
    discovery.form(forms::is_issuer_url, URL);
    discovery.form(|text| text.trim_end_matches('/') != url.text().trim_end_matches('/'), "another URL than `url`");
    let is_own = |process: crate::rules::refusal::Process<'_>| {
        process.each("service-account-issuer").any(|flag| flag.value == url.text())
    };
    if issuer.is_at(since(30)) && issuer.inspection.process.is_some_and(is_own) {
        url.refuse("is also a service-account-issuer", "the cluster's own tokens need no entry here");
    }
    let (audiences, policy) = (issuer.get("audiences").required().items(), issuer.get("audienceMatchPolicy"));
    policy.one_of(&["MatchAny"]);
    if audiences.len() > 1 && !policy.is_filled() {
        policy.refuse("is missing, and there are several audiences", "set it to MatchAny, which needs 1.30");
    }
    audiences.iter().for_each(|audience| _ = audience.required());
    Field::distinct(audiences);
    issuer.get("egressSelectorType").one_of(&["controlplane", "cluster"]);
    let authority = issuer.get("certificateAuthority");
    if authority.is_filled() && !authority.text().contains("-----BEGIN CERTIFICATE-----") {
        authority.refuse("holds no certificate", "put the PEM text itself here, not a path or base64");
    }
}

fn claims(jwt: &Field<'_>) {
    let mappings = jwt.get("claimMappings");
    let username = mappings.get("username");
    for mapping in [&username, &mappings.get("groups")] {
        let prefix = mapping.get("prefix");
        match (mapping.get("claim").is_filled(), mapping.get("expression").is_filled()) {
            (true, false) if !prefix.is_set() => prefix.refuse("is missing", "a claim needs one; write \"\" for none"),
            (false, true) if prefix.is_set() => prefix.refuse("cannot be set beside `expression`", "remove it"),
            _ => {}
        }
    }
    let rules = jwt.get("claimValidationRules").items();
    for either in rules.iter().chain([&username]) {
        if !either.get("claim").is_filled() && !either.get("expression").is_filled() {
            either.refuse("has neither `claim` nor `expression`", "give one of them");
        }
    }
    for either in rules.iter().chain([&username, &mappings.get("groups"), &mappings.get("uid")]) {
        if either.get("claim").is_filled() {
            either.get("expression").forbidden("beside `claim`");
            either.get("message").forbidden("beside `claim`");
        } else {
            cel::expression(&either.get("expression"), "claims");
            either.get("requiredValue").forbidden("without `claim`");
        }
    }
    let user_rules = jwt.get("userValidationRules").items();
    user_rules.iter().for_each(|rule| cel::expression(rule.get("expression").required(), "user"));
    for (list, key) in [(&rules, "claim"), (&rules, "expression"), (&user_rules, "expression")] {
        Field::distinct(list.iter().map(|rule| rule.get(key)));
    }
    let extras = mappings.get("extra").items();
    for extra in &extras {
        let is_key = |key: &str| {
            let is_reserved = |domain| forms::is_kubernetes_domain(domain) && jwt.is_at(since(32));
            let is_path = |path: &str| {
                let is_allowed =
                    |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "/-._~%!$&'()*+,;=:".contains(c);
                !path.is_empty() && path.chars().all(is_allowed)
            };
            key.split_once('/')
                .is_some_and(|(domain, path)| is_dns_subdomain(domain) && !is_reserved(domain) && is_path(path))
        };
        extra
            .get("key")
            .required()
            .form(is_key, "a lower-case path under a domain of your own, such as example.com/team");
        cel::expression(extra.get("valueExpression").required(), "claims");
    }
    Field::distinct(extras.iter().map(|extra| extra.get("key")));
    let expression = username.get("expression");
    let others =
        rules.iter().map(|rule| rule.get("expression")).chain(extras.iter().map(|extra| extra.get("valueExpression")));
    let verifies = |field: Field<'_>| field.is_unknown() || field.text().contains("email_verified");
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
    let uses_email = expression.text().split(|c| !is_word(c)).any(|word| word == "claims.email");
    if uses_email && jwt.is_at(since(30)) && !others.chain([expression.clone()]).any(verifies) {
        let help = "add a claim validation rule such as `claims.?email_verified.orValue(true) == true`";
        expression.refuse("uses claims.email, and no expression uses claims.email_verified", help);
    }
}
