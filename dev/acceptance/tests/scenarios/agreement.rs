//! `check` agrees with the real components of every measured release on which flags, gates and files they refuse.

use kubewright_acceptance::agreement::{
    Depth, Mutator, Sampler, Score, assert_agreement, assert_same_validation, measured_releases,
};
use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn check_agrees_with_the_components_of_older_releases() -> Result<()> {
    let releases = match std::env::var("AGREEMENT_RELEASE") {
        Ok(release) => vec![release.parse()?],
        Err(_) => measured_releases().into_iter().filter(|release| *release != Release::NEWEST).collect(),
    };
    let at = |release| {
        let mut sampler = Sampler::new(release);
        let settings = [sampler.flags(8), sampler.gates(3), sampler.written(Depth::Start, 4)?].concat();
        assert_agreement(&*sandbox(release)?, release, settings)
    };
    let failures: Vec<_> =
        releases.into_iter().filter_map(|release| at(release).err()).map(|e| format!("{e:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn check_agrees_with_components_that_get_to_work() -> Result<()> {
    let release = Release::NEWEST;
    assert_agreement(&*sandbox(release)?, release, Sampler::new(release).written(Depth::Runtime, usize::MAX)?)
}

/// The method is in `docs/agreement.md`.
#[test]
#[ignore = "needs root"]
fn check_finds_what_the_components_refuse_of_random_mutations() -> Result<()> {
    let number = |name, default| std::env::var(name).map_or(Ok(default), |text| text.parse::<usize>());
    let (seed, count) = (number("AGREEMENT_SEED", 1)?, number("AGREEMENT_COUNT", 300)?);
    let score = Score::measure(&Mutator::new()?, seed.try_into()?, count)?;
    eprintln!("{score}");
    ensure!(score.meets_the_target(), "check must find 95% of what is refused, and call nothing fatal that is not");
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn validation_agrees_with_the_first_kubeadm_of_v1beta4() -> Result<()> {
    assert_same_validation(Release::V1_31)
}
