//! The static Pods of a control plane.

mod etcd;
mod flags;
mod probes;
mod tokens;
mod volumes;

use std::collections::BTreeMap;

use kubewright_catalog::Component;
use kubewright_config::rule::INVALID_VALUE;
use kubewright_config::{ControlPlaneComponent, EnvVar};
use kubewright_finding::Finding;
use serde_json::{Value, json};

pub use self::etcd::EtcdMember;
pub use self::flags::{Flag, args_field};
pub use self::tokens::Tokens;
pub(crate) use self::volumes::{same_path, volume_json};
use crate::objects::SYSTEM_NAMESPACE;
use crate::renderer::to_yaml;
use crate::{File, Quirk, Renderer, Result, paths};

/// kubeadm's gate for running the control plane as users that it adds to the node.
const ROOTLESS: &str = "RootlessControlPlane";

/// The components that run as static Pods, in the order in which they must start.
pub const POD_COMPONENTS: [Component; 4] =
    [Component::Etcd, Component::ApiServer, Component::ControllerManager, Component::Scheduler];

impl Renderer<'_> {
    /// The static Pods of a control plane of this cluster: etcd is among them unless it is external.
    pub fn pod_components(&self) -> Vec<Component> {
        let is_local = self.cluster.etcd.external.is_none();
        POD_COMPONENTS.into_iter().filter(|component| is_local || *component != Component::Etcd).collect()
    }

    /// The file that makes the kubelet run a component.
    pub fn manifest(&self, component: Component) -> Result<File> {
        if self.gate(ROOTLESS) {
            let span = self.cluster.key_span(format!("featureGates.{ROOTLESS}"));
            let finding = Finding::error(INVALID_VALUE, span, format!("kubewright does not implement {ROOTLESS}"));
            return Err(Box::new(finding.help("upstream deprecates it: give the Pods a securityContext in a patch")));
        }
        Ok(File { path: paths::manifest(component.name()), text: to_yaml(&self.pod(component)?)?, mode: 0o600 })
    }

    /// A component's Pod, with the patches applied.
    pub fn pod(&self, component: Component) -> Result<Value> {
        let mut pod = self.unpatched_pod(component);
        self.patches.apply(component.name(), &mut pod)?;
        if component == Component::ApiServer {
            self.tokens.apply(&mut pod);
        }
        if let Some(metadata) = pod["metadata"].as_object_mut().filter(|_| self.has(Quirk::NullCreationTimestamp)) {
            metadata.insert("creationTimestamp".into(), Value::Null);
        }
        Ok(pod)
    }

    fn unpatched_pod(&self, component: Component) -> Value {
        let name = component.name();
        let (volumes, mounts) = self.volumes_json(component);
        let flags = self.flags(component);
        let command: Vec<_> = std::iter::once(name.to_owned()).chain(flags.iter().map(Flag::to_string)).collect();
        let mut container = json!({
            "command": command,
            "image": self.image(component),
            "imagePullPolicy": "IfNotPresent",
            "name": name,
            "resources": {"requests": requests(component)},
            "volumeMounts": mounts,
        });
        self.add_probes(component, &mut container);
        let environment = self.environment(component);
        if !environment.is_empty() {
            container["env"] = Value::Array(environment);
        }
        let labels = json!({"component": name, "tier": "control-plane"});
        let mut metadata = json!({"labels": labels, "name": name, "namespace": SYSTEM_NAMESPACE});
        if let Some((key, value)) = self.annotation(component) {
            metadata["annotations"] = json!({key: value});
        }
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": {
                "containers": [container],
                "hostNetwork": true,
                "priority": 2_000_001_000,
                "priorityClassName": "system-node-critical",
                "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": volumes,
            },
            "status": {},
        })
    }

    /// How kubeadm finds a node's API server and etcd member later.
    fn annotation(&self, component: Component) -> Option<(&'static str, String)> {
        match component {
            Component::ApiServer => {
                Some(("kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint", self.local_endpoint()))
            }
            Component::Etcd => Some(("kubeadm.kubernetes.io/etcd.advertise-client-urls", self.etcd_client_url())),
            _ => None,
        }
    }

    /// The machine's proxy variables, then the user's, sorted by name. etcd gets no proxy.
    pub(crate) fn environment(&self, component: Component) -> Vec<Value> {
        let proxies = self.host.proxy_env.iter().filter(|_| component != Component::Etcd);
        let mut variables: BTreeMap<_, _> =
            proxies.map(|(name, value)| (name, json!({"name": name, "value": value}))).collect();
        let extra: Option<&Vec<EnvVar>> = match component {
            Component::Etcd => self.cluster.etcd.local.as_ref().map(|etcd| &etcd.extra_envs),
            _ => self.settings(component).map(|settings| &settings.extra_envs),
        };
        variables.extend(extra.into_iter().flatten().map(|variable| (&variable.name, variable_json(variable))));
        variables.into_values().collect()
    }

    /// The user's settings of the API server, the controller manager or the scheduler.
    pub(crate) fn settings(&self, component: Component) -> Option<&ControlPlaneComponent> {
        match component {
            Component::ApiServer => Some(&self.cluster.api_server.component),
            Component::ControllerManager => Some(&self.cluster.controller_manager),
            Component::Scheduler => Some(&self.cluster.scheduler),
            _ => None,
        }
    }
}

/// With the one default that kubeadm spells out.
fn variable_json(variable: &EnvVar) -> Value {
    let mut json = json!(variable);
    if let Some(field) = json.pointer_mut("/valueFrom/fieldRef").and_then(Value::as_object_mut) {
        field.entry("apiVersion").or_insert_with(|| json!("v1"));
    }
    json
}

fn requests(component: Component) -> Value {
    match component {
        Component::ApiServer => json!({"cpu": "250m"}),
        Component::ControllerManager => json!({"cpu": "200m"}),
        Component::Etcd => json!({"cpu": "100m", "memory": "100Mi"}),
        _ => json!({"cpu": "100m"}),
    }
}
