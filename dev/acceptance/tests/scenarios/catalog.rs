//! `catalog learn` on real binaries.

use kubewright_acceptance::*;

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
