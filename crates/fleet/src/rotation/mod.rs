//! `rotate`, and the move of the endpoint. The stage is kept on every control plane before any host begins it, and
//! ends only once every host has been seen to reach it.

mod pods;
mod stage;

use std::num::NonZeroUsize;

use jiff::Timestamp;
use kubewright_config::inventory::{Host, Ssh};
use kubewright_model::backup::{Order, Reason, Record};
use kubewright_model::rotation::{Rotation, Stage, Subject};
use kubewright_model::{Context, Error, Result};
use kubewright_planner::cluster::{Backups, ClusterFacts, HostFacts, Refusal, Request, Rotating, misplaced};
use kubewright_planner::procedure::Fault;
use kubewright_planner::rotation::Wish;
use kubewright_planner::words::listed;
use serde::de::DeserializeOwned;

use crate::Operator;

const PHASE: &str = "rotate";

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub confirmed: bool,
    pub abandons: bool,
    /// What depends on the old stops nothing.
    pub forces: bool,
    pub skips_rehearsal: bool,
    /// How many workers change at once.
    pub batch_size: NonZeroUsize,
    pub now: Timestamp,
}

/// A rotation, with the hosts that it is carried out on.
struct Run<'a> {
    operator: &'a Operator<'a>,
    rotation: Rotation,
    /// The control planes that are nodes and answer. The first acts for the cluster.
    control_planes: Vec<usize>,
    workers: Vec<usize>,
    /// No API server answers.
    is_down: bool,
    options: Options,
}

fn ask<T: DeserializeOwned>(operator: &Operator<'_>, place: usize, request: Rotating) -> Result<T, Fault> {
    operator.ask(place, Request::Rotating(request))
}

/// The newest that any of these control planes keeps, and whether one had yet to hear of its end.
fn kept(operator: &Operator<'_>, places: &[usize]) -> Result<(Option<Rotation>, bool)> {
    let all = operator.all(places, "not every control plane can be looked at", |place| {
        ask::<Option<Rotation>>(operator, place, Rotating::Read)
    })?;
    // One that has not heard of the end still has the keys.
    let is_unfinished = all.iter().flatten().any(|it| it.stage != Stage::Done);
    let newest = all.into_iter().flatten().max_by_key(|it| it.serial);
    let stale = newest.as_ref().filter(|it| it.stage == Stage::Done && is_unfinished);
    stale.iter().for_each(|done| {
        drop(operator.each(places, |place| ask::<()>(operator, place, Rotating::Note((*done).clone()))))
    });
    Ok((newest, is_unfinished))
}

/// With `unlisted`, the cluster's nodes that the operator lacks are added, and reached with those settings.
pub fn rotate(operator: &mut Operator<'_>, wish: &Wish, unlisted: Option<&Ssh>, options: Options) -> Result<Rotation> {
    let is_renewal = matches!(wish, Wish::Certificates);
    let (control_planes, _) = survey(operator, operator.control_planes(), is_renewal)?;
    operator.lock(control_planes.iter().copied())?;
    let cluster = operator.lead(&control_planes).map(|(_, cluster)| cluster);
    let (is_down, cluster) = (cluster.is_err(), if is_renewal { cluster.ok() } else { Some(cluster?) });
    cluster.iter().try_for_each(|cluster| cover(operator, cluster, unlisted, wish))?;
    let rotation = begin_or_resume(operator, &control_planes, wish, is_down, options)?;
    let mut run =
        Run { operator, rotation, control_planes: control_planes.clone(), workers: Vec::new(), is_down, options };
    if is_down {
        // Only an API server knows the workers.
        run.note().and_then(|()| run.turn_control_planes())?;
        let (rotation, cluster) = (run.rotation, operator.lead(&control_planes)?.1);
        cover(operator, &cluster, unlisted, wish)?;
        run = Run { operator, rotation, control_planes, workers: Vec::new(), is_down: false, options };
    }
    run.finish()
}

/// As [`rotate`], for a caller that has locked the control planes, and whose user has agreed.
pub fn move_endpoint(operator: &Operator<'_>, wish: &Wish, options: Options) -> Result<()> {
    let (control_planes, _) = survey(operator, operator.control_planes(), false)?;
    let rotation = begin_or_resume(operator, &control_planes, wish, false, options)?;
    Run { operator, rotation, control_planes, workers: Vec::new(), is_down: false, options }.finish().map(drop)
}

/// What [`move_endpoint`] would do, in words. It fails unless the new address answers from every one of `places`.
pub fn foresee_move(operator: &Operator<'_>, lead: usize, places: &[usize], wish: &Wish) -> Result<String> {
    let subject =
        ask::<Subject>(operator, lead, Rotating::Begin(wish.clone())).map_err(|it| operator.failure(lead, &it))?;
    let Subject::Endpoint { urls, .. } = subject else { return Err(Error::new("this is no move of the endpoint")) };
    let reach = Rotating::Reach { url: urls.new.clone(), is_named: false };
    let heading = "the new controlPlaneEndpoint must lead to the cluster from every host before any is pointed at it";
    operator.all(places, heading, |place| ask::<()>(operator, place, reach.clone()))?;
    Ok(format!(
        "back up, have each API server answer to {}, point every host and kube-proxy at it, and drop the old name",
        urls.new
    ))
}

/// Of `places`, those that are nodes and answer, and the faults of those that do not answer, if that is `tolerated`.
fn survey(operator: &Operator<'_>, places: &[usize], tolerated: bool) -> Result<(Vec<usize>, Vec<String>)> {
    let answers = operator.each(places, |place| operator.ask::<HostFacts>(place, Request::Survey { waits: true }));
    let answered = places.iter().zip(&answers).filter_map(|(place, it)| Some((*place, it.as_ref().ok()?)));
    let silent = Vec::from_iter(
        places
            .iter()
            .zip(&answers)
            .filter_map(|(place, it)| Some(operator.failure(*place, it.as_ref().err()?).to_string())),
    );
    if !silent.is_empty() && !tolerated {
        let help = "bring each back, or take it out with `node remove NAME --dead`; the same command then goes on";
        return Err(Error::with_help(
            format!("these hosts do not answer, and would be locked out:\n{}", silent.join("\n")),
            help,
        ));
    }
    let control_planes = answered.clone().filter(|(place, _)| operator.hosts()[*place].is_control_plane());
    Refusal::require_none(&misplaced(control_planes.map(|(place, facts)| (&operator.hosts()[place], facts))))?;
    Ok((answered.filter(|(_, facts)| facts.member().is_some()).map(|(place, _)| place).collect(), silent))
}

/// A node that the operator does not reach would be left with the old.
fn cover(operator: &mut Operator<'_>, cluster: &ClusterFacts, unlisted: Option<&Ssh>, wish: &Wish) -> Result<()> {
    let mut left = Vec::new();
    for node in cluster.nodes.iter() {
        match unlisted.filter(|_| node.is_linux && node.role == kubewright_config::inventory::Role::Worker) {
            _ if operator.place_of(&node.name).is_some() => {}
            Some(ssh) => drop(operator.add(Host { ssh: ssh.clone(), ..node.as_host() })),
            None => left.push(&node.name),
        }
    }
    match (require_covered(left), wish) {
        (Err(_), Wish::Certificates) => {
            operator.reporter.warn("nodes that are not among the hosts, or run Windows, are left out")
        }
        (covered, _) => covered?,
    }
    Ok(())
}

/// Fails if there is a node `left` that no request can reach.
pub fn require_covered(left: Vec<&String>) -> Result<()> {
    let fault =
        format!("these nodes are not among the hosts, or run Windows, and would be locked out: {}", listed(&left));
    if left.is_empty() { Ok(()) } else { Err(Error::with_help(fault, "add them to the Inventory, or remove them")) }
}

fn begin_or_resume(
    operator: &Operator<'_>,
    control_planes: &[usize],
    wish: &Wish,
    is_down: bool,
    options: Options,
) -> Result<Rotation> {
    let (reporter, (last, is_unfinished)) = (operator.reporter, kept(operator, control_planes)?);
    let lead = *control_planes.first().context("no control plane that answers is a node of a cluster")?;
    if let Some(mut begun) =
        last.clone().filter(|it| it.stage != Stage::Done || is_unfinished && wish.is_for(&it.subject))
    {
        let turns_back = match (wish, &begun.subject) {
            (Wish::Endpoint { to, .. }, Subject::Endpoint { settings, .. }) if *to == settings.new => false,
            (Wish::Endpoint { to, .. }, Subject::Endpoint { settings, .. })
                if *to == settings.old && !begun.is_abandoned =>
            {
                true
            }
            (Wish::Endpoint { .. }, _) => return Err(Error::with_help(begun.to_string(), begun.remedy())),
            _ if wish.is_for(&begun.subject) => options.abandons,
            _ => return Err(Error::with_help(begun.to_string(), begun.remedy())),
        };
        if !turns_back {
            reporter.step(PHASE, &format!("Resuming what was begun at {:.0}", begun.begun));
            wish.amend(&mut begun.subject);
            return Ok(begun);
        }
        let back = begun.abandoned().ok_or_else(|| {
            Error::with_help("the old is already being dropped, so there is no way back", "let it finish")
        })?;
        return reporter
            .require_consent(&format!("Go back to the former {}?", begun.subject.noun()), options.confirmed)
            .map(|()| back);
    }
    if options.abandons {
        return Err(Error::new("no rotation is under way, so there is none to abandon"));
    }
    let subject =
        ask::<Subject>(operator, lead, Rotating::Begin(wish.clone())).map_err(|it| operator.failure(lead, &it))?;
    if !matches!(subject, Subject::Endpoint { .. }) {
        reporter.output(&stage::describe(&subject, is_down, control_planes.len()));
    }
    reporter.require_consent(&format!("Replace the {}?", subject.noun()), options.confirmed)?;
    if is_down {
        reporter.warn("no API server answers, so no backup is made first");
    } else {
        let order = Order { reason: Reason::Rotation, skips_proof: options.skips_rehearsal, ..Order::default() };
        let backup =
            |place| operator.backups::<Record>(place, Backups::Create { order: order.clone(), is_outgoing: false });
        operator.first_of(control_planes, backup).context("no backup could be made, so nothing was changed")?;
    }
    Ok(Rotation::begin(subject, last.map_or(0, |it| it.serial), options.now))
}

impl Run<'_> {
    fn finish(mut self) -> Result<Rotation> {
        let workers = Vec::from_iter(
            self.operator.everyone().into_iter().filter(|it| !self.operator.hosts()[*it].is_control_plane()),
        );
        while self.rotation.stage != Stage::Done {
            // What they hold is checked when the Pods' tokens are, or can do no harm when they come back.
            let is_needed = self.rotation.subject.concerns_workers()
                || matches!(self.rotation.subject, Subject::Tokens(_)) && self.rotation.stage == Stage::Use;
            let is_harmless = self.rotation.subject == Subject::Certificates
                || self.rotation.is_abandoned && self.rotation.stage == Stage::Drop;
            let (present, silent) = survey(self.operator, if is_needed { &workers } else { &[] }, is_harmless)?;
            silent.iter().for_each(|fault| self.operator.reporter.warn(&format!("left out: {fault}")));
            self.workers = present;
            self.note()?;
            self.make_stage().map_err(|error| match error {
                Error::Failed { message, help: None } => Error::with_help(message, self.rotation.remedy()),
                other => other,
            })?;
            self.rotation = self.rotation.advanced();
        }
        self.note()?;
        self.operator.each(&self.control_planes, |place| drop(ask::<()>(self.operator, place, Rotating::AwaitMirrors)));
        Ok(self.rotation)
    }

    fn note(&self) -> Result<()> {
        let note = |place| ask::<()>(self.operator, place, Rotating::Note(self.rotation.clone()));
        self.operator.all(&self.control_planes, "not every control plane has noted the stage", note).map(drop)
    }

    /// Asks the control plane that acts for the cluster.
    fn lead<T: DeserializeOwned>(&self, request: Rotating) -> Result<T> {
        let lead = self.control_planes.get(..1).unwrap_or_default();
        self.operator.first_of(lead, |place| {
            ask(self.operator, place, request.clone()).map_err(|it| self.operator.failure(place, &it))
        })
    }

    fn everyone(&self) -> Vec<usize> {
        [&self.control_planes[..], &self.workers].concat()
    }
}
