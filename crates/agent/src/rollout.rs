//! `--all-nodes` on real nodes: the control plane that it is started on, and the others as they answer.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use kubewright_fleet::{Build, Fleet, Link, drive};
use kubewright_host::{disk, poll, system};
use kubewright_model::etcd::Survey;
use kubewright_model::json::text;
use kubewright_model::node::object;
use kubewright_model::probes::Probes;
use kubewright_model::{Error, Reporter, Result, Silent};
use kubewright_planner::desired::Desired;
use kubewright_planner::plan::Plan;
use kubewright_planner::procedure::{Answer, Fault, FleetFacts, NodeReport, Rollout, Stage, Summary, Task};
use kubewright_planner::{edits, upgrade};

use crate::lease::Lease;
use crate::probes::{Connected, settings_in_effect};
use crate::{apply, local};

/// Far above any build of this program.
const LARGEST_PROGRAM: u64 = 1 << 30;
const LOCK_PATIENCE: Duration = Duration::from_secs(20);

/// A change of the whole cluster, as this control plane has planned it.
pub struct Request<'a> {
    pub seen: &'a Connected,
    pub desired: &'a Desired,
    pub plan: &'a Plan,
    /// For the other nodes.
    pub task: Task,
    /// With none, the ssh config decides.
    pub ssh_user: Option<&'a str>,
    pub batch_size: NonZeroUsize,
    /// The user is not asked.
    pub confirmed: bool,
    /// A digest of this program's sources.
    pub sources: &'a str,
}

struct Cluster<'a> {
    request: &'a Request<'a>,
    links: BTreeMap<&'a str, Link<'a>>,
    lease: &'a Lease<'a>,
    began: Instant,
    /// It is kept whole, since it can point at the user's lines.
    own_error: OnceLock<Error>,
    reporter: &'a dyn Reporter,
}

/// The caller holds this node's lock. However it ends, `facts` say where each node stands.
pub fn roll_out(request: &Request<'_>, facts: &mut FleetFacts, reporter: &dyn Reporter) -> Result<()> {
    let Request { seen, plan, .. } = *request;
    upgrade::require_control_plane(seen, "--all-nodes")?;
    plan.require_safe()?;
    Lease::hold(&seen.api, &seen.node.name, |lease| {
        let program = disk::read_at_most("/proc/self/exe", LARGEST_PROGRAM)?;
        let (build, mut links) = (Build::new(program, request.sources, &system::architecture()), BTreeMap::new());
        facts.nodes.push(NodeReport::new(&seen.node.name));
        for node in seen.nodes.iter().filter(|node| object::name(node) != seen.node.name) {
            let name = object::name(node);
            if text(node, "/status/nodeInfo/operatingSystem") == "windows" {
                reporter.warn(&format!("{name} runs Windows, and is left out"));
                continue;
            }
            let address = object::internal_addresses(node).find_map(|address| address.parse().ok());
            links.extend(address.map(|address| (name, Link::new(name, address, request.ssh_user, &build))));
            facts.nodes.push(NodeReport::new(name));
        }
        reporter.step("all-nodes", &format!("Checking the other nodes: {}", facts.nodes.len() - 1));
        let cluster = Cluster { request, links, lease, began: Instant::now(), own_error: OnceLock::new(), reporter };
        let procedure =
            Rollout { batch_size: request.batch_size, has_stacked_etcd: seen.stored.cluster.etcd.external.is_none() };
        let end = drive(&procedure, &cluster, facts, reporter);
        if facts.nodes.iter().any(|node| node.at(Stage::Change).next().is_some()) {
            apply::scrub_records(seen, reporter);
        }
        end.map_err(|error| cluster.own_error.into_inner().unwrap_or(error))?;
        request.desired.terms.version.iter().for_each(|target| upgrade::list_old_kubelets(seen, target, reporter));
        Ok(())
    })
}

impl Cluster<'_> {
    /// The plan that the user has seen is the one that runs. A second turn plans anew.
    fn on_this_node(&self, stage: Stage, is_first_turn: bool) -> Result<Summary> {
        let Request { seen, desired, plan, .. } = *self.request;
        let carry_out = |seen: &Connected, plan: &Plan| {
            let summary = Summary::of(seen, plan)?;
            apply::carry_out(seen, plan, &desired.documents, self.reporter).map(|()| summary)
        };
        match stage {
            Stage::Check | Stage::Prepare => Summary::of(seen, plan),
            Stage::Change if is_first_turn => carry_out(seen, plan),
            Stage::Change => {
                self.reporter.step("apply", "Every control plane accepts the new issuer now, so each can sign as it");
                let seen = Connected::observe()?;
                carry_out(&seen, &seen.plan(desired).and_then(|plan| plan.require_safe().map(|()| plan))?)
            }
        }
    }

    fn on_other_node(&self, node: &str, stage: Stage, last: Summary) -> Answer {
        let (task, api, reporter) = (&self.request.task, &self.request.seen.api, self.reporter);
        let link = self.links.get(node).ok_or_else(|| Error::new("its Node has no InternalIP"))?;
        if stage == Stage::Prepare {
            last.has_effect.then(|| link.install(reporter)).transpose()?;
            let needs_images = last.has_effect && task.terms.version.is_some();
            return needs_images.then(|| link.call(task, stage, reporter)).transpose().map(|_| last);
        }
        // A worker may not ask its own kubelet what it runs with.
        let restarts_worker = stage == Stage::Change && !last.is_control_plane && !last.restarts.is_empty();
        let is_read_here = restarts_worker && settings_in_effect(api, node).is_ok();
        let summary = link.call(task, stage, reporter)?;
        if is_read_here && let Err(error) = apply::kubelet_has(api, node, &summary.kubelet_settings, reporter) {
            return Err(Fault::Failed(format!("{}\n  `rollback` on the node undoes the change", error.with_details())));
        }
        Ok(summary)
    }

    fn preview(&self, node: &str, summary: &Summary) {
        let effect = match summary.restarts.as_slice() {
            _ if !summary.has_effect => "No changes".to_owned(),
            [] => "Changes, and restarts nothing".to_owned(),
            restarts => format!("Changes, and restarts {}", restarts.join(", ").replace("kubelet", "the kubelet")),
        };
        let kept = (summary.hand_edits > 0).then(|| format!("; keeps {}", edits::counted(summary.hand_edits)));
        self.reporter.step(node, &(effect + &kept.unwrap_or_default()));
        if let Some(program) = self.links.get(node).and_then(Link::lacking).filter(|_| summary.has_effect) {
            self.reporter.step(node, &format!("Gets a copy of this program, as {program}"));
        }
        summary.warnings.iter().for_each(|warning| self.reporter.warn(&format!("{node}: {warning}")));
    }
}

impl Fleet for Cluster<'_> {
    fn run(&self, node: &str, stage: Stage, facts: &FleetFacts) -> Answer {
        let report = facts.nodes.iter().find(|report| report.name == node);
        if node != self.request.seen.node.name {
            return self.on_other_node(node, stage, report.and_then(NodeReport::summary).cloned().unwrap_or_default());
        }
        let is_first_turn = report.is_none_or(|report| report.at(Stage::Change).next().is_none());
        self.on_this_node(stage, is_first_turn)
            .map_err(|error| Fault::Failed(self.own_error.get_or_init(|| error).full_message()))
    }

    fn ask_user(&self, facts: &FleetFacts) -> Result<()> {
        let Request { plan, desired, confirmed, .. } = *self.request;
        // The other control planes have just been seen, so what their records say is no news.
        self.reporter.output(&Plan { disagreeing: Vec::new(), ..plan.clone() }.report().to_string());
        let summaries = facts.nodes.iter().filter_map(|node| Some((&node.name, node.summary()?)));
        summaries.clone().skip(1).for_each(|(node, summary)| self.preview(node, summary));
        let is_needless = summaries.into_iter().all(|(_, summary)| !summary.has_effect);
        let consent =
            self.reporter.require_consent("Make these changes, one node after another?", confirmed || is_needless);
        if consent.is_err() && plan.has_effect() && desired.terms.version.is_some() {
            self.reporter.warn(&format!("images that {} has pulled stay", plan.node));
        }
        consent
    }

    fn survey_etcd(&self) -> Result<Survey> {
        self.request.seen.probes.etcd_survey(&self.request.seen.stored.cluster)
    }

    fn keep_lock(&self) -> Result<()> {
        poll::stop_if_interrupted()?;
        self.lease.renew()
    }

    fn pause(&self) -> Result<Duration> {
        poll::sleep(4 * poll::INTERVAL)?;
        Ok(self.began.elapsed())
    }
}

/// Does a stage that another node's rollout asks for. This machine must be the node called `node`.
pub fn perform(node: &str, task: &Task, stage: Stage, reporter: &dyn Reporter) -> Result<Summary> {
    let name = local::name()?;
    if name != node {
        return Err(Error::new(format!("its InternalIP leads to the node {name}")));
    }
    // A second operator holds the lock for a moment, until the Lease turns them away.
    poll::retry(LOCK_PATIENCE, |_| true, || apply::lock().map(drop))?;
    let _lock = if stage == Stage::Change { apply::begin(reporter)? } else { apply::lock()? };
    let mut seen = Connected::observe()?;
    // What the checks have to say was said at the first stage.
    let of_checks = if stage == Stage::Change { &Silent } else { reporter };
    let desired = task.desired(&mut seen, stage, of_checks)?;
    let plan = match desired.terms.version {
        Some(_) => crate::upgrade::prepare(&seen, &desired.terms, stage == Stage::Check, of_checks)?,
        None => seen.plan(&desired)?,
    };
    plan.require_safe()?;
    let summary = Summary::of(&seen, &plan)?;
    if stage == Stage::Change {
        plan.notes.iter().for_each(|note| reporter.step("note", note));
        apply::carry_out(&seen, &plan, &seen.stored.documents(), reporter)?;
    }
    Ok(summary)
}
