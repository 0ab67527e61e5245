//! `--all-nodes` on real nodes: the control plane that it is started on, and the others as they answer.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Duration;

use kubewright_fleet::{Fleet, Operator, Rolling, drive};
use kubewright_host::poll;
use kubewright_model::etcd::Survey;
use kubewright_model::probes::Probes;
use kubewright_model::{Error, Reporter, Result, Silent};
use kubewright_planner::cluster::Preview;
use kubewright_planner::cluster::Section;
use kubewright_planner::desired::Desired;
use kubewright_planner::plan::Plan;
use kubewright_planner::procedure::{Answer, Fault, FleetFacts, NodeReport, Rollout, Stage, Summary, Task};
use kubewright_planner::{edits, upgrade};

use crate::apply;
use crate::lease::Lease;
use crate::probes::Connected;

/// This node's place among the operator's hosts.
const HERE: usize = 0;
const LOCK_PATIENCE: Duration = Duration::from_secs(20);

/// A change of the whole cluster, as this control plane has planned it.
pub struct Request<'a> {
    pub seen: &'a Connected,
    pub desired: &'a Desired,
    pub plan: &'a Plan,
    /// For the other nodes.
    pub task: Task,
    /// Its first host is this node.
    pub operator: &'a Operator<'a>,
}

struct Cluster<'a> {
    request: &'a Request<'a>,
    others: Rolling<'a>,
    /// The user is not asked.
    confirmed: bool,
    lease: &'a Lease<'a>,
    /// It is kept whole, since it can point at the user's lines.
    own_error: OnceLock<Error>,
    reporter: &'a dyn Reporter,
}

impl Request<'_> {
    /// The other control planes are seen themselves, so what their records say is no news.
    fn plan_among_peers(&self) -> Plan {
        Plan { disagreeing: Vec::new(), ..self.plan.clone() }
    }

    /// What every node would do.
    pub fn preview(&self, title: &str) -> Result<Preview> {
        let (mut preview, task_for) = (Preview::default(), |_| self.task.clone());

        let own = Summary::of(self.seen, &Plan { first: None, ..self.plan_among_peers() })?;
        self.plan.require_safe()?;
        apply::rehearse_if_asked(self.plan, &self.desired.documents, self.operator.reporter)?;
        let facts =
            Rolling::new(self.operator, HERE, &task_for).check(&self.operator.everyone(), Some(own), &mut preview);
        let mut first = Section::new("Move the endpoint");
        self.plan.first.iter().for_each(|text| first.add(&self.plan.node, text, &serde_json::Value::Null));
        preview.add(first);
        Rolling::show(&facts, title, &mut preview);
        Ok(preview)
    }

    /// The caller holds this node's lock. However it ends, `facts` say where each node stands.
    pub fn roll_out(&self, batch_size: NonZeroUsize, confirmed: bool, facts: &mut FleetFacts) -> Result<()> {
        let (seen, operator, reporter) = (self.seen, self.operator, self.operator.reporter);
        self.plan.require_safe()?;
        Lease::hold(&seen.api, &seen.node.name, |lease| {
            facts.nodes.extend(operator.hosts().iter().map(|host| NodeReport::new(&host.name)));
            reporter.step("all-nodes", &format!("Checking the other nodes: {}", facts.nodes.len() - 1));
            let task_for = |_| self.task.clone();
            let others = Rolling::new(operator, HERE, &task_for);
            let cluster = Cluster { request: self, others, confirmed, lease, own_error: OnceLock::new(), reporter };
            let procedure = Rollout { batch_size, has_stacked_etcd: seen.stored.cluster.etcd.external.is_none() };
            let end = drive(&procedure, &cluster, facts, reporter);
            if facts.nodes.iter().any(|node| node.at(Stage::Change).next().is_some()) {
                apply::scrub_records(seen, reporter);
            }
            end.map_err(|error| cluster.own_error.into_inner().unwrap_or(error))?;
            self.desired.terms.version.iter().for_each(|target| upgrade::list_old_kubelets(seen, target, reporter));
            Ok(())
        })
    }
}

impl Cluster<'_> {
    /// The plan that the user has seen is the one that runs. A second turn plans anew.
    fn on_this_node(&self, stage: Stage, is_first_turn: bool) -> Result<Summary> {
        let Request { seen, desired, plan, .. } = *self.request;
        let carry_out = |seen: &Connected, plan: &Plan| {
            let (summary, mut plan) = (Summary::of(seen, plan)?, plan.clone());
            plan.change.rollout = Some(self.others.task(HERE).id);
            plan.rehearsal = if is_first_turn { plan.rehearsal.held() } else { plan.rehearsal };
            apply::carry_out(seen, &plan, &desired.documents, self.reporter).map(|()| summary)
        };
        match stage {
            Stage::Check => Summary::of(seen, plan),
            Stage::Prepare => apply::rehearse(&plan.change, &desired.documents, plan.rehearsal, self.reporter)
                .and_then(|()| Summary::of(seen, plan)),
            Stage::Change if is_first_turn => carry_out(seen, plan),
            Stage::Change => {
                self.reporter.step("apply", "Every control plane accepts the new issuer now, so each can sign as it");
                let seen = Connected::observe()?;
                carry_out(&seen, &seen.plan(desired).and_then(|plan| plan.require_safe().map(|()| plan))?)
            }
        }
    }

    fn preview(&self, node: &str, summary: &Summary) {
        let effect = match summary.restarts.as_slice() {
            _ if !summary.has_effect => "No changes".to_owned(),
            [] => "Changes, and restarts nothing".to_owned(),
            restarts => format!("Changes, and restarts {}", restarts.join(", ").replace("kubelet", "the kubelet")),
        };
        let kept = (summary.hand_edits > 0).then(|| format!("; keeps {}", edits::counted(summary.hand_edits)));
        self.reporter.step(node, &(effect + &kept.unwrap_or_default()));
        let operator = self.request.operator;
        if let Some(program) =
            operator.place_of(node).and_then(|place| operator.lacking(place)).filter(|_| summary.has_effect)
        {
            self.reporter.step(node, &format!("Gets a copy of this program, as {program}"));
        }
        summary.warnings.iter().for_each(|warning| self.reporter.warn(&format!("{node}: {warning}")));
    }
}

impl Fleet for Cluster<'_> {
    fn run(&self, node: &NodeReport, stage: Stage) -> Answer {
        if node.name != self.request.seen.node.name {
            return self.others.run(node, stage);
        }
        let is_first_turn = node.at(Stage::Change).next().is_none();
        self.on_this_node(stage, is_first_turn)
            .map_err(|error| Fault::Failed(self.own_error.get_or_init(|| error).full_message()))
    }

    fn ask_user(&self, facts: &FleetFacts) -> Result<()> {
        let (plan, desired, confirmed) = (self.request.plan, self.request.desired, self.confirmed);
        self.others.agree(facts);
        self.reporter.output(&self.request.plan_among_peers().report().to_string());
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
        self.others.pause()
    }
}

/// Does a stage that an operator asks for.
pub fn perform(task: &Task, stage: Stage, reporter: &dyn Reporter) -> Result<Summary> {
    // A second operator holds the lock for a moment, until the Lease turns them away.
    poll::retry(LOCK_PATIENCE, |_| true, || apply::lock().map(drop))?;
    let _lock = (stage == Stage::Change).then(|| apply::begin(reporter)).transpose()?;
    let mut connected = Connected::observe()?;
    // What the checks have to say was said at the first stage.
    let of_checks = if stage == Stage::Check { reporter } else { &Silent };
    let (mut plan, documents) = if task.terms.version.is_some() {
        let Desired { documents, terms } = task.desired(&mut connected, stage, of_checks)?;
        (crate::upgrade::prepare(&connected, &terms, stage == Stage::Check, of_checks)?, documents)
    } else {
        let (seen, probes) = connected.parts();
        let Some(planned) = task.plan(seen, probes, stage, of_checks)? else {
            return Ok(Summary::awaiting_upgrade(seen));
        };
        planned
    };
    plan.among_peers(task.is_first);
    plan.change.rollout = Some(task.id.clone());
    plan.require_safe()?;
    let summary = Summary::of(&connected, &plan)?;
    if stage == Stage::Prepare {
        apply::rehearse(&plan.change, &documents, plan.rehearsal, reporter)?;
    } else if stage == Stage::Check {
        apply::rehearse_if_asked(&plan, &documents, reporter)?;
    } else {
        plan.notes.iter().filter(|_| plan.has_effect()).for_each(|note| reporter.step("note", note));
        apply::carry_out(&connected, &plan, &documents, reporter)?;
    }
    Ok(summary)
}
