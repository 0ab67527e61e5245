//! A change that is rolled through hosts: what each would do, and then its turn.

use std::num::NonZeroUsize;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use kubewright_model::etcd::Survey;
use kubewright_model::{Activity, Result};
use kubewright_planner::cluster::{Admin, Preview, Refusal, Request, Section};
use kubewright_planner::procedure::{
    Answer, Fault, FleetFacts, NodeReport, Rollout, Stage, Summary, Task, differing_files, run_id,
};
use kubewright_planner::rehearsal::Rehearsal;
use serde_json::Value;

use crate::pool::Listener;
use crate::{Fleet, Operator, drive};

const PAUSE: Duration = Duration::from_millis(200);

pub struct Rolling<'a> {
    operator: &'a Operator<'a>,
    /// The control plane that stores the config, and acts for the cluster.
    lead: usize,
    task_for: &'a (dyn Fn(usize) -> Task + Sync),
    began: Instant,
    id: OnceLock<String>,
}

impl<'a> Rolling<'a> {
    pub fn new(operator: &'a Operator<'a>, lead: usize, task_for: &'a (dyn Fn(usize) -> Task + Sync)) -> Self {
        Self { operator, lead, task_for, began: Instant::now(), id: OnceLock::new() }
    }

    /// Has these hosts plan the change, which changes nothing. `own` is the lead's answer, if that is known already.
    pub fn check(&self, places: &[usize], own: Option<Summary>, preview: &mut Preview) -> FleetFacts {
        let mut order = places.to_vec();
        order.sort_by_key(|place| *place != self.lead);
        let warnings = Warnings::default();
        let rehearses = (self.task_for)(self.lead).terms.rehearsal == Rehearsal::Now;
        let answers = self.operator.each(&order, |place| match own.as_ref().filter(|_| place == self.lead) {
            Some(summary) => Ok(summary.clone()),
            None => self.call(place, Stage::Check, &|activity| {
                warnings.hear(self.operator.name(place), activity);
                if rehearses && !matches!(activity, Activity::Warns(_)) {
                    self.operator.tell(place, activity);
                }
            }),
        });
        warnings.tell(preview);
        let report = |(place, answer)| NodeReport {
            name: self.operator.name(place).to_owned(),
            answers: vec![(Stage::Check, answer)],
        };
        FleetFacts { nodes: order.into_iter().zip(answers).map(report).collect(), ..FleetFacts::default() }
    }

    /// Adds what the hosts have answered to `preview`, as a stage of this title.
    pub fn show(facts: &FleetFacts, title: &str, preview: &mut Preview) {
        let (mut section, mut faults, mut notes) = (Section::new(title), Section::default(), Section::default());
        for node in &facts.nodes {
            match node.at(Stage::Check).last() {
                Some(Ok(summary)) if summary.has_effect => section.add(&node.name, &summary.shown, &summary.report),
                Some(Ok(summary)) => {
                    let said = ["notes", "warnings"]
                        .into_iter()
                        .flat_map(|it| kubewright_model::json::list(&summary.report[it]));
                    let edits = (summary.hand_edits > 0)
                        .then(|| format!("{} kept", kubewright_planner::edits::counted(summary.hand_edits)));
                    said.filter_map(Value::as_str)
                        .chain(edits.as_deref())
                        .for_each(|it| notes.add(&node.name, it, &Value::Null));
                }
                Some(Err(fault)) => faults.add(&node.name, fault.reason(), &Value::Null),
                None => {}
            }
        }
        preview.add(section);
        preview.notes.extend(notes.lines());
        let differing = differing_files(facts).map(|error| error.with_details());
        preview.refusals.extend(faults.lines().chain(differing).map(|message| Refusal { rule: None, message }));
    }

    /// Carries out what the hosts have planned, and the user has agreed to.
    pub fn carry_out(&self, facts: &mut FleetFacts, batch_size: NonZeroUsize, has_stacked_etcd: bool) -> Result<()> {
        self.agree(facts);
        facts.is_agreed = true;
        drive(&Rollout { batch_size, has_stacked_etcd }, self, facts, self.operator.reporter)
    }

    /// Names the run, by what the hosts have answered to the check.
    pub fn agree(&self, facts: &FleetFacts) {
        let summaries = facts.nodes.iter().filter_map(NodeReport::summary);
        let nodes = Vec::from_iter(summaries.filter_map(|it| Some((it.last_change.as_ref()?, it.has_effect))));
        self.id.get_or_init(|| run_id(&(self.task_for)(self.lead).id, &nodes));
    }

    pub fn task(&self, place: usize) -> Task {
        let task = (self.task_for)(place);
        Task { id: self.id.get().unwrap_or(&task.id).clone(), ..task }
    }

    fn call(&self, place: usize, stage: Stage, listener: Listener<'_>) -> Answer {
        self.operator.ask_with(place, Request::Roll(stage, Box::new(self.task(place))), None, listener)
    }

    /// A worker may not ask its own kubelet what it runs with.
    fn change(&self, place: usize, last: &Summary, is_rehearsed: bool) -> Answer {
        let mut task = self.task(place);
        task.terms.rehearsal = if is_rehearsed { task.terms.rehearsal.held() } else { task.terms.rehearsal };
        let read = |settings| {
            let request = Admin::ReadKubelet { node: self.operator.name(place).to_owned(), settings };
            self.operator.ask::<()>(self.lead, Request::Admin(request))
        };
        let is_read_back = !last.is_control_plane && !last.restarts.is_empty() && read(None).is_ok();
        let summary = self.operator.ask::<Summary>(place, Request::Roll(Stage::Change, Box::new(task)))?;
        match is_read_back.then(|| read(Some(summary.kubelet_settings.clone()))) {
            Some(Err(fault)) => {
                Err(Fault::Failed(format!("{}\n  `rollback` on the node undoes the change", fault.reason())))
            }
            _ => Ok(summary),
        }
    }
}

impl Fleet for Rolling<'_> {
    fn run(&self, node: &NodeReport, stage: Stage) -> Answer {
        let place =
            self.operator.place_of(&node.name).ok_or_else(|| Fault::Failed("it is no known host".to_owned()))?;
        let last = node.summary().cloned().unwrap_or_default();
        match stage {
            Stage::Check => self.call(place, stage, &|activity| self.operator.tell(place, activity)),
            Stage::Prepare if !last.has_effect => Ok(last),
            Stage::Prepare => {
                self.operator.install(place)?;
                let terms = (self.task_for)(place).terms;
                let has_work =
                    terms.version.is_some() || terms.rehearsal != Rehearsal::Never && !last.restarts.is_empty();
                has_work
                    .then(|| self.call(place, stage, &|activity| self.operator.tell(place, activity)))
                    .transpose()
                    .map(|_| last)
            }
            Stage::Change => self.change(place, &last, node.at(Stage::Change).next().is_none()),
        }
    }

    fn ask_user(&self, _: &FleetFacts) -> Result<()> {
        Ok(())
    }

    fn survey_etcd(&self) -> Result<Survey> {
        self.operator.admin(self.lead, Admin::Etcd)
    }

    fn keep_lock(&self) -> Result<()> {
        self.operator.proceed()
    }

    fn pause(&self) -> Result<Duration> {
        std::thread::sleep(PAUSE);
        self.operator.proceed().map(|()| self.began.elapsed())
    }
}

/// Gathers the hosts' warnings, so that one which many give is shown once.
#[derive(Default)]
pub(crate) struct Warnings(Mutex<Vec<(String, String)>>);

impl Warnings {
    pub fn hear(&self, host: &str, activity: Activity<'_>) {
        if let Activity::Warns(message) = activity {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push((host.to_owned(), message.to_owned()));
        }
    }

    pub fn tell(self, preview: &mut Preview) {
        let (mut all, mut section) = (self.0.into_inner().unwrap_or_else(PoisonError::into_inner), Section::default());
        all.sort();
        all.dedup();
        all.iter().for_each(|(host, message)| section.add(host, message, &Value::Null));
        preview.warnings.extend(section.lines());
    }
}
