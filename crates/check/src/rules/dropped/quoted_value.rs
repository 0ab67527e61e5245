use kubewright_config::Kind;
use kubewright_finding::{Finding, Severity, Span};
use kubewright_yaml::{Node, edit};

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "quoted-value",
    summary: "Quotes that were meant for a shell are part of a value",
    explanation: "\
No shell stands between a config and its component, so the inner quotes of `'\"30\"'`, or of `--name=\"value\"` in a \
patch, arrive as part of the value. If the component refuses the value for that, the error is that of the rule for the \
setting, with this repair. Else it runs with the quotes in its name, prefix or address.

Take the inner quotes off; `--fix` does. They are sound in the kubelet's flags, which systemd unquotes, and around \
single entries of Kubernetes' own lists. In a template with `$NAME` or `$(...)`, the shell may take them off, so \
there this is a note.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Flags are judged as their component reads them, and the rest is prose or a program's own.
const NOT_SETTINGS: [&str; 4] = ["extraArgs", "kubeletExtraArgs", "extraEnvs", "description"];

/// Each is compared with every other finding.
const MOST_REPORTED: usize = 200;

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let mut found = Vec::new();
    let sets = subject.flag_sets().iter().filter(|set| set.kind == Kind::Cluster);
    for flag in sets.flat_map(|set| &set.flags) {
        let as_read = flag.split().collect::<Vec<_>>().join(",");
        found.extend(unquoted(&as_read).map(|bare| finding(flag.name, &flag.value_span).fix(flag.set_value(&bare))));
    }
    let roots = || Kind::ALL.into_iter().filter_map(|kind| subject.documents.written(kind));
    roots().for_each(|root| in_fields(root, "", &mut found));

    if !found.is_empty() && subject.context.placeholders && roots().any(has_shell_syntax) {
        for finding in &mut found {
            crate::certainty::soften(finding, "unless the shell that fills in this template takes them off");
            (finding.severity, finding.help) = (Severity::Note, None);
        }
    }
    findings.extend(found.into_iter().take(MOST_REPORTED));
}

fn finding(setting: &str, place: &Span) -> Finding {
    Finding::warning(RULE.name, place.clone(), format!("the quotes are part of the value of {setting}"))
        .label("no shell takes them off")
        .help("take the inner quotes off (`--fix` does)")
}

fn in_fields(node: &Node, key: &str, found: &mut Vec<Finding>) {
    if let Some(bare) = node.as_str().and_then(unquoted) {
        found.push(finding(&format!("`{key}`"), &node.span).fix(edit::replace_scalar(node, &bare.into())));
    }
    node.items().iter().for_each(|item| in_fields(item, key, found));
    let settings = node.entries().iter().filter(|entry| !NOT_SETTINGS.contains(&entry.key.as_str()));
    settings.for_each(|entry| in_fields(&entry.value, &entry.key, found));
}

/// `text` without the quotes around its entries, around the values of its pairs, or around all of it, if it has any.
fn unquoted(text: &str) -> Option<String> {
    fn inside(text: &str) -> Option<&str> {
        ['"', '\'']
            .into_iter()
            .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|bare| !bare.contains(quote)))
    }
    let entry = |entry: &str| match (inside(entry.trim()), entry.split_once('=')) {
        (Some(bare), _) => bare.to_owned(),
        (None, Some((key, value))) => format!("{key}={}", inside(value).unwrap_or(value)),
        (None, None) => entry.to_owned(),
    };
    let bare = inside(text).map_or_else(|| text.split(',').map(entry).collect::<Vec<_>>().join(","), str::to_owned);
    (bare != text).then_some(bare)
}

/// `${NAME}` alone proves no shell: it is what `envsubst`, Terraform and clusterctl fill in.
fn has_shell_syntax(node: &Node) -> bool {
    let opens = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '(');
    node.as_str().is_some_and(|text| text.split('$').skip(1).any(opens))
        || node.items().iter().chain(node.entries().iter().map(|entry| &entry.value)).any(has_shell_syntax)
}

/// Makes one finding of a quoted value and of the errors that other rules find in it: the first of those, with the cause.
pub(crate) fn merge_with_effects(findings: &mut Vec<Finding>) {
    let causes: Vec<_> = findings.extract_if(.., |finding| finding.rule == RULE.name).collect();
    for cause in causes {
        let is_effect = |other: &mut Finding| {
            let is_inside =
                other.span.file() == cause.span.file() && cause.span.range().contains(&other.span.range().start);
            other.is_error() && is_inside
        };
        let effects: Vec<_> = findings.extract_if(.., is_effect).collect();
        findings.push(match effects.into_iter().next().filter(|_| cause.severity != Severity::Note) {
            Some(effect) => {
                let message = format!("{}: {}", effect.message, cause.message);
                Finding { message, help: cause.help, fix: cause.fix, ..effect }
            }
            None => cause,
        });
    }
}
