//! Both ends of `fleet-step`: one request goes in as JSON, and one event comes out on each line.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use kubewright_finding::Finding;
use kubewright_host::poll::Deadline;
use kubewright_host::ssh::SshError;
use kubewright_model::format::from_versioned;
use kubewright_model::{Error, Reporter, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::member::Link;
use crate::task::{Stage, Summary, Task};

/// The hidden command that answers a request.
pub const COMMAND: &str = "fleet-step";
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Request {
    format: u64,
    node: String,
    stage: Stage,
    task: Task,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Event {
    Step(String),
    Warning(String),
    Progress(String),
    Done(Summary),
    Failed(String),
}

/// Why a node gave no summary.
pub(super) enum Fault {
    /// It said so itself.
    Failed(String),
    /// Its answer never came, so it may still be at work.
    Lost(String),
}

/// Has another node do a stage, and passes on what it says.
pub(super) fn call(link: &Link<'_>, task: &Task, stage: Stage, reporter: &dyn Reporter) -> Result<Summary, Fault> {
    let Link { node, ssh, build, presence } = link;
    let request = json!(Request { format: FORMAT, node: node.to_owned(), stage, task: task.clone() }).to_string();
    let mut answer = None;
    let ended = build.ask(ssh, presence, &request, |line| match serde_json::from_str(line) {
        Ok(Event::Step(message)) => reporter.step(node, &message),
        // They were said at the check.
        Ok(Event::Warning(_)) if stage == Stage::Prepare => {}
        Ok(Event::Warning(message)) => reporter.warn(&format!("{node}: {message}")),
        Ok(Event::Progress(status)) => reporter.progress(&format!("{node}: {status}")),
        Ok(Event::Done(summary)) => answer = Some(Ok(summary)),
        Ok(Event::Failed(message)) => answer = Some(Err(Fault::Failed(message))),
        Err(_) if line.is_empty() => {}
        // A login script may print anything.
        Err(_) => reporter.detail(&format!("{node}: {line}")),
    });
    let silence =
        |error: Option<SshError>| error.map_or("it ended without an answer".to_owned(), |error| error.to_string());
    answer.unwrap_or_else(|| Err(Fault::Lost(silence(ended.err()))))
}

/// Answers a request on this node. Every event goes to `output`'s standard output.
pub fn serve(request: &[u8], output: &dyn Reporter) -> Result<()> {
    let Request { node, stage, task, .. } = from_versioned("the request", request, FORMAT)?;
    let events = Events { output, next_progress: Mutex::new(Deadline::after(Duration::ZERO)) };
    events.send(&task.perform(&node, stage, &events).map_or_else(|error| Event::Failed(describe(&error)), Event::Done));
    Ok(())
}

/// An error with its findings and its advice, as text.
pub(super) fn describe(error: &Error) -> String {
    let details: Vec<String> = match error {
        Error::Findings { findings, .. } => {
            findings.iter().filter(|finding| finding.is_error()).map(one_line).collect()
        }
        Error::Failed { help, .. } => help.iter().cloned().collect(),
        _ => Vec::new(),
    };
    details.iter().fold(error.full_message(), |text, detail| format!("{text}\n  {detail}"))
}

fn one_line(finding: &Finding) -> String {
    let help = finding.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
    format!("{}: {} [{}]{help}", finding.span, finding.message, finding.rule)
}

struct Events<'a> {
    output: &'a dyn Reporter,
    /// A wait repeats its status many times a second.
    next_progress: Mutex<Deadline>,
}

impl Events<'_> {
    fn send(&self, event: &Event) {
        // The first line end closes whatever a login script left open.
        self.output.output(&format!("\n{}\n", json!(event)));
    }
}

impl Reporter for Events<'_> {
    fn step(&self, _: &str, message: &str) {
        self.send(&Event::Step(message.to_owned()));
    }

    fn output(&self, _: &str) {}

    fn warn(&self, message: &str) {
        self.send(&Event::Warning(message.to_owned()));
    }

    fn detail(&self, _: &str) {}

    fn findings(&self, findings: &[Finding]) {
        let worth_repeating = findings.iter().filter(|finding| finding.severity > kubewright_finding::Severity::Note);
        worth_repeating.for_each(|finding| self.warn(&one_line(finding)));
    }

    fn progress(&self, status: &str) {
        let mut next = self.next_progress.lock().unwrap_or_else(PoisonError::into_inner);
        if next.has_passed() {
            *next = Deadline::after(Duration::from_secs(1));
            self.send(&Event::Progress(status.to_owned()));
        }
    }

    fn confirm(&self, _: &str) -> bool {
        false
    }
}
