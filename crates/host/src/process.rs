//! Running processes, as `/proc` shows them.

use std::process::Child;
use std::time::{Duration, SystemTime};
use std::{fs, io};

/// The unit of times in `/proc`, which Linux fixes whatever its own clock does.
const TICK: Duration = Duration::from_millis(10);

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
        Self::all_of_container(container).into_iter().min_by_key(|process| (process.started, process.id))
    }

    pub fn all_of_container(container: &str) -> Vec<Self> {
        let ids = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
        let is_inside = |id: &u32| {
            let groups = fs::read_to_string(format!("/proc/{id}/cgroup")).unwrap_or_default();
            // CRI-O's monitor has a group of the same name, outside the container.
            groups.contains(container) && !groups.contains("conmon")
        };
        ids.filter(is_inside).filter_map(Self::with_id).collect()
    }

    /// Where the node has its root mounted.
    pub fn root(&self) -> Option<std::path::PathBuf> {
        crate::system::root_of(self.id)
    }
}

fn strings(id: u32, file: &str) -> Option<Vec<String>> {
    let bytes = fs::read(format!("/proc/{id}/{file}")).ok().filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}

/// The memory that a process has of its own, without the files that it maps, in bytes.
pub fn own_memory(id: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    crate::system::field(&status, "RssAnon:").and_then(|size| size.parse::<u64>().ok()).unwrap_or_default() << 10
}

/// Asks a child to end.
pub fn terminate(child: &Child) -> io::Result<()> {
    Ok(rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM)?)
}

#[test]
fn this_process_is_found_with_its_words_and_its_age() {
    let own = Process::with_id(std::process::id()).unwrap();
    assert_eq!(own.words, std::env::args().collect::<Vec<_>>());
    assert!(own.started.elapsed().unwrap() < Duration::from_secs(3600));
}
