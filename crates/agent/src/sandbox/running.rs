//! The processes of a sandbox. Every wait ends as soon as one of them does.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use kubewright_host::poll::{Deadline, INTERVAL};
use kubewright_host::process;
use kubewright_model::Context;
use kubewright_model::sandbox::{Failure, Program};
use serde_json::json;

use super::{COMMAND, roots};
use crate::node::watch::cause;

const KEPT_LINES: usize = 5000;
const LONGEST_LINE: u64 = 64 << 10;
const SIGKILL: i32 = 9;

#[derive(Default)]
pub(super) struct Running {
    processes: Mutex<BTreeMap<String, Process>>,
    status: Mutex<String>,
    peak: AtomicU64,
}

struct Process {
    child: Child,
    memory_limit: Option<u64>,
    log: Arc<Mutex<VecDeque<String>>>,
    reader: JoinHandle<()>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Running {
    pub fn start(&self, program: &Program) -> Result<(), Failure> {
        let spawn = || -> io::Result<_> {
            let (output, pipe) = io::pipe()?;
            let mut command = Command::new("/proc/self/exe");
            command.args([COMMAND, "enter"]).stdin(Stdio::piped()).stdout(pipe.try_clone()?).stderr(pipe);
            let mut child = command.spawn()?;
            child.stdin.take().map_or(Ok(()), |mut input| input.write_all(json!(program).to_string().as_bytes()))?;
            Ok((child, BufReader::new(output)))
        };
        let ((child, mut output), log) = (spawn().context(format!("cannot start {}", program.name))?, Arc::default());
        let kept: Arc<Mutex<VecDeque<String>>> = Arc::clone(&log);
        let reader = std::thread::spawn(move || {
            let mut line = Vec::new();
            while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
                let mut log = locked(&kept);
                log.push_back(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end().to_owned());
                (log.len() > KEPT_LINES).then(|| log.pop_front());
            }
        });
        locked(&self.processes)
            .insert(program.name.clone(), Process { child, memory_limit: program.memory_limit, log, reader });
        Ok(())
    }

    /// Polls `ready`, whose error says what is still missing.
    pub fn until(
        &self,
        program: &Program,
        limit: Duration,
        mut ready: impl FnMut() -> Result<(), String>,
    ) -> Result<(), Failure> {
        let deadline = Deadline::after(limit);
        loop {
            let Err(missing) = ready() else { return Ok(()) };
            self.require_all_alive()?;
            if deadline.has_passed() {
                return Err(self.failure(
                    program,
                    &format!("did not come to work within {}s", limit.as_secs()),
                    &missing,
                ));
            }
            self.set_status(format!("waiting for {}: {missing}", program.name));
            std::thread::sleep(INTERVAL);
        }
    }

    /// Its last complaint goes with `cause`, since that often says why.
    pub fn failure(&self, program: &Program, event: &str, cause: &str) -> Failure {
        let said = locked(&self.processes).get(&program.name).and_then(Process::last_words);
        let cause = said.map_or(cause.to_owned(), |said| format!("{cause}; it last said: {said}"));
        Failure::Program { name: program.name.clone(), event: event.to_owned(), cause }
    }

    pub fn has_said(&self, program: &Program, text: &str) -> Result<(), String> {
        let has = |process: &Process| locked(&process.log).iter().any(|line| line.contains(text));
        locked(&self.processes).get(&program.name).is_some_and(has).then_some(()).ok_or("it is starting".to_owned())
    }

    /// Waits for it to end well.
    pub fn finish(&self, program: &Program, limit: Duration) -> Result<(), Failure> {
        let (deadline, name) = (Deadline::after(limit), &program.name);
        self.set_status(format!("waiting for {name}"));
        while !deadline.has_passed() {
            let mut processes = locked(&self.processes);
            match processes.get_mut(name).and_then(|process| Some((process.child.try_wait().ok()??, process))) {
                Some((status, process)) if !status.success() => return Err(process.exit(name, status)),
                Some(_) => {
                    return {
                        drop(processes.remove(name));
                        Ok(())
                    };
                }
                None => drop(processes),
            }
            std::thread::sleep(INTERVAL / 5);
        }
        Err(self.failure(program, "did not end", "its time ran out"))
    }

    /// Asks it to end, and waits until it has.
    pub fn stop(&self, program: &Program) -> Result<(), Failure> {
        let Some(mut own) = locked(&self.processes).remove(&program.name) else { return Ok(()) };
        Ok(process::terminate(&own.child).and_then(|()| own.child.wait()).map(drop).context("cannot stop a program")?)
    }

    pub fn require_all_alive(&self) -> Result<(), Failure> {
        for (name, process) in locked(&self.processes).iter_mut() {
            if let Ok(Some(status)) = process.child.try_wait() {
                return Err(process.exit(name, status));
            }
            if let Some(limit) = process.memory_limit.filter(|limit| process::own_memory(process.child.id()) > *limit) {
                let cause = format!("it needs more than its memory limit of {} MiB", limit >> 20);
                return Err(Failure::Program { name: name.clone(), event: "would be killed".to_owned(), cause });
            }
        }
        Ok(())
    }

    /// What the programs and their files take now, in bytes.
    pub fn memory(&self) -> u64 {
        let now = roots::written_bytes()
            + locked(&self.processes).values().map(|it| process::own_memory(it.child.id())).sum::<u64>();
        self.peak.fetch_max(now, Ordering::Relaxed);
        now
    }

    pub fn peak_memory(&self) -> u64 {
        self.peak.load(Ordering::Relaxed)
    }

    pub fn set_status(&self, status: String) {
        *locked(&self.status) = status;
    }

    pub fn status(&self) -> String {
        locked(&self.status).clone()
    }
}

impl Process {
    fn last_words(&self) -> Option<String> {
        cause(locked(&self.log).make_contiguous())
    }

    fn exit(&self, name: &str, status: ExitStatus) -> Failure {
        if status.signal() == Some(SIGKILL) {
            return Failure::OutOfMemory;
        }
        let drained = Deadline::after(Duration::from_secs(2));
        while !self.reader.is_finished() && !drained.has_passed() {
            std::thread::sleep(INTERVAL / 5);
        }
        let event = status.code().map_or(format!("ended with {status}"), |code| format!("exited with status {code}"));
        Failure::Program {
            name: name.to_owned(),
            event,
            cause: self.last_words().unwrap_or("it logged no error".to_owned()),
        }
    }
}
