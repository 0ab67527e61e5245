//! What the timer does. Every control plane looks, and a Lease says which of them acts.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kubewright_config::inventory::{BackupSchedule, Renewal};
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::backup::{Order, Proof, Reason};
use kubewright_model::json::text;
use kubewright_model::lease::live_holder;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::places::TIMERS;
use kubewright_model::rotation::Rotation;
use kubewright_model::stored::Stored;
use kubewright_model::timers::Upkeep;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::renewal;
use kubewright_render::Credential;
use serde_json::{Value, json};

use super::store_of;
use crate::access::reachable_api;
use crate::disk::ThisDisk;
use crate::renewal::Session;
use crate::{backup, lease, local};

const LEASE: &str = "kubewright-backup";
const LAST: &str = "kubewright.dev/last-backup";
const API_PATIENCE: Duration = Duration::from_secs(60);
/// For so long the others wait for a node that was killed at work.
const LONGEST_BACKUP: Duration = Duration::from_mins(30);

/// Does what is due, and keeps the outcome for `status`.
pub fn run(reporter: &dyn Reporter) -> Result<()> {
    let mut upkeep = Upkeep::read(&ThisDisk)?;
    let timers = upkeep.timers.clone();
    let backed_up = timers.backup.as_ref().map(|it| back_up(it, &mut upkeep.last_backup, reporter)).transpose();
    match &backed_up {
        Err(error) => upkeep.backup_failure = Some((Timestamp::now(), error.full_message())),
        Ok(_) => drop(upkeep.backup_failure.take_if(|(at, _)| Some(*at) < upkeep.last_backup)),
    }
    let renewed = timers.renewal.as_ref().map(|it| renew(it, reporter)).transpose();
    upkeep.renewal_failure = renewed.as_ref().err().map(Error::full_message);
    if Upkeep::read(&ThisDisk)?.timers == timers && disk::exists(TIMERS) {
        disk::write(TIMERS, upkeep.text(), 0o600)?;
    }
    backed_up.and(renewed).map(drop)
}

fn back_up(schedule: &BackupSchedule, last: &mut Option<Timestamp>, reporter: &dyn Reporter) -> Result<()> {
    let (api, began, every) = (reachable_api(API_PATIENCE)?, Timestamp::now(), schedule.every.to_std());
    let lease = api.get(Kind::LEASE, NAMESPACE, LEASE).context("cannot read the Lease of backups")?;
    *last = lease.as_ref().and_then(|it| it["metadata"]["annotations"][LAST].as_str()?.parse().ok()).max(*last);
    let is_due = last.is_none_or(|last| {
        began.duration_since(last) >= SignedDuration::try_from(every).unwrap_or(SignedDuration::MAX)
    });
    let name = local::name()?;
    let is_taken = lease.as_ref().and_then(|it| live_holder(it, began)).is_some_and(|holder| holder != name);
    if !is_due || is_taken || !claim(&api, lease, &name, LONGEST_BACKUP.min(every.max(Duration::from_mins(2))))? {
        return Ok(());
    }
    let order = Order { reason: Reason::Schedule, recipients: schedule.recipients.clone(), skips_proof: false };
    let made = store_of(schedule).and_then(|store| {
        let record = backup::create(&order, &store, None, reporter)?;
        reporter.step("backup", &format!("Wrote {} ({})", store.place_of(&record.name), record.proof));
        backup::prune(&store, &record, schedule.keep, reporter);
        Ok(record)
    });
    *last = made.as_ref().ok().map(|_| began).or(*last);
    let release = |lease: &mut Value| {
        lease["spec"]["holderIdentity"] = "".into();
        last.iter().for_each(|last| lease["metadata"]["annotations"][LAST] = last.to_string().into());
    };
    api.update(Kind::LEASE, NAMESPACE, LEASE, release).context("cannot write the Lease of backups")?;
    match made?.proof {
        Proof::Failed { reason, .. } => Err(Error::new(format!("it failed its proof: {reason}"))),
        _ => Ok(()),
    }
}

/// Whether this node came first.
fn claim(api: &Api, lease: Option<Value>, name: &str, length: Duration) -> Result<bool> {
    let new = || json!({"apiVersion": Kind::LEASE.api_version, "kind": Kind::LEASE.name, "metadata": {"name": LEASE, "namespace": NAMESPACE}});
    let mut lease = lease.unwrap_or_else(new);
    lease["spec"] = json!({"holderIdentity": name, "leaseDurationSeconds": length.as_secs(), "renewTime": format!("{:.6}", Timestamp::now())});
    match if text(&lease, "/metadata/uid").is_empty() { api.create(&lease) } else { api.replace(&lease) } {
        Err(error) if error.is_conflict() || error.is_already_exists() => Ok(false),
        outcome => outcome.map(|_| true).context("cannot write the Lease of backups"),
    }
}

/// It holds the rollout's Lease, so that no two control planes restart at once.
fn renew(wanted: &Renewal, reporter: &dyn Reporter) -> Result<()> {
    let (config, now) = (local::config()?, Timestamp::now());
    let is_due = |credential: &&Credential| {
        let left =
            renewal::read(&ThisDisk, &config, credential).ok().flatten().map(|it| it.not_after().duration_since(now));
        !renewal::is_external(&ThisDisk, &config, credential.signer)
            && left.is_some_and(|left| left.as_secs() < wanted.renew_before.as_nanos() / 1_000_000_000)
    };
    if !Credential::renewable(&config).iter().any(is_due)
        || lease::respect_rollout().is_err()
        || Rotation::under_way(&ThisDisk)?.is_some()
    {
        return Ok(());
    }
    let (api, name) = (reachable_api(API_PATIENCE)?, local::name()?);
    let cluster = Stored::read(&api)?.cluster;
    if cluster.certificate_validity_period <= wanted.renew_before {
        return Err(Error::new(
            "renewBefore is no shorter than certificateValidityPeriod, so renewing would never end",
        ));
    }
    let session = Session::begin(reporter)?;
    lease::Lease::hold(&api, &name, |_| {
        crate::etcd::require_spare(&name)?;
        let outcomes = renewal::renew_all(&ThisDisk, &cluster)?;
        session
            .put_in_use(&cluster, outcomes.iter().flat_map(|(_, outcome)| outcome.files().to_vec()).collect())
            .map(drop)
    })
}
