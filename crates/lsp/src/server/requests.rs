//! Answers to the editor's questions about a document.

use kubewright_catalog::Minor;
use kubewright_finding::Finding;
use lsp_server::ErrorCode;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::document::{Document, offset, offsets, range};
use super::protocol::{self, About, At, Client, FIX_ALL, QUICK_FIX, Selection};
use super::{Refusal, Server};
use crate::outline::Outline;
use crate::{actions, completion, hover};

/// Each action costs a copy of the text, and no menu shows more.
const MOST_FINDINGS_ACTED_ON: usize = 20;

/// A question about one open document.
struct Question<'a, 's> {
    server: &'a Server<'s>,
    client: Client,
    uri: &'a str,
    document: &'a Document,
}

impl Server<'_> {
    pub(super) fn query(&self, method: &str, params: Json, client: Client) -> Result<Json, Refusal> {
        match method {
            "textDocument/completion" => self.ask(params, client, |question, at| question.completion(&at)),
            "textDocument/hover" => self.ask(params, client, |question, at| question.hover(&at)),
            "textDocument/codeAction" => self.ask(params, client, |question, selection| question.actions(&selection)),
            _ => Err((ErrorCode::MethodNotFound, "the server has no such method")),
        }
    }

    fn ask<T: DeserializeOwned>(
        &self,
        params: Json,
        client: Client,
        answer: fn(&Question<'_, '_>, T) -> Option<Json>,
    ) -> Result<Json, Refusal> {
        // serde's message may quote a secret.
        let about: About<T> =
            serde_json::from_value(params).map_err(|_| (ErrorCode::InvalidParams, "the parameters are malformed"))?;
        let uri = &about.text_document.uri;
        let question = self.documents.get(uri).map(|document| Question { server: self, client, uri, document });
        Ok(question.and_then(|question| answer(&question, about.rest)).unwrap_or_default())
    }
}

impl Question<'_, '_> {
    fn completion(&self, at: &At) -> Option<Json> {
        let source = &self.document.source;
        let completion = completion::complete(source.text(), offset(source, at.position), self.project_release())?;
        let word = range(source, completion.word);
        Some(completion.offers.iter().map(|offer| protocol::completion_item(offer, word, self.client)).collect())
    }

    fn hover(&self, at: &At) -> Option<Json> {
        let Document { source, findings, .. } = self.document;
        let hover = hover::hover(source.text(), offset(source, at.position), findings, self.project_release())?;
        Some(json!({"contents": protocol::markdown(&hover.markdown), "range": range(source, hover.range)}))
    }

    fn project_release(&self) -> Option<Minor> {
        self.server.checker.project_release(&self.document.source)
    }

    /// The actions for the findings on the selected lines, and `--fix` for the whole text.
    fn actions(&self, selection: &Selection) -> Option<Json> {
        let Document { source, findings, .. } = self.document;
        let selected = offsets(source, selection.range);
        let lines = source.line_of(selected.start)..=source.line_of(selected.end);
        let is_selected =
            |finding: &&Finding| lines.contains(&finding.span.line()) || finding.span.range().contains(&selected.start);
        let selected: Vec<_> = findings.iter().filter(is_selected).take(MOST_FINDINGS_ACTED_ON).collect();
        let mut all = Vec::new();
        if selection.context.wants(QUICK_FIX) && !selected.is_empty() {
            let outline = Outline::new(source.text());
            all.extend(selected.into_iter().flat_map(|finding| self.quick_fixes(finding, &outline)));
        }
        if selection.context.wants(FIX_ALL) && findings.iter().any(|finding| !finding.fix.is_empty()) {
            let fixed = self.server.checker.fix(source);
            let fixed = fixed.filter(|fixed| fixed.text() != source.text());
            all.extend(fixed.map(|fixed| self.action("Make all of kubewright's safe repairs", FIX_ALL, fixed.text())));
        }
        Some(all.into())
    }

    fn quick_fixes(&self, finding: &Finding, outline: &Outline<'_>) -> Vec<Json> {
        let quick_fix = |offered: actions::Action| {
            let mut action = self.action(&self.server.checker.redact(&offered.title), QUICK_FIX, &offered.text);
            action["isPreferred"] = offered.is_safe.into();
            action["diagnostics"] = json!([self.server.diagnostic(self.uri, self.document, finding)]);
            action
        };
        actions::for_finding(finding, outline).into_iter().map(quick_fix).collect()
    }

    fn action(&self, title: &str, kind: &str, text: &str) -> Json {
        let (uri, edits) = (self.uri, [self.document.edit_to(text)]);
        let edit = if self.client.has_versioned_edits {
            json!({"documentChanges": [{"textDocument": {"uri": uri, "version": self.document.version}, "edits": edits}]})
        } else {
            json!({"changes": {uri: edits}})
        };
        json!({"title": title, "kind": kind, "edit": edit})
    }
}
