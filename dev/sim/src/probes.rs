//! The cluster at one moment, as one of its nodes sees it.

use std::sync::Arc;

use kubewright_catalog::{Component, Version};
use kubewright_config::{ApiEndpoint, ClusterConfiguration};
use kubewright_model::encryption::{Data, Visitor};
use kubewright_model::etcd::{Member, MemberHealth, Shortfall, Survey};
use kubewright_model::json::{items, text};
use kubewright_model::kubelet::RunningKubelet;
use kubewright_model::objects::{Kind, Objects, Unanswered};
use kubewright_model::observed::{NodeFacts, Observed, Processes, image_version};
use kubewright_model::probes::Probes;
use kubewright_model::reload::Reload;
use kubewright_model::run::Run;
use kubewright_model::settings::{Settings, settings};
use kubewright_model::{Context, Result};
use kubewright_planner::edits::recognise_patches;
use kubewright_render::POD_COMPONENTS;
use serde_json::Value;

use crate::{Cluster, Node, Process};

struct View<'a> {
    cluster: &'a Cluster,
    node: &'a str,
}

impl Cluster {
    /// What a command on this node starts from.
    pub fn observe(&self, name: &str) -> Result<Observed> {
        let mut local = self.nodes.get(name).context(format!("there is no node {name}"))?.local.clone();
        local.object = self.get(Kind::NODE, "", name).context("cannot read the Node")?.unwrap_or_default();
        let mut seen = Observed::read(self.observe_node(name)?, local, self)?;
        recognise_patches(&mut seen, None)?;
        Ok(seen)
    }

    /// What the node shows by itself.
    pub fn observe_node(&self, name: &str) -> Result<NodeFacts> {
        let node = self.nodes.get(name).context(format!("there is no node {name}"))?;
        let run = |component| {
            let Process { file, started, .. } = node.running.get(&component)?;
            let words = items(file, "/spec/containers/0/command").iter().filter_map(Value::as_str).map(str::to_owned);
            Some((component, Run { started: Some(*started), pod_uid: None, words: words.collect() }))
        };
        let kubelet = node.running.get(&Component::Kubelet);
        let processes = Processes {
            kubelet: kubelet.map(|it| RunningKubelet { flags: it.kubelet_flags.clone(), started: it.started }),
            pods: POD_COMPONENTS.into_iter().filter_map(run).collect(),
            exited: POD_COMPONENTS.into_iter().filter(|component| !node.running.contains_key(component)).collect(),
        };
        NodeFacts::read(Arc::new(node.disk.clone()), name.to_owned(), self.timestamp(), processes)
    }

    /// What the node can ask of its cluster.
    pub fn probes<'a>(&'a self, node: &'a str) -> impl Probes + 'a {
        View { cluster: self, node }
    }
}

impl Objects for Cluster {
    fn get(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Option<Value>, Unanswered> {
        Ok(self.list(kind, namespace, "", &format!("metadata.name={name}"))?.pop())
    }

    fn list(&self, kind: Kind<'_>, namespace: &str, labels: &str, fields: &str) -> Result<Vec<Value>, Unanswered> {
        if !self.api_server_answers() {
            return Err(Unanswered { reason: "no API server answers".to_owned(), is_forbidden: false });
        }
        let is_selected = |object: &&Value| {
            let label = |key: &str| object["metadata"]["labels"][key].as_str().unwrap_or_default();
            let field = |path: &str| text(object, &format!("/{}", path.replace('.', "/")));
            object["kind"] == kind.name
                && ["", field("metadata.namespace")].contains(&namespace)
                && matches(labels, label)
                && matches(fields, field)
        };
        Ok(self.objects.iter().filter(is_selected).cloned().collect())
    }
}

/// Whether each term of a selector such as `a=1,b!=2` holds.
fn matches<'a>(selector: &str, value_of: impl Fn(&str) -> &'a str) -> bool {
    selector.split(',').filter_map(|term| term.split_once('=')).all(|(key, wanted)| match key.strip_suffix('!') {
        Some(key) => value_of(key) != wanted,
        None => value_of(key) == wanted,
    })
}

impl Data for Cluster {
    fn scan(&self, _: &Value, visit: &mut Visitor<'_>) -> Result<()> {
        self.data.iter().for_each(|(name, value)| visit(name, format!("/registry/{name}").as_bytes(), value));
        Ok(())
    }
}

impl Probes for View<'_> {
    fn objects(&self) -> &dyn Objects {
        self.cluster
    }

    fn etcd_data(&self) -> &dyn Data {
        self.cluster
    }

    fn kubelet_settings(&self) -> Option<Settings> {
        Some(settings(&self.cluster.nodes.get(self.node)?.running.get(&Component::Kubelet)?.file))
    }

    fn reload(&self, _: &str, _: &str) -> Option<Reload> {
        None
    }

    fn server_version(&self, endpoint: &ApiEndpoint) -> Option<Version> {
        let node = self.cluster.control_planes().find(|node| node.local.endpoint.as_ref() == Some(endpoint))?;
        image_version(&node.running.get(&Component::ApiServer)?.file)
    }

    fn etcd_survey(&self, _: &ClusterConfiguration) -> Result<Survey> {
        let health = |(id, node): (u64, &Node)| MemberHealth {
            member: Member { id, name: node.local.name.clone(), ..Member::default() },
            fault: (!node.running.contains_key(&Component::Etcd)).then(|| "no answer".to_owned()),
        };
        Ok(Survey((1..).zip(self.cluster.control_planes()).map(health).collect()))
    }

    fn etcd_shortfall(&self, _: &ClusterConfiguration, wanted: &Version) -> Result<Option<Shortfall>> {
        let member = |node: &Node| {
            let Version { major, minor, patch, .. } = image_version(&node.running.get(&Component::Etcd)?.file)?;
            Some((node.local.name.clone(), Version::new(major, minor, patch)))
        };
        let members = self.cluster.control_planes().map(member).collect::<Option<_>>();
        Ok(Shortfall::of(wanted, members.context("an etcd member does not say which release it runs")?))
    }
}
