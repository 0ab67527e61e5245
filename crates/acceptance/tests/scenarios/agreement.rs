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
fn check_agrees_with_a_kubelet_that_has_a_runtime() -> Result<()> {
    let release = Release::NEWEST;
    on_nodes(1, release, |cluster| {
        let node = cluster.node(1);
        // kubeadm would start the service, which would take the ports of the kubelet on trial.
        node.sh("systemctl stop kubelet; rm /etc/systemd/system/kubelet.service; systemctl daemon-reload")?;
        assert_agreement(node, release, Sampler::new(release).written(Depth::Runtime, usize::MAX)?)
    })
}

#[test]
#[ignore = "needs root"]
fn validation_agrees_with_the_first_kubeadm_of_v1beta4() -> Result<()> {
    assert_same_validation(Release::V1_31)
}
