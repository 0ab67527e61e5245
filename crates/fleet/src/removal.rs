//! `node remove`, and the drain that it shares with a kubelet's upgrade.

use std::time::{Duration, Instant};

use kubewright_check::change::NODE_NEEDED;
use kubewright_config::inventory::{Host, Role, Ssh};
use kubewright_config::net::{parse_endpoint, parse_ip};
use kubewright_model::etcd::Survey;
use kubewright_model::{Error, Result};
use kubewright_planner::cluster::drain::Obstacles;
use kubewright_planner::cluster::{
    Admin, ClusterFacts, HostFacts, NodeEntry, Preview, Refusal, Request, Section, misplaced,
};
use kubewright_planner::procedure::Fault;
use kubewright_planner::words::listed;
use serde_json::Value;

use crate::Operator;

const DRAIN_LIMIT: Duration = Duration::from_mins(10);

/// What the user has asked for.
pub struct Removal<'a> {
    pub name: &'a str,
    /// It is done without the host.
    pub is_dead: bool,
    pub confirmed: bool,
    pub ignored: &'a [String],
    /// How to reach a node that is not among the hosts.
    pub ssh: Ssh,
}

/// Each step is safe to repeat, and the Node goes last, so a second run finds what the first has left.
pub fn remove(operator: &mut Operator<'_>, removal: &Removal<'_>) -> Result<()> {
    let name = removal.name;
    let (lead, cluster, of_lead) = find_lead(operator, name)?;
    let node = cluster.nodes.iter().find(|node| node.name == name);
    let place =
        operator.place_of(name).or_else(|| Some(operator.add(Host { ssh: removal.ssh.clone(), ..node?.as_host() })));
    let operator = &*operator;
    let facts = place.map(|place| operator.ask::<HostFacts>(place, Request::Survey { waits: true }));
    let is_member = matches!(&facts, Some(Ok(facts)) if facts.member().is_some());
    let etcd = cluster.has_stacked_etcd.then(|| operator.admin::<Survey>(lead, Admin::Etcd)).transpose()?;
    let member = etcd.as_ref().and_then(|etcd| etcd.0.iter().find(|it| it.member.name == name));
    if node.is_none() && member.is_none() && !is_member {
        return Err(Error::new(format!("the cluster has no node {name}")));
    }

    let mut preview = Preview::default();
    if let (Some(place), Some(Ok(facts))) = (place, &facts) {
        preview
            .refusals
            .extend(misplaced([(&operator.hosts()[lead], &of_lead), (&operator.hosts()[place], facts)].into_iter()));
    }
    if let Some((etcd, _)) =
        etcd.as_ref().zip(member).filter(|(etcd, it)| !it.member.is_learner && !etcd.can_lose(it.member.id))
    {
        let down = etcd.down_besides(|member| member.name == name);
        preview.refusals.push(Refusal::new(
            &kubewright_check::change::ETCD_QUORUM,
            format!("etcd would have no quorum without {name}: {down}"),
        ));
    }
    weigh_endpoint(&cluster, node, removal, &mut preview);
    // A host that answers and is no node has been reset or replaced.
    if is_member && !removal.is_dead {
        let obstacles: Obstacles = operator.admin(lead, Admin::ForeseeDrains(vec![name.to_owned()]))?;
        let Obstacles { refusals, warnings } = obstacles.accepting(removal.ignored);
        preview.refusals.extend(refusals);
        preview.warnings.extend(warnings);
    } else {
        preview
            .refusals
            .extend(sign_of_life(operator, lead, removal, facts.as_ref())?.map(|it| Refusal::new(&NODE_NEEDED, it)));
    }
    let steps = [
        (is_member, "drain it"),
        (member.is_some(), "take it out of etcd"),
        (is_member, "reset it"),
        (true, "delete its Node"),
    ];
    let mut section = Section::new("Remove from the cluster");
    section.add(name, &Vec::from_iter(steps.iter().filter(|it| it.0).map(|it| it.1)).join("\n"), &Value::Null);
    preview.add(section);
    preview.require_safe()?;
    operator.reporter.output(&preview.to_string());
    operator.reporter.require_consent(&format!("Remove {name}?"), removal.confirmed)?;

    if let Some(place) = place.filter(|_| is_member) {
        let names = Vec::from_iter(node.map(|node| node.name.clone()));
        drain(operator, lead, &names)
            .inspect_err(|_| drop(operator.admin::<()>(lead, Admin::Uncordon(names.clone()))))?;
        operator.ask::<()>(place, Request::Reset).map_err(|fault| operator.failure(place, &fault))?;
    }
    operator.admin::<()>(lead, Admin::Forget(name.to_owned()))?;
    operator.each(operator.control_planes(), |place| {
        (Some(place) != operator.place_of(name)).then(|| drop(operator.admin::<()>(place, Admin::Remember)))
    });
    Ok(())
}

/// Locks the other control planes that answer, and gives one of them that reaches an API server.
fn find_lead(operator: &Operator<'_>, name: &str) -> Result<(usize, ClusterFacts, HostFacts)> {
    let mut others: Vec<_> =
        operator.control_planes().iter().copied().filter(|at| operator.name(*at) != name).collect();
    others.sort_by_key(|place| operator.name(*place));
    if others.is_empty() {
        let message = format!("{name} is the last control plane; `kubewright reset` there ends the cluster");
        Refusal::require_none(&[Refusal::new(&NODE_NEEDED, message)])?;
    }
    let answers = operator.each(&others, |place| operator.ask::<HostFacts>(place, Request::Survey { waits: true }));
    let mut members: Vec<_> =
        others.iter().zip(&answers).filter_map(|(place, facts)| Some((*place, facts.as_ref().ok()?))).collect();
    members.retain(|(_, facts)| facts.member().is_some());
    if let Some((place, fault)) = others
        .iter()
        .zip(&answers)
        .find_map(|(place, it)| Some((place, it.as_ref().err()?)))
        .filter(|_| members.is_empty())
    {
        return Err(operator.failure(*place, fault));
    }
    Refusal::require_none(&misplaced(members.iter().map(|(place, facts)| (&operator.hosts()[*place], *facts))))?;
    operator.lock(members.iter().map(|(place, _)| *place))?;
    let (lead, cluster) = operator.lead(&Vec::from_iter(members.iter().map(|(place, _)| *place)))?;
    Ok((
        lead,
        cluster,
        members.iter().find(|(place, _)| *place == lead).map(|(_, it)| (*it).clone()).unwrap_or_default(),
    ))
}

fn weigh_endpoint(cluster: &ClusterFacts, node: Option<&NodeEntry>, removal: &Removal<'_>, preview: &mut Preview) {
    let host = parse_endpoint(cluster.endpoint.trim_start_matches("https://")).map_or("", |(host, _)| host);
    let is_endpoint =
        |node: &&NodeEntry| node.name == host || parse_ip(host).is_some() && parse_ip(host) == parse_ip(&node.address);
    let Some(node) = node.filter(|node| node.role == Role::ControlPlane).filter(is_endpoint) else { return };
    let message = format!(
        "the cluster's endpoint is {} itself, so workers reach no API server until a control plane has that address again",
        node.name
    );
    let mut obstacles = Obstacles::default();
    if removal.is_dead {
        obstacles.warnings.push(message)
    } else {
        obstacles
            .refusals
            .push(Refusal::new(&NODE_NEEDED, message + "; --ignore-preflight-errors node-needed accepts that"))
    }
    let Obstacles { refusals, warnings } = obstacles.accepting(removal.ignored);
    preview.refusals.extend(refusals);
    preview.warnings.extend(warnings);
}

/// Why a node cannot be removed without its host, if it cannot.
fn sign_of_life(
    operator: &Operator<'_>,
    lead: usize,
    removal: &Removal<'_>,
    facts: Option<&Result<HostFacts, Fault>>,
) -> Result<Option<String>> {
    let name = removal.name;
    Ok(match facts {
        Some(Ok(facts)) if facts.member().is_some() => Some(format!("{name} still answers over ssh; leave out --dead")),
        Some(Err(fault)) if !removal.is_dead => {
            Some(format!("{name}: {}; if it is gone for good, pass --dead", fault.reason()))
        }
        _ => {
            let listen = Admin::Listen { node: name.to_owned(), counts_ssh: !matches!(facts, Some(Ok(_))) };
            operator.admin::<Option<String>>(lead, listen)?.map(|sign| format!("{name} is not dead: {sign}"))
        }
    })
}

/// Evicts the Pods of these nodes, within their budgets, and waits until they and their volumes are gone.
pub(crate) fn drain(operator: &Operator<'_>, lead: usize, nodes: &[String]) -> Result<()> {
    let began = Instant::now();
    nodes.iter().for_each(|node| operator.reporter.step(node, "Draining"));
    while !nodes.is_empty() {
        let left: Vec<String> = operator.admin(lead, Admin::Drain(nodes.to_vec()))?;
        if left.is_empty() {
            break;
        }
        if began.elapsed() > DRAIN_LIMIT {
            let message =
                format!("the drain of {} did not end within {} minutes", listed(nodes), DRAIN_LIMIT.as_secs() / 60);
            return Err(Error::new(format!("{message}:\n  {}", left.join("\n  "))));
        }
        operator.reporter.progress(&format!("draining {}: {}", listed(nodes), listed(&left)));
        operator.proceed()?;
    }
    Ok(())
}
