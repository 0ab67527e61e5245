//! What `check` says that stock programs will do, they do.

mod repairs;

use kubewright_acceptance::*;

const INPUT: &str = "/root/input.yaml";

/// The rules of the errors that `check` finds in [`INPUT`].
fn errors(machine: &Machine, args: &str) -> Result<Vec<String>> {
    let findings = findings(&machine.try_sh(&format!("kubewright check -o json {args} {INPUT}"))?)?;
    Ok(findings.iter().filter(|found| found["severity"] == "error").map(|found| found["rule"].to_string()).collect())
}

#[test]
#[ignore = "needs root"]
fn a_form_is_an_error_exactly_where_kubeadm_refuses_it_or_drops_a_document() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind:";
    let a = format!("{header} ClusterConfiguration\nkubernetesVersion: {}\n", Release::NEWEST.tag());
    let b = format!("{header} InitConfiguration\nnodeRegistration: {{name: was-read}}\n");
    let plain = format!("{a}---\n{b}");
    let between =
        ["---\n---\n", "---\n---\n---\n", "---\n\n---\n", "--- # c\n", "...\n---\n", "...\n", "----\n", "--- !!map\n"];
    let before = ["", "---\n", "# c\n", "# c\n---\n", "\n---\n", "\u{feff}", "\u{feff}---\n", "%YAML 1.1\n---\n"];
    let after = ["---\n", "---\n\n", "---\n# c\n", "...\n", "# c"];
    let mut forms: Vec<Vec<u8>> = between.iter().map(|text| format!("{a}{text}{b}").into()).collect();
    forms.extend(before.iter().map(|text| format!("{text}{plain}").into()));
    forms.extend(after.iter().map(|text| format!("{plain}{text}").into()));
    forms.extend(["\r\n", "\r"].map(|end| plain.replace('\n', end).into()));
    forms.push([b"# caf\xe9\n", plain.as_bytes()].concat());
    forms.push(format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    for form in forms {
        machine.write(INPUT, &form)?;
        let is_read =
            machine.try_sh(&format!("kubeadm config migrate --old-config {INPUT}"))?.stdout.contains("was-read");
        let found = errors(&machine, "")?;
        ensure!(
            found.is_empty() == is_read,
            "{:?}: kubeadm read it: {is_read}; {found:?}",
            String::from_utf8_lossy(&form)
        );
    }
    Ok(())
}

/// Starts etcd as its manifest says, and gives what it logs until it ends or logs `started`.
fn etcd_log(machine: &Machine, started: &str) -> Result<String> {
    let command =
        static_pod_command(machine, "etcd")?.iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(" ");
    machine.sh(&format!(
        ": >/root/log; {command} >/root/log 2>&1 &
         for _ in $(seq 600); do kill -0 $! 2>/dev/null && ! grep -q '{started}' /root/log || break; sleep 0.1; done
         kill -9 $! 2>/dev/null || true; wait $! || true; cat /root/log"
    ))
}

#[test]
#[ignore = "needs root"]
fn etcd_exits_on_the_urls_that_are_errors() -> Result<()> {
    // The newest whose kubeadm writes flags for the lab's etcd 3.5.
    let release = Release::V1_33;
    let machine = sandbox(release)?;
    let flags = [
        "listen-metrics-urls: 'http://0.0.0.0:2381'",
        "listen-client-urls: 'https://0.0.0.0:2379'",
        "listen-metrics-urls: '0.0.0.0:2381'",
        "listen-metrics-urls: 'http://127.0.0.1:2379'",
        "listen-peer-urls: 'https://node1:2380'",
        "advertise-client-urls: 'https://192.0.2.11'",
        "name: other",
        "initial-cluster: 'other=https://192.0.2.11:2380'",
        "initial-advertise-peer-urls: 'https://192.0.2.11:2390'",
    ];
    for flag in flags {
        let header = "apiVersion: kubeadm.k8s.io/v1beta3\nkind:";
        let node = "nodeRegistration: {name: node1}\nlocalAPIEndpoint: {advertiseAddress: 192.0.2.11}";
        let cluster = format!("kubernetesVersion: {}\netcd: {{local: {{extraArgs: {{{flag}}}}}}}", release.tag());
        machine.write(
            INPUT,
            format!("{header} InitConfiguration\n{node}\n---\n{header} ClusterConfiguration\n{cluster}\n"),
        )?;
        let phases = "for phase in 'certs etcd-ca' 'certs etcd-server' 'certs etcd-peer' 'etcd local'";
        machine.sh(&format!(
            "rm -rf /var/lib/etcd/member; {phases}; do kubeadm init phase $phase --config {INPUT}; done"
        ))?;
        let started = "serving metrics";
        let log = etcd_log(&machine, started)?;
        let found = errors(&machine, "")?;
        ensure!(found.is_empty() == log.contains(started), "{flag}: check found {found:?}, and etcd logged\n{log}");
    }
    Ok(())
}
