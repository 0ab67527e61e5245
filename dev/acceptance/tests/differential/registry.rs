//! `check --images registry` against a real registry, on a sandbox's loopback.

use kubewright_acceptance::*;

const MIRROR: &str = "127.0.0.1:5000/mirror";
/// The password is `right`.
const HTPASSWD: &str = "user:$2b$04$abcdefghijklmnopqrstuuFmEfrkTQnczNzw475xE2VhDrK1uwJiC\n";
const REGISTRY: &str = "\
version: 0.1
storage: {filesystem: {rootdirectory: /root/registry}}
auth: {htpasswd: {realm: test, path: /root/htpasswd}}
http: {addr: '127.0.0.1:5000', tls: {certificate: /root/tls.crt, key: /root/tls.key}}
";
const CLUSTER: &str = "\
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v1.30.3
imageRepository: 127.0.0.1:5000/mirror
";
const CLASS: &str = "---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: kubernetes.io/rbd}\n";

#[test]
#[ignore = "needs root"]
fn each_fault_of_a_real_registry_gets_its_own_finding() -> Result<()> {
    let machine = mirror()?;
    let check = |config: &str, flags: &str| -> Result<Vec<String>> {
        machine.write(CONFIG, config)?;
        let output = machine.try_sh(&format!("kubewright check {CONFIG} -o json --images registry {flags}"))?;
        ensure!(!output.mentions("hunter2"), "{output}");
        let findings = findings(&output)?.into_iter();
        let own = findings.filter(|finding| finding["rule"] == "image-missing" || finding["rule"] == "program-missing");
        Ok(own.map(|finding| format!("{} {} {}", finding["severity"], finding["message"], finding["help"])).collect())
    };
    let log_in = |password: &str| {
        let auths = json!({"auths": {"127.0.0.1:5000": {"username": "user", "password": password}}});
        machine.write("/root/.docker/config.json", auths.to_string())
    };
    let amd64 = "--platform linux/amd64";
    let mended = format!("{CLUSTER}dns: {{imageRepository: '{MIRROR}/coredns'}}\n");

    assert_one(check(&mended, amd64)?, &["warning", "not trusted", "--registry-ca"]);
    assert_one(check(&mended, "--registry-ca /root/ca.crt")?, &["warning", "none are stored"]);
    machine.sh("install -D /root/ca.crt /etc/docker/certs.d/127.0.0.1:5000/ca.crt")?;
    log_in("hunter2")?;
    assert_one(check(&mended, amd64)?, &["warning", "refused the credentials from /root/.docker/config.json"]);

    log_in("right")?;
    let advice = format!("set dns.imageRepository to {MIRROR}/coredns");
    assert_one(check(CLUSTER, amd64)?, &["error", "/mirror/coredns:v1.11.1 is not found", &advice]);
    assert_eq!(check(&format!("{mended}{CLASS}"), amd64)?, [""; 0]);
    // There, the controller manager's index leads to an image whose upper layer removes rbd.
    let on_arm = check(&format!("{mended}{CLASS}"), "--platform linux/arm64")?;
    let (images, programs) = on_arm.into_iter().partition(|finding| finding.contains("platform"));
    assert_one(images, &["error", "/pause:3.9 is not built for the platform linux/arm64, only for linux/amd64"]);
    assert_one(programs, &["error", "kube-controller-manager:v1.30.3 lacks", "rbd.csi.ceph.com"]);
    assert_one(check(&mended, "--platform linux/s390x")?.split_off(6), &["error", "only for linux/amd64"]);

    let helper = "/usr/local/bin/docker-credential-test";
    machine.write(
        helper,
        "#!/bin/sh\ngrep -qx 127.0.0.1:5000 && echo '{\"Username\": \"user\", \"Secret\": \"right\"}'\n",
    )?;
    machine.sh(&format!("chmod +x {helper}; echo '{{\"credsStore\": \"test\"}}' >/root/.docker/config.json"))?;
    assert_eq!(check(&mended, amd64)?, [""; 0]);
    Ok(())
}

/// A mirror that keeps the upstream paths of the images that stock kubeadm lists.
fn mirror() -> Result<Sandbox> {
    let machine = sandbox(Release::V1_30)?;
    machine.write("/root/htpasswd", HTPASSWD)?;
    machine.sh("cd /root
        new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        $new -subj /CN=ca -keyout ca.key -out ca.crt
        $new -subj /CN=registry -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE")?;
    spawn_registry(&machine, REGISTRY)?;
    machine.wait_for_sh("curl -s --cacert /root/ca.crt https://127.0.0.1:5000/")?;
    machine.sh(include_str!("fill-mirror.sh"))?;
    Ok(machine)
}

#[track_caller]
fn assert_one(findings: Vec<String>, parts: &[&str]) {
    assert!(matches!(&findings[..], [only] if parts.iter().all(|part| only.contains(part))), "{findings:#?}");
}
