//! What a cluster has of an addon, and whose that is.

use kubewright_config::ClusterConfiguration;
use kubewright_model::json::{items, text};
use kubewright_model::objects::{Kind, NAMESPACE, Objects, Unanswered};
use kubewright_model::{Context, Result};
use serde_json::Value;

use super::Addon;
use super::marks::{self, Mark};

/// The annotation that `addon hand-over` leaves on the workload. Unlike `disabled`, it outlasts a rewritten config.
pub(crate) const HANDED_OVER: &str = "kubewright.dev/handed-over";

/// Where another installation of an addon is looked for: a namespace, or all of them, and a label selector.
/// CoreDNS has other uses than cluster DNS, so a chart's labels count in `kube-system` only.
const RIVALS: [(Addon, &str, &str); 5] = [
    (Addon::CoreDns, "", "k8s-app=kube-dns"),
    (Addon::CoreDns, NAMESPACE, "k8s-app=coredns"),
    (Addon::CoreDns, NAMESPACE, "app.kubernetes.io/name=coredns"),
    (Addon::KubeProxy, "", "k8s-app=kube-proxy"),
    (Addon::KubeProxy, NAMESPACE, "app.kubernetes.io/name=kube-proxy"),
];

/// Whose an addon is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    /// kubeadm or kubewright installed it, and nobody else claims it.
    Kubeadm,
    /// Another tool's.
    Other(Mark),
    /// The user gave it away with `addon hand-over`.
    HandedOver,
    /// The config switches it off.
    Disabled,
    /// It was skipped without a record, or removed.
    Absent,
}

impl Owner {
    /// How the addon stands, as the end of a sentence that starts with its name.
    pub fn describe(&self, addon: Addon) -> String {
        match self {
            Self::Kubeadm => "is managed by kubewright".to_owned(),
            Self::Other(Mark { manager, evidence }) => format!("is managed by {manager} ({evidence})"),
            Self::HandedOver => "was handed over".to_owned(),
            Self::Disabled => format!("is skipped ({} is true)", addon.switch()),
            Self::Absent => "was skipped or removed".to_owned(),
        }
    }

    /// Why a command does not touch the addon.
    pub fn left_alone(&self, addon: Addon) -> String {
        format!("{addon} {}, so it is left alone", self.describe(addon))
    }
}

/// The live objects that bear on one addon.
#[derive(Debug, Clone)]
pub struct Survey {
    pub(crate) addon: Addon,
    /// Those that have the kind and name of one of kubeadm's.
    pub(crate) parts: Vec<Value>,
    /// Other workloads that do the addon's job.
    pub(crate) rivals: Vec<Value>,
}

impl Survey {
    /// Reads the counterparts of the addon's `objects`, and looks for rivals by name and by label.
    pub fn read(api: &dyn Objects, addon: Addon, objects: &[Value]) -> Result<Self> {
        Self::fetch(api, addon, objects).context(format!("cannot find out who manages {addon}"))
    }

    fn fetch(api: &dyn Objects, addon: Addon, objects: &[Value]) -> Result<Self, Unanswered> {
        let mut survey = Self { addon, parts: Vec::new(), rivals: Vec::new() };
        for object in objects {
            survey.parts.extend(api.counterpart(object)?);
        }
        for kind in [Kind::DEPLOYMENT, Kind::DAEMON_SET] {
            survey.rivals.extend(api.get(kind, NAMESPACE, addon.name())?);
            for (_, namespace, labels) in RIVALS.iter().filter(|(of, ..)| *of == addon) {
                survey.rivals.extend(api.list(kind, namespace, labels, "")?);
            }
        }
        survey.rivals.retain(|rival| !objects.iter().any(|object| is_same(object, rival)));
        Ok(survey)
    }

    /// Whose the addon is in a cluster with this config.
    pub fn owner(&self, cluster: &ClusterConfiguration) -> Owner {
        match self.claimant() {
            Some(owner) => owner,
            None if self.addon.is_disabled(cluster) => Owner::Disabled,
            // Before `disabled` existed, deleting the ConfigMap was how kubeadm was told to keep off.
            None if self.workload().is_none() || self.part(Kind::CONFIG_MAP).is_none() => Owner::Absent,
            None => Owner::Kubeadm,
        }
    }

    /// The image that the addon runs, whoever installed it.
    pub fn image(&self) -> Option<&str> {
        self.workload().or(self.rivals.first()).map(|workload| image(self.addon, workload))
    }

    /// The other owner that the objects themselves show.
    pub(crate) fn claimant(&self) -> Option<Owner> {
        let maker = |workload| marks::claim(workload).or_else(|| marks::author(workload));
        let Some(workload) = self.workload() else {
            let rival = self.rivals.first()?;
            let unknown = || Mark::on(rival, "another tool", "has its name or label");
            return Some(Owner::Other(maker(rival).unwrap_or_else(unknown)));
        };
        let handed_over = workload["metadata"]["annotations"].get(HANDED_OVER).map(|_| Owner::HandedOver);
        maker(workload).map(Owner::Other).or(handed_over)
    }

    pub(crate) fn workload(&self) -> Option<&Value> {
        self.part(super::workload_kind(self.addon))
    }

    fn part(&self, kind: Kind) -> Option<&Value> {
        self.parts.iter().find(|part| part["kind"] == kind.name)
    }
}

/// Whether two objects have one kind, namespace and name.
pub(crate) fn is_same(one: &Value, other: &Value) -> bool {
    ["/kind", "/metadata/namespace", "/metadata/name"].iter().all(|part| text(one, part) == text(other, part))
}

/// The image of the workload's container that has the addon's name, or else of its first.
pub(crate) fn image(addon: Addon, workload: &Value) -> &str {
    let containers = items(workload, "/spec/template/spec/containers");
    let container = containers.iter().find(|container| container["name"] == addon.name()).or(containers.first());
    container.map_or("", |container| text(container, "/image"))
}
