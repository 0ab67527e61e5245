//! `cargo xtask catalog`: the generator of the embedded catalogue.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kubewright_catalog::Catalog;
use kubewright_lab::{Lab, Release};
use kubewright_measure::{Measurement, measure, measure_etcd, tables};

use crate::workspace::{root, step, target};

#[derive(clap::Args)]
pub struct Args {
    /// Releases to measure besides those already in the catalogue, or in place of another patch release
    #[arg(value_name = "RELEASE")]
    releases: Vec<Release>,
    /// Measure again what the target folder holds from earlier runs
    #[arg(long)]
    fresh: bool,
    /// Change nothing, and fail if the tables differ from what would be written
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let (lab, kept) = (Lab::open()?, target()?.join("catalog"));
    fs::create_dir_all(&kept)?;
    let known = Catalog::embedded().measured_versions();
    let known = known.map(|version| Release { minor: version.minor.into(), patch: version.patch.into() });
    let releases: BTreeMap<_, _> = known.chain(args.releases.clone()).map(|release| (release.minor, release)).collect();
    let mut kubernetes = Vec::new();
    for release in releases.into_values().rev() {
        ensure!(release.minor <= Catalog::NEWEST.0.into(), "raise Catalog::NEWEST to add {release}");
        kubernetes.push(once(args, &kept, &release.to_string(), || Ok(measure(&lab.binaries(release)?)?))?);
    }
    let etcd = [
        once(args, &kept, "etcd-3.4", || Ok(measure_etcd(&lab.old_etcd()?)?))?,
        once(args, &kept, "etcd-3.5", || Ok(measure_etcd(&lab.rootfs()?.join("usr/bin/etcd"))?))?,
    ];
    let folder = root()?.join("crates/catalog/data/generated");
    for (topic, text) in tables(&kubernetes, &etcd)? {
        let path = folder.join(format!("{}.tsv", topic.name()));
        if args.check {
            ensure!(fs::read_to_string(&path)? == text, "{} is stale: run `cargo xtask catalog`", path.display());
        } else {
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

/// A measurement takes long, and most runs only change the published facts.
fn once(args: &Args, kept: &Path, name: &str, take: impl FnOnce() -> Result<Measurement>) -> Result<Measurement> {
    let path = kept.join(format!("{name}.txt"));
    let earlier = fs::read_to_string(&path).ok().and_then(|text| Measurement::from_stored(&text));
    if let Some(measurement) = earlier.filter(|_| !args.fresh) {
        return Ok(measurement);
    }
    step(&format!("measuring {name}"));
    let measurement = take().with_context(|| format!("cannot measure {name}"))?;
    fs::write(&path, measurement.to_stored())?;
    Ok(measurement)
}
