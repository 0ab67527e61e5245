use super::*;

const PKI: &str = "/etc/kubernetes/pki";

/// OpenSSL's reading of a certificate or a request, without what is new in each one.
const DESCRIBE: &str = "-noout -text | grep -vE '^ +([0-9a-f]{2}:|[0-9]+ .0x|Serial|Not )'";

fn describe_all(machine: &Machine) -> Result<String> {
    machine.sh(&format!(
        "for file in $(find {PKI} -name '*.crt' | sort); do openssl x509 -in $file {DESCRIBE}; done
         for file in /etc/kubernetes/*.conf; do
           grep -v -- -data: $file
           awk '/client-certificate-data/ {{print $2}}' $file | base64 -d | openssl x509 {DESCRIBE}
         done
         stat -c '%n %a' $(find /etc/kubernetes -type f | sort)"
    ))
}

#[test]
#[ignore = "needs root"]
fn expiration_is_reported_as_kubeadm_reports_it() -> Result<()> {
    let machine = with_pki(&quick_config().set("cluster.certificateValidityPeriod", "2429h30m"))?;
    let without_seconds =
        |text: &str| text.lines().filter(|line| !line.contains("residualTime")).collect::<Vec<_>>().join("\n");
    let check = format!("certs check-expiration --config {CONFIG}");
    let compare = || {
        ["text", "json", "yaml"]
            .iter()
            .try_for_each(|format| same_but_for(&machine, &format!("{check} -o {format}"), without_seconds).map(drop))
    };
    compare()?;
    let soon = r#"-o jsonpath='{.certificates[?(@.residualTime<9000000.0)].name}'"#;
    assert_eq!(same(&machine, &format!("{check} {soon}"))?.split(' ').count(), 11);
    machine.sh(&format!("rm {PKI}/front-proxy-ca.key {PKI}/etcd/peer.crt /etc/kubernetes/super-admin.conf"))?;
    compare()?;
    let external = quick_config().set("cluster.etcd", json!({"external": {"endpoints": ["http://192.0.2.11:2379"]}}));
    machine.write(CONFIG, external.to_yaml()?)?;
    compare()
}

#[test]
#[ignore = "needs root"]
fn renewal_gives_what_kubeadms_gives_and_adds_missing_names() -> Result<()> {
    let machine = with_pki(&quick_config())?;
    machine.sh(&format!("rm {PKI}/front-proxy-ca.key /etc/kubernetes/super-admin.conf"))?;
    let renew = format!("certs renew all --config {CONFIG}");
    let theirs = (Tool::Stock.run(&machine, &renew)?.ok()?, describe_all(&machine)?);
    machine.sh("sha256sum $(find /etc/kubernetes -type f) > /root/sums")?;
    assert_eq!((Tool::DropIn.run(&machine, &renew)?.ok()?, describe_all(&machine)?), theirs);
    // Six certificates, their keys, and three kubeconfigs.
    assert_eq!(machine.try_sh("sha256sum -c /root/sums")?.stdout.matches("FAILED").count(), 15);
    // The real kubeadm checks that what exists fits together.
    let verify = format!(
        "kubeadm init phase certs all --config {CONFIG}; kubeadm init phase kubeconfig admin --config {CONFIG}"
    );
    machine.sh(&verify)?;

    let wider = quick_config()
        .set("cluster.apiServer.certSANs", json!(["lb.test", "2001:db8::9", "kubernetes", "*.apps.test"]))
        .set("cluster.etcd.local.peerCertSANs", json!(["peer.test"]))
        .set("cluster.certificateValidityPeriod", "48h");
    machine.write(CONFIG, wider.to_yaml()?)?;

    let said = Tool::Kubewright.run(&machine, &renew)?.ok()?;
    assert!(
        said.contains("added: lb.test, *.apps.test, 2001:db8::9\n") && said.contains("added: peer.test\n"),
        "{said}"
    );
    machine.sh(&format!(
        "openssl verify -CAfile {PKI}/ca.crt -verify_hostname a.apps.test -verify_ip 2001:db8::9 {PKI}/apiserver.crt"
    ))?;
    assert!(!machine.try_sh(&format!("openssl x509 -in {PKI}/apiserver.crt -checkend 180000"))?.succeeded());

    // No API server answers, as when its certificate has expired.
    let alone = Tool::Kubewright.run(&machine, "certificates renew apiserver")?;
    assert!(alone.succeeded() && alone.stderr.contains("defaults stand in"), "{alone}");
    let kept = machine.sh(&format!("openssl x509 -in {PKI}/apiserver.crt -noout -text"))?;
    assert!(kept.contains("DNS:lb.test") && kept.contains("id-ecPublicKey"), "{kept}");

    machine.sh(&format!("echo damaged > {PKI}/etcd/ca.key; sha256sum $(find /etc/kubernetes -type f) > /root/sums"))?;
    refuses(&machine, &renew, "etcd/ca")?;
    machine.sh("sha256sum -c /root/sums").map(drop)
}

#[test]
#[ignore = "needs root"]
fn signing_requests_are_kubeadms() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    machine.write(CONFIG, quick_config().set("cluster.apiServer.certSANs", json!(["lb.test"])).to_yaml()?)?;
    let generate = format!("certs generate-csr --config {CONFIG} --cert-dir /root/out/pki --kubeconfig-dir /root/out");
    let made_by = |tool: Tool| {
        machine.sh(&format!(
            "rm -rf /root/out; {} {generate} | sort; cd /root/out
             stat -c '%n %a' $(find . -type f | sort); grep -v client-key-data *.conf
             for file in $(find . -name '*.csr' | sort); do openssl req -verify -in $file {DESCRIBE}; done",
            tool.program()
        ))
    };
    assert_eq!(made_by(Tool::DropIn)?, made_by(Tool::Stock)?);
    both_refuse(&machine, &generate, "already exists")?;
    let key = Tool::DropIn.run(&machine, "certs certificate-key")?.ok()?;
    assert!(key.len() == 65 && key.trim().bytes().all(|byte| byte.is_ascii_hexdigit()));
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn a_users_kubeconfig_is_kubeadms() -> Result<()> {
    let machine = with_pki(&quick_config().set("cluster.clusterName", "one"))?;
    same(&machine, &format!("kubeconfig user --config {CONFIG} --client-name ann --token secret"))?;
    let made_by = |tool: Tool| {
        machine.sh(&format!(
            "{} kubeconfig user --config {CONFIG} --client-name ann --org dev,ops --validity-period 2h > /root/user
             grep -v client-.*-data /root/user
             awk '/client-certificate-data/ {{print $2}}' /root/user | base64 -d > /root/user.crt
             openssl verify -CAfile {PKI}/ca.crt /root/user.crt; openssl x509 -in /root/user.crt {DESCRIBE}
             for seconds in 3600 7300; do openssl x509 -in /root/user.crt -checkend $seconds || :; done",
            tool.program()
        ))
    };
    assert_eq!(made_by(Tool::DropIn)?, made_by(Tool::Stock)?);
    both_refuse(&machine, &format!("kubeconfig user --config {CONFIG}"), "--client-name")
}
