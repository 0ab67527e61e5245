//! Finds the files that flags name, and turns their faults into findings in the user's own file.

use std::sync::Arc;

use kubewright_catalog::{Component, PathRole};
use kubewright_finding::{Finding, Severity, Source, Span};
use kubewright_render::{Need, PodView, Sight};
use kubewright_yaml::{Document, Node, Value};

use super::contents::{Holds, is_mismatch};
use super::ignored_in_file;
use crate::Subject;
use crate::certainty::as_tried;
use crate::rules::refusal::{Fault, Field, Inspection, Outcome, Process, TRIED};

/// The shortest key that the API server takes is 22 characters of base64. A mistyped one is hidden too.
const SHORTEST_KEY: usize = 16;
const HOLDS_KEYS: &str = "EncryptionConfiguration";

/// A file that a component reads.
pub(super) struct File<'a> {
    pub inspection: &'a Inspection<'a>,
    pub need: &'a Need,
    pub view: &'a PodView,
    pub document: &'a Document,
}

/// Shows `validate` each known file that holds `content`, and reports its faults under `rule`.
pub(super) fn inspect(
    subject: &Subject<'_>,
    findings: &mut Vec<Finding>,
    (rule, content): (&'static str, &str),
    validate: impl Fn(&File<'_>),
) {
    // Rendering the Pods is not worth it for a config that has no flags or patches of its own.
    if subject.flags().next().is_none() && !subject.has_patches() {
        return;
    }
    for pod in subject.static_pods() {
        for need in pod.needs.iter().filter(|need| need.content == Some(content)) {
            let inspection = Inspection::new(subject, pod.component, Process::of(subject, pod.component));
            findings.extend(judge(rule, &inspection, need, &pod.view, &validate));
        }
    }
}

/// Like [`inspect`], for the file that a kubelet's `flag` names.
pub(super) fn inspect_kubelets(
    subject: &Subject<'_>,
    findings: &mut Vec<Finding>,
    (rule, flag): (&'static str, &str),
    validate: impl Fn(&File<'_>),
) {
    for process in Process::all(subject).filter(|process| process.component == Component::Kubelet) {
        let Some(given) = process.filled(flag).filter(|given| given.value.starts_with('/')) else { continue };
        let need = Need {
            component: process.component,
            path: given.value.to_owned(),
            role: PathRole::InputFile,
            content: None,
            sight: Sight::Unmounted { path: given.value.to_owned() },
            flag: flag.to_owned(),
            span: Some(given.value_span.clone()),
            via: Vec::new(),
        };
        let inspection = Inspection::new(subject, process.component, Some(process));
        findings.extend(judge(rule, &inspection, &need, &PodView::default(), &validate));
    }
}

fn judge<'a>(
    rule: &'static str,
    inspection: &'a Inspection<'a>,
    need: &Need,
    view: &PodView,
    validate: &impl Fn(&File<'_>),
) -> Vec<Finding> {
    let (subject, Some(flag)) = (inspection.subject, &need.span) else { return Vec::new() };
    if let Some(document) = need.sight.host_path().and_then(|path| read(inspection, path)) {
        validate(&File { inspection, need, view, document: &document });
    }
    let place = |fault: Fault| {
        let is_catalogued = fault.is_catalogued;
        let found = subject.at_flag(flag, |place| finding(rule, need, &place, fault));
        if is_catalogued { found } else { as_tried(subject, found) }
    };
    inspection.take_faults().into_iter().map(place).collect()
}

impl File<'_> {
    /// Another file that this one names, as the container sees it.
    pub(super) fn read_beside(&self, path: &str) -> Option<Document> {
        read(self.inspection, &self.beside(path)?)
    }

    /// Refuses a field that names a file which does not hold what it should.
    pub(super) fn require_content(&self, field: &Field<'_>, holds: Holds) {
        if let Some(problem) = self.content_fault(field, holds) {
            field.refuse(problem, "name the right file");
        }
    }

    /// Reports fields that name a certificate and a key which are no pair. Kubernetes' own clients start with such
    /// files, and fail when they connect.
    pub(super) fn require_pair(&self, certificate: &Field<'_>, key: &Field<'_>, outcome: Outcome) {
        const HELP: &str = "name the two files of one pair";
        let of_certificate = self.content_fault(certificate, Holds::Certificates).map(|fault| (certificate, fault));
        let is_other = || self.text_of(certificate).zip(self.text_of(key)).is_some_and(|(a, b)| is_mismatch(&a, &b));
        let of_key = || {
            let mismatch = || is_other().then(|| format!("is not the key of {}", certificate.text()));
            self.content_fault(key, Holds::PrivateKey).or_else(mismatch)
        };
        match of_certificate.or_else(|| Some((key, of_key()?))) {
            Some((field, problem)) if outcome == Outcome::Exits => field.refuse(problem, HELP),
            Some((field, problem)) => field.object_to(Severity::Error, problem, HELP),
            None => {}
        }
    }

    fn content_fault(&self, field: &Field<'_>, holds: Holds) -> Option<String> {
        Some(format!("names {}, which {}", field.text(), holds.fault(&self.text_of(field)?)?))
    }

    fn text_of(&self, field: &Field<'_>) -> Option<String> {
        let subject = self.inspection.subject;
        let path = Some(field.text()).filter(|path| !path.is_empty() && field.is_at(TRIED))?;
        Some(subject.read(&self.beside(path)?)?.text().to_owned()).filter(|text| !subject.is_unknown(text))
    }

    /// The node's name for a path that this file names.
    fn beside(&self, path: &str) -> Option<String> {
        let folder =
            if path.starts_with('/') { "/".to_owned() } else { kubewright_render::paths::parent(&self.need.path) };
        let sight = self.view.look(self.inspection.subject.disk(), &kubewright_render::paths::join(&folder, path));
        sight.host_path().map(str::to_owned)
    }
}

/// The first document, which is all that a component reads. An empty file is an empty map.
fn read(inspection: &Inspection<'_>, path: &str) -> Option<Document> {
    let subject = inspection.subject;
    let (source, parsed) = subject.read(path).zip(subject.read_yaml(path))?;
    let is_json = |line: &str| line.starts_with("{\"") || line.starts_with("{ \"");
    let stands_for_lines = |line: &str| line.starts_with(['$', '{']) && !is_json(line) && subject.is_unknown(line);
    if source.text().lines().map(str::trim_start).any(stands_for_lines) {
        return None;
    }
    let document = parsed.documents.into_iter().next();
    let comes_first = |span: &Span| document.as_ref().is_none_or(|first| span.line() <= first.root.span.line());
    if let Some(error) = parsed.errors.first().filter(|error| comes_first(&error.span)) {
        if !subject.is_unknown(source.text()) {
            inspection.add(Fault::refused(
                &error.span,
                format!("this is not valid YAML: {}", error.message),
                "mend it",
            ));
        }
        return None;
    }
    let empty =
        || Document { root: Node { value: Value::Map(Vec::new()), span: source.span(0..0) }, duplicates: Vec::new() };
    Some(document.unwrap_or_else(empty))
}

fn finding(rule: &'static str, need: &Need, flag: &Span, mut fault: Fault) -> Finding {
    let is_inline = Arc::ptr_eq(fault.span.source(), flag.source());
    let file = if is_inline { need.sight.host_path().unwrap_or(&need.path) } else { fault.span.file() }.to_owned();
    if need.content == Some(HOLDS_KEYS) {
        let source = fault.span.source();
        fault.span = Source::new(source.name(), without_keys(source.text())).span(fault.span.range());
        fault.problem = without_keys(&fault.problem);
    }
    let rule = if fault.outcome == Outcome::Ignores { ignored_in_file::RULE.name } else { rule };
    let message = format!("in {file}, which {} leads to, {}", need.flag, fault.problem);
    let finding = match is_inline {
        true => {
            Finding::new(rule, fault.severity, fault.span, message).related(flag.clone(), "the flag").fix(fault.fix)
        }
        false => Finding::new(rule, fault.severity, flag.clone(), message).related(fault.span, "here"),
    };
    finding.label(fault.outcome.label(need.component)).help(fault.help)
}

/// Hides whatever could be a key, under any name, and keeps every other byte in its place.
fn without_keys(text: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    let hide = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_base64(c));
        match word.len() >= SHORTEST_KEY && word != HOLDS_KEYS && !word.starts_with("///") {
            true => piece.replacen(word, &"*".repeat(word.len()), 1),
            false => piece.to_owned(),
        }
    };
    text.split_inclusive(|c| !is_base64(c)).map(hide).collect()
}

#[cfg(test)]
mod tests {
    use super::without_keys;

    #[test]
    fn a_key_is_hidden_under_any_name() {
        let text = "kind: EncryptionConfiguration\n- secrt: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3 # é\n";
        assert_eq!(without_keys(text), text.replace("MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3", &"*".repeat(32)));
    }
}
