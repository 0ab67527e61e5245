//! The few of the protocol's types that come in, and the JSON of those that go out.

use kubewright_finding::{Finding, Severity};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::completion::Offer;
use crate::vocabulary::Category;

pub(super) const QUICK_FIX: &str = "quickfix";
pub(super) const FIX_ALL: &str = "source.fixAll.kubewright";

/// Lines count from 0, and characters in UTF-16 code units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) line: usize,
    pub(super) character: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Range {
    pub(super) start: Position,
    pub(super) end: Position,
}

/// The parameters of a `textDocument/` message: the document, and `T`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About<T> {
    pub(super) text_document: TextDocument,
    #[serde(flatten)]
    pub(super) rest: T,
}

#[derive(Deserialize)]
pub(super) struct TextDocument {
    pub(super) uri: String,
    pub(super) version: Option<i64>,
    pub(super) text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Changes {
    #[serde(default)]
    pub(super) content_changes: Vec<Change>,
}

#[derive(Deserialize)]
pub(super) struct Change {
    /// Without it, `text` is the whole document.
    pub(super) range: Option<Range>,
    pub(super) text: String,
}

#[derive(Deserialize)]
pub(super) struct At {
    pub(super) position: Position,
}

#[derive(Deserialize)]
pub(super) struct Selection {
    pub(super) range: Range,
    #[serde(default)]
    pub(super) context: ActionContext,
}

#[derive(Default, Deserialize)]
pub(super) struct ActionContext {
    only: Option<Vec<String>>,
}

impl ActionContext {
    /// Kinds nest by their dots: `source.fixAll` asks for `source.fixAll.kubewright` too.
    pub(super) fn wants(&self, kind: &str) -> bool {
        let covers = |asked: &String| asked == kind || kind.starts_with(&format!("{asked}."));
        self.only.as_ref().is_none_or(|only| only.iter().any(covers))
    }
}

/// What the editor can do.
#[derive(Clone, Copy, Default)]
pub(super) struct Client {
    /// It refuses an edit that was made for an older text.
    pub(super) has_versioned_edits: bool,
    pub(super) has_snippets: bool,
    pub(super) watches_files: bool,
}

impl Client {
    pub(super) fn of(initialize: &Json) -> Self {
        let can = |pointer: &str| initialize["capabilities"].pointer(pointer) == Some(&Json::Bool(true));
        Self {
            has_versioned_edits: can("/workspace/workspaceEdit/documentChanges"),
            has_snippets: can("/textDocument/completion/completionItem/snippetSupport"),
            watches_files: can("/workspace/didChangeWatchedFiles/dynamicRegistration"),
        }
    }
}

pub(super) fn initialize_result() -> Json {
    json!({
        "serverInfo": {"name": "kubewright", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            // Each change carries the whole text, so one that is lost does no lasting harm.
            "textDocumentSync": {"openClose": true, "change": 1, "save": true},
            "completionProvider": {"triggerCharacters": [",", "="]},
            "hoverProvider": true,
            "codeActionProvider": {"codeActionKinds": [QUICK_FIX, FIX_ALL]},
        },
    })
}

/// A diagnostic. `shown` hides the secrets in a message.
pub(super) fn diagnostic(finding: &Finding, range: Range, shown: impl Fn(&str) -> String) -> Json {
    let effect = finding.label.iter().map(|label| format!(": {}", shown(label)));
    let help = finding.help.iter().map(|help| format!("\nhelp: {}", shown(help)));
    let message: String = std::iter::once(shown(&finding.message)).chain(effect).chain(help).collect();
    let severity = match finding.severity {
        Severity::Error => 1,
        Severity::Warning => 2,
        Severity::Note => 3,
    };
    json!({"range": range, "severity": severity, "source": "kubewright", "code": finding.rule, "message": message})
}

pub(super) fn completion_item(offer: &Offer, range: Range, client: Client) -> Json {
    let Offer { term, text } = offer;
    let kind = match term.category {
        Category::Field | Category::Section => 5,
        Category::Flag => 10,
        Category::Gate | Category::Choice => 20,
    };
    // Neovim cuts plain text at its first space, but not a snippet. No name holds a character that snippets escape.
    let is_snippet = client.has_snippets && text.trim_end().contains(' ');
    let mut item = json!({
        "label": term.name,
        "kind": kind,
        "detail": term.detail,
        "sortText": format!("{}{}", u8::from(term.is_discouraged), term.name),
        "filterText": term.name,
        "insertTextFormat": if is_snippet { 2 } else { 1 },
        "textEdit": {"range": range, "newText": text},
    });
    if !term.description.is_empty() {
        item["documentation"] = markdown(&term.description);
    }
    if term.is_discouraged {
        item["tags"] = json!([1]);
    }
    item
}

pub(super) fn markdown(text: &str) -> Json {
    json!({"kind": "markdown", "value": text})
}
