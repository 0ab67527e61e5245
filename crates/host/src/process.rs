//! Running processes, as `/proc` shows them, and a program that is run only until it has said enough.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use crate::poll::{self, Deadline};

/// The unit of times in `/proc`, which Linux fixes whatever its own clock does.
const TICK: Duration = Duration::from_millis(10);
const MAX_OUTPUT: u64 = 16 << 20;

/// A running process.
#[derive(Clone)]
pub struct Process {
    pub id: u32,
    /// With the program first. They can hold secrets.
    pub words: Vec<String>,
    pub started: SystemTime,
}

impl Process {
    /// `None` if it has ended.
    pub fn with_id(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        // The name before the last bracket may hold spaces.
        let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
        let uptime = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
        let age = Duration::try_from_secs_f64(uptime).ok()?.saturating_sub(TICK.mul_f64(ticks as f64));
        Some(Self { id, words: strings(id, "cmdline")?, started: SystemTime::now().checked_sub(age)? })
    }

    /// The first process of a container. Every runtime names its control group after the container.
    pub fn of_container(container: &str) -> Option<Self> {
        let ids = fs::read_dir("/proc").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
        let is_inside = |id: &u32| {
            let groups = fs::read_to_string(format!("/proc/{id}/cgroup")).unwrap_or_default();
            // CRI-O's monitor has a group of the same name, outside the container.
            groups.contains(container) && !groups.contains("conmon")
        };
        ids.filter(is_inside).filter_map(Self::with_id).min_by_key(|process| (process.started, process.id))
    }

    /// Its environment, as `NAME=value`.
    pub fn environment(&self) -> Vec<String> {
        strings(self.id, "environ").unwrap_or_default()
    }
}

fn strings(id: u32, file: &str) -> Option<Vec<String>> {
    let bytes = fs::read(format!("/proc/{id}/{file}")).ok().filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}

/// What a program said on standard error, and its status if it ended by itself.
#[derive(Debug)]
pub struct Observation {
    pub lines: Vec<String>,
    pub status: Option<ExitStatus>,
}

/// Runs a program until it ends, says a line that `is_enough`, or has had its time. It is killed then.
pub fn observe(command: &mut Command, limit: Duration, is_enough: impl Fn(&str) -> bool) -> io::Result<Observation> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let (sender, said) = mpsc::channel();
    if let Some(pipe) = child.stderr.take() {
        let lines = BufReader::new(pipe.take(MAX_OUTPUT)).split(b'\n').map_while(Result::ok);
        std::thread::spawn(move || {
            lines.map(|line| String::from_utf8_lossy(&line).into_owned()).try_for_each(|line| sender.send(line))
        });
    }
    let (deadline, mut lines, mut status) = (Deadline::after(limit), Vec::<String>::new(), None);
    while status.is_none() && !deadline.has_passed() && !poll::interrupted() {
        match said.recv_timeout(poll::INTERVAL) {
            Ok(line) if is_enough(&line) => break,
            Ok(line) => lines.push(line),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => status = child.try_wait()?,
        }
    }
    child.kill().and_then(|()| child.wait())?;
    Ok(Observation { lines, status })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_process_is_found_with_its_words_and_its_age() {
        let own = Process::with_id(std::process::id()).unwrap();
        assert_eq!(own.words, std::env::args().collect::<Vec<_>>());
        assert!(own.started.elapsed().unwrap() < Duration::from_secs(3600));
    }

    #[test]
    fn a_program_is_ended_once_it_has_said_enough() {
        let run = |script: &str| {
            observe(Command::new("sh").args(["-c", script]), Duration::from_secs(600), |line| line == "enough").unwrap()
        };
        let ended = run("echo no >&2; exit 3");
        assert_eq!((ended.lines, ended.status.unwrap().code()), (vec!["no".to_owned()], Some(3)));
        assert_eq!(run("echo enough >&2; exec sleep 600").status, None);
    }
}
