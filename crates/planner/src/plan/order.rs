//! The order of a plan's steps, and why it holds.

use kubewright_catalog::Component;
use kubewright_model::journal::{Action, Hold, PodChange};

use crate::desired::Terms;

/// A plan's actions, by what they are for. Each file of the planner fills its own field.
#[derive(Default)]
pub(super) struct Actions {
    pub rights: Vec<Action>,
    pub backup: Option<Action>,
    /// Certificates, kubeconfigs, and the files that flags name.
    pub inputs: Vec<Action>,
    pub kubelet: Vec<Action>,
    /// etcd and the API server, which restart together.
    pub storage: Vec<PodChange>,
    pub controllers: Vec<PodChange>,
    /// Looks at whether clients are still served.
    pub clients: Vec<Action>,
    /// The Node, the stored config and the addons.
    pub objects: Vec<Action>,
    pub record: Vec<Action>,
}

impl Actions {
    pub fn restarts(&self, component: Component) -> bool {
        self.pods().any(|pod| pod.name == component.name())
            || self.kubelet.iter().any(|action| action.restarts().contains(&component.name()))
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodChange> {
        self.storage.iter().chain(&self.controllers)
    }

    /// Whether any but those of the record change something.
    pub fn has_effect(&self) -> bool {
        let mut others = [&self.rights, &self.inputs, &self.kubelet, &self.objects].into_iter().flatten();
        self.pods().next().is_some() || others.any(|action| !matches!(action, Action::ReadBack(_)))
    }

    /// Rights come first, since a new API server may need them at once, and then the backup, of data that nothing
    /// new has touched. Whatever a process reads is in place before it restarts. What the cluster is told, and what the
    /// node remembers, come last, so that they have been seen to work.
    pub fn in_order(self, terms: &Terms, holds: &[Hold]) -> Vec<Action> {
        let mut pods = [self.storage, self.controllers];
        // The controllers need the API server, but what can fail goes before a server that may write with a new key,
        // since that cannot be undone.
        if holds.iter().any(|hold| hold.condition.commits_change()) {
            pods.reverse();
        }
        let pods = pods.into_iter().filter(|group| !group.is_empty()).map(Action::Pods).collect();
        // Pods restart on a kubelet that is known to work. But no kubelet may be ahead of its API server.
        let restarts = if terms.version.is_some() { [pods, self.kubelet] } else { [self.kubelet, pods] };
        let first = [self.rights, Vec::from_iter(self.backup), self.inputs];
        first.into_iter().chain(restarts).chain([self.clients, self.objects, self.record]).flatten().collect()
    }
}
