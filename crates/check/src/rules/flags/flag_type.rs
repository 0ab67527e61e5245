use kubewright_catalog::{Component, Flag, FlagType};
use kubewright_config::net::parse_ip;
use kubewright_config::shape::is_quantity;
use kubewright_finding::Finding;

use crate::certainty::{as_tried, soften};
use crate::rules::refusal::{Process, forms};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-type",
    summary: "A flag's value cannot be parsed as the flag's type",
    explanation: "\
Every value is a string to kubeadm, but the component parses it and exits if it cannot. Booleans are `true` and \
`false`, not `yes` or empty. Durations need a unit, and `h` is the largest: `30d` must be `720h`. Numbers take no \
unit.

Write the value in the form that the finding gives. `--fix` turns days into hours, and `yes`, `no`, `on` and `off` \
into booleans.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Flags with a syntax of their own: names parted by spaces, the test of one comma-separated entry, and the form.
type Syntax = (&'static str, fn(&str) -> bool, &'static str);

/// Those of them that take one value, which may hold commas.
const WHOLE: [&str; 9] = [
    "apiserver-count",
    "default-watch-cache-size",
    "kubelet-port",
    "kubelet-read-only-port",
    "log-json-info-buffer-size",
    "log-text-info-buffer-size",
    "oidc-required-claim",
    "seccomp-default",
    "service-node-port-range",
];

const SYNTAXES: &[Syntax] = &[
    (
        "oidc-required-claim kube-reserved system-reserved qos-reserved eviction-soft-grace-period \
         eviction-minimum-reclaim cpu-manager-policy-options topology-manager-policy-options",
        |entry| entry.contains('='),
        "pairs such as key=value,key=value",
    ),
    ("eviction-hard eviction-soft", |entry| entry.contains('<'), "pairs such as memory.available<100Mi"),
    ("register-with-taints", is_taint, "taints such as key=value:NoSchedule"),
    ("service-node-port-range", |entry| forms::port_range(entry).is_some(), "a range such as 30000-32767"),
    ("seccomp-default", |entry| forms::boolean(entry).is_some(), "true or false"),
    ("vmodule", is_module_level, "entries such as server*=4"),
    ("manifest-url-header", |entry| entry.contains(':'), "pairs such as name:value"),
    ("log-json-info-buffer-size log-text-info-buffer-size", is_quantity, "a quantity such as 1Mi"),
    ("apiserver-count default-watch-cache-size", |entry| forms::integer(entry).is_some(), "a whole number"),
    ("kubelet-port kubelet-read-only-port", |entry| forms::integer(entry).is_some_and(|port| port >= 0), "a port"),
    ("v", |entry| entry.parse::<u32>().is_ok() || entry.starts_with('-'), "a number such as 2"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject) {
        for (given, flag) in process.known().filter(|(given, _)| !process.is_unknown(given.value)) {
            let by_type = wanted_by_type(flag.value_type, given.value);
            let Some(wanted) = by_type.or_else(|| wanted_by_syntax(process, flag, given.value)) else { continue };
            let shown = if given.value.is_empty() { "empty".to_owned() } else { format!("`{}`", given.value) };
            let mended = mended(flag.value_type, given.value);
            let help = mended
                .as_ref()
                .map_or_else(|| format!("write {wanted}"), |to| format!("write \"{to}\" (`--fix` does)"));
            let message = format!("{} cannot be {shown}: it takes {wanted}", given.name);
            let mut finding = Finding::error(RULE.name, given.value_span.clone(), message)
                .label(process.exits())
                .help(help)
                .fix(mended.and_then(|value| given.set_value(&value)));
            if by_type.is_none() {
                finding = as_tried(subject, finding);
            } else if flag.guessed && process.release.minor() == process.release.answered_from() {
                soften(&mut finding, &format!("{} was not measured", process.title()));
            }
            findings.push(finding);
        }
    }
}

/// What the type takes, if `value` is not that.
fn wanted_by_type(value_type: FlagType, value: &str) -> Option<&'static str> {
    let number = forms::integer(value);
    let (fits, wanted) = match value_type {
        FlagType::Bool => (forms::boolean(value).is_some(), "true or false"),
        FlagType::Int { bits } if number.is_some_and(|n| !matches!(n >> (bits.clamp(1, 64) - 1), 0 | -1)) => {
            (false, "a smaller number")
        }
        FlagType::Int { .. } => (number.is_some(), "a whole number with no unit"),
        FlagType::Uint { bits } => {
            (number.is_some_and(|n| n >> bits.min(64) == 0), "a whole number with no unit or sign")
        }
        FlagType::Float => (value.parse::<f64>().is_ok() || value.starts_with("0x"), "a number"),
        FlagType::Duration => (forms::seconds(value).is_some(), "a duration in h, m, s or ms, such as 1h30m"),
        FlagType::Ip => (value.is_empty() || parse_ip(value.trim()).is_some(), "an IP address with no port"),
        FlagType::String | FlagType::List | FlagType::Map | FlagType::Other => return None,
    };
    (!fits).then_some(wanted)
}

fn wanted_by_syntax(process: Process<'_>, flag: Flag, value: &str) -> Option<&'static str> {
    if flag.name == "tls-sni-cert-key" {
        let (files, names) = value.split_once(':').unwrap_or((value, "any"));
        return (files.split(',').count() != 2 || names.trim().is_empty()).then_some("CERT,KEY or CERT,KEY:NAME,NAME");
    }
    if flag.name == "reserved-memory" {
        let is_limit = |limit: &str| limit.split_once('=').is_some_and(|(_, amount)| is_quantity(amount));
        let is_node = |node: &str| {
            node.split_once(':')
                .is_some_and(|(id, limits)| id.parse::<u32>().is_ok() && limits.split(',').all(is_limit))
        };
        return (!value.is_empty() && !value.split(';').all(is_node))
            .then_some("entries such as 0:memory=1Gi;1:memory=1Gi");
    }
    let (_, is_valid, wanted) = SYNTAXES.iter().find(|(names, ..)| names.split(' ').any(|name| name == flag.name))?;
    let may_be_empty = ["oidc-required-claim", "service-node-port-range"].contains(&flag.name);
    let is_wrong = match WHOLE.contains(&flag.name) {
        true => !(is_valid(value) || (may_be_empty && value.is_empty())),
        false => value.split(',').any(|entry| !entry.is_empty() && !is_valid(entry)),
    };
    (is_wrong && process.component != Component::Etcd).then_some(wanted)
}

fn is_module_level(entry: &str) -> bool {
    entry.split_once('=').is_some_and(|(pattern, level)| !pattern.is_empty() && level.parse::<u32>().is_ok())
}

fn is_taint(entry: &str) -> bool {
    let Some((pair, effect)) = entry.split_once(':') else { return forms::is_label_key(entry) };
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    forms::TAINT_EFFECTS.contains(&effect) && forms::is_label_key(key) && forms::is_label_value(value)
}

/// The value that was plainly meant.
fn mended(value_type: FlagType, value: &str) -> Option<String> {
    match (value_type, value.to_lowercase().as_str()) {
        (FlagType::Bool, "yes" | "on") => Some("true".into()),
        (FlagType::Bool, "no" | "off") => Some("false".into()),
        (FlagType::Duration, text) => {
            Some(format!("{}h", u32::from(text.strip_suffix('d')?.parse::<u16>().ok()?) * 24))
        }
        _ => None,
    }
}
