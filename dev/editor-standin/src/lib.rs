//! A scripted editor that talks to a language server, for tests and benchmarks.

use std::collections::HashMap;
use std::io::{BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lsp_server::{Message, Notification, Request, Response};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(60);

/// An editor with one server, which ends with it.
pub struct Editor {
    /// The answer to `workspace/configuration`, by section.
    pub settings: Value,
    /// Every notification so far.
    pub heard: Vec<Notification>,
    server: Child,
    input: ChildStdin,
    messages: Receiver<Message>,
    log: std::fs::File,
    versions: HashMap<String, i32>,
    last_id: i32,
}

impl Editor {
    /// Starts the server, and says nothing to it yet.
    pub fn start(command: &mut Command) -> Result<Self> {
        let log = tempfile::tempfile()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        let mut server = command.spawn().context("cannot start the language server")?;
        let (input, output) = server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;
        let (sender, messages) = mpsc::channel();
        let mut output = BufReader::new(output);
        std::thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut output).ok()?).try_for_each(|message| sender.send(message))
        });
        let (heard, versions) = (Vec::new(), HashMap::new());
        Ok(Self { settings: Value::Null, heard, server, input, messages, log, versions, last_id: 0 })
    }

    /// The handshake, as an editor with these capabilities.
    pub fn initialize(mut self, capabilities: &Value) -> Result<Self> {
        self.request("initialize", json!({"processId": null, "rootUri": null, "capabilities": capabilities}))?;
        self.notify("initialized", json!({}))?;
        Ok(self)
    }

    /// Opens a document with this text, or changes it to that.
    pub fn write(&mut self, uri: &str, text: &str) -> Result<()> {
        let version = *self.versions.entry(uri.to_owned()).and_modify(|version| *version += 1).or_default();
        if version == 0 {
            let document = json!({"uri": uri, "version": version, "languageId": "yaml", "text": text});
            return self.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
        let change = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
        self.notify("textDocument/didChange", change)
    }

    /// Waits for the next diagnostics of a document.
    pub fn next_diagnostics(&mut self, uri: &str) -> Result<Vec<Value>> {
        loop {
            if let Message::Notification(note) = self.receive()?
                && let Some(diagnostics) = diagnostics(&note, uri)
            {
                return Ok(diagnostics);
            }
        }
    }

    /// The diagnostics that were last published for a document.
    pub fn shown(&self, uri: &str) -> Option<Vec<Value>> {
        self.heard.iter().rev().find_map(|note| diagnostics(note, uri))
    }

    /// Asks a `textDocument/` question about a position.
    pub fn ask(&mut self, question: &str, uri: &str, (line, character): (usize, usize)) -> Result<Value> {
        let position = json!({"line": line, "character": character});
        self.request(&format!("textDocument/{question}"), json!({"textDocument": {"uri": uri}, "position": position}))
    }

    /// The result of a request. An error's text is its code and its message.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.send(Request::new(self.last_id.into(), method.to_owned(), params))?;
        loop {
            if let Message::Response(response) = self.receive()?
                && response.id == self.last_id.into()
            {
                return response.response_result.map_err(|error| anyhow!("{}: {}", error.code, error.message));
            }
        }
    }

    pub fn notify(&mut self, method: &str, params: Value) -> Result<()> {
        self.send(Notification::new(method.to_owned(), params))
    }

    /// Sends any bytes as the body of a message.
    pub fn send_body(&mut self, body: &[u8]) -> Result<()> {
        Ok(self.input.write_all(&[format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat())?)
    }

    /// Tells the server to exit, and gives its exit code and its standard error.
    pub fn exit(mut self) -> Result<(Option<i32>, String)> {
        self.notify("exit", Value::Null)?;
        let (status, mut log) = (self.server.wait()?, String::new());
        self.log.rewind()?;
        self.log.read_to_string(&mut log)?;
        Ok((status.code(), log))
    }

    fn send(&mut self, message: impl Into<Message>) -> Result<()> {
        let mut bytes = Vec::new();
        message.into().write(&mut bytes)?;
        Ok(self.input.write_all(&bytes)?)
    }

    fn receive(&mut self) -> Result<Message> {
        let message = self.messages.recv_timeout(PATIENCE).context("the language server says no more")?;
        match &message {
            Message::Notification(note) => self.heard.push(note.clone()),
            Message::Request(request) => {
                let setting = |item: &Value| self.settings[item["section"].as_str().unwrap_or_default()].clone();
                let settings =
                    request.params["items"].as_array().map(|items| Vec::from_iter(items.iter().map(setting)));
                self.send(Response::new_ok(request.id.clone(), settings))?;
            }
            Message::Response(_) => {}
        }
        Ok(message)
    }
}

fn diagnostics(note: &Notification, uri: &str) -> Option<Vec<Value>> {
    note.params["diagnostics"].as_array().filter(|_| note.params["uri"] == uri).cloned()
}

impl Drop for Editor {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
