//! `config schema` in the real yaml-language-server.

use std::process::Command;

use kubewright_acceptance::*;
use kubewright_editor_standin::Editor;

/// Documents of seven kinds, two of them other programs'.
const SEVERAL_KINDS: &str = "\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
networking:
  podSubnet: 10.244.0.0/16
apiServer:
  extraArgs:
  - name: profiling
    value: 'false'
  - name: cloud-provider
    value: external
scheduler:
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration:
  kubeletExtraArgs:
    node-ip: 192.0.2.11
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 110
port: ${PORT}
featureGates:
  NodeSwap: true
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: a}
spec:
  replicas: ${COUNT}
  kubeadmConfigSpec:
    preKubeadmCommands: [date]
---
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
- role: worker
---
apiVersion: v1
kind: ConfigMap
data: {a: b}
---
- a list
";

struct Session {
    editor: Editor,
    folder: tempfile::TempDir,
    files: usize,
}

impl Session {
    /// The server, with the schema mapped to every YAML file as `docs/editors.md` shows.
    fn new(flags: &[&str]) -> Result<Self> {
        // The server's patterns match nothing in a hidden folder.
        let folder = tempfile::TempDir::with_prefix("schema")?;
        let mut print = Command::new(built_program("kubewright")?);
        let schema = folder.path().join("kubeadm.schema.json");
        std::fs::write(&schema, Output::capture(print.args(["config", "schema"]).args(flags), "schema", b"")?.ok()?)?;
        let mut editor = Editor::start(&mut lab()?.yaml_language_server()?)?;
        let off = json!({"enable": false});
        editor.settings = json!({"yaml": {
            "validate": true, "hover": true, "completion": true, "schemaStore": off, "kubernetesCRDStore": off,
            "schemas": {schema.to_string_lossy(): ["*.yaml"]},
        }});
        let editor = editor.initialize(&json!({"workspace": {"configuration": true}}))?;
        let mut session = Self { editor, folder, files: 0 };
        let typo = SEVERAL_KINDS.replace("maxPods", "maxPod");
        (0..20).find(|_| session.faulted(&typo).is_ok_and(|lines| !lines.is_empty())).context("no schema is used")?;
        Ok(session)
    }

    fn open(&mut self, text: &str) -> Result<String> {
        self.files += 1;
        let uri = format!("file://{}/{}.yaml", self.folder.path().display(), self.files);
        self.editor.write(&uri, text).map(|()| uri)
    }

    /// The lines that are underlined.
    fn faulted(&mut self, text: &str) -> Result<Vec<String>> {
        let uri = self.open(text)?;
        let line = |found: &Value| text.lines().nth(found["range"]["start"]["line"].as_u64()? as usize);
        Ok(self.editor.next_diagnostics(&uri)?.iter().filter_map(line).map(|line| line.trim().to_owned()).collect())
    }

    /// The answer at the end of `typed`, which takes the place of `written`.
    fn ask(&mut self, question: &str, written: &str, typed: &str) -> Result<Value> {
        let before = SEVERAL_KINDS.split(written).next().unwrap_or_default().to_owned() + typed;
        let uri = self.open(&SEVERAL_KINDS.replacen(written, typed, 1))?;
        let place = (before.matches('\n').count(), before.rsplit('\n').next().unwrap_or_default().len());
        self.editor.ask(question, &uri, place)
    }

    fn offers(&mut self, written: &str, typed: &str, label: &str) -> Result<bool> {
        let list = self.ask("completion", written, typed)?;
        let is_it = |item: &Value| item["label"].as_str().is_some_and(|own| own.trim_matches('"') == label);
        Ok(list["items"].as_array().context("no completion")?.iter().any(is_it))
    }
}

#[test]
#[ignore = "needs root"]
fn each_document_is_validated_by_its_own_kind() -> Result<()> {
    let mut session = Session::new(&[])?;
    assert_eq!(session.faulted(SEVERAL_KINDS)?, [""; 0]);
    let faults = [
        ("podSubnet: 10.244.0.0/16", "podsubnet: 10.244.0.0/16"),
        ("- name: profiling", "- name: node-ip"),
        ("value: 'false'", "value: false"),
        ("node-ip: 192.0.2.11", "etcd-servers: a"),
        ("maxPods: 110", "maxPods: many"),
        ("NodeSwap: true", "NodeSwop: true"),
        ("preKubeadmCommands: [date]", "useExperimentalRetryJoin: true"),
        ("- role: worker", "- rol: worker"),
    ];
    let spoiled = faults.iter().fold(SEVERAL_KINDS.to_owned(), |text, (right, wrong)| text.replace(right, wrong));
    let mut faulted = session.faulted(&spoiled)?;
    let mut wanted = faults.map(|(_, wrong)| wrong);
    faulted.sort();
    wanted.sort();
    assert_eq!(faulted, wanted);

    let mut at_1_34 = Session::new(&["--kubernetes-version", "1.34"])?;
    assert_eq!(at_1_34.faulted(SEVERAL_KINDS)?, ["- name: cloud-provider"]);
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn each_document_is_completed_and_described_by_its_own_kind() -> Result<()> {
    let mut session = Session::new(&[])?;
    assert!(session.offers("maxPods: 110", "cgroup", "cgroupDriver")?);
    assert!(!session.offers("maxPods: 110", "c", "clusterName")?);
    assert!(session.offers("scheduler:", "c", "clusterName")?);
    assert!(session.offers("name: profiling", "name: ", "audit-policy-file")?);
    assert!(session.offers("value: 'false'", "value: ", "true")?);
    assert!(session.offers("node-ip: 192.0.2.11", "node-", "node-labels")?);
    assert!(session.offers("NodeSwap: true", "Gr", "GracefulNodeShutdown")?);
    assert!(session.offers("role: worker", "role: ", "control-plane")?);
    let hover = session.ask("hover", "podSubnet: 10.244.0.0/16", "serviceSubnet: a")?;
    assert!(hover["contents"]["value"].as_str().is_some_and(|text| text.contains("10.96.0.0/12")), "{hover}");
    Ok(())
}
