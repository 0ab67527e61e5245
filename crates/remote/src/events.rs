//! What a request has to say, as events for its operator.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use kubewright_finding::{Finding, Severity};
use kubewright_fleet::wire::Event;
use kubewright_model::{Reporter, one_line};

pub(crate) struct Events<'a> {
    output: &'a dyn Reporter,
    /// A wait repeats its status many times a second.
    next_progress: Mutex<Instant>,
    /// What a command would print for its user. That of `init` holds a token, so only some requests pass it on.
    printed: Mutex<String>,
}

impl<'a> Events<'a> {
    pub fn new(output: &'a dyn Reporter) -> Self {
        Self { output, next_progress: Mutex::new(Instant::now()), printed: Mutex::default() }
    }

    pub fn send(&self, event: &Event) {
        self.output.output(&event.line());
    }

    pub fn printed(&self) -> String {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Reporter for Events<'_> {
    fn step(&self, _: &str, message: &str) {
        self.send(&Event::Step(message.to_owned()));
    }

    fn output(&self, text: &str) {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner).push_str(text);
    }

    fn warn(&self, message: &str) {
        self.send(&Event::Warning(message.to_owned()));
    }

    fn detail(&self, _: &str) {}

    fn findings(&self, findings: &[Finding]) {
        findings.iter().filter(|it| it.severity > Severity::Note).for_each(|finding| self.warn(&one_line(finding)));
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
