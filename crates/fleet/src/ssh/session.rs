//! One run of `ssh`, bounded in time and in output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
/// How long pipes may stay open after the end, as they do while a shared connection lives on.
const LINGER: Duration = Duration::from_secs(2);
/// How much of the end of standard error is kept.
const COMPLAINT_BYTES: usize = 4 << 10;
const INPUT_CHUNK_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    /// How long it may neither print nor take input.
    pub silence: Duration,
    pub total: Duration,
    pub output_bytes: u64,
}

#[derive(Debug)]
pub(super) enum Cut {
    Io(io::Error),
    /// It was killed, for this reason.
    Limit(String),
}

enum Event {
    Printed(Vec<u8>),
    Complained(Vec<u8>),
    TookInput,
}

/// Gives how the command ended, and the last of its standard error.
pub(super) fn run(
    mut command: Command,
    input: &[u8],
    limits: Limits,
    on_line: impl FnMut(&str),
) -> Result<(ExitStatus, String), Cut> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(Cut::Io)?;
    let (sender, events) = mpsc::sync_channel(64);
    // Not scoped: a process that ssh leaves behind may hold a pipe for ever.
    feed(child.stdin.take(), input.to_vec(), sender.clone());
    listen(child.stdout.take(), limits.output_bytes, Event::Printed, sender.clone());
    listen(child.stderr.take(), limits.output_bytes, Event::Complained, sender);
    follow(&mut child, &events, limits, on_line).inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))
}

fn follow(
    child: &mut Child,
    events: &Receiver<Event>,
    limits: Limits,
    mut on_line: impl FnMut(&str),
) -> Result<(ExitStatus, String), Cut> {
    let (start, mut last_event) = (Instant::now(), Instant::now());
    let (mut size, mut complaint) = (0, Vec::new());
    loop {
        let event = events.recv_timeout(TICK);
        if let Ok(Event::Printed(line) | Event::Complained(line)) = &event {
            size += line.len() as u64;
        }
        if size > limits.output_bytes {
            return Err(Cut::Limit(format!("it printed more than the limit of {} MiB", limits.output_bytes >> 20)));
        }
        match &event {
            Ok(Event::Printed(line)) => on_line(String::from_utf8_lossy(line).trim_end_matches('\n')),
            Ok(Event::Complained(line)) => {
                complaint.extend(line);
                complaint.drain(..complaint.len().saturating_sub(COMPLAINT_BYTES));
            }
            Ok(Event::TookInput) => {}
            Err(quiet) => {
                let is_drained = *quiet == RecvTimeoutError::Disconnected || last_event.elapsed() >= LINGER;
                if let Some(status) = child.try_wait().map_err(Cut::Io)?.filter(|_| is_drained) {
                    return Ok((status, String::from_utf8_lossy(&complaint).into_owned()));
                }
                thread::sleep(Duration::from_millis(2));
            }
        }
        if event.is_ok() {
            last_event = Instant::now();
        } else if last_event.elapsed() >= limits.silence {
            return Err(Cut::Limit(format!("it was silent for {:?}", limits.silence)));
        }
        if start.elapsed() >= limits.total {
            return Err(Cut::Limit(format!("it did not end within {:?}", limits.total)));
        }
    }
}

/// A pipe that breaks shows in the exit status.
fn feed(pipe: Option<impl Write + Send + 'static>, input: Vec<u8>, events: SyncSender<Event>) {
    let Some(mut pipe) = pipe else { return };
    let mut write = move |chunk: &[u8]| pipe.write_all(chunk).is_ok() && events.send(Event::TookInput).is_ok();
    thread::spawn(move || input.chunks(INPUT_CHUNK_BYTES).all(&mut write));
}

fn listen(
    pipe: Option<impl Read + Send + 'static>,
    limit: u64,
    event: fn(Vec<u8>) -> Event,
    events: SyncSender<Event>,
) {
    let Some(pipe) = pipe else { return };
    thread::spawn(move || {
        let mut lines = BufReader::new(pipe.take(limit + 1));
        let mut line = Vec::new();
        while lines.read_until(b'\n', &mut line).is_ok_and(|count| count > 0)
            && events.send(event(std::mem::take(&mut line))).is_ok()
        {}
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);
    const WIDE: Limits = Limits { silence: LONG, total: LONG, output_bytes: 1 << 20 };

    fn shell(script: &str, input: &[u8], limits: Limits) -> Result<(Option<i32>, Vec<String>, String), Cut> {
        let (mut command, mut lines) = (Command::new("sh"), Vec::new());
        command.args(["-c", script]);
        let (status, complaint) = run(command, input, limits, |line| lines.push(line.to_owned()))?;
        Ok((status.code(), lines, complaint))
    }

    #[test]
    fn input_output_and_the_last_complaint_come_through() {
        let script = "wc -c; printf last; yes noise | head -n 9000 >&2; echo why >&2; exit 3";
        let (code, lines, complaint) = shell(script, &vec![0; 1 << 20], WIDE).unwrap();
        assert_eq!((code, lines), (Some(3), vec!["1048576".to_owned(), "last".to_owned()]));
        assert!(complaint.ends_with("noise\nwhy\n") && complaint.len() == COMPLAINT_BYTES);
    }

    #[test]
    fn a_command_that_hangs_trickles_or_floods_is_ended() {
        let short = Duration::from_millis(100);
        for (script, limits, says) in [
            ("exec sleep 60", Limits { silence: short, ..WIDE }, "silent"),
            ("exec sleep 60 <&- >&- 2>&-", Limits { silence: short, ..WIDE }, "silent"),
            ("while echo; do sleep 0.01; done", Limits { total: short, ..WIDE }, "did not end"),
            ("exec cat /dev/zero", WIDE, "limit of 1 MiB"),
            ("exec cat /dev/zero >&2", WIDE, "limit of 1 MiB"),
        ] {
            let end = shell(script, &[], limits);
            assert!(matches!(&end, Err(Cut::Limit(reason)) if reason.contains(says)), "{script}: {end:?}");
        }
    }

    #[test]
    fn a_process_that_stays_behind_with_the_pipes_is_not_waited_for() {
        let script = "(sleep 15; echo late) & echo done";
        let (code, lines, _) = shell(script, &[], WIDE).unwrap();
        assert_eq!((code, lines), (Some(0), vec!["done".to_owned()]));
    }
}
