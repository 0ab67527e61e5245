//! Standard output and error, as a command's [`Reporter`].

use std::collections::BTreeMap;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use kubewright_finding::Finding;
use kubewright_model::{Activity, Error, Reporter};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::findings;
use super::redact::{self, printable};

/// How often a log, as opposed to a terminal, is told what is being waited for.
const PROGRESS_LINE_EVERY: Duration = Duration::from_secs(10);

/// The program's voice. A reader that goes away never stops a command that is changing a node.
pub struct Terminal {
    verbose: bool,
    has_steps_on_stderr: AtomicBool,
    state: Mutex<State>,
    /// While it is set, a signal ends the process at once.
    signals_are_fatal: Arc<AtomicBool>,
}

struct State {
    spinner: Option<ProgressBar>,
    last_line: Instant,
    lost_output: Option<io::Error>,
    /// What each host that is at work is doing.
    hosts: BTreeMap<String, String>,
}

impl Terminal {
    pub fn new(verbose: bool) -> Self {
        let state = State { spinner: None, last_line: Instant::now(), lost_output: None, hosts: BTreeMap::new() };
        Self {
            verbose,
            has_steps_on_stderr: AtomicBool::new(false),
            state: Mutex::new(state),
            signals_are_fatal: Arc::default(),
        }
    }

    /// From here on the first Ctrl-C, hang-up or `kill` only ends the command's waits, so that it can clean up.
    /// A second one ends the process.
    pub fn catch_interrupts(&self) -> Result<()> {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register_conditional_default(signal, self.signals_are_fatal.clone())?;
            signal_hook::flag::register(signal, self.signals_are_fatal.clone())?;
            signal_hook::flag::register(signal, kubewright_host::poll::interrupt_flag())?;
        }
        Ok(())
    }

    /// For a command that works, and then prints for a program.
    pub fn move_steps_to_stderr(&self) {
        self.has_steps_on_stderr.store(true, Ordering::Relaxed);
    }

    /// Writes to standard output, keeping colours only on a terminal that wants them.
    pub fn styled_output(&self, text: &str) {
        self.to_stdout(anstream::stdout().lock(), text);
    }

    /// Fails if output was lost for another reason than a closed pipe, such as a full disk.
    pub fn finish(&self) -> Result<()> {
        self.quiet().lost_output.take().map_or(Ok(()), Err).context("cannot write to standard output")
    }

    /// Shows why the command stopped.
    pub fn error(&self, error: &anyhow::Error) {
        let mut help = None;
        for cause in error.chain().filter_map(|cause| cause.downcast_ref::<Error>()) {
            match cause {
                Error::Findings { findings, .. } => self.findings(findings),
                Error::Failed { help: advice, .. } => help = advice.as_ref(),
                _ => {}
            }
        }
        self.labelled("error", AnsiColor::Red, &format!("{error:#}"));
        help.into_iter().for_each(|help| self.labelled("help", AnsiColor::Cyan, help));
    }

    fn labelled(&self, label: &str, colour: AnsiColor, message: &str) {
        let style = Style::new().bold().fg_color(Some(colour.into()));
        self.to_stderr(&format!("{style}{label}:{style:#} {}\n", redact::paragraph(message)));
    }

    fn to_stdout(&self, mut stream: impl Write, text: &str) {
        let mut state = self.quiet();
        match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => state.lost_output = Some(error),
            _ => {}
        }
    }

    /// Like [`Self::styled_output`], to standard error.
    pub fn to_stderr(&self, text: &str) {
        let _turn = self.quiet();
        // There is nowhere left to report a failure of this.
        let _ = anstream::stderr().write_all(text.as_bytes());
    }

    /// Takes the turn to write, with the spinner out of the way.
    fn quiet(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(spinner) = state.spinner.take() {
            spinner.finish_and_clear();
        }
        state.last_line = Instant::now();
        state
    }
}

impl Reporter for Terminal {
    fn step(&self, phase: &str, message: &str) {
        let line = format!("[{phase}] {}\n", printable(message));
        if self.has_steps_on_stderr.load(Ordering::Relaxed) { self.to_stderr(&line) } else { self.output(&line) }
    }

    fn output(&self, text: &str) {
        self.to_stdout(io::stdout(), text);
    }

    fn preview(&self, text: &str) {
        self.output(&redact::file(text));
    }

    fn warn(&self, message: &str) {
        self.labelled("warning", AnsiColor::Yellow, message);
    }

    fn preflight_warning(&self, check: &str, message: &str) {
        self.to_stderr(&format!("\t[WARNING {check}]: {}\n", redact::paragraph(message)));
    }

    fn detail(&self, message: &str) {
        if self.verbose {
            self.labelled("detail", AnsiColor::BrightBlack, message);
        }
    }

    fn findings(&self, findings: &[Finding]) {
        self.to_stderr(&findings::Format::Human.report(findings));
    }

    fn progress(&self, status: &str) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if is_live() {
            state.spinner.get_or_insert_with(spinner).set_message(redact::paragraph(status).replace('\n', " "));
        } else if state.last_line.elapsed() >= PROGRESS_LINE_EVERY {
            drop(state);
            self.to_stderr(&format!("... {}\n", redact::paragraph(status)));
        }
    }

    /// A terminal has a line for each host, which changes. A log gets each step.
    fn host(&self, name: &str, activity: Activity<'_>) {
        let doing = match activity {
            Activity::Warns(message) => return self.warn(&format!("{name}: {message}")),
            Activity::Did(message) if !is_live() => return self.step(name, &redact::paragraph(message)),
            Activity::Waits(status) if !is_live() => return self.progress(&format!("{name}: {status}")),
            Activity::Did(text) | Activity::Waits(text) => {
                Some(redact::message(text.lines().next().unwrap_or_default()))
            }
            Activity::Idle => None,
        };
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { spinner: shown, hosts, .. } = &mut *state;
        match doing {
            Some(doing) => hosts.insert(name.to_owned(), doing),
            None => hosts.remove(name),
        };
        if hosts.is_empty() {
            return shown.take().iter().for_each(ProgressBar::finish_and_clear);
        }
        let lines: String = hosts.iter().map(|(name, doing)| format!("\n  {name}: {doing}")).collect();
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3}{msg}");
        let bar = shown.get_or_insert_with(spinner);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        bar.set_message(lines);
    }

    fn confirm(&self, question: &str) -> bool {
        self.to_stderr(&format!("{} [y/N]: ", printable(question)));
        // Reading would outlast a caught signal.
        let were_fatal = self.signals_are_fatal.swap(true, Ordering::SeqCst);
        let answer = io::stdin().lock().lines().next().and_then(io::Result::ok);
        self.signals_are_fatal.store(were_fatal, Ordering::SeqCst);
        if answer.is_none() || !io::stdin().is_terminal() {
            self.to_stderr("\n");
        }
        answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

fn is_live() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
    let spinner = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
