//! The timers that an Inventory asks for, and what `status` says of their work.

use jiff::{SignedDuration, Timestamp};
use kubewright_config::inventory::Inventory;
use kubewright_model::timers::{Timers, Upkeep};

use super::status::Problem;

/// What a backup may take beyond its turn, at the least.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

/// A schedule that `backup schedule` set stays, unless the Inventory has one of its own.
pub fn wanted_timers(inventory: &Inventory, present: &Timers) -> Timers {
    let by_hand = present.backup.clone().filter(|_| !present.is_backup_from_inventory);
    Timers {
        backup: inventory.backup.clone().or(by_hand),
        is_backup_from_inventory: inventory.backup.is_some(),
        renewal: inventory.certificates.clone(),
    }
}

pub fn describe_timers(timers: &Timers) -> String {
    let renewal =
        timers.renewal.as_ref().map(|it| format!("renew certificates {} before they run out", it.renew_before));
    let lines = Vec::from_iter(timers.backup.iter().map(ToString::to_string).chain(renewal));
    if lines.is_empty() { "remove the timer".to_owned() } else { lines.join("\n") }
}

/// `create` is the command that makes a backup by hand.
pub(super) fn problems(nodes: &[(&str, &Upkeep)], create: &str, now: Timestamp) -> Vec<Problem> {
    let newest = nodes.iter().filter_map(|(_, upkeep)| upkeep.last_backup).max();
    let (mut problems, log) = (Vec::new(), "`journalctl -u kubewright-upkeep` there says more");
    let mut add =
        |subject: &str, message, remedy| problems.push(Problem { subject: subject.to_owned(), message, remedy });
    for (name, upkeep) in nodes {
        // Another control plane may have stood in since.
        if let Some((at, reason)) = upkeep.backup_failure.as_ref().filter(|(at, _)| Some(*at) > newest) {
            add(
                name,
                format!("the scheduled backup failed at {at:.0}: {reason}"),
                format!("{log}, and {create} makes one now"),
            );
        }
        if let Some(reason) = &upkeep.renewal_failure {
            add(name, format!("the timer cannot renew its certificates: {reason}"), log.to_owned());
        }
    }
    let is_overdue = |(_, upkeep): &(&str, &Upkeep)| {
        let every = SignedDuration::from_nanos(upkeep.timers.backup.as_ref()?.every.as_nanos());
        Some(
            now.duration_since(newest.unwrap_or(upkeep.since).max(upkeep.since))
                > every.saturating_add(GRACE.max(every / 2)),
        )
    };
    if nodes.iter().filter_map(is_overdue).any(|overdue| overdue) {
        let last = newest.map_or("none was ever made".to_owned(), |at| format!("the last is of {at:.0}"));
        let remedy = format!(
            "`systemctl status kubewright-upkeep.timer` on a control plane says why, and {create} makes one now"
        );
        add("cluster", format!("the scheduled backup is overdue: {last}"), remedy);
    }
    problems
}

#[cfg(test)]
mod tests {
    use kubewright_config::inventory::BackupSchedule;

    use super::*;

    fn hour(count: i64) -> Timestamp {
        Timestamp::from_second(count * 3600).unwrap()
    }

    #[test]
    fn a_failed_or_overdue_backup_is_a_problem_until_any_node_makes_one() {
        let timers = Timers { backup: Some(BackupSchedule::default()), ..Timers::default() };
        let idle = Upkeep { timers, ..Upkeep::default() };
        let failed = Upkeep { backup_failure: Some((hour(6), "the store answers 503".into())), ..idle.clone() };
        let stood_in = Upkeep { last_backup: Some(hour(7)), ..idle.clone() };
        let said = |nodes: &[(&str, &Upkeep)], now| {
            Vec::from_iter(problems(nodes, "", hour(now)).into_iter().map(|it| it.message))
        };
        assert!(said(&[("a", &idle)], 8).is_empty());
        assert_eq!(said(&[("a", &idle)], 10), ["the scheduled backup is overdue: none was ever made"]);
        assert!(said(&[("a", &failed), ("b", &idle)], 7)[0].ends_with("the store answers 503"));
        assert!(said(&[("a", &failed), ("b", &stood_in)], 15).is_empty());
        assert!(said(&[("a", &failed), ("b", &stood_in)], 17)[0].contains("overdue: the last is of 1970-01-01T07"));
    }

    #[test]
    fn an_inventory_ends_only_the_schedule_that_it_began() {
        let by_hand = Timers { backup: Some(BackupSchedule::default()), ..Timers::default() };
        assert_eq!(wanted_timers(&Inventory::default(), &by_hand), by_hand);
        let listed = Timers { is_backup_from_inventory: true, ..by_hand };
        assert_eq!(wanted_timers(&Inventory::default(), &listed), Timers::default());
    }
}
