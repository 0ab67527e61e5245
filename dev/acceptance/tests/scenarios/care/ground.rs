//! The cluster of these scenarios, and what must hold on it after each.

use kubewright_acceptance::lived_in::{PATCHES, lived_in_cluster_from, require_settings_in_effect};
use kubewright_acceptance::*;

use crate::writer::Writer;

/// As Kubernetes' own clients do, it reads its CA once, and its token again and again.
const CALLER: &str = r#"
    own=/var/run/secrets/kubernetes.io/serviceaccount; cp $own/ca.crt /host/root/$HOSTNAME.crt
    while sleep 1; do
        chroot /host curl -s --max-time 5 -o /dev/null -w '%{http_code} %{exitcode}\n' --cacert /root/$HOSTNAME.crt \
            -H "Authorization: Bearer $(cat $own/token)" https://$KUBERNETES_SERVICE_HOST/api >>/host/root/calls
    done"#;
const OBJECTS: &str = "kubectl get namespaces,secrets,deployments,services,serviceaccounts,nodes --all-namespaces \
    --no-headers -o custom-columns=:.kind,:.metadata.name,:.metadata.uid,:.data.a | grep -v 'bootstrap-token\\|kubeadm-certs'";

pub struct Ground<'a> {
    pub control_planes: &'a [Node],
    pub worker: &'a Node,
    pub outside: &'a Node,
    pub laptop: Laptop<'a>,
}

impl<'a> Ground<'a> {
    pub fn of(nodes: &'a [Node]) -> Result<Self> {
        let [control_planes @ .., worker, outside] = nodes else { anyhow::bail!("there are too few nodes") };
        Ok(Self { control_planes, worker, outside, laptop: Laptop::on(outside)? })
    }

    pub fn first(&self) -> &'a Node {
        &self.control_planes[0]
    }

    pub fn hosts(&self) -> impl Iterator<Item = &'a Node> {
        self.control_planes.iter().chain([self.worker])
    }

    pub fn build(&self) -> Result<()> {
        let first = self.first();
        let small = Config::new(Release::NEWEST).arg("cluster.etcd.local.extraArgs", "quota-backend-bytes", "50000000");
        lived_in_cluster_from(self.control_planes, small)?;
        self.worker.write(&format!("{PATCHES}/kubeletconfiguration.yaml"), "maxPods: 200\n")?;
        self.join_with_stock(self.worker, &format!("--patches {PATCHES}"))?;
        first.sh("kubectl create namespace shop; kubectl -n shop create secret generic till --from-literal a=b")?;
        first.apply(&deployment())?;
        self.worker.wait_for_sh("grep -q '^200' /root/calls")?;
        shown(first.try_sh(&format!("kubewright config export --to /home/ops/cluster --ssh-user {SSH_USER}"))?).ok()?;
        first.copy_to(self.outside, &["/home/ops/cluster"])?;
        self.note_hand_edits()
    }

    pub fn note_hand_edits(&self) -> Result<()> {
        self.laptop.write("hand-edits", "")?;
        self.laptop.write("hand-edits", self.drift()?.join("\n"))
    }

    pub fn join_with_stock(&self, node: &Node, flags: &str) -> Result<()> {
        let join = self.first().wait_for_sh("kubeadm token create --print-join-command")?;
        node.sh(&format!("{} --ignore-preflight-errors SystemVerification {flags}", join.trim())).map(drop)
    }

    /// Runs a command of kubewright's from the operator's machine, which must succeed.
    pub fn run(&self, words: &str) -> Result<String> {
        self.laptop.run_long(words).map(shown)?.ok()
    }

    /// Fails unless the command is refused for this reason.
    pub fn refuses(&self, words: &str, reason: &str) -> Result<()> {
        let output = shown(self.laptop.run_long(words)?);
        ensure!(output.code == 1 && output.mentions(reason), "{output}");
        Ok(())
    }

    pub fn objects(&self) -> Result<String> {
        self.first().wait_for_sh(OBJECTS)
    }

    fn drift(&self) -> Result<Vec<String>> {
        let report = self.laptop.kubewright("drift -o json")?.json()?;
        Ok(report["drift"].as_array().context("there is no list")?.iter().map(Value::to_string).collect())
    }

    /// A new Pod runs, `status` has no problem, `drift` has only the hand edits, and those are in effect.
    pub fn require_sound(&self) -> Result<()> {
        let name = format!("new-{}", self.first().sh("date +%s")?.trim());
        self.first().wait_for_sh(&format!("kubectl run {name} --image {WORKLOAD_IMAGE} --image-pull-policy Never"))?;
        self.first().wait_for_ready(&format!("pod {name}"))?;
        self.first().sh(&format!("kubectl delete pod {name} --grace-period 1 --wait=false"))?;
        // A kube-proxy that was replaced too early leaves its node without the Service.
        self.hosts()
            .try_for_each(|node| node.wait_for_sh("curl -fsk --max-time 3 https://198.19.0.1/livez").map(drop))?;
        wait_for("status to be clean", PATIENCE, || self.laptop.kubewright("status")?.ok())?;
        let edits = self.laptop.sh("cat hand-edits")?;
        wait_for("drift to be clean", PATIENCE, || {
            let new = Vec::from_iter(self.drift()?.into_iter().filter(|line| !edits.contains(line)));
            ensure!(new.is_empty(), "{new:#?}");
            Ok(())
        })?;
        self.control_planes.iter().try_for_each(require_settings_in_effect)
    }

    /// Does `work` while a client writes and a Pod calls. Only a lone control plane may be away meanwhile.
    pub fn in_service(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.worker.sh(": >/root/calls")?;
        let writer = Writer::start(self.first())?;
        let worked = work();
        let outages = writer.require_nothing_lost();
        let outages = worked.and(outages)?;
        ensure!(outages == 0 || self.control_planes.len() == 1, "{outages} probes found every server down");
        self.worker.wait_for_sh("tail -n 2 /root/calls | grep -c '^200' | grep -x 2")?;
        // 60 is curl's code for a certificate that it does not trust.
        let calls = self.worker.read("/root/calls")?;
        ensure!(!calls.contains("401 ") && !calls.contains(" 60\n"), "{calls}");
        self.require_sound()
    }
}

fn deployment() -> String {
    let (labels, mount) = (json!({"app": "caller"}), json!({"name": "host", "mountPath": "/host"}));
    let container =
        json!({"name": "caller", "image": WORKLOAD_IMAGE, "command": ["sh", "-c", CALLER], "volumeMounts": [mount]});
    let pod = json!({"terminationGracePeriodSeconds": 1, "containers": [container], "volumes": [{"name": "host", "hostPath": {"path": "/"}}]});
    let (metadata, selector) = (json!({"name": "caller", "namespace": "shop"}), json!({"matchLabels": labels}));
    let spec = json!({"replicas": 2, "selector": selector, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": {"minAvailable": 1, "selector": selector}});
    format!("{}\n{budget}", json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}))
}
