//! What can be done about a finding. Each action is the whole text as it would then be.

use kubewright_config::rule;
use kubewright_finding::{Edit, Finding, nearest};
use kubewright_yaml::edit;

use crate::outline::{Outline, Role};
use crate::version;

pub(crate) struct Action {
    pub(crate) title: String,
    pub(crate) text: String,
    /// It is the repair that `check --fix` makes.
    pub(crate) is_safe: bool,
}

/// The safe repair or else a likely spelling, and then the comment that silences the finding.
pub(crate) fn for_finding(finding: &Finding, outline: &Outline<'_>) -> Vec<Action> {
    let source = finding.span.source();
    let action = |title, edits: &[Edit], is_safe| Action { title, text: edit::apply(source.text(), edits), is_safe };
    let mend = match finding.fix.as_slice() {
        [] => respelling(finding).map(|edit| action(format!("Change to `{}`", edit.replacement), &[edit], false)),
        edits => {
            let way_out = finding.help.as_deref().unwrap_or(finding.rule).replace(" (`--fix` does)", "");
            Some(action(format!("Repair: {way_out}"), edits, true))
        }
    };
    let silence =
        silencer(finding, outline).map(|edit| action(format!("Ignore {} here", finding.rule), &[edit], false));
    mend.into_iter().chain(silence).collect()
}

/// The help's guess at a name. `--fix` never makes one, but someone who is looking at it may.
fn respelling(finding: &Finding) -> Option<Edit> {
    let (meant, _) = finding.help.as_deref()?.strip_prefix("did you mean `")?.split_once('`')?;
    let whole = finding.span.text();
    let written = whole.trim_matches(['"', '\'']).trim_start_matches('-');
    let start = finding.span.range().start + whole.find(written)?;
    nearest(written, [meant]).filter(|_| !written.contains([' ', ',', '=', '\n']))?;
    Some(Edit { span: finding.span.source().span(start..start + written.len()), replacement: meant.to_owned() })
}

/// A comment on the line above. There is no room for one in JSON, or in the middle of a scalar.
fn silencer(finding: &Finding, outline: &Outline<'_>) -> Option<Edit> {
    let source = finding.span.source();
    let line = source.line_range(finding.span.line());
    let mut on_line = outline.parts().skip_while(|part| part.range().start < line.start);
    let first = on_line.find(|part| part.role() != Role::Document).filter(|part| part.range().start < line.end)?;
    let document = first.outwards().find(|part| part.role() == Role::Document)?;
    let is_yaml = document.parent().is_none() || version::header(document, None).is_some();
    let starts_entry = matches!(first.role(), Role::Key | Role::Item) && !first.is_in_brackets();
    if !is_yaml || !starts_entry || finding.rule == rule::YAML_SYNTAX {
        return None;
    }
    let text = source.text().get(line.clone())?;
    let replacement = format!("{}# kubewright: ignore {}\n", text.strip_suffix(text.trim_start())?, finding.rule);
    Some(Edit { span: source.span(line.start..line.start), replacement })
}
