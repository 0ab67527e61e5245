//! `--all-nodes`: checks every node, then rolls a change through them over ssh.
//!
//! No progress is stored. Each node plans from its own state, so a run that is repeated takes up where the last ended.

mod member;
mod program;
mod remote;
mod shared;
mod task;

use std::num::NonZeroUsize;
use std::time::Duration;

use kubewright_agent::lease::Lease;
use kubewright_agent::probes::Connected;
use kubewright_agent::{apply, etcd};
use kubewright_config::Documents;
use kubewright_host::poll;
use kubewright_model::json::text;
use kubewright_model::node::object::name;
use kubewright_model::parallel::at_once;
use kubewright_model::{Error, Reporter, Result};
use kubewright_planner::plan::Plan;
use kubewright_planner::{edits, upgrade};
use serde_json::Value;

pub use member::Standing;
pub use remote::{COMMAND, serve};
pub use task::{Choices, Task};

use crate::member::Member;
use crate::program::{Build, Presence};
use crate::task::Summary;

const PHASE: &str = "all-nodes";
const NODES_AT_ONCE: usize = 16;
/// How long the member that was restarted last may take to serve again.
const QUORUM_PATIENCE: Duration = Duration::from_secs(30);

/// How to go about it.
#[derive(Debug, Clone)]
pub struct Options {
    /// With none, the ssh config decides.
    pub ssh_user: Option<String>,
    /// How many workers change at once.
    pub batch_size: NonZeroUsize,
    /// The user is not asked.
    pub confirmed: bool,
    /// A digest of this program's sources, which its build for another processor shares.
    pub sources: &'static str,
}

/// One node at the end of a rollout.
#[derive(Debug, Clone)]
pub struct Row {
    pub node: String,
    pub is_control_plane: bool,
    pub standing: Standing,
}

/// A rollout that got past its checks.
#[derive(Debug)]
pub struct Rollout {
    /// In the order in which the nodes take their turns.
    pub rows: Vec<Row>,
    /// How many the nodes keep, together.
    pub hand_edits: usize,
    /// Why it stopped early, if it did.
    pub end: Result<()>,
}

/// Carries out `own` on this control plane, whose lock the caller holds, and `task` on every other node.
/// `own` was planned from `documents`. An error means that the change was made on no node.
pub fn roll_out(
    seen: &Connected,
    own: &Plan,
    documents: &Documents,
    task: &Task,
    options: &Options,
    reporter: &dyn Reporter,
) -> Result<Rollout> {
    upgrade::require_control_plane(seen, "--all-nodes")?;
    own.require_safe()?;
    Lease::hold(&seen.api, &seen.node.name, |lease| {
        let summary = Summary::of(seen, own);
        let build = Build::own(options.sources)?;
        let members = check_all(seen, &build, task, options, reporter)?;
        refuse_differing_files(&seen.node.name, &summary, &members)?;
        reporter.output(&Plan { disagreeing: Vec::new(), ..own.clone() }.report().to_string());
        members.iter().for_each(|member| preview(member, reporter));
        let has_effect = summary.has_effect || members.iter().any(|member| member.summary.has_effect);
        if has_effect && !options.confirmed && !reporter.confirm("Make these changes, one node after another?") {
            let has_pulled = summary.has_effect && matches!(task, Task::Upgrade(_));
            let left =
                if has_pulled { format!("; images that {} has pulled stay", seen.node.name) } else { String::new() };
            let message = format!("the change was not confirmed, so it was made on no node{left}");
            return Err(Error::with_help(message, "--yes skips the question"));
        }
        let prepare = |member: &_| Member::prepare(member, task, reporter);
        let members = on_each(
            &members,
            |member| &member.link.node,
            prepare,
            "could be prepared, so the change was made on none",
        )?;
        let row = |node: &str, summary: &Summary| Row {
            node: node.to_owned(),
            is_control_plane: summary.is_control_plane,
            standing: Standing::NotStarted,
        };
        let others = members.iter().map(|member| row(&member.link.node, &member.summary));
        let rows = [row(&seen.node.name, &summary)].into_iter().chain(others).collect();
        let mut run = Run { seen, lease, task, reporter, rows };
        let end = run.this_node(own, documents, &summary).and_then(|()| run.others(&members, options.batch_size));
        if let (Task::Upgrade(upgrade::Options { version: Some(target), .. }), Ok(())) = (task, &end) {
            upgrade::list_old_kubelets(seen, target, reporter);
        }
        apply::scrub_records(seen, reporter);
        let hand_edits = summary.hand_edits + members.iter().map(|member| member.summary.hand_edits).sum::<usize>();
        Ok(Rollout { rows: run.rows, hand_edits, end })
    })
}

/// The other nodes, control planes first. It fails with every node's fault.
fn check_all<'a>(
    seen: &Connected,
    build: &'a Build<'a>,
    task: &Task,
    options: &Options,
    reporter: &dyn Reporter,
) -> Result<Vec<Member<'a>>> {
    let others = seen.nodes.iter().filter(|node| name(node) != seen.node.name);
    let (windows, nodes): (Vec<&Value>, Vec<&Value>) =
        others.partition(|node| text(node, "/status/nodeInfo/operatingSystem") == "windows");
    windows.iter().for_each(|node| reporter.warn(&format!("{} runs Windows, and is left out", name(node))));
    reporter.step(PHASE, &format!("Checking the other nodes: {}", nodes.len()));
    let check = |node: &&Value| Member::check(node, options.ssh_user.as_deref(), build, task, reporter);
    let mut members = on_each(&nodes, |node| name(node), check, "passed its checks, so nothing was changed")?;
    members.sort_by_key(|member| !member.summary.is_control_plane);
    Ok(members)
}

/// Works on several nodes at once, and fails with every node's fault. `failure` follows the words "not every node".
fn on_each<N: Sync, T: Send>(
    nodes: &[N],
    name: impl Fn(&N) -> &str,
    work: impl Fn(&N) -> Result<T> + Sync,
    failure: &str,
) -> Result<Vec<T>> {
    let (mut results, mut faults) = (Vec::new(), String::new());
    for batch in nodes.chunks(NODES_AT_ONCE) {
        for (node, result) in batch.iter().zip(at_once(batch, &work)) {
            match result {
                Ok(result) => results.push(result),
                Err(error) => faults += &format!("\n{}: {}", name(node), remote::describe(&error)),
            }
        }
        poll::stop_if_interrupted()?;
    }
    if faults.is_empty() { Ok(results) } else { Err(Error::new(format!("not every node {failure}:{faults}"))) }
}

/// API servers that judge by different files give a client one answer or another by chance.
fn refuse_differing_files(this_node: &str, own: &Summary, members: &[Member]) -> Result<()> {
    let theirs =
        members.iter().flat_map(|member| member.summary.referenced.iter().map(|file| (&member.link.node, file)));
    let differing = theirs.filter(|(_, (path, digest))| own.referenced.get(*path).is_some_and(|ours| ours != *digest));
    let faults: String =
        differing.map(|(name, (path, _))| format!("\n{name}: {path} differs from that on {this_node}")).collect();
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::with_help(
        format!("the control planes would not run the same configuration, so nothing was changed:{faults}"),
        "give each the same content, and run this again",
    ))
}

fn preview(member: &Member, reporter: &dyn Reporter) {
    let (name, summary) = (&member.link.node, &member.summary);
    let effect = match summary.restarts.as_slice() {
        _ if !summary.has_effect => "No changes".to_owned(),
        [] => "Changes, and restarts nothing".to_owned(),
        restarts => format!("Changes, and restarts {}", restarts.join(", ")),
    };
    let kept = (summary.hand_edits > 0).then(|| format!("; keeps {}", edits::counted(summary.hand_edits)));
    reporter.step(name, &(effect + &kept.unwrap_or_default()));
    if let (Presence::Lacking(program), true) = (&member.link.presence, summary.has_effect) {
        reporter.step(name, &format!("Gets a copy of this program, as {program}"));
    }
    summary.warnings.iter().for_each(|warning| reporter.warn(&format!("{name}: {warning}")));
}

/// The nodes' turns.
struct Run<'a> {
    seen: &'a Connected,
    lease: &'a Lease<'a>,
    task: &'a Task,
    reporter: &'a dyn Reporter,
    rows: Vec<Row>,
}

impl Run<'_> {
    fn this_node(&mut self, plan: &Plan, documents: &Documents, summary: &Summary) -> Result<()> {
        let name = &self.seen.node.name;
        self.await_turn(name, summary)?;
        let result = self.task.carry_out(self.seen, plan, documents, self.reporter);
        self.set(
            name,
            result.as_ref().map_or_else(|error| Standing::Failed(error.full_message()), |()| Standing::after(summary)),
        );
        result
    }

    fn others(&mut self, members: &[Member], batch_size: NonZeroUsize) -> Result<()> {
        let (control_planes, workers) =
            members.split_at(members.partition_point(|member| member.summary.is_control_plane));
        for batch in control_planes.chunks(1).chain(workers.chunks(batch_size.get())) {
            batch.iter().take(1).try_for_each(|first| self.await_turn(&first.link.node, &first.summary))?;
            let (api, task, reporter, mut faults) = (&self.seen.api, self.task, self.reporter, String::new());
            for (member, standing) in batch.iter().zip(at_once(batch, |member| member.run(api, task, reporter))) {
                faults.extend(standing.fault().map(|reason| format!("\n{}: {reason}", member.link.node)));
                self.set(&member.link.node, standing);
            }
            if !faults.is_empty() {
                return Err(Error::with_help(
                    format!("the rollout has stopped:{faults}"),
                    "mend that and run the same command, which resumes",
                ));
            }
        }
        Ok(())
    }

    /// Fails unless the Lease is still held and, for a control plane that restarts anything, etcd can do without it.
    fn await_turn(&self, node: &str, summary: &Summary) -> Result<()> {
        poll::stop_if_interrupted()?;
        let cluster = &self.seen.stored.cluster;
        if summary.is_control_plane && !summary.restarts.is_empty() && cluster.etcd.external.is_none() {
            self.reporter.progress(&format!("etcd's quorum, before {node}"));
            let can_spare = || etcd::Cluster::find(&self.seen.api, cluster)?.survey()?.require_spare(node);
            poll::retry(QUORUM_PATIENCE, |error| !matches!(error, Error::Interrupted), can_spare)?;
        }
        self.lease.renew()
    }

    fn set(&mut self, node: &str, standing: Standing) {
        if let Some(row) = self.rows.iter_mut().find(|row| row.node == node) {
            row.standing = standing;
        }
    }
}
