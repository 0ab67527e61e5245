//! Both ends of `fleet-step`: one request goes in as JSON, and one event comes out on each line.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use kubewright_finding::Finding;
use kubewright_model::format::from_versioned;
use kubewright_model::{Reporter, Result, one_line};
use kubewright_planner::procedure::{Answer, Fault, Stage, Summary, Task};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::ssh::SshError;

/// The hidden command that answers a request.
pub const COMMAND: &str = "fleet-step";
const FORMAT: u64 = 2;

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

/// Has another node do a stage, and passes on what it says. `send` takes the request, and hands over each line of output.
pub(crate) fn call(
    node: &str,
    task: &Task,
    stage: Stage,
    reporter: &dyn Reporter,
    send: impl FnOnce(&str, &mut dyn FnMut(&str)) -> Result<(), SshError>,
) -> Answer {
    let request = json!(Request { format: FORMAT, node: node.to_owned(), stage, task: task.clone() }).to_string();
    let mut answer = None;
    let ended = send(&request, &mut |line| match serde_json::from_str(line) {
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

/// Answers a request through `perform`, which is told what node it is meant for. Every event goes to `output`.
pub fn serve(
    request: &[u8],
    output: &dyn Reporter,
    perform: impl FnOnce(&str, &Task, Stage, &dyn Reporter) -> Result<Summary>,
) -> Result<()> {
    let Request { node, stage, task, .. } = from_versioned("the request", request, FORMAT)?;
    let events = Events { output, next_progress: Mutex::new(Instant::now()) };
    events.send(
        &perform(&node, &task, stage, &events).map_or_else(|error| Event::Failed(error.with_details()), Event::Done),
    );
    Ok(())
}

struct Events<'a> {
    output: &'a dyn Reporter,
    /// A wait repeats its status many times a second.
    next_progress: Mutex<Instant>,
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
        if *next <= Instant::now() {
            *next = Instant::now() + Duration::from_secs(1);
            self.send(&Event::Progress(status.to_owned()));
        }
    }

    fn confirm(&self, _: &str) -> bool {
        false
    }
}
