//! The commands that only look: `status`, `drift`, `support-bundle` and `config export`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubewright_config::inventory::Inventory;
use kubewright_model::files::Content;
use kubewright_model::{Error, Result};
use kubewright_pki::digest;
use kubewright_planner::cluster::status::{Health, Status};
use kubewright_planner::cluster::{Marking, Request, Section, Wanted};
use kubewright_planner::drift::Report;
use kubewright_planner::export::{self, NodeExport};
use kubewright_planner::host::SentFile;
use serde_json::Value;

use crate::Operator;

/// It works with hosts that do not answer, and with no API server. It fails only if it could look at none.
pub fn status(operator: &Operator<'_>, inventory: Option<&str>) -> Result<Status> {
    let ask = |place| operator.ask::<Health>(place, Request::Health).map_err(|fault| fault.reason().to_owned());
    let healths = operator.each(&operator.everyone(), ask);
    if healths.iter().all(Result::is_err) {
        let mut faults = Section::default();
        operator
            .hosts()
            .iter()
            .zip(&healths)
            .for_each(|(host, it)| faults.add(&host.name, it.as_ref().err().map_or("", String::as_str), &Value::Null));
        return Err(Error::new(
            faults.lines().fold("no host answers:".to_owned(), |text, line| format!("{text}\n{line}")),
        ));
    }
    let mut control_planes = operator.members(healths.iter().map(|health| Some(&health.as_ref().ok()?.facts)));
    // Each that is asked in vain costs seconds, so those whose own server is healthy come first, and one more.
    let serves = |place: &usize| {
        healths[*place].iter().flat_map(|it| &it.components).any(|it| it.name == "kube-apiserver" && it.fault.is_none())
    };
    control_planes.sort_by_key(|place| !serves(place));
    control_planes.truncate(control_planes.iter().filter(|place| serves(place)).count() + 1);
    let cluster = operator.lead(&control_planes).map(|(_, cluster)| cluster);
    let first_line = |error: &Error| error.to_string().lines().next().unwrap_or_default().to_owned();
    Ok(Status::new(operator.hosts(), &healths, cluster.as_ref().map_err(first_line), inventory, Timestamp::now()))
}

/// Every host's own report, and whether all could be looked at.
pub fn drift(operator: &Operator<'_>, wanted: Option<&Wanted>) -> (Report, bool) {
    let cluster = operator.lead(operator.control_planes()).map(|(_, cluster)| cluster);
    let reports = operator.each(&operator.everyone(), |place| {
        let files = wanted.map(|wanted| wanted.spec(&wanted.inventory.hosts[place]).files).unwrap_or_default();
        operator.ask::<Report>(
            place,
            Request::Drift(files.iter().map(|it| (it.path.clone(), digest(&it.content.0))).collect()),
        )
    });
    let mut whole = Report::default();
    for (host, report) in operator.hosts().iter().zip(reports) {
        match report {
            Ok(report) => whole.absorb(&host.name, report),
            Err(fault) => {
                whole.unseen.push(host.name.clone());
                whole.note_difference(
                    &host.name,
                    "the host",
                    ["report", "given", &format!("none: {}", fault.reason())],
                );
            }
        }
    }
    for (wanted, node) in
        wanted.into_iter().flat_map(|it| cluster.iter().flat_map(|it| &it.nodes).map(move |node| (it, node)))
    {
        match operator.place_of(&node.name).map(|place| Marking::of(&wanted.inventory.hosts[place], node)) {
            None if node.is_linux => whole.note_difference(&node.name, "the Inventory", ["host", "listed", "missing"]),
            Some(Some(marking)) if !marking.lines().is_empty() => {
                whole.note_difference(
                    &node.name,
                    "its Node",
                    ["labels and taints", "the Inventory's", &format!("to need {}", marking.lines().join(", "))],
                );
            }
            _ => {}
        }
    }
    let is_whole = cluster.is_ok() && whole.unseen.is_empty();
    (whole, is_whole)
}

/// Hands over each host's logs and configs, or why it gave none, a few hosts at a time.
pub fn logs(operator: &Operator<'_>, mut keep: impl FnMut(&str, SentFile) -> Result<()>) -> Result<()> {
    for places in operator.everyone().chunks(crate::pool::HOSTS_AT_ONCE) {
        for (place, answer) in
            places.iter().zip(operator.each(places, |place| operator.ask::<Vec<SentFile>>(place, Request::Logs)))
        {
            let files =
                answer.unwrap_or_else(|fault| vec![SentFile::new("unreachable.txt", fault.reason().to_owned())]);
            files.into_iter().try_for_each(|file| keep(operator.name(*place), file))?;
        }
    }
    Ok(())
}

/// The files of an export, and what stays on the nodes alone. `base` has the operator's hosts, as they are to be written.
pub fn export(
    operator: &Operator<'_>,
    base: &Inventory,
    with_secrets: bool,
) -> Result<(BTreeMap<String, Content>, Vec<String>)> {
    let facts = operator.survey(false)?;
    let (_, cluster) = operator.lead(&operator.members(facts.iter().map(Some)))?;
    let exports = operator.all(&operator.everyone(), "not every host could be exported", |place| {
        facts[place]
            .member()
            .map_or(Ok(NodeExport::default()), |_| operator.ask(place, Request::Export { with_secrets }))
    })?;
    let mut notes = Section::default();
    for (host, export) in operator.hosts().iter().zip(&exports) {
        export.notes.iter().for_each(|note| notes.add(&host.name, note, &Value::Null));
    }
    Ok((export::folder(base, &exports, &cluster)?, notes.lines().collect()))
}
