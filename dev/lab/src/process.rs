//! Running programs and reading what they said.

use std::fmt;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// What a finished command did. It prints as a report fit for an assertion's message.
#[derive(Clone, Debug)]
pub struct Output {
    pub command: String,
    /// The exit status, or -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Output {
    /// Runs `command` to its end with `input` as its standard input. `label` names it in reports.
    pub fn capture(command: &mut Command, label: &str, input: &[u8]) -> Result<Self> {
        let start = Instant::now();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot start `{label}`"))?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // A command may exit without reading its input; its status tells the rest.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })?;
        Ok(Self {
            command: label.to_owned(),
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            elapsed: start.elapsed(),
        })
    }

    /// Whether it exited with 0.
    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    /// Standard output if it succeeded, else an error that holds the whole report.
    pub fn ok(self) -> Result<String> {
        ensure!(self.succeeded(), "{self}");
        Ok(self.stdout)
    }

    /// Standard output as JSON, whatever the exit status.
    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("not JSON: {self}"))
    }

    /// Whether either stream holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr, elapsed } = self;
        write!(f, "`{command}` exited with {code} after {elapsed:.1?}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

/// Runs a program of the host and returns its standard output.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let label = format!("{command:?}");
    Output::capture(command, &label, b"")?.ok()
}

/// A running program, which is killed when this is dropped.
pub struct Background(Child);

impl Background {
    /// Starts `command`.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Ok(Self(command.spawn().with_context(|| format!("cannot start {command:?}"))?))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
