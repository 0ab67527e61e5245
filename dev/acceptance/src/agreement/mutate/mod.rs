//! Changes a valid setting in one place. The places come from the catalogue and the values from their types, so
//! the mutator knows nothing of the rules that it measures.

mod fields;
mod flags;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use kubewright_catalog::{Component, Flag, Release};
use serde_json::Value;

use self::fields::Place;
use super::dice::Dice;
use super::{Depth, Setting};

const BASES: &str = include_str!("../../../settings/bases.yaml");
/// A flag that takes names from the catalogue, such as `feature-gates`, counts as this many places.
const WEIGHT_OF_LISTS: usize = 5;

/// One entry of `settings/bases.yaml`.
#[derive(Clone)]
struct Base {
    component: Component,
    flags: BTreeMap<String, String>,
    document: Value,
    beside: Value,
}

enum Site {
    Flag(Component, Flag),
    /// One field, in each base that has room for it.
    Field(Vec<(usize, Place)>),
}

/// Draws mutations of the bases, evenly over all flags and fields of a release.
pub struct Mutator {
    release: Release,
    bases: Vec<Base>,
    sites: Vec<Site>,
}

impl Mutator {
    /// A mutator for the newest release, for which the bases are written.
    pub fn new() -> Result<Self> {
        let release = super::facts(kubewright_lab::Release::NEWEST);
        let entries = crate::yaml(BASES)?;
        let bases: Vec<_> = entries.as_array().into_iter().flatten().map(Base::read).collect::<Result<_>>()?;
        let mut sites = Vec::new();
        // kubeadm gives kube-proxy none of the user's flags.
        for component in
            Component::ALL.into_iter().filter(|it| ![Component::Kubeadm, Component::KubeProxy].contains(it))
        {
            for flag in release.with_etcd(super::setting::ETCD_TAG).unwrap_or(release).flags(component) {
                let weight = if flags::names(release, component, flag.name).is_empty() { 1 } else { WEIGHT_OF_LISTS };
                sites.extend((0..weight).map(|_| Site::Flag(component, flag)));
            }
        }
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (index, base) in bases.iter().enumerate().filter(|(_, base)| !base.document.is_null()) {
            for place in fields::places(release, &base.document) {
                by_name.entry(place.name.clone()).or_default().push((index, place));
            }
        }
        sites.extend(by_name.into_values().map(Site::Field));
        Ok(Self { release, bases, sites })
    }

    /// How many flags and fields it draws from.
    pub fn places(&self) -> usize {
        self.sites.len()
    }

    /// The settings that it starts from.
    pub fn bases(&self) -> Vec<Setting> {
        self.bases.iter().map(Base::setting).collect()
    }

    /// The first `count` mutations of a seed, all distinct, each with the name of the place that it changes.
    pub fn draw(&self, seed: u64, count: usize) -> Vec<(String, Setting)> {
        let mut dice = Dice(seed);
        let mut seen = BTreeSet::from_iter(self.bases().iter().map(Setting::to_string));
        let drawn = std::iter::repeat_with(|| self.mutate(&mut dice));
        drawn.filter(|(_, setting)| seen.insert(setting.to_string())).take(count).collect()
    }

    fn mutate(&self, dice: &mut Dice) -> (String, Setting) {
        match &self.sites[dice.below(self.sites.len())] {
            Site::Flag(component, flag) => {
                let bases = Vec::from_iter(self.bases.iter().filter(|base| base.component == *component));
                let base = flags::mutate(dice, self.release, &bases, *flag);
                let value = base.flags.get(flag.name).map_or_else(|| " is gone".into(), |value| format!("={value}"));
                (format!("--{}{value}", flag.name), base.setting())
            }
            Site::Field(places) => {
                let (index, place) = dice.pick(places);
                let valid = places.iter().filter_map(|(_, place)| place.written.as_str().map(str::to_owned));
                let mut base = self.bases[index].clone();
                let gates = flags::names(self.release, base.component, "feature-gates");
                place.mutate(dice, &mut base.document, &Vec::from_iter(valid), &gates);
                (place.describe(&base.document), base.setting())
            }
        }
    }
}

impl Base {
    fn read(entry: &Value) -> Result<Self> {
        let component =
            entry["component"].as_str().and_then(Component::from_name).context("a base has no component")?;
        let flags = serde_json::from_value::<Option<_>>(entry["flags"].clone())?.unwrap_or_default();
        Ok(Self { component, flags, document: entry["document"].clone(), beside: entry["beside"].clone() })
    }

    fn setting(&self) -> Setting {
        Setting::new(self.component, Depth::Runtime)
            .with_flags(&self.flags)
            .with_documents(&self.document, &self.beside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_mutations_of_every_component() -> Result<()> {
        let mutator = Mutator::new()?;
        let texts = |seed| Vec::from_iter(mutator.draw(seed, 300).iter().map(|(_, setting)| setting.to_string()));
        assert_eq!(texts(7), texts(7));
        assert_ne!(texts(7), texts(8));
        for component in Component::ALL {
            assert!(mutator.draw(7, 300).iter().any(|(_, setting)| setting.component == component), "{component}");
        }
        Ok(())
    }
}
