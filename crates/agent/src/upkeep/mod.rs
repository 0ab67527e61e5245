//! The systemd timer by which control planes make backups and renew their certificates.

mod jobs;

use std::time::Duration;

use jiff::Timestamp;
use kubewright_backup::{Recipients, Store};
use kubewright_config::inventory::BackupSchedule;
use kubewright_host::{disk, systemd};
use kubewright_model::places::TIMERS;
use kubewright_model::timers::{Timers, Upkeep};
use kubewright_model::{Context, Error, Result};

pub use jobs::run;

use crate::backup;
use crate::disk::ThisDisk;

/// The hidden command that the timer runs.
pub const COMMAND: &str = "upkeep";
const TIMER: &str = "kubewright-upkeep.timer";
const UNITS: [&str; 2] =
    ["/etc/systemd/system/kubewright-upkeep.service", "/etc/systemd/system/kubewright-upkeep.timer"];
const COPY: &str = "/var/lib/kubewright/upkeep";
const LONGEST_PAUSE: Duration = Duration::from_mins(15);

/// Fails unless this node could do what `timers` ask.
pub fn examine(timers: &Timers) -> Result<()> {
    if !systemd::is_present() {
        return Err(Error::new("systemd does not run this node, so it can have no timer"));
    }
    timers
        .backup
        .iter()
        .try_for_each(|it| Recipients::parse(&it.recipients).and_then(|_| store_of(it)?.require_room(None)))
}

/// With nothing to do, the timer goes.
pub fn set(timers: &Timers) -> Result<()> {
    let (Timers { backup, renewal, .. }, old) = (timers, Upkeep::read(&ThisDisk)?);
    if backup.is_none() && renewal.is_none() {
        return remove();
    }
    examine(timers)?;
    // It looks often, so that another node soon stands in for one that has failed.
    let pause = backup.as_ref().map_or(LONGEST_PAUSE, |it| (it.every.to_std() / 8).min(LONGEST_PAUSE)).as_secs().max(1);
    let service = format!(
        "[Unit]\nDescription=Make the backup or renew the certificates that are due\nAfter=kubelet.service\n\n\
         [Service]\nType=oneshot\nExecStart={} {COMMAND}\nTimeoutStartSec=2h\n",
        crate::program::lasting(COPY)?
    );
    let timer = format!(
        "[Unit]\nDescription=Look whether a backup or a renewal is due\n\n\
         [Timer]\nOnActiveSec={}\nOnUnitInactiveSec={pause}\nAccuracySec=1\n\n[Install]\nWantedBy=timers.target\n",
        pause.min(60)
    );
    UNITS.iter().zip([service, timer]).try_for_each(|(path, text)| disk::write(path, text, 0o644))?;
    let started =
        systemd::daemon_reload().and_then(|()| systemd::enable(TIMER, false)).and_then(|()| systemd::restart(TIMER));
    started.context("cannot start the timer")?;
    let upkeep =
        Upkeep { timers: timers.clone(), since: Timestamp::now(), last_backup: old.last_backup, ..Upkeep::default() };
    Ok(disk::write(TIMERS, upkeep.text(), 0o600)?)
}

pub fn remove() -> Result<()> {
    if disk::exists(UNITS[1]) && systemd::is_present() {
        systemd::disable(TIMER).context("cannot stop the timer")?;
    }
    Ok(UNITS.into_iter().chain([COPY, TIMERS]).try_for_each(|path| disk::remove(path).map(drop))?)
}

fn store_of(schedule: &BackupSchedule) -> Result<Store> {
    if schedule.to.is_empty() {
        return Ok(backup::own_store());
    }
    let file = &schedule.credentials_file;
    let text = (!file.is_empty()).then(|| disk::read(file)).transpose()?.unwrap_or_default();
    let text = kubewright_finding::Source::decode(file, text);
    let variable = |name: &str| {
        let mut pairs =
            text.text().lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
        pairs.rfind(|(own, _)| own.trim() == name).map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned())
    };
    Ok(Store::with_variables(&format!("{}/", schedule.to.trim_end_matches('/')), &variable)?.0)
}
