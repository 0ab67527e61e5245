//! Asking a machine's cluster, through its `admin.conf`, and its etcd.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{Machine, PATIENCE, WORKLOAD_IMAGE, wait_for, wait_until};

impl Machine {
    /// `kubectl get WHAT` as JSON, such as `get("-n kube-system configmap kubeadm-config")`.
    pub fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.sh(&format!("kubectl get {what} --output json --request-timeout 30s"))?)?)
    }

    /// `kubectl apply` of YAML or JSON text.
    pub fn apply(&self, manifest: &str) -> Result<()> {
        self.run(&["kubectl", "apply", "--filename", "-"], manifest)?.ok().map(drop)
    }

    /// Runs `etcdctl` against this machine's stacked etcd member.
    pub fn etcdctl(&self, args: &str) -> Result<String> {
        let pki = "/etc/kubernetes/pki/etcd";
        let client = format!("--cert {pki}/healthcheck-client.crt --key {pki}/healthcheck-client.key");
        self.sh(&format!("etcdctl --endpoints https://127.0.0.1:2379 --cacert {pki}/ca.crt {client} {args}"))
    }

    /// How many of etcd's members have started and have a vote.
    pub fn etcd_voters(&self) -> Result<usize> {
        // The last column says whether a member is a learner.
        let is_voter = |member: &&str| member.contains(", started, ") && member.ends_with("false");
        Ok(self.etcdctl("member list")?.lines().filter(is_voter).count())
    }

    /// Waits until a script succeeds, and returns its standard output.
    pub fn wait_for_sh(&self, script: &str) -> Result<String> {
        wait_for(script, PATIENCE, || self.sh(script))
    }

    /// Waits until `what` (as for [`Self::get`]) names at least one node or pod, and each is Ready.
    pub fn wait_for_ready(&self, what: &str) -> Result<()> {
        wait_for(&format!("{what} to be Ready"), PATIENCE, || {
            let found = self.get(what)?;
            let objects = found["items"].as_array().map_or(std::slice::from_ref(&found), Vec::as_slice);
            ensure!(!objects.is_empty(), "there are none");
            for object in objects {
                let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
                let ready = conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
                ensure!(ready, "{} has the status {}", object["metadata"]["name"], object["status"]);
            }
            Ok(())
        })
    }

    /// Waits until this machine's own Node is Ready.
    pub fn wait_until_ready(&self) -> Result<()> {
        self.wait_for_ready(&format!("node {}", self.name()))
    }

    /// Waits until this machine's API server, controller manager and scheduler each call themselves healthy.
    pub fn wait_for_control_plane(&self) -> Result<()> {
        let urls = format!("https://{}:6443/readyz https://127.0.0.1:{{10257,10259}}/healthz", self.name());
        self.wait_for_sh(&format!("for url in {urls}; do curl -fsSk --max-time 5 $url; done")).map(drop)
    }

    /// Runs the workload image on the node `on` behind a Service, both named `name`. Returns once the Service
    /// answers from this machine.
    pub fn serve_http(&self, name: &str, on: &str) -> Result<()> {
        let metadata = json!({"name": name, "namespace": "default", "labels": {"app": name}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {
            "nodeName": on,
            "terminationGracePeriodSeconds": 0,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "http", "image": WORKLOAD_IMAGE, "imagePullPolicy": "Never"}],
        }});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {
            "selector": {"app": name},
            "ports": [{"port": 80, "targetPort": 8080}],
        }});
        // A pod is refused until the controller manager has made its namespace's service account.
        wait_for("the pod to be accepted", PATIENCE, || self.apply(&format!("{service}\n{pod}")))?;
        let service = self.get(&format!("service {name}"))?;
        let address = service["spec"]["clusterIP"].as_str().context("the Service has no address")?;
        let url = if address.contains(':') { format!("http://[{address}]/") } else { format!("http://{address}/") };
        let answer = || self.sh(&format!("curl -fsSg --max-time 2 {url}"));
        wait_until(&format!("the Service {name} to answer"), PATIENCE, || Ok(answer()?.trim() == name))
    }

    /// Takes out of the Corefile what the lab's old CoreDNS does not know, and waits until CoreDNS is Ready.
    pub fn make_coredns_ready(&self) -> Result<()> {
        let mut map = self.get("-n kube-system configmap coredns")?;
        let corefile = map["data"]["Corefile"].as_str().context("CoreDNS has no Corefile")?;
        let known: String =
            corefile.split_inclusive('\n').filter(|line| !line.trim().starts_with("disable ")).collect();
        if known != corefile {
            map["data"]["Corefile"] = known.into();
            self.run(&["kubectl", "replace", "--filename", "-"], map.to_string())?.ok()?;
            self.sh("kubectl -n kube-system delete pods --selector k8s-app=kube-dns --wait=false")?;
        }
        self.wait_for_ready("-n kube-system pods --selector k8s-app=kube-dns")
    }
}
