//! Finds the files that flags name, and turns their faults into findings in the user's own file.

use std::sync::Arc;

use kubewright_finding::{Finding, Source, Span};
use kubewright_render::{Need, PodView};
use kubewright_yaml::{Document, Node, Value};

use super::ignored_in_file;
use crate::Subject;
use crate::certainty::as_tried;
use crate::rules::refusal::{Fault, Inspection, Outcome, Process};

/// The shortest key that the API server takes is 22 characters of base64. A mistyped one is hidden too.
const SHORTEST_KEY: usize = 16;
const HOLDS_KEYS: &str = "EncryptionConfiguration";

/// A file that a static Pod reads.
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
            let Some(flag) = &need.span else { continue };
            let inspection = Inspection::new(subject, pod.component, Process::of(subject, pod.component));
            if let Some(document) = need.sight.host_path().and_then(|path| read(&inspection, path)) {
                validate(&File { inspection: &inspection, need, view: &pod.view, document: &document });
            }
            for fault in inspection.take_faults() {
                let is_catalogued = fault.is_catalogued;
                let found = subject.at_flag(flag, |place| finding(rule, need, &place, fault));
                findings.push(if is_catalogued { found } else { as_tried(subject, found) });
            }
        }
    }
}

impl File<'_> {
    /// Another file that this one names, as the container sees it.
    pub(super) fn read_beside(&self, path: &str) -> Option<Document> {
        let folder =
            if path.starts_with('/') { "/".to_owned() } else { kubewright_render::paths::parent(&self.need.path) };
        let sight = self.view.look(self.inspection.subject.disk(), &kubewright_render::paths::join(&folder, path));
        read(self.inspection, sight.host_path()?)
    }
}

/// The first document, which is all that a component reads. An empty file is an empty map.
fn read(inspection: &Inspection<'_>, path: &str) -> Option<Document> {
    let subject = inspection.subject;
    let (source, parsed) = subject.read(path).zip(subject.read_yaml(path))?;
    let stands_for_lines = |line: &str| subject.is_unknown(line) && line.trim_start().starts_with(['$', '{']);
    if source.text().lines().any(stands_for_lines) {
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
