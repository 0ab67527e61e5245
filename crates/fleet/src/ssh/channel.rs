//! A program that is talked to in lines, bounded in time and in output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use crate::wire::{HEARTBEAT, MOST_BYTES};

const TICK: Duration = Duration::from_millis(50);
/// How long pipes may stay open after the end, as they do while a shared connection lives on.
const LINGER: Duration = Duration::from_secs(2);
/// How much of the end of standard error is kept.
const COMPLAINT_BYTES: usize = 4 << 10;
const CHUNK_BYTES: usize = 64 << 10;

/// Those of one exchange.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// How long the program may neither print nor take input.
    pub silence: Duration,
    pub total: Duration,
    pub output_bytes: u64,
}

/// Why no answer came.
#[derive(Debug)]
pub(crate) enum Cut {
    /// With its exit code, and the last of its standard error on one line.
    Ended(Option<i32>, String),
    /// It was killed, for this reason.
    Limit(String),
}

enum Event {
    Printed(Vec<u8>),
    Complained(Vec<u8>),
    TookInput,
}

enum Input {
    Bytes(Box<dyn Read + Send>),
    Heartbeats,
}

pub(crate) struct Channel {
    child: Child,
    input: Sender<Input>,
    events: Receiver<Event>,
    complaint: Vec<u8>,
}

impl Channel {
    /// The program gets a process group of its own, so that Ctrl-C does not cut a step short.
    pub fn open(mut command: Command) -> io::Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?;
        let ((sender, events), (input, queue)) = (mpsc::sync_channel(64), mpsc::channel());
        // Not scoped: a process that ssh leaves behind may hold a pipe for ever.
        let (stdin, took) = (child.stdin.take(), sender.clone());
        thread::spawn(move || feed(stdin?, &queue, &took));
        listen(child.stdout.take(), Event::Printed, sender.clone());
        listen(child.stderr.take(), Event::Complained, sender);
        Ok(Self { child, input, events, complaint: Vec::new() })
    }

    /// A pipe that breaks shows in the next [`Channel::receive`].
    pub fn send(&self, bytes: impl Read + Send + 'static) {
        let _ = self.input.send(Input::Bytes(Box::new(bytes)));
    }

    /// From here on it gets an empty line whenever there is nothing else to send.
    pub fn start_heartbeats(&self) {
        let _ = self.input.send(Input::Heartbeats);
    }

    pub fn is_open(&mut self) -> bool {
        self.child.try_wait().is_ok_and(|status| status.is_none())
    }

    /// Hands each line of output to `on_line`, until that gives a value.
    pub fn receive<T>(&mut self, limits: Limits, mut on_line: impl FnMut(&str) -> Option<T>) -> Result<T, Cut> {
        let (start, mut last_event, mut size) = (Instant::now(), Instant::now(), 0);
        let reason = loop {
            let event = self.events.recv_timeout(TICK);
            if let Ok(Event::Printed(line) | Event::Complained(line)) = &event {
                size += line.len() as u64;
            }
            if size > limits.output_bytes {
                break format!("it printed more than the limit of {} MiB", limits.output_bytes >> 20);
            }
            match &event {
                Ok(Event::Printed(line)) => {
                    if let Some(value) = on_line(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n'])) {
                        return Ok(value);
                    }
                }
                Ok(Event::Complained(line)) => {
                    self.complaint.extend(line);
                    self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_BYTES));
                }
                Ok(Event::TookInput) => {}
                Err(_) => {
                    if let Some(status) = self.child.try_wait().ok().flatten().filter(|_| self.is_drained(last_event)) {
                        let said =
                            String::from_utf8_lossy(&self.complaint).split_whitespace().collect::<Vec<_>>().join(" ");
                        return Err(Cut::Ended(status.code(), if said.is_empty() { status.to_string() } else { said }));
                    }
                }
            }
            if event.is_ok() {
                last_event = Instant::now();
            } else if last_event.elapsed() >= limits.silence {
                break format!("it was silent for {:?}", limits.silence);
            }
            if start.elapsed() >= limits.total {
                break format!("it did not answer within {:?}", limits.total);
            }
        };
        let _ = self.child.kill();
        Err(Cut::Limit(reason))
    }

    /// Its complaint may still be on the way when it has ended without one.
    fn is_drained(&self, last_event: Instant) -> bool {
        !self.complaint.is_empty() || last_event.elapsed() >= LINGER
    }
}

/// The far side takes the end of its input as the end of the session, and lets a step that has begun finish.
impl Drop for Channel {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn feed(mut pipe: ChildStdin, queue: &Receiver<Input>, events: &SyncSender<Event>) -> Option<()> {
    let (mut beats, mut chunk) = (false, vec![0; CHUNK_BYTES]);
    loop {
        match queue.recv_timeout(HEARTBEAT) {
            Ok(Input::Heartbeats) => beats = true,
            Ok(Input::Bytes(mut bytes)) => {
                while let count @ 1.. = bytes.read(&mut chunk).ok()? {
                    pipe.write_all(chunk.get(..count)?).ok()?;
                    // It only says that there is life, so one that finds the queue full is not missed.
                    let _ = events.try_send(Event::TookInput);
                }
            }
            Err(RecvTimeoutError::Timeout) if beats => pipe.write_all(b"\n").ok()?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
        }
    }
}

fn listen(pipe: Option<impl Read + Send + 'static>, event: fn(Vec<u8>) -> Event, events: SyncSender<Event>) {
    let Some(pipe) = pipe else { return };
    thread::spawn(move || {
        let (mut lines, mut line) = (BufReader::new(pipe), Vec::new());
        while lines.by_ref().take(MOST_BYTES + 1).read_until(b'\n', &mut line).is_ok_and(|count| count > 0)
            && events.send(event(std::mem::take(&mut line))).is_ok()
        {}
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);
    const WIDE: Limits = Limits { silence: LONG, total: LONG, output_bytes: 1 << 20 };

    fn shell(script: &str) -> Channel {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Channel::open(command).unwrap()
    }

    #[test]
    fn input_output_and_the_last_complaint_come_through() {
        let mut channel = shell("head -c 1048576 | wc -c; yes noise | head -n 9000 >&2; echo why >&2; exit 3");
        channel.send(io::repeat(0).take(1 << 20));
        assert_eq!(channel.receive(WIDE, |line| Some(line.trim().to_owned())).unwrap(), "1048576");
        let end = channel.receive(WIDE, |_| Some(()));
        assert!(matches!(&end, Err(Cut::Ended(Some(3), said)) if said.ends_with("noise why")), "{end:?}");
    }

    #[test]
    fn a_command_that_hangs_trickles_or_floods_is_ended() {
        let short = Duration::from_millis(100);
        for (script, limits, says) in [
            ("exec sleep 60", Limits { silence: short, ..WIDE }, "silent"),
            ("exec sleep 60 <&- >&- 2>&-", Limits { silence: short, ..WIDE }, "silent"),
            ("while echo; do sleep 0.01; done", Limits { total: short, ..WIDE }, "did not answer"),
            ("exec cat /dev/zero", WIDE, "limit of 1 MiB"),
            ("exec cat /dev/zero >&2", WIDE, "limit of 1 MiB"),
        ] {
            let end = shell(script).receive(limits, |_| None::<()>);
            assert!(matches!(&end, Err(Cut::Limit(reason)) if reason.contains(says)), "{script}: {end:?}");
        }
    }

    #[test]
    fn a_process_that_stays_behind_with_the_pipes_is_not_waited_for() {
        let end = shell("(sleep 15; echo late) & exit 0").receive(WIDE, |line| Some(line.to_owned()));
        assert!(matches!(end, Err(Cut::Ended(Some(0), _))), "{end:?}");
    }
}
