//! One operator's connection. It holds the lock, and has a process of its own answer each request, so that a step
//! which has begun ends well even if the connection does not.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use kubewright_agent::lease;
use kubewright_fleet::wire::{COMMAND, Envelope, Event, HEARTBEAT, MOST_BYTES};
use kubewright_host::disk::Lock;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::cluster::Request;
use serde_json::Value;

/// The flag of [`COMMAND`] with which it answers one request.
pub const ONE_REQUEST: &str = "one-request";
/// An operator that has been silent for this long is gone, as when a laptop sleeps.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

struct Hold {
    lock: Option<Lock>,
    last_heard: Instant,
    /// Another operator may have come since, so nothing more is obeyed.
    has_lapsed: bool,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Hold>>);

/// Standard input, which notes each sign of life.
struct Heard(Shared);

/// Answers requests until the input ends. `sources` is the digest of this program's.
pub fn serve(sources: &str, output: &dyn Reporter) -> Result<()> {
    let hold = Shared(Arc::new(Mutex::new(Hold { lock: None, last_heard: Instant::now(), has_lapsed: false })));
    let watched = hold.clone();
    thread::spawn(move || watched.watch());
    output.output(&Event::Greeting(sources.to_owned()).line());
    let mut input = BufReader::new(Heard(hold.clone()));
    thread::scope(|scope| {
        let mut serve = || {
            while let Some((line, envelope)) = next_request(&mut input)? {
                if hold.get().has_lapsed {
                    return Err(Error::new("the operator was silent for too long, and has lost its lock"));
                }
                if matches!(envelope.request, Request::Lock) {
                    let taken = lease::lock_out_others(&envelope.host).map(|lock| hold.get().lock = Some(lock));
                    output.output(
                        &taken.map_or_else(|it| Event::Failed(it.with_details()), |()| Event::Done(Value::Null)).line(),
                    );
                    continue;
                }
                let mut command = Command::new("/proc/self/exe");
                command.args([COMMAND, &format!("--{ONE_REQUEST}")]).stdin(Stdio::piped());
                let mut child = command.spawn().context("cannot start a second kubewright")?;
                let mut payload = input.by_ref().take(envelope.payload);
                // One that refuses the request does not read what follows it.
                let _ = child
                    .stdin
                    .take()
                    .map(|mut pipe| pipe.write_all(&line).and_then(|()| io::copy(&mut payload, &mut pipe)));
                io::copy(&mut payload, &mut io::sink()).context("cannot read the request")?;
                scope.spawn(move || {
                    let crash = child.wait().ok().filter(|status| !status.success());
                    crash.inspect(|status| {
                        output.output(&Event::Failed(format!("kubewright ended there with {status}")).line())
                    });
                });
            }
            Ok(())
        };
        let end = serve();
        // The next operator need not wait for the lock. It waits for the step, by that step's own.
        hold.get().lock = None;
        end
    })
}

/// The next line that is not empty, and what it says. `None` at the end of the input.
pub(crate) fn next_request(input: &mut dyn BufRead) -> Result<Option<(Vec<u8>, Envelope)>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if input.take(MOST_BYTES).read_until(b'\n', &mut line).context("cannot read the request")? == 0 {
            return Ok(None);
        }
    }
    // serde's message may quote a secret.
    let envelope = serde_json::from_slice(&line).ok().context("the request is damaged, or is another build's")?;
    Ok(Some((line, envelope)))
}

impl Shared {
    fn get(&self) -> MutexGuard<'_, Hold> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self) {
        loop {
            thread::sleep(HEARTBEAT);
            let mut hold = self.get();
            if hold.last_heard.elapsed() > LONGEST_SILENCE && hold.lock.take().is_some() {
                hold.has_lapsed = true;
            }
        }
    }
}

impl Read for Heard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::stdin().read(buffer).inspect(|_| self.0.get().last_heard = Instant::now())
    }
}
