//! The commands that need no cluster, other than `check`'s rules.
#![cfg(test)]

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Runs `line` in a folder with `config.yaml`, where the only kubelet is a script that claims to be 1.30.
/// It gives the exit code and standard error.
fn run(line: &str, config: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.yaml"), config).unwrap();
    std::os::unix::fs::symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kubelet-1.30.sh"),
        folder.path().join("kubelet"),
    )
    .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright"));
    let output =
        command.args(line.split(' ')).current_dir(&folder).env_clear().env("PATH", folder.path()).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn v1beta4_needs_its_flag_at_1_30_in_every_document_that_kubeadm_validates() {
    let join = "JoinConfiguration\ndiscovery: {file: {kubeConfigPath: 'https://example.com/config'}}";
    for kind in ["InitConfiguration", "ClusterConfiguration", join, "ResetConfiguration"] {
        let config = format!("apiVersion: kubeadm.k8s.io/v1beta4\nkind: {kind}\n");
        let refusal = "error: v1beta4 is experimental in kubeadm 1.30; --allow-experimental-api accepts it\n";
        assert_eq!(run("config validate --config config.yaml", &config), (1, refusal.to_owned()), "{kind}");
        assert_eq!(run("config validate --config config.yaml --allow-experimental-api", &config), (0, String::new()));
    }
}

#[test]
fn a_flag_that_another_makes_idle_gets_a_warning() {
    let config = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n";
    let warning = "warning: --kubeconfig does nothing beside --config: the cluster is not asked\n";
    let expiration = "certs check-expiration --cert-dir . --config config.yaml";
    assert_eq!(run(expiration, config), (0, String::new()));
    assert_eq!(run(&format!("{expiration} --kubeconfig other.conf"), config), (0, warning.to_owned()));
    let (_, said) = run("check config.yaml --images absent.tar --registry-ca ca.crt", config);
    assert!(said.starts_with("warning: --registry-ca does nothing with an archive"), "{said}");
}

#[test]
fn as_kubeadm_it_says_which_program_it_is_and_keeps_that_out_of_parsed_output() {
    let run_as = |name: &str, line: &str| {
        let output = Command::new(env!("CARGO_BIN_EXE_kubewright")).arg0(name).args(line.split(' ')).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap().contains("running as kubeadm"))
    };
    for command in ["init", "join", "upgrade node", "reset"] {
        // The refused flag ends each before it looks at this machine.
        let line = format!("{command} --vmodule x");
        assert_eq!([run_as("kubeadm", &line), run_as("kubewright", &line)], [[false, true], [false, false]], "{line}");
    }
    assert_eq!(run_as("kubeadm", "token generate"), [false, false]);
}
