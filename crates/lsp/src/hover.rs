//! What there is to say about the word at a position.

use std::ops::Range;

use kubewright_catalog::{Absence, Catalog, Component, Minor, Release};
use kubewright_finding::Finding;

use crate::cursor::Cursor;
use crate::outline::Outline;
use crate::vocabulary::Term;

/// Markdown, and the text that it is about. It never quotes the file, which may hold secrets.
pub(crate) struct Hover {
    pub(crate) range: Range<usize>,
    pub(crate) markdown: String,
}

/// Describes the word, and explains the rule of each finding on it.
pub(crate) fn hover(text: &str, offset: usize, findings: &[Finding], of_project: Option<Minor>) -> Option<Hover> {
    let mut here: Vec<_> = findings.iter().filter(|finding| finding.span.range().contains(&offset)).collect();
    here.sort_by_key(|finding| finding.rule);
    here.dedup_by_key(|finding| finding.rule);
    let pages = here.into_iter().filter_map(|finding| {
        let rule = kubewright_check::rule(finding.rule)?;
        let markdown = format!("**{}**: {}\n\n{}", rule.name, rule.summary, rule.explanation);
        Some(Hover { range: finding.span.range(), markdown })
    });
    let join =
        |all: Hover, next: Hover| Hover { markdown: format!("{}\n\n---\n\n{}", all.markdown, next.markdown), ..all };
    describe_word(text, offset, of_project).into_iter().chain(pages).reduce(join)
}

fn describe_word(text: &str, offset: usize, of_project: Option<Minor>) -> Option<Hover> {
    let outline = Outline::new(text);
    let cursor = Cursor::at(&outline, offset, of_project)?;
    let range = cursor.candidates(cursor.release)?.word;
    let word = text.get(range.clone())?;
    let term_at = |release| cursor.candidates(release)?.terms.into_iter().find(|term| term.name == word);
    let component = cursor.component();
    let absence = |release| {
        let find = |other| term_at(other).map(|term: Term| term.is_guessed);
        find(release).is_none().then(|| Absence::of(release, component, find))
    };
    let history = ends_of_catalogue(cursor.release, component).filter_map(absence);
    let mut history: Vec<_> = history.filter_map(|absence| dated(&absence)).collect();
    history.dedup();
    let paragraphs = match term_at(cursor.release) {
        Some(term) if term.detail.is_empty() && term.description.is_empty() => return None,
        Some(term) => [format!("**{}**", term.name), term.detail, term.description, history.join(" ")],
        None if history.is_empty() => return None,
        None => [format!("**{word}**"), "not in this release".to_owned(), String::new(), history.join(" ")],
    };
    let markdown = Vec::from_iter(paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty())).join("\n\n");
    Some(Hover { range, markdown })
}

fn ends_of_catalogue(release: Release, component: Component) -> impl Iterator<Item = Release> {
    let mut releases = Catalog::current().releases();
    let with_etcd = |line: &u16| release.with_etcd(&format!("3.{line}"));
    let ends = match component {
        Component::Etcd => [Catalog::ETCD_LINES.start(), Catalog::ETCD_LINES.end()].map(with_etcd),
        _ => [releases.next(), releases.next_back()],
    };
    ends.into_iter().flatten()
}

fn dated(absence: &Absence) -> Option<String> {
    match absence {
        Absence::Added { when } => Some(format!("Added {when}.")),
        Absence::Removed { when, .. } => Some(format!("Removed {when}.")),
        Absence::Unknown { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hover over the first `word` in a ClusterConfiguration.
    fn over(word: &str, version: &str, rest: &str) -> String {
        let header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration";
        let text = format!("{header}\nkubernetesVersion: {version}\n{rest}\n");
        let offset = text.find(word).unwrap() + 1;
        let Some(hover) = hover(&text, offset, &[], None) else { return String::new() };
        assert_eq!(&text[hover.range], word);
        hover.markdown.replace("\n\n", " / ")
    }

    #[test]
    fn a_field_has_its_type_purpose_and_default() {
        let said = over("dnsDomain", "v1.34.3", "networking:\n  dnsDomain: a");
        assert!(said.starts_with("**dnsDomain** / a string / ") && said.ends_with("is `cluster.local`."), "{said}");
        assert!(over("ClusterConfiguration", "v1.34.3", "").contains("control plane"));
    }

    #[test]
    fn a_flag_is_dated() {
        let flag = |version| over("cloud-provider", version, "apiServer:\n  extraArgs:\n  - name: cloud-provider");
        assert!(
            flag("v1.32.0").contains("flag of kube-apiserver 1.32") && flag("v1.32.0").ends_with("Removed in 1.33.")
        );
        assert_eq!(flag("v1.34.3"), "**cloud-provider** / not in this release / Removed in 1.33.");
        let etcd = over("enable-v2", "v1.34.3", "etcd: {local: {imageTag: 3.5.16-0, extraArgs: [{name: enable-v2}]}}");
        assert!(etcd.contains("flag of etcd 3.5: true or false") && etcd.ends_with("Removed in etcd 3.6."), "{etcd}");
    }

    #[test]
    fn a_member_of_a_list_is_described_at_the_files_release() {
        let gates = "apiServer:\n  extraArgs:\n  - name: feature-gates\n    value: A=true,SidecarContainers=true";
        assert!(over("SidecarContainers", "v1.32.0", gates).contains("1.32: beta, on by default"));
        assert!(over("SidecarContainers", "v1.33.0", gates).contains("1.33: stable, locked on"));
        let plugins = "apiServer:\n  extraArgs:\n  - {value: 'NodeRestriction,A', name: enable-admission-plugins}";
        assert!(over("NodeRestriction", "v1.34.3", plugins).contains("off by default / Lets a kubelet"));
    }

    #[test]
    fn what_the_user_chose_is_not_repeated() {
        assert_eq!(over("hunter2", "v1.34.3", "clusterName: hunter2"), "");
        assert_eq!(over("hunter2", "v1.34.3", "hunter2: a"), "");
    }
}
