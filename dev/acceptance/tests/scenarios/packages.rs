//! The packages work on a machine that has neither the checkout nor kubeadm.

use std::process::Command;

use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn the_packages_install_and_boot_a_cluster() -> Result<()> {
    let out = tempfile::tempdir()?;
    let mut xtask = Command::new(built_program("xtask")?);
    xtask.arg("package").arg("--binary").arg(built_program("kubewright")?).arg("--out").arg(out.path());
    let paths = Output::capture(&mut xtask, "xtask package", b"")?.ok()?;
    let (archive, deb) = paths.trim().split_once('\n').context("it did not name two packages")?;

    let machine = Lab::open()?.sandbox(Release::NEWEST)?;
    machine.put(archive, "/root/release.tar.gz")?;
    machine.sh("tar -xzf /root/release.tar.gz --strip-components=1 -C /usr/local")?;
    expect_files(&machine, "/usr/local")?;
    // It needs no C library, and so none of a certain age.
    machine.sh("chroot /usr/local/bin /kubewright version")?;

    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let drop_ins = "/etc/systemd/system/kubelet.service.d";
        node.sh(&format!("rm $(command -v kubewright) $(command -v kubeadm) {drop_ins}/10-kubeadm.conf"))?;
        node.put(deb, "/root/kubewright.deb")?;
        node.sh("dpkg --install /root/kubewright.deb")?;
        expect_files(node, "/usr")?;
        node.sh(&format!("cp /usr/share/kubewright/10-kubeadm.conf {drop_ins}/; systemctl daemon-reload"))?;
        Tool::Kubewright.init(node, &Config::new(Release::NEWEST), "")?;
        node.wait_until_ready()?;
        node.sh("dpkg --purge kubewright; kubectl get nodes; test ! -e /usr/lib/kubewright").map(drop)
    })
}

fn expect_files(machine: &Machine, prefix: &str) -> Result<()> {
    assert_eq!(machine.sh("command -v kubewright")?.trim(), format!("{prefix}/bin/kubewright"));
    machine.sh(&format!("kubewright check {prefix}/share/doc/kubewright/examples/audit-policy.yaml"))?;
    assert_eq!(machine.sh(&format!("{prefix}/lib/kubewright/kubeadm version -o short"))?.trim(), Release::NEWEST.tag());
    let page = machine.sh(&format!("zcat {prefix}/share/man/man1/kubewright-token-create.1.gz"))?;
    assert!(page.contains(r"print\-join\-command"), "{page}");
    let complete = "COMP_WORDS=(kubewright certs ren); COMP_CWORD=2; _kubewright kubewright ren certs; echo $COMPREPLY";
    let offered = machine.sh(&format!("source {prefix}/share/bash-completion/completions/kubewright; {complete}"))?;
    assert_eq!(offered, "renew\n");
    Ok(())
}
