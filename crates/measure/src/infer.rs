//! Joins measurements into the embedded tables, and fills in the releases that have no binary.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use kubewright_catalog::Catalog;
use kubewright_catalog::table::{Evidence, Table, Topic};

use crate::facts::{Key, row};
use crate::{Error, Measurement};

/// What upstream published of unmeasured releases, as rows of `topic scope, name, release, value`. A row holds
/// until the next measurement or row. The value `-` is a removal, and `+` keeps the next measurement's value.
const KUBERNETES_CHANGES: &str = include_str!("../data/published.tsv");
const ETCD_CHANGES: &str = include_str!("../data/published-etcd.tsv");

/// For each release, a fact's value there.
type History<'a> = BTreeMap<u16, (&'a str, Evidence)>;

/// The text of each embedded table.
pub fn tables(kubernetes: &[Measurement], etcd: &[Measurement]) -> Result<BTreeMap<Topic, String>, Error> {
    let mut rows = merge(kubernetes, KUBERNETES_CHANGES, Catalog::OLDEST.0..=Catalog::NEWEST.0)?;
    rows.extend(merge(etcd, ETCD_CHANGES, Catalog::ETCD_LINES)?);
    let mut tables = BTreeMap::<_, String>::new();
    for (key, text) in rows {
        tables.entry(key.0).or_default().push_str(&text);
    }
    Ok(tables)
}

fn merge(measured: &[Measurement], changes: &str, span: RangeInclusive<u16>) -> Result<BTreeMap<Key, String>, Error> {
    let changes = parse_changes(changes)?;
    let keys: BTreeSet<_> = measured.iter().flat_map(|one| one.facts.0.keys()).chain(changes.keys()).collect();
    let rows_of = |key: &Key| {
        let seen = measured.iter().map(|one| (one.version.minor, one.facts.0.get(key).map(String::as_str))).collect();
        let published = changes.get(key).cloned().unwrap_or_default();
        let mut history: History = span.clone().filter_map(|at| Some((at, infer(at, &seen, &published)?))).collect();
        // These describe the binaries that were run, and say nothing of other releases.
        if ["measured", "image"].contains(&key.1.as_str()) {
            history.retain(|at, _| seen.contains_key(at));
        }
        (key.clone(), rows(key, &history))
    };
    Ok(keys.into_iter().map(rows_of).collect())
}

fn parse_changes(text: &str) -> Result<BTreeMap<Key, BTreeMap<u16, &str>>, Error> {
    let mut changes = BTreeMap::<_, BTreeMap<_, _>>::new();
    for change in Table(text).rows().filter(|row| !row.scope.is_empty() && !row.scope.starts_with('#')) {
        let parsed = change.scope.split_once(' ').and_then(|(topic, scope)| {
            let topic = Topic::ALL.into_iter().find(|known| known.name() == topic)?;
            Some(((topic, scope.to_owned(), change.name.to_owned()), change.releases.parse().ok()?))
        });
        let (key, release) = parsed.ok_or_else(|| Error::Published(format!("{} {}", change.scope, change.name)))?;
        changes.entry(key).or_default().insert(release, change.value);
    }
    Ok(changes)
}

/// A fact's value at one release. Where nothing decides between the neighbours, the one that accepts more wins,
/// so that a guess never causes an error.
fn infer<'a>(
    at: u16,
    seen: &BTreeMap<u16, Option<&'a str>>,
    published: &BTreeMap<u16, &'a str>,
) -> Option<(&'a str, Evidence)> {
    let (&since, &before) = seen.range(..=at).next_back()?;
    let next = seen.range(at + 1..).next();
    let after = next.and_then(|(_, value)| *value);
    let stated = |value: Option<&'a str>| value.map(|value| (value, Evidence::Stated));
    if since == at {
        // A later patch release than the one measured may have added it.
        return stated(before).or_else(|| published.get(&at).filter(|&&v| v != "-").map(|&v| (v, Evidence::Guessed)));
    }
    let until = next.map_or(u16::MAX, |(&release, _)| release);
    let mut between = published.range(since + 1..=until);
    match between.clone().rfind(|&(&release, _)| release <= at).map(|(_, value)| *value) {
        Some("-") => None,
        Some("+") => stated(after),
        Some(value) => stated(Some(value)),
        None if between.next().is_some() || (next.is_some() && before == after) => stated(before),
        None => {
            let unlocked = after.filter(|_| before.is_some_and(|value| value.contains("locked")));
            unlocked.or(before).or(after).map(|value| (value, Evidence::Guessed))
        }
    }
}

/// One row for each value, in the order in which they first held.
fn rows(key: &Key, history: &History) -> String {
    let history: Vec<_> = history.iter().collect();
    let mut values: Vec<(&str, Vec<String>)> = Vec::new();
    for run in history.chunk_by(|(a, this), (b, next)| **a + 1 == **b && this == next) {
        let (Some(&(first, &(value, evidence))), Some(&(last, _))) = (run.first(), run.last()) else { continue };
        let mark = if evidence == Evidence::Guessed { "?" } else { "" };
        let range = if first == last { format!("{first}{mark}") } else { format!("{first}-{last}{mark}") };
        match values.iter_mut().find(|(known, _)| *known == value) {
            Some((_, ranges)) => ranges.push(range),
            None => values.push((value, vec![range])),
        }
    }
    values.iter().map(|(value, ranges)| row(key, &ranges.join(","), value)).collect()
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::Version;

    use super::*;
    use crate::Facts;

    fn merged(at_1: Option<&str>, at_4: Option<&str>, changes: &str) -> String {
        let measurement = |minor, value: Option<&str>| {
            let mut facts = Facts::default();
            value.into_iter().for_each(|value| facts.insert(Topic::Gates, "s", "G", value));
            Measurement { version: Version::new(1, minor, 0), facts }
        };
        let rows = merge(&[measurement(1, at_1), measurement(4, at_4)], changes, 1..=5).unwrap();
        rows.into_values().collect::<String>().replace("s\tG\t", "").replace('\t', " ")
    }

    #[test]
    fn agreeing_neighbours_state_a_fact_and_the_future_is_a_guess() {
        assert_eq!(merged(Some("on"), Some("on"), ""), "1-4,5? on\n");
    }

    #[test]
    fn differing_neighbours_give_the_more_permissive_guess() {
        assert_eq!(merged(Some("on"), None, ""), "1,2-3? on\n");
        assert_eq!(merged(None, Some("on"), ""), "2-3?,4,5? on\n");
        assert_eq!(merged(Some("on"), Some("on locked"), ""), "1,2-3? on\n4,5? on locked\n");
    }

    #[test]
    fn published_changes_decide() {
        assert_eq!(merged(Some("on"), None, "gates s\tG\t3\t-"), "1-2 on\n");
        assert_eq!(merged(None, Some("on"), "gates s\tG\t3\t+\ngates s\tG\t5\t-"), "3-4 on\n");
        assert_eq!(merged(None, None, "gates s\tG\t5\toff"), "5 off\n");
    }
}
