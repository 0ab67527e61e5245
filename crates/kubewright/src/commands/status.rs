//! `status` and `support-bundle`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use kubewright_config::inventory::Role;
use kubewright_fleet::{Operator, inspect};
use kubewright_model::Reporter;
use kubewright_planner::cluster::Section;
use kubewright_planner::cluster::status::{self, Etcd, NodeStatus};
use kubewright_planner::words::listed;
use kubewright_render::paths;

use super::hosts::Target;
use super::inventory::create_new;
use crate::cli::{Invocation, Run};
use crate::output::{Format, columns, redact};

/// Past so many, workers that have no problem are only counted.
const MOST_ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    target: Target,
    /// It covers every node in any case
    #[arg(long, hide = true)]
    all_nodes: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct SupportBundle {
    /// The archive to make, a tar.gz. It must not exist
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    #[command(flatten)]
    target: Target,
}

fn look(operator: &Operator<'_>, target: &Target) -> Result<status::Status> {
    Ok(inspect::status(operator, target.config.as_ref().map(|path| path.to_string_lossy()).as_deref())?)
}

impl Run for Status {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, target) = (invocation.terminal, &self.target);
        let status = target.access.operate(target.find(true, terminal)?.0, terminal, |it| look(it, target))?;
        terminal.output(&self.format.render(&status, || text(&status))?);
        Ok(ExitCode::from(u8::from(!status.problems.is_empty())))
    }
}

impl Run for SupportBundle {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (terminal, target, (roster, described)) =
            (invocation.terminal, &self.target, self.target.find(true, invocation.terminal)?);
        let mut archive = tar::Builder::new(GzEncoder::new(create_new(&self.to)?, Compression::default()));
        let mut add = |name: &str, content: &[u8]| {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
            // No name that a host gives leads out of its folder.
            archive.append_data(&mut header, format!("support-bundle{}", paths::join("/", name)), content)
        };
        let written = target.access.operate(roster, terminal, |operator| {
            let status = look(operator, target)?;
            add("status.txt", text(&status).as_bytes())?;
            add("status.json", redact::paragraph(&serde_json::to_string_pretty(&status)?).as_bytes())?;
            add("drift.txt", inspect::drift(operator, None).0.to_string().as_bytes())?;
            described
                .map(|it| add("config.yaml", redact::file(it.inventory.written.span.source().text()).as_bytes()))
                .transpose()?;
            Ok(inspect::logs(operator, |host, file| {
                let added = add(&format!("hosts/{host}{}", paths::join("/", &file.path)), &file.content.0);
                kubewright_model::Context::context(added, "cannot write the archive")
            })?)
        });
        let ended =
            written.and_then(|()| archive.into_inner().and_then(GzEncoder::finish).context("cannot write the archive"));
        ended.inspect_err(|_| drop(std::fs::remove_file(&self.to)))?;
        terminal.step(
            "support-bundle",
            &format!("Wrote {}. Known secrets are hidden; read it before you share it", self.to.display()),
        );
        Ok(ExitCode::SUCCESS)
    }
}

fn text(status: &status::Status) -> String {
    let troubled: std::collections::HashSet<_> = status.problems.iter().map(|problem| &problem.subject).collect();
    let is_shown = |node: &&NodeStatus| {
        status.nodes.len() <= MOST_ROWS || node.role == Role::ControlPlane || troubled.contains(&node.name)
    };
    let shown: Vec<_> = status.nodes.iter().filter(is_shown).take(2 * MOST_ROWS).collect();
    let version = status.version.as_ref().map_or("unknown".to_owned(), ToString::to_string);
    let header = ["NODE", "ROLE", "STATE", "KUBELET", "CONTROL PLANE", "COMPONENTS", "FIRST EXPIRY"];
    let mut text = format!("Kubernetes {version}\n\n{}", columns::table(&header, shown.iter().copied().map(row)));
    if shown.len() < status.nodes.len() {
        let _ = writeln!(text, "and {} more, which `-o json` lists", status.nodes.len() - shown.len());
    }
    let mut soonest = std::collections::BTreeMap::new();
    for (name, days) in status.nodes.iter().flat_map(|node| &node.days_left) {
        soonest.entry(name.as_str()).and_modify(|own: &mut i64| *own = (*own).min(*days)).or_insert(*days);
    }
    let mut by_days: std::collections::BTreeMap<_, Vec<_>> = Default::default();
    soonest.into_iter().for_each(|(name, days)| by_days.entry(days).or_default().push(name));
    text += if by_days.is_empty() { "" } else { "\n" };
    by_days.iter().for_each(|(days, names)| text += &format!("Expire in {days} days: {}\n", names.join(", ")));
    if let Some((etcd, spare)) = status.etcd.as_ref().zip(status.etcd_spare) {
        text += &format!("\n{}\n", etcd_line(etcd, spare));
    }
    let mut problems = Section::default();
    for problem in &status.problems {
        problems.add(
            &problem.subject,
            &format!("{}\n    {}", problem.message, problem.remedy),
            &serde_json::Value::Null,
        );
    }
    text += if status.problems.is_empty() { "\nNo problems.\n" } else { "\nProblems:\n" };
    problems.lines().for_each(|line| text += &format!("  {}\n", redact::paragraph(&line)));
    text
}

fn row(node: &NodeStatus) -> Vec<String> {
    let shown = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
    let failing: Vec<_> = node.components.iter().filter(|it| it.fault.is_some()).map(|it| it.name.as_str()).collect();
    let components = if failing.is_empty() {
        format!("{} healthy", node.components.len())
    } else {
        format!("failing: {}", listed(failing))
    };
    vec![
        node.name.clone(),
        node.role.to_string(),
        node.state.clone(),
        shown(node.kubelet.as_ref().map(ToString::to_string)),
        shown(node.control_plane.as_ref().map(ToString::to_string)),
        shown((!node.components.is_empty()).then_some(components)),
        shown(node.days_left.first().map(|(_, days)| format!("{days} days"))),
    ]
}

fn etcd_line(etcd: &Etcd, spare: i64) -> String {
    let serving = etcd.members.iter().filter(|member| member.fault.is_none()).count();
    let leader = etcd.members.iter().find(|member| member.is_leader).map_or("none", |member| &member.name);
    let size = etcd.members.iter().map(|member| member.size).max().unwrap_or_default().div_ceil(1 << 20);
    let quota = etcd.quota.map(|quota| format!(" of {} MiB", quota >> 20)).unwrap_or_default();
    let alarms = std::collections::BTreeSet::from_iter(etcd.members.iter().flat_map(|member| &member.alarms));
    let alarms = if alarms.is_empty() { "no alarms".to_owned() } else { format!("alarms {}", listed(alarms)) };
    let spare = if spare < 0 { "no quorum".to_owned() } else { format!("can spare {spare}") };
    format!(
        "etcd: {serving} of {} members serve, {spare}; leader {leader}; {size} MiB{quota}; {alarms}",
        etcd.members.len()
    )
}
