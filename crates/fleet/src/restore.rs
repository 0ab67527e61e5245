//! `backup restore` and `etcd recover`. Neither needs an API server, and each resumes when it is run again.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubewright_model::backup::{Header, Proof};
use kubewright_model::restore::{Intent, Progress, Step};
use kubewright_model::{Context, Error, Result};
use kubewright_planner::cluster::{Backups, HostFacts, Request, Restoring, Wanted};
use kubewright_planner::procedure::Fault;
use kubewright_planner::restore::{Roll, Standing};
use kubewright_planner::words::listed;
use serde::de::DeserializeOwned;

use crate::Operator;
use crate::backups::{self, Source};
use crate::converge::Proposal;

const PHASE: &str = "restore";

/// What the user has asked for, beside the backup.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub confirmed: bool,
    pub skips_proof: bool,
    /// Control planes that will never run again as they are.
    pub dead: &'a [String],
    /// The owner of an external etcd has done their part.
    pub is_etcd_restored: bool,
    /// With it, bare hosts get a runtime and a kubelet.
    pub wanted: Option<&'a Wanted>,
    pub now: Timestamp,
}

fn ask<T: DeserializeOwned>(operator: &Operator<'_>, place: usize, request: Restoring) -> Result<T, Fault> {
    operator.ask(place, Request::Restoring(request))
}

pub fn restore(operator: &Operator<'_>, source: &Source, options: Options<'_>) -> Result<Intent> {
    let mut roll = call_roll(operator, options.dead)?;
    let intent = match roll.resumable(Some(&source.name)) {
        Some(intent) => resumed(operator, intent),
        None => {
            let places = places_of(operator, roll.present.iter().map(|it| &it.seat.node));
            let begun = begin_restore(operator, source, &roll, &places, options)
                .and_then(|intent| run(operator, &mut roll, &intent, Step::Stage, None).map(|()| intent));
            operator.each(&places, |place| drop(operator.backups::<()>(place, Backups::Clear)));
            begun?
        }
    };
    carry_out(operator, roll, &intent, options).map(|()| intent)
}

pub fn recover(operator: &Operator<'_>, options: Options<'_>) -> Result<Intent> {
    let roll = call_roll(operator, options.dead)?;
    let intent = match roll.resumable(None) {
        Some(intent) => resumed(operator, intent),
        None => {
            let intent = roll.recovery(options.now)?;
            let lost = require_others_down(operator, &roll, &intent, None)?;
            operator.reporter.output(&format!(
                "etcd has no quorum. It starts anew from the most advanced of {}, whose control planes restart.\n\
                 These members are removed: {}. A write that only they had is lost.\nThe present data is set aside.\n",
                listed(intent.seats.iter().map(|it| &it.node)),
                if lost.is_empty() { "none".to_owned() } else { listed(&lost) },
            ));
            operator.reporter.require_consent("Recover etcd?", options.confirmed).map(|()| intent)?
        }
    };
    carry_out(operator, roll, &intent, options).map(|()| intent)
}

fn resumed(operator: &Operator<'_>, intent: Intent) -> Intent {
    operator.reporter.step(PHASE, &format!("Resuming what was begun at {:.0}", intent.begun));
    intent
}

/// Locks the control planes that answer, and asks them how they stand.
fn call_roll(operator: &Operator<'_>, dead: &[String]) -> Result<Roll> {
    let places = Vec::from_iter(
        operator.control_planes().iter().copied().filter(|it| !dead.iter().any(|name| name == operator.name(*it))),
    );
    let answers = operator.each(&places, |place| operator.ask::<HostFacts>(place, Request::Survey { waits: true }));
    let (mut present, mut roll) = (Vec::new(), Roll::default());
    for (place, answer) in places.iter().zip(answers) {
        match answer {
            Ok(facts) if facts.member().is_some_and(|it| it.name != operator.name(*place)) => {
                return Err(Error::new(format!(
                    "the address of {} leads to another node, so nothing was changed",
                    operator.name(*place)
                )));
            }
            Ok(_) => present.push(*place),
            Err(fault) => {
                operator.reporter.warn(&operator.failure(*place, &fault).to_string());
                roll.silent.push(operator.name(*place).to_owned());
            }
        }
    }
    present.first().context("no control plane answers, so nothing was changed")?;
    operator.lock(present.iter().copied())?;
    let look = |place: usize| {
        ask::<Standing>(operator, place, Restoring::Look { address: operator.hosts()[place].address.clone() })
    };
    roll.present = operator.all(&present, "not every control plane can be looked at, so nothing was changed", look)?;
    Ok(roll)
}

fn places_of<'a>(operator: &Operator<'_>, names: impl Iterator<Item = &'a String>) -> Vec<usize> {
    names.filter_map(|name| operator.place_of(name)).collect()
}

/// All that comes before anything stops: the backup is sent, verified, shown and agreed to.
fn begin_restore(
    operator: &Operator<'_>,
    source: &Source,
    roll: &Roll,
    places: &[usize],
    options: Options<'_>,
) -> Result<Intent> {
    let (_, record) = backups::send(operator, source, places)?;
    let examine = |place, proves| operator.backups::<(Header, Proof)>(place, Backups::Examine { proves });
    let (header, _) = operator.first_of(places, |place| examine(place, false))?;
    let (intent, notes) = roll.restore(&source.name, &header, options.now)?;
    let gone = require_others_down(operator, roll, &intent, Some(&header))?;
    let seats = places_of(operator, intent.seats.iter().map(|it| &it.node));
    let bare = places_of(operator, intent.seats.iter().filter(|it| it.is_bare).map(|it| &it.node));
    let version = header.kubernetes.parse().ok().context("the backup's version of Kubernetes cannot be read")?;
    let preparation = options
        .wanted
        .filter(|_| !bare.is_empty())
        .map(|it| Proposal::of_bare_hosts(operator, it, &bare, version))
        .transpose()?;

    operator.reporter.output(&describe(operator, &header, &intent, &seats, options.now));
    notes.iter().for_each(|note| operator.reporter.warn(note));
    if gone.iter().any(|name| !roll.silent.contains(name)) {
        operator.reporter.warn(&format!(
            "the former members {} are left out, and must never start on their old data",
            listed(&gone)
        ));
    }
    operator.reporter.require_consent("Restore this backup?", options.confirmed)?;
    preparation.map(|it| it.prepare_newcomers()).transpose()?;
    if !options.skips_proof && !record.is_some_and(|it| it.is_proven() && it.header.as_ref() == Some(&header)) {
        let (_, proof) = operator.first_of(&seats, |place| examine(place, true))?;
        if let Proof::Failed { reason, .. } = proof {
            let message = format!("the backup fails its proof, so nothing was stopped: {reason}");
            return Err(Error::with_help(message, "choose another; --skip-proof restores it regardless"));
        }
    }
    Ok(intent)
}

fn describe(operator: &Operator<'_>, header: &Header, intent: &Intent, seats: &[usize], now: Timestamp) -> String {
    let (age, names) = (now.duration_since(header.created).as_mins(), listed(intent.seats.iter().map(|it| &it.node)));
    let revision = header.snapshot.as_ref().map(|it| it.revision).filter(|it| *it > 0);
    let count = |place| ask::<BTreeMap<String, [usize; 2]>>(operator, place, Restoring::ChangesSince(revision?)).ok();
    let counts = seats.iter().copied().find_map(count).unwrap_or_default();
    let lines: String =
        counts.iter().map(|(name, [made, changed])| format!("  {name}: {made} made, {changed} changed\n")).collect();
    let data = if intent.has_external_etcd {
        "etcd is external, so its data is for its owner to restore"
    } else {
        "The present data is set aside"
    };
    format!(
        "The backup is of {:.0}, {} hours and {} minutes ago, at Kubernetes {}.\n\
         All that was written since is lost, and what was deleted since comes back{}\n{lines}\
         The control plane stops on {names}. {data}.\n",
        header.created,
        age / 60,
        age % 60,
        header.kubernetes,
        if lines.is_empty() { "." } else { ":" },
    )
}

/// A member that runs and cannot be stopped could form a second etcd. Gives the names of those without a seat.
fn require_others_down(
    operator: &Operator<'_>,
    roll: &Roll,
    intent: &Intent,
    header: Option<&Header>,
) -> Result<Vec<String>> {
    let (others, seats) = (roll.unseated(intent, header), places_of(operator, intent.seats.iter().map(|it| &it.node)));
    let listen = |place| {
        ask::<Vec<String>>(operator, place, Restoring::Listen(others.clone()))
            .map_err(|it| operator.failure(place, &it))
    };
    match operator.first_of(&seats, listen)? {
        running if running.is_empty() => Ok(others.into_keys().collect()),
        running => Err(Error::with_help(
            format!("etcd still runs on {}, which this command cannot stop, so nothing was changed", listed(&running)),
            "make it reachable over ssh, or switch it off",
        )),
    }
}

fn carry_out(operator: &Operator<'_>, mut roll: Roll, intent: &Intent, options: Options<'_>) -> Result<()> {
    let mut seed = None;
    for step in intent.steps() {
        if step == Step::Swap {
            seed = roll.seed(intent)?;
            seed.iter()
                .for_each(|seed| operator.reporter.step(PHASE, &format!("The data of {seed} is the most advanced")));
        }
        if step == Step::StartEtcd && intent.has_external_etcd && !options.is_etcd_restored {
            return Err(Error::with_help(
                "every API server is stopped, and the rest waits for the owner of the external etcd",
                "take etcd.db out of the archive with tar; stop every member; run `etcdutl snapshot restore etcd.db \
                 --bump-revision 1000000000 --mark-compacted` for each; start them; and run this again with --etcd-restored",
            ));
        }
        if step == Step::Finish {
            refresh_workers(operator);
        }
        run(operator, &mut roll, intent, step, seed.as_deref())?;
    }
    Ok(())
}

/// Has every seat that answers do a step, unless it has.
fn run(operator: &Operator<'_>, roll: &mut Roll, intent: &Intent, step: Step, seed: Option<&str>) -> Result<()> {
    let waiting = intent
        .seats
        .iter()
        .map(|it| &it.node)
        .filter(|name| roll.of(name).is_some_and(|it| !it.has_done(intent, step)));
    let places = places_of(operator, waiting);
    let doing = match step {
        Step::Stage => "Making the new data beside the old",
        Step::Stop => "Stopping the control plane",
        Step::Swap => "Setting the old data aside",
        Step::StartEtcd => "Starting etcd",
        Step::Start => "Starting the control plane",
        Step::Finish => "Finishing",
    };
    places.first().inspect(|_| {
        operator.reporter.step(PHASE, &format!("{doing} on {}", listed(places.iter().map(|it| operator.name(*it)))))
    });
    let heading = format!("{} failed; mend that, and run the same command again", doing.to_lowercase());
    let request = Restoring::Advance { intent: intent.clone().into(), step, seed: seed.map(str::to_owned) };
    let answers = operator.all(&places, &heading, |place| ask::<Progress>(operator, place, request.clone()))?;
    for (place, progress) in places.iter().zip(answers) {
        roll.present
            .iter_mut()
            .filter(|it| it.seat.node == operator.name(*place))
            .for_each(|it| it.progress = Some(progress.clone()));
    }
    Ok(())
}

/// A kubelet that starts anew forgets what it has cached, and registers if the restored data lacks its Node.
fn refresh_workers(operator: &Operator<'_>) {
    let workers =
        Vec::from_iter(operator.everyone().into_iter().filter(|place| !operator.hosts()[*place].is_control_plane()));
    for (place, answer) in
        workers.iter().zip(operator.each(&workers, |place| ask::<()>(operator, place, Restoring::RestartKubelet)))
    {
        answer
            .err()
            .iter()
            .for_each(|it| operator.reporter.warn(&format!("restart the kubelet of {}", operator.failure(*place, it))));
    }
}
