//! Seeded choices of settings.

use std::collections::BTreeSet;
use std::env;

use anyhow::Result;
use kubewright_catalog::{Catalog, Component, FlagType};
use kubewright_lab::Release;

use super::dice::Dice;
use super::{Depth, Setting, facts};

/// Each is tried on flags of every type.
const VALUES: [&str; 10] = ["true", "no", "7", "-7", "3000000000", "1.5", "90s", "1d", "192.0.2.7", ""];
/// The components whose flags a config can set.
const WITH_FLAGS: [Component; 4] =
    [Component::ApiServer, Component::ControllerManager, Component::Scheduler, Component::Kubelet];

/// Draws settings for one release. The names come from every release, so that many are removed or still to come.
pub struct Sampler {
    release: Release,
    dice: Dice,
}

impl Sampler {
    /// A sampler whose choices depend only on the release and on `$AGREEMENT_SEED`.
    pub fn new(release: Release) -> Self {
        let seed = env::var("AGREEMENT_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1u64);
        Self { release, dice: Dice(seed.wrapping_mul(1000).wrapping_add(release.minor.into())) }
    }

    /// `count` written settings of `depth`, or all that hold a line of `$AGREEMENT_ONLY`.
    pub fn written(&mut self, depth: Depth, count: usize) -> Result<Vec<Setting>> {
        let mut all = Setting::written(self.release)?;
        all.retain(|setting| setting.depth == depth);
        if let Ok(only) = env::var("AGREEMENT_ONLY") {
            all.retain(|setting| only.lines().any(|text| setting.to_string().contains(text)));
            return Ok(all);
        }
        Ok((0..count.min(all.len())).map(|_| all.swap_remove(self.dice.below(all.len()))).collect())
    }

    /// Flags with values of any type, now and then on another component than their own.
    pub fn flags(&mut self, count: usize) -> Vec<Setting> {
        let names = WITH_FLAGS.map(|component| {
            let flags = Catalog::embedded().releases().flat_map(|release| release.flags(component));
            Vec::from_iter(flags.map(|flag| flag.name).filter(|name| *name != "help").collect::<BTreeSet<_>>())
        });
        let mut settings = Vec::new();
        while settings.len() < count {
            let owner = self.dice.below(WITH_FLAGS.len());
            let component = if self.dice.below(8) == 0 { self.dice.pick(&WITH_FLAGS) } else { WITH_FLAGS[owner] };
            let (name, value) = (self.dice.pick(&names[owner]), self.dice.pick(&VALUES));
            // Flags with a syntax of their own are among the written settings.
            let flag = facts(self.release).flag(component, name);
            if flag.is_none_or(|flag| !matches!(flag.value_type, FlagType::Other | FlagType::Map | FlagType::List)) {
                settings.push(Setting::new(component, Depth::Parsing).with(&format!("{name}={value}")));
            }
        }
        settings
    }

    /// Gates of this release and of others. One that is stable here is switched either way.
    pub fn gates(&mut self, count: usize) -> Vec<Setting> {
        let mut draw = || {
            let component = self.dice.pick(&Component::KUBERNETES);
            let any = self.dice.pick(&Vec::from_iter(Catalog::embedded().releases()));
            let source = self.dice.pick(&[any, facts(self.release)]);
            let name = self.dice.pick(&Vec::from_iter(source.gates(component))).name;
            let here = facts(self.release).gate(component, name);
            let value = here.filter(|gate| !gate.locked).map_or(self.dice.below(2) == 0, |gate| gate.default);
            Setting::new(component, Depth::Start).with(&match component {
                Component::KubeProxy => format!(
                    "<- apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, \
                     featureGates: {{{name}: {value}}}"
                ),
                _ => format!("feature-gates={name}={value}"),
            })
        };
        (0..count).map(|_| draw()).collect()
    }
}
