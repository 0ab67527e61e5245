use ipnet::IpNet;
use kubewright_config::Kind;
use kubewright_finding::Finding;

use crate::input::{items, text};
use crate::rules::refusal::forms;
use crate::{Evidence, OnNode, POD_SUBNET, Rule, SERVICE_SUBNET, Subject};

pub(super) const RULE: Rule = Rule {
    name: "kubeadm-setting",
    summary: "A value passes kubeadm's validation, and the command then fails on it or warns of it",
    explanation: "\
`kubeadm config validate` does not look at these. With a validity period or a token's `ttl` below zero, what is \
issued has already expired. An \
environment variable with no name makes its static Pod invalid. Certificates that outlive their CA, and site-local \
IPv6 ranges, are warnings.

Use the value that the finding gives.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const LEAF_PERIOD: &str = "certificateValidityPeriod";
const CA_PERIOD: &str = "caCertificateValidityPeriod";
const YEAR: f64 = 365.0 * 24.0 * 3600.0;
const ENVIRONMENTS: [&str; 4] =
    ["apiServer.extraEnvs", "controllerManager.extraEnvs", "scheduler.extraEnvs", "etcd.local.extraEnvs"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    findings.extend(expired(subject));
    findings.extend(outlives_authority(subject));
    findings.extend(variables(subject));
    findings.extend([POD_SUBNET, SERVICE_SUBNET].into_iter().filter_map(|field| site_local(subject, field)));
}

fn expired(subject: &Subject<'_>) -> Vec<Finding> {
    let periods = [LEAF_PERIOD, CA_PERIOD].map(|field| Some((field, subject.written(Kind::Cluster, field)?)));
    let tokens = subject.node(Kind::Init, "bootstrapTokens").map_or(&[][..], |list| list.items());
    let lifetimes = tokens.iter().map(|token| Some(("ttl", subject.known(token.get("ttl")?)?)));
    let negative = periods.into_iter().chain(lifetimes).flatten();
    negative
        .filter(|(_, period)| forms::seconds(period.text).is_some_and(|seconds| seconds < 0.0))
        .map(|(field, period)| {
            Finding::error(RULE.name, period.span(), format!("`{field}` is below zero"))
                .label("what is issued with it is never valid")
                .help("take off the minus sign")
        })
        .collect()
}

fn outlives_authority(subject: &Subject<'_>) -> Option<Finding> {
    let period = |field, default| match subject.node(Kind::Cluster, field) {
        Some(node) => forms::seconds(node.as_str()?).filter(|seconds| *seconds > 0.0),
        None => Some(default),
    };
    let written = subject.written(Kind::Cluster, LEAF_PERIOD).or(subject.written(Kind::Cluster, CA_PERIOD))?;
    let (leaf, authority) = (period(LEAF_PERIOD, YEAR)?, period(CA_PERIOD, 10.0 * YEAR)?);
    let days = |seconds: f64| (seconds / 86400.0).round();
    let message = format!("certificates last {} days, and a CA that kubeadm makes {}", days(leaf), days(authority));
    let finding = Finding::warning(RULE.name, written.span(), message).label("they stop working when the CA expires");
    (leaf > authority).then(|| finding.help(format!("raise `{CA_PERIOD}`, or lower `{LEAF_PERIOD}`")))
}

fn variables(subject: &Subject<'_>) -> Vec<Finding> {
    let Some(cluster) = subject.documents.cluster.as_ref() else { return Vec::new() };
    let fault = |variable: &kubewright_yaml::Node| {
        let problem = match variable.get("name") {
            Some(name) if name.as_str().is_none() => return None,
            _ if text(variable, "name").is_empty() => "has no name",
            _ if text(variable, "name").contains('=') => "has `=` in its name",
            _ if variable.get("valueFrom").is_some_and(|from| !from.is_null())
                && !text(variable, "value").is_empty() =>
            {
                "has both `value` and `valueFrom`"
            }
            _ => return None,
        };
        let place = variable.entries().first()?.key_span.clone();
        let finding = Finding::error(RULE.name, place, format!("this item of `extraEnvs` {problem}"));
        Some(finding.label("the kubelet will refuse the Pod").help("give it one `name` and one `value`"))
    };
    ENVIRONMENTS.iter().flat_map(|field| items(&cluster.written, field)).filter_map(fault).collect()
}

fn site_local(subject: &Subject<'_>, field: &str) -> Option<Finding> {
    let is_site_local =
        |subnet: &IpNet| matches!(subnet, IpNet::V6(range) if range.addr().segments()[0] >> 6 == 0xfec0 >> 6);
    let written = subject.written(Kind::Cluster, field)?;
    let subnet = subject.subnets(field).into_iter().find(is_site_local)?;
    let finding =
        Finding::warning(RULE.name, written.span(), format!("{subnet} is site-local, which RFC 3879 withdrew"));
    Some(finding.label("routers and programs may refuse such addresses").help("use a range under fd00::/8"))
}
