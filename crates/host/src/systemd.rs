//! Services, through `systemctl` and `journalctl`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::system::{self, Result};

/// systemd itself gives a service 90 s to stop.
const TIMEOUT: Duration = Duration::from_secs(120);

/// What systemd knows of a unit.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Unit {
    pub exists: bool,
    /// Whether it starts at boot.
    pub enabled: bool,
    /// Whether it runs now. One that waits to be restarted does not.
    pub active: bool,
    /// Its main process, if that runs.
    pub pid: Option<u32>,
}

/// Whether systemd runs this machine. If not, everything else here fails.
pub fn is_present() -> bool {
    Path::new("/run/systemd/system").is_dir() && system::find_program("systemctl").is_some()
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    system::run("systemctl", arguments, TIMEOUT)?.checked()
}

/// Makes systemd read its unit files again.
pub fn daemon_reload() -> Result<()> {
    systemctl(&["daemon-reload"]).map(drop)
}

/// Stops a unit, and waits until it has.
pub fn stop(unit: &str) -> Result<()> {
    systemctl(&["stop", "--", unit]).map(drop)
}

/// Starts a unit, stopping it first if it runs.
pub fn restart(unit: &str) -> Result<()> {
    systemctl(&["restart", "--", unit]).map(drop).or_else(|error| {
        // A unit that has failed too often in a row is refused until that is forgotten.
        systemctl(&["reset-failed", "--", unit]).map_err(|_| error)?;
        systemctl(&["restart", "--", unit]).map(drop)
    })
}

/// Has a unit start at each boot and, with `now`, at once.
pub fn enable(unit: &str, now: bool) -> Result<()> {
    systemctl(&[&["enable"], &["--now"][..usize::from(now)], &["--", unit]].concat()).map(drop)
}

/// Stops a unit, and keeps it from starting at boot.
pub fn disable(unit: &str) -> Result<()> {
    systemctl(&["disable", "--now", "--", unit]).map(drop)
}

/// The text of a unit's file and of its drop-ins.
pub fn definition(unit: &str) -> Result<String> {
    systemctl(&["cat", "--", unit])
}

/// The program that a unit starts.
pub fn program(unit: &str) -> Result<Option<PathBuf>> {
    let shown = systemctl(&["show", "--property=ExecStart", "--", unit])?;
    Ok(shown.split_whitespace().find_map(|word| word.strip_prefix("path=")).map(PathBuf::from))
}

/// A unit's state.
pub fn unit(name: &str) -> Result<Unit> {
    let wanted = "--property=LoadState,UnitFileState,ActiveState,MainPID";
    Ok(read_unit(&systemctl(&["show", wanted, "--", name])?))
}

fn read_unit(shown: &str) -> Unit {
    let get = |name| shown.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default();
    Unit {
        exists: !matches!(get("LoadState"), "" | "not-found"),
        enabled: matches!(get("UnitFileState"), "enabled" | "enabled-runtime" | "static" | "generated" | "alias"),
        active: matches!(get("ActiveState"), "active" | "reloading"),
        pid: get("MainPID").parse().ok().filter(|pid| *pid != 0),
    }
}

/// The last `limit` messages of a unit since a moment, oldest first.
pub fn journal(unit: &str, since: SystemTime, limit: usize) -> Result<Vec<String>> {
    let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let since = format!("--since=@{}.{:06}", since.as_secs(), since.subsec_micros());
    // With `--since`, `--lines` counts from the start on some versions, unless the order is reversed.
    let arguments = ["--unit", unit, &since, &format!("--lines={limit}"), "--reverse", "--output=cat", "--quiet"];
    let text = system::run("journalctl", &arguments, Duration::from_secs(10))?.checked()?;
    Ok(text.lines().rev().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_loop_is_not_active() {
        let shown = "MainPID=0\nNRestarts=3\nExecMainCode=1\nExecMainStatus=1\nLoadState=loaded\n\
                     ActiveState=activating\nSubState=auto-restart\nUnitFileState=enabled\n";
        let expected = Unit { exists: true, enabled: true, active: false, pid: None };
        assert_eq!(read_unit(shown), expected);
        assert_eq!(read_unit("LoadState=not-found\nExecMainCode=0\nExecMainStatus=0\n"), Unit::default());
    }
}
