//! The language server: its life, its open documents, and their findings.

mod document;
mod protocol;
mod requests;
mod transport;

use std::collections::BTreeMap;
use std::io::{BufRead, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use kubewright_catalog::Minor;
use kubewright_finding::{Finding, Source};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, json};
use url::Url;

use self::document::Document;
use self::protocol::{About, Changes, Client};
use self::transport::Received;
pub use self::transport::TransportError;
use crate::outline::Outline;
use crate::version;

/// `check`, with whatever it reads from the disk. A source is named by its file's path, or else by its URI.
pub trait Checker {
    /// The findings that lie in `source`, or why it cannot be checked. A file of another program's has none.
    fn check(&self, source: &Arc<Source>) -> Result<Vec<Finding>, String>;

    /// The text after `--fix`.
    fn fix(&self, source: &Arc<Source>) -> Option<Arc<Source>>;

    /// The release that the project sets for a file that names none.
    fn project_release(&self, source: &Source) -> Option<Minor>;

    /// The absolute path of another file that a finding points to, if it is on this machine.
    fn path_of(&self, source: &Source) -> Option<PathBuf>;

    /// `message` with the secrets that it may quote hidden.
    fn redact(&self, message: &str) -> String;
}

/// How a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    AfterShutdown,
    /// The editor left without asking for a shutdown.
    Abrupt,
}

/// How many messages are read ahead.
const BACKLOG: usize = 64;

/// Serves one editor until it leaves.
pub fn serve(
    mut input: impl BufRead + Send + 'static,
    output: &mut dyn Write,
    checker: &dyn Checker,
) -> Result<Ending, TransportError> {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    std::thread::Builder::new().spawn(move || {
        std::iter::from_fn(|| transport::read(&mut input).transpose()).try_for_each(|read| sender.send(read))
    })?;
    let mut server = Server { output, checker, stage: Stage::Starting, documents: BTreeMap::new() };
    loop {
        // Only the last text of a burst of typing is checked.
        let next = match receiver.try_recv() {
            Ok(waiting) => Some(waiting),
            Err(_) => server.publish().map(|()| receiver.recv().ok())?,
        };
        match next.transpose()? {
            None => break,
            Some(Received::Message(Message::Notification(note))) if note.method == "exit" => break,
            Some(Received::Message(Message::Notification(note))) => server.notice(note)?,
            Some(Received::Message(Message::Request(request))) => server.answer(request)?,
            Some(Received::Message(Message::Response(_))) => {}
            Some(Received::Unreadable) => {
                server.log("a message that is not JSON-RPC, or too large, was passed over")?
            }
        }
    }
    Ok(if matches!(server.stage, Stage::ShutDown) { Ending::AfterShutdown } else { Ending::Abrupt })
}

struct Server<'a> {
    output: &'a mut dyn Write,
    checker: &'a dyn Checker,
    stage: Stage,
    documents: BTreeMap<String, Document>,
}

#[derive(Clone, Copy)]
enum Stage {
    Starting,
    Serving(Client),
    ShutDown,
}

/// Why a request has no answer. Its text is fixed, since an editor logs it.
type Refusal = (ErrorCode, &'static str);

const OWN_FAULT: &str = "kubewright failed on this text; please report that";

impl Server<'_> {
    fn answer(&mut self, Request { id, method, params }: Request) -> Result<(), TransportError> {
        self.publish()?;
        let result = match (self.stage, method.as_str()) {
            (Stage::Starting, "initialize") => {
                self.stage = Stage::Serving(Client::of(&params));
                Ok(protocol::initialize_result())
            }
            (Stage::Starting, _) => Err((ErrorCode::ServerNotInitialized, "`initialize` must come first")),
            (Stage::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server was shut down")),
            (Stage::Serving(_), "initialize") => Err((ErrorCode::InvalidRequest, "the server is initialized already")),
            (Stage::Serving(_), "shutdown") => {
                self.stage = Stage::ShutDown;
                Ok(Json::Null)
            }
            (Stage::Serving(client), _) => {
                survive(|| self.query(&method, params, client)).unwrap_or(Err((ErrorCode::InternalError, OWN_FAULT)))
            }
        };
        self.send(match result {
            Ok(result) => Response { id, response_result: Ok(result) },
            Err((code, why)) => Response::new_err(id, code as i32, why.to_owned()),
        })
    }

    fn notice(&mut self, Notification { method, params }: Notification) -> Result<(), TransportError> {
        let Stage::Serving(client) = self.stage else { return Ok(()) };
        match method.as_str() {
            "initialized" if client.watches_files => self.watch_files(),
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {
                self.documents.values_mut().for_each(|document| document.is_stale = true);
                Ok(())
            }
            "textDocument/didOpen" | "textDocument/didChange" | "textDocument/didClose" => {
                match serde_json::from_value(params) {
                    Ok(about) => self.synchronise(&method, about),
                    Err(_) => self.log(&format!("a malformed {method} was passed over")),
                }
            }
            _ => Ok(()),
        }
    }

    fn synchronise(&mut self, method: &str, about: About<Changes>) -> Result<(), TransportError> {
        let protocol::TextDocument { uri, version, text } = about.text_document;
        match (method, self.documents.get_mut(&uri)) {
            ("textDocument/didOpen", earlier) => {
                let mut document = Document::open(&uri, text.unwrap_or_default(), version);
                document.findings = earlier.map(|earlier| std::mem::take(&mut earlier.findings)).unwrap_or_default();
                self.documents.insert(uri, document);
            }
            ("textDocument/didChange", Some(document)) => {
                about.rest.content_changes.into_iter().for_each(|change| document.change(change));
                document.version = version;
            }
            _ => {
                if self.documents.remove(&uri).is_some_and(|closed| !closed.findings.is_empty()) {
                    self.send(diagnostics(json!({"uri": uri, "diagnostics": []})))?;
                }
            }
        }
        Ok(())
    }

    /// Findings also depend on the project's settings and on kustomizations.
    fn watch_files(&mut self) -> Result<(), TransportError> {
        let options = json!({"watchers": [{"globPattern": "**/*.{yaml,yml,json}"}]});
        let watch = json!({"id": "files", "method": "workspace/didChangeWatchedFiles", "registerOptions": options});
        let (method, params) = ("client/registerCapability".to_owned(), json!({"registrations": [watch]}));
        self.send(Request { id: 1.into(), method, params })
    }

    /// Checks what is stale. Of a document that has no findings, and had none, nothing is said.
    fn publish(&mut self) -> Result<(), TransportError> {
        let stale = self.documents.iter().filter(|(_, document)| document.is_stale);
        for uri in Vec::from_iter(stale.map(|(uri, _)| uri.clone())) {
            let Some(document) = self.documents.get(&uri) else { continue };
            let findings = self.findings(document);
            let list = Vec::from_iter(findings.iter().map(|finding| self.diagnostic(&uri, document, finding)));
            if !(list.is_empty() && document.findings.is_empty()) {
                self.send(diagnostics(json!({"uri": uri, "version": document.version, "diagnostics": list})))?;
            }
            if let Some(document) = self.documents.get_mut(&uri) {
                (document.findings, document.is_stale) = (findings, false);
            }
        }
        Ok(())
    }

    fn findings(&self, document: &Document) -> Vec<Finding> {
        let source = &document.source;
        survive(|| self.checker.check(source)).unwrap_or(Err(OWN_FAULT.to_owned())).unwrap_or_else(|why| {
            let is_ours = version::known_objects(&Outline::new(source.text())).next().is_some();
            Vec::from_iter(is_ours.then(|| Finding::error("not-checked", source.span(0..0), why)))
        })
    }

    fn diagnostic(&self, uri: &str, document: &Document, finding: &Finding) -> Json {
        let shown = |message: &str| self.checker.redact(message);
        let related = finding.related.iter().map(|other| {
            let source = other.span.source();
            let on_disk =
                self.checker.path_of(source).and_then(|path| Url::from_file_path(path).ok()).map(String::from);
            let (uri, span, message) = match on_disk {
                _ if source.name() == document.source.name() => (uri.to_owned(), &other.span, other.message.clone()),
                Some(uri) => (uri, &other.span, other.message.clone()),
                None => (uri.to_owned(), &finding.span, format!("{}: {}", other.span, other.message)),
            };
            let location = json!({"uri": uri, "range": document::range(span.source(), span.range())});
            json!({"location": location, "message": shown(&message)})
        });
        let range = document::range(&document.source, finding.span.range());
        let mut diagnostic = protocol::diagnostic(finding, range, shown);
        diagnostic["relatedInformation"] = related.collect();
        diagnostic
    }

    fn log(&mut self, message: &str) -> Result<(), TransportError> {
        let params = json!({"type": 2, "message": message});
        self.send(Notification { method: "window/logMessage".to_owned(), params })
    }

    fn send(&mut self, message: impl Into<Message>) -> Result<(), TransportError> {
        Ok(message.into().write(&mut self.output)?)
    }
}

fn diagnostics(params: Json) -> Notification {
    Notification { method: "textDocument/publishDiagnostics".to_owned(), params }
}

/// A fault on one text must not cost the editor its server. Nothing that `work` is given can be left half changed.
fn survive<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
