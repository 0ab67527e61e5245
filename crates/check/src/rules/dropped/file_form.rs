use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Edit, Encoding, Finding, Source, Span};

use crate::{Evidence, OnNode, Rule};

pub(crate) const RULE: Rule = Rule {
    name: "file-form",
    summary: "The file is sound YAML, but kubeadm refuses or cuts short the form that it is saved in",
    explanation: "\
kubeadm cuts a file at each line that starts with `---`, and wants `apiVersion` and `kind` in every piece. So it \
refuses a comment or a blank line alone between two separators, before the first or after the last. It reads only \
the first document of a piece, and so drops what follows `...`. It needs UTF-8; a byte order mark and CRLF do no \
harm.

`--fix` mends the separators. It never changes a file's encoding. kubewright's own commands read all of these forms.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: None,
};

const REFUSED: &str = "kubeadm refuses the file";

/// The text between two separators, as Kubernetes cuts it.
#[derive(Default)]
struct Piece {
    /// The separator that ended the piece before.
    after: Option<Range<usize>>,
    has_lines: bool,
    has_content: bool,
    /// A `...` that ended its document.
    end_marker: Option<Range<usize>>,
}

/// The faults of form for which stock kubeadm refuses a file. One that it only cuts short is not among them.
pub fn refused_forms(source: &Arc<Source>) -> Vec<Finding> {
    let mut findings = Vec::new();
    check(source, &mut findings);
    findings.retain(|finding| finding.label.as_ref().is_some_and(|label| label.starts_with(REFUSED)));
    findings
}

pub(crate) fn check(source: &Arc<Source>, findings: &mut Vec<Finding>) {
    findings.extend(encoding(source));
    let (mut piece, mut offset) = (Piece::default(), 0);
    for line in source.text().split_inclusive('\n') {
        let range = offset..offset + line.len();
        offset = range.end;
        let code = line.split('#').next().unwrap_or_default().trim();
        if line.starts_with("---") {
            findings.extend((code != "---").then(|| crowded(source.span(range.clone()))));
            if piece.has_lines {
                findings.extend((!piece.has_content).then(|| empty(source.span(range.clone()), "before")));
                piece = Piece { after: Some(range), has_content: code != "---", ..Piece::default() };
                continue;
            }
        } else if line.starts_with("%YAML") || line.starts_with("%TAG") {
            findings.push(directive(source.span(range)));
            piece.has_content = true;
        } else if line.starts_with("...") && code == "..." {
            piece.end_marker = Some(range.start..range.start + 3);
        } else if !code.is_empty() {
            findings.extend(piece.end_marker.take().map(|marker| cut_short(source.span(marker))));
            piece.has_content = true;
        }
        piece.has_lines = true;
    }
    findings.extend(
        piece.after.filter(|_| piece.has_lines && !piece.has_content).map(|last| empty(source.span(last), "after")),
    );
}

fn encoding(source: &Arc<Source>) -> Option<Finding> {
    let text = source.text();
    let (at, message) = match source.encoding() {
        // Only in this form does cutting at line ends leave the text whole.
        Encoding::Utf16 { big_endian: true } if !text.contains("\n---") && !text.contains('\r') => {
            return None;
        }
        Encoding::Utf16 { .. } => (0, "the file is saved as UTF-16"),
        Encoding::Damaged => (text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default(), "this byte is not UTF-8"),
        _ => (text.find("\r---")?, "the lines end in a bare carriage return"),
    };
    let finding = Finding::error(RULE.name, source.span(at..at + 1), message);
    Some(
        finding
            .label(format!("{REFUSED}, or reads only its first document"))
            .help("save it as UTF-8 with LF or CRLF line ends"),
    )
}

fn empty(separator: Span, side: &str) -> Finding {
    let comment = separator.text().find('#').and_then(|at| separator.text().get(at..)).unwrap_or_default();
    let repair = Edit { span: separator.clone(), replacement: comment.to_owned() };
    Finding::error(RULE.name, separator, format!("the document {side} this `---` is empty or holds only comments"))
        .label(REFUSED)
        .help("delete the `---` (`--fix` does)")
        .fix([repair])
}

fn crowded(separator: Span) -> Finding {
    Finding::error(RULE.name, separator, "this line starts with `---` but holds more")
        .label(REFUSED)
        .help("a separator is exactly three dashes, alone on its line")
}

fn directive(line: Span) -> Finding {
    let repair = line.text().starts_with("%YAML").then(|| Edit { span: line.clone(), replacement: String::new() });
    Finding::error(RULE.name, line, "kubeadm does not take YAML directives")
        .label(REFUSED)
        .help("delete the line")
        .fix(repair)
}

fn cut_short(marker: Span) -> Finding {
    let repair = Edit { span: marker.clone(), replacement: "---".to_owned() };
    Finding::error(RULE.name, marker, "a document follows this `...` with no `---` before it")
        .label("kubeadm drops that document without a word")
        .help("write `---` here (`--fix` does)")
        .fix([repair])
}
