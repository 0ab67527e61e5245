//! `check` agrees with the real components of every measured release on which flags, gates and files they refuse.

use kubewright_acceptance::agreement::{Depth, Sampler, assert_agreement, assert_same_validation, measured_releases};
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
fn validation_agrees_with_the_first_kubeadm_of_v1beta4() -> Result<()> {
    assert_same_validation(Release::V1_31)
}

#[test]
#[ignore = "needs root"]
fn a_learned_release_is_used_by_later_runs() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let learnt = machine.sh(&format!("kubewright catalog learn {}", Release::NEWEST.program("")))?;
    assert!(learnt.contains("Learned v1.34.3"), "{learnt}");
    assert!(machine.sh("kubewright catalog list")?.contains("learned on this machine"));

    // The same facts under a later number stand for a release that the catalogue lacks.
    let stored = "/usr/local/share/kubewright/catalog/1.34.catalog";
    let config = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.50.0\n\
                  scheduler: {extraArgs: [{name: no-such-flag, value: a}]}\n";
    machine.write(CONFIG, config)?;
    let check = || Tool::Kubewright.run(&machine, &format!("check {CONFIG}"));
    let before = check()?;
    assert!(
        before.succeeded() && before.mentions("warning[unknown-flag]") && before.mentions("note[release-not"),
        "{before}"
    );
    machine.sh(&format!(r"sed -i -E 's/^v1\.34\.3$/v1.50.0/; s/\t34(\t|$)/\t50\1/' {stored}"))?;
    let after = check()?;
    assert!(after.code == 1 && after.mentions("error[unknown-flag]") && !after.mentions("note[release-not"), "{after}");

    machine.sh(&format!("sed -i '1s/1$/999/' {stored}"))?;
    let foreign = check()?;
    assert!(foreign.succeeded() && foreign.mentions("is not used"), "{foreign}");
    Ok(())
}
