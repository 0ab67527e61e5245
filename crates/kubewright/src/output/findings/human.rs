//! Findings with the lines that they point at.

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use kubewright_finding::{Finding, Severity, Span};

use super::redact;

/// A longer line, such as a whole file of JSON, is not shown.
const LONGEST_LINE: usize = 1000;

/// One finding, ending in a blank line. It is in colour: print it through `anstream`, which knows when to strip that.
pub fn human(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(redact::message(&finding.message)).id(finding.rule);
    let related =
        finding.related.iter().flat_map(|other| place(&other.span, AnnotationKind::Context, Some(&other.message)));
    let help = finding.help.as_deref().map(|help| Level::HELP.message(redact::message(help)));
    let group = Group::with_title(title)
        .elements(place(&finding.span, AnnotationKind::Primary, finding.label.as_deref()))
        .elements(related)
        .elements(help);
    format!("{}\n\n", Renderer::styled().render(&[group]))
}

/// The first line of `span`, or only its address where there is no line to show.
fn place(span: &Span, kind: AnnotationKind, label: Option<&str>) -> Vec<Element<'static>> {
    let (source, number) = (span.source(), span.line());
    let (path, label) = (redact::controls(span.file()), label.map(redact::message));
    if source.text().is_empty() || source.line_range(number).len() > LONGEST_LINE {
        let origin = Origin::path(path);
        let origin = if source.text().is_empty() { origin } else { origin.line(number).char_column(span.column()) };
        return std::iter::once(origin.into()).chain(label.map(|label| Level::NOTE.message(label).into())).collect();
    }
    let shown = redact::line(source, number);
    let offset = |characters| shown.char_indices().nth(characters).map_or(shown.len(), |(at, _)| at);
    let (start, width) = (span.column() - 1, span.text().chars().take(LONGEST_LINE).count());
    let annotation = kind.span(offset(start)..offset(start + width)).label(label);
    vec![Snippet::source(shown).path(path).line_start(number).annotation(annotation).into()]
}

#[cfg(test)]
mod tests {
    use kubewright_finding::Source;

    use super::*;

    #[test]
    fn the_line_is_shown_with_its_secret_hidden() {
        let source = Source::new("c.yaml", "a: 1\r\né: {token: hunter2}\r\n");
        let finding = Finding::error("some-rule", source.span(11..16), "cause").label("effect").help("way out");
        let wanted = "\
error[some-rule]: cause
 --> c.yaml:2:5
  |
2 | é: {token: ********
  |     ^^^^^ effect
  |
  = help: way out

";
        assert_eq!(anstream::adapter::strip_str(&human(&finding)).to_string(), wanted);
    }
}
