use kubewright_catalog::{Absence, Component, NameList};
use kubewright_finding::{Finding, Span, nearest};

use crate::rules::refusal::{Item, Process, mend_case, weigh};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "unknown-list-entry",
    summary: "An admission plugin, controller or cipher suite does not exist in the release",
    explanation: "\
The component exits on a name that it does not know, even in a list of things to switch off. Names are \
case-sensitive, a space after a comma becomes part of the next name, and cipher suites go by their IANA names, not \
OpenSSL's.

Remove or respell the entry. `--fix` mends case, takes out spaces, and deletes a removed name that was being \
switched off.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// Each flag that takes names, with its list and what one member is called.
const LISTS: [(&str, NameList, &str); 5] = [
    ("enable-admission-plugins", NameList::AdmissionPlugins, "admission plugin"),
    ("disable-admission-plugins", NameList::AdmissionPlugins, "admission plugin"),
    ("controllers", NameList::Controllers, "controller"),
    ("tls-cipher-suites", NameList::CipherSuites, "cipher suite"),
    ("cipher-suites", NameList::CipherSuites, "cipher suite"),
];

const SUCCESSORS: [(&str, &str); 4] = [
    ("PodSecurityPolicy", "PodSecurity, which is on by default, replaces it"),
    ("SecurityContextDeny", "PodSecurity, which is on by default, replaces it"),
    ("PersistentVolumeLabel", "a webhook such as kubewright-pv-labeler replaces it"),
    ("PodPreset", "a mutating webhook can do its job"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject) {
        for (flag, list, noun) in LISTS {
            let found = process.items(flag).into_iter().filter_map(|item| judge(process, item, list, noun));
            findings.extend(found.map(|finding| finding.label(process.exits())));
        }
    }
    let suites = subject.documents.kubelet.as_ref().and_then(|doc| doc.written.get("tlsCipherSuites"));
    for (suite, name) in suites.iter().flat_map(|list| list.items()).filter_map(|node| Some((node, node.as_str()?))) {
        let found = unknown(subject, Component::Kubelet, (NameList::CipherSuites, "cipher suite"), name, &suite.span);
        findings.extend(found.map(|(finding, _)| finding.label("kubelet exits at start")));
    }
}

fn judge(process: Process<'_>, item: Item<'_>, list: NameList, noun: &str) -> Option<Finding> {
    let word = item.text.trim();
    let name = word.strip_prefix('-').filter(|_| list == NameList::Controllers).unwrap_or(word);
    // etcd has a list of its own, taken from the Go that built it.
    let is_etcd_suite = process.component == Component::Etcd && name.starts_with("TLS_");
    if !(name.is_empty() || is_etcd_suite || (name == "*" && list == NameList::Controllers))
        && let Some((finding, was_removed)) =
            unknown(process.subject, process.component, (list, noun), name, &item.span())
    {
        let switches_off = name != word || item.flag.name.starts_with("disable-");
        return Some(finding.fix(item.remove().filter(|_| was_removed && switches_off)));
    }
    // The kubelet's spaces never reach it as part of the list.
    let is_untidy = word.is_empty() || (word != item.text && process.component != Component::Kubelet);
    is_untidy.then(|| {
        let message = format!("{} holds a space or an empty entry, which is read as part of a name", item.flag.name);
        Finding::error(RULE.name, item.span(), message).help("take it out (`--fix` does)").fix(item.tidy())
    })
}

/// The finding for a name that the release lacks, and whether an earlier one had it.
fn unknown(
    subject: &Subject<'_>,
    component: Component,
    (list, noun): (NameList, &str),
    name: &str,
    span: &Span,
) -> Option<(Finding, bool)> {
    let release = subject.release;
    if release.name(list, name).is_some() {
        return None;
    }
    let absence = Absence::of(release, Component::ApiServer, |other| other.name(list, name).map(|found| found.guessed));
    let finding =
        Finding::error(RULE.name, span.clone(), format!("{component} has no {noun} {name}{}", absence.clause()));
    let successor = SUCCESSORS.iter().find(|(old, _)| *old == name);
    let finding = match (&absence, nearest(name, release.names(list).map(|known| known.name)), successor) {
        (Absence::Removed { .. }, _, Some((_, successor))) => finding.help(format!("remove it; {successor}")),
        (Absence::Unknown { .. }, Some(near), _) => {
            finding.help(format!("did you mean `{near}`?")).fix(mend_case(span, name, [near]))
        }
        (Absence::Unknown { .. }, ..) if list == NameList::CipherSuites => {
            finding.help("use a name that Go knows, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
        }
        _ => finding.help("remove it"),
    };
    Some((weigh(&absence, release, finding), matches!(absence, Absence::Removed { .. })))
}
