//! While a change is under way, a systemd unit stands ready to finish or undo it if the power goes.

use kubewright_host::{disk, systemd};
use kubewright_model::{Context, Reporter, Result};

/// The hidden command that the unit runs.
pub const COMMAND: &str = "recover-at-boot";
const UNIT: &str = "/etc/systemd/system/kubewright-recover.service";
const WANTED: &str = "/etc/systemd/system/multi-user.target.wants/kubewright-recover.service";
const COPY: &str = "/var/lib/kubewright/journal/kubewright";

/// Keeps the unit in place until it is dropped. By then somebody has been told what is left, and may mend it by hand.
pub(super) struct Guard<'a>(&'a dyn Reporter);

impl<'a> Guard<'a> {
    /// `None` where there is nothing to guard, or no systemd to do it.
    pub fn new(is_needed: bool, reporter: &'a dyn Reporter) -> Result<Option<Self>> {
        let guard = (is_needed && systemd::is_present()).then(|| Self(reporter));
        guard.map(|guard| arm().map(|()| guard)).transpose()
    }

    /// An undo must work on a full disk too.
    pub fn for_undo(reporter: &'a dyn Reporter) -> Option<Self> {
        if disk::exists(WANTED) {
            return Some(Self(reporter));
        }
        let unguarded = |error: &kubewright_model::Error| {
            reporter.warn(&format!("a power cut now would need another `rollback`: {}", error.full_message()))
        };
        Self::new(true, reporter).inspect_err(unguarded).ok().flatten()
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        disarm().err().iter().for_each(|error| self.0.warn(&error.full_message()));
    }
}

fn arm() -> Result<()> {
    let program = crate::program::lasting(COPY)?;
    let unit = format!(
        "[Unit]\nDescription=Finish or undo the change that kubewright was making\n\
         After=kubelet.service containerd.service crio.service cri-docker.service\n\
         StartLimitIntervalSec=1d\nStartLimitBurst=30\n\n\
         [Service]\nExecStart={program} {COMMAND}\nRestart=on-failure\nRestartSec=10\n"
    );
    disk::write(UNIT, unit, 0o644)?;
    disk::remove(WANTED)?;
    disk::create_folder(kubewright_render::paths::parent(WANTED), 0o755)?;
    // Moving the link to its name syncs the folder.
    let hidden = WANTED.replace("kubewright-recover", ".kubewright-recover");
    disk::remove(&hidden)?;
    std::os::unix::fs::symlink(UNIT, &hidden).context(format!("cannot make the link {WANTED}"))?;
    Ok(disk::rename(hidden, WANTED)?)
}

/// Takes the unit away.
pub fn disarm() -> Result<()> {
    Ok([WANTED, UNIT, COPY].into_iter().try_for_each(|path| disk::remove(path).map(drop))?)
}
