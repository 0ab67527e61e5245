//! Joins that must not succeed. Each leaves the node and etcd as they were, and the next one works.

use kubewright_acceptance::*;

const RELEASE: Release = Release::NEWEST;
const ENCRYPTION: &str = "/etc/kubernetes/encryption.yaml";

struct Story<'a> {
    first: &'a Node,
    node: &'a Node,
    invitation: Invitation,
}

fn encryption(secret: &str) -> String {
    encryption_config(json!([{"aescbc": {"keys": [{"name": "first", "secret": secret.repeat(32)}]}}]))
}

#[test]
#[ignore = "needs root"]
fn a_failed_join_leaves_nothing_and_can_be_run_again() -> Result<()> {
    on_nodes(2, RELEASE, |cluster| {
        let (first, node) = (cluster.node(1), cluster.node(2));
        first.write(ENCRYPTION, encryption("A"))?;
        let config = Config::new(RELEASE).api_server_arg("encryption-provider-config", ENCRYPTION);
        let invitation = Invitation::from_init(&Tool::Kubewright.init(first, &config, "--upload-certs")?)?;
        let story = Story { first, node, invitation };
        story.wrong_files()?;
        story.wrong_invitations()?;
        story.failure_after_the_vote()?;
        story.kill_and_run_again()?;
        Tool::Kubewright.run(node, "reset --force")?.ok()?;
        assert_eq!(story.members()?.lines().count(), 1);
        Ok(())
    })
}

#[test]
#[ignore = "needs root"]
fn discovery_takes_a_file_but_no_expired_token_or_forged_signature() -> Result<()> {
    on_nodes(2, RELEASE, |cluster| {
        let (first, node) = (cluster.node(1), cluster.node(2));
        let invitation =
            Invitation::from_init(&Tool::Kubewright.init(first, &Config::new(RELEASE), "--upload-certs")?)?;
        let story = Story { first, node, invitation };
        story.join_by_file()?;
        story.wrong_signatures()
    })
}

impl Story<'_> {
    fn config(&self) -> Config {
        self.invitation.control_plane_config(RELEASE, self.node)
    }

    /// For a join that can only end by waiting.
    fn hasty(&self, invitation: &Invitation) -> Config {
        invitation.control_plane_config(RELEASE, self.node).set("join.timeouts.discovery", "1s")
    }

    fn join(&self, config: &Config, flags: &str) -> Result<Output> {
        self.node.write(CONFIG, config.to_yaml()?)?;
        Tool::Kubewright.run(self.node, &format!("join --config {CONFIG} {flags}"))
    }

    fn members(&self) -> Result<String> {
        self.first.etcdctl("member list")
    }

    fn snapshot(&self) -> Result<(Vec<String>, Vec<String>, String, String)> {
        let mut files = self.node.files("/etc/kubernetes")?;
        files.extend(self.node.files("/var/lib/etcd")?);
        let mut kubelets = self.node.files("/var/lib/kubelet")?;
        kubelets.retain(|path| [".yaml", ".env", ".pem", "-unfinished"].iter().any(|ending| path.ends_with(ending)));
        Ok((files, kubelets, self.node.sh("ctr -n k8s.io tasks list -q")?, self.members()?))
    }

    fn refused(&self, config: &Config, flags: &str, words: &str) -> Result<Output> {
        let before = self.snapshot()?;
        let output = self.join(config, flags)?;
        assert!(output.code == 1 && output.stderr.contains(words), "expected {words:?}: {output}");
        // The runtime may still be cleaning up after a Pod whose start was cut short.
        wait_until("the node and etcd to be as they were", PATIENCE, || Ok(self.snapshot()? == before))
            .with_context(|| format!("{before:?} became {:?}: {output}", self.snapshot()))?;
        assert!(!output.mentions(&self.invitation.token) && !output.mentions(&self.invitation.certificate_key));
        Ok(output)
    }

    fn wrong_files(&self) -> Result<()> {
        self.refused(&self.config(), "", "nothing was changed")?;
        self.node.write(ENCRYPTION, encryption("B"))?;
        self.refused(&self.config(), "", "encryption keys differ")?;
        self.node.write(ENCRYPTION, encryption("A"))?;

        let before = self.snapshot()?;
        let output = self.join(&self.config(), "--dry-run")?;
        assert!(output.succeeded() && output.mentions("Would write /etc/kubernetes/manifests/etcd.yaml"), "{output}");
        assert!(!output.mentions(&self.invitation.token) && !output.mentions("PRIVATE KEY"));
        assert_eq!(self.snapshot()?, before);
        Ok(())
    }

    fn wrong_invitations(&self) -> Result<()> {
        let with = |change: &dyn Fn(&mut Invitation)| {
            let mut wrong = self.invitation.clone();
            change(&mut wrong);
            self.hasty(&wrong)
        };
        self.refused(&with(&|it| it.ca_pin = format!("sha256:{}", "0".repeat(64))), "", "not the pinned one")?;
        self.refused(&with(&|it| it.certificate_key = "0".repeat(64)), "", "certificate key")?;
        self.refused(&with(&|it| it.certificate_key.clear()), "", "/etc/kubernetes/pki/ca.key")?;
        self.refused(&with(&|it| it.endpoint = "192.0.2.11:1".to_owned()), "", "cannot reach the API server")?;
        self.refused(&with(&|it| it.token = "absent.0123456789abcdef".to_owned()), "", "no signature")?;
        self.refused(&self.config().set("join.nodeRegistration.name", "node1"), "", "a Node with name \"node1\"")?;
        let other_subnet = self.config().set("cluster.networking.podSubnet", "10.9.0.0/16");
        self.refused(&other_subnet, "--cluster-config file", "no node can have its own").map(drop)
    }

    /// With two voters, losing this one carelessly would stop the cluster.
    fn failure_after_the_vote(&self) -> Result<()> {
        let config = self.config().arg("cluster.scheduler.extraArgs", "no-such-flag", "1");
        // The scheduler is looked at last, unless it is seen to exit before.
        let flags = "--cluster-config file --ignore-preflight-errors all";
        self.refused(&config, flags, "no-such-flag")?;
        let config = self.config().set("join.timeouts.tlsBootstrap", "5s");
        let output = self.refused(
            &config.arg("join.nodeRegistration.kubeletExtraArgs", "register-node", "false"),
            "",
            "gave up on the kubelet",
        )?;
        assert!(output.mentions("now has a vote") && output.mentions("out of etcd"), "{output}");
        self.first.wait_for_sh("kubectl -n default annotate --overwrite service kubernetes written=yes").map(drop)
    }

    fn kill_and_run_again(&self) -> Result<()> {
        self.node.write(CONFIG, self.config().to_yaml()?)?;
        self.node.sh(&format!(
            "kubewright join --config {CONFIG} >/root/join.log 2>&1 &
             until grep -q 'now has a vote' /root/join.log; do kill -0 $!; sleep 0.05; done; kill -KILL $!"
        ))?;
        let output = self.join(&self.config(), "")?;
        assert!(output.succeeded() && output.mentions("Taking back an unfinished join"), "{output}");
        let members = self.members()?;
        assert!(members.lines().count() == 2 && members.lines().all(|line| line.ends_with("false")), "{members}");
        let again = self.join(&self.config(), "")?;
        assert!(again.code == 1 && again.mentions("FileAvailable--etc-kubernetes-kubelet.conf"), "{again}");
        assert_eq!(self.members()?, members);
        Ok(())
    }

    fn join_by_file(&self) -> Result<()> {
        let published = self.first.get("-n kube-public configmap cluster-info")?;
        self.node.write("/root/found.conf", published["data"]["kubeconfig"].as_str().context("no kubeconfig")?)?;
        let flags =
            "--discovery-file /root/found.conf --node-name by-file --ignore-preflight-errors SystemVerification";
        Tool::Kubewright
            .run(self.node, &format!("join {flags} --tls-bootstrap-token {}", self.invitation.token))?
            .ok()?;
        self.first.wait_for_ready("node by-file")?;
        Tool::Kubewright.run(self.node, "reset --force")?.ok().map(drop)
    }

    /// With no controller manager, signatures stay as they are left.
    fn wrong_signatures(&self) -> Result<()> {
        self.first.sh("rm /etc/kubernetes/manifests/kube-controller-manager.yaml")?;
        self.first.wait_for_sh("! grep -qs ^kube-controller /proc/[0-9]*/comm")?;
        let id = self.invitation.token.split('.').next().unwrap_or_default();
        let expire = json!({"stringData": {"expiration": "2001-01-01T00:00:00Z"}});
        self.first.sh(&format!("kubectl -n kube-system patch secret bootstrap-token-{id} -p '{expire}'"))?;
        let ask = format!(
            "kubectl --kubeconfig /dev/null --server https://{} --insecure-skip-tls-verify",
            self.invitation.endpoint
        );
        self.first.wait_for_sh(&format!("! {ask} --token {} get --raw /version", self.invitation.token))?;
        self.refused(&self.config(), "", "has expired")?;

        let published = self.first.get("-n kube-public configmap cluster-info")?;
        let forged =
            published["data"]["kubeconfig"].as_str().context("no kubeconfig")?.replace("192.0.2.11", "192.0.2.12");
        self.first.write("/root/forged.json", json!({"data": {"kubeconfig": forged}}).to_string())?;
        self.first.sh("kubectl -n kube-public patch configmap cluster-info --patch-file /root/forged.json")?;
        self.refused(&self.config(), "", "forged").map(drop)
    }
}
