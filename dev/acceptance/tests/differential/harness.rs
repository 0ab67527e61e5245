//! The sandbox keeps its promises, and the lab's configs are ones that kubeadm accepts.

use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn sandboxes_are_private_and_cut_off() -> Result<()> {
    let (first, second) = (sandbox(Release::NEWEST)?, sandbox(Release::NEWEST)?);
    let path = "/etc/kubernetes/sandbox-probe";
    first.write(path, "mine")?;
    assert_eq!(first.read(path)?, "mine");
    assert!(!second.exists(path)? && !std::path::Path::new(path).exists());
    first.copy_to(&second, &[path])?;
    assert_eq!(second.files("/etc/kubernetes")?, [path]);
    let links = first.try_sh("ip -json link show type veth")?.json()?;
    assert_eq!([&links[0]["link"], &links[1]["link"]], ["eth0", "peer0"], "both ends of the only cable are inside");
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn every_release_accepts_the_lab_config() -> Result<()> {
    for release in Release::ALL {
        let machine = sandbox(release)?;
        assert_eq!(machine.sh("kubeadm version -o short")?.trim(), release.tag());
        machine.write(CONFIG, Config::new(release).dual_stack().api_server_arg("v", "2").to_yaml()?)?;
        machine.sh(&format!("kubeadm config validate --config {CONFIG}"))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn a_path_that_cannot_be_looked_at_is_not_taken_for_missing() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    machine.sh("cd /root; ln -s loop loop; mkdir real; touch real/file; ln -s real link")?;
    assert!(machine.exists("/root/link/file")? && !machine.exists("/root/missing")?);
    assert!(machine.exists("/root/loop").is_err() && machine.files("/root/loop").is_err());
    assert_eq!(
        (machine.files("/root/link")?, machine.files("/root/missing")?),
        (vec!["/root/link/file".into()], vec![])
    );
    Ok(())
}
