//! One node, as the executor acts on it. Its power can go before any effect.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result, bail, ensure};
use kubewright_catalog::Component;
use kubewright_executor::{Event, Machine};
use kubewright_model::encryption::keys_in_use;
use kubewright_model::files::{Content, Files};
use kubewright_model::journal::{Action, Condition, KeyChange, ObjectChange, Outcome, PodChange};
use kubewright_model::kubelet::is_in_effect;
use kubewright_model::settings::settings;
use kubewright_model::state::{CONFIG_MAP, Texts, with_sealed_records};
use kubewright_planner::departure::changes_settings;
use serde_json::Value;

use crate::cluster::is_same;
use crate::{Cluster, Process};

pub(crate) struct Simulated<'a> {
    pub cluster: RefCell<&'a mut Cluster>,
    pub node: &'a str,
    pub effects_left: Cell<usize>,
}

impl Simulated<'_> {
    fn effect<T>(&self, act: impl FnOnce(&mut Cluster) -> Result<T>) -> Result<T> {
        self.effects_left.set(self.effects_left.get().checked_sub(1).context("the power has gone")?);
        act(&mut self.cluster.borrow_mut())
    }

    fn replace_pods(&self, pods: &[PodChange]) -> Result<()> {
        let component = |pod: &PodChange| Component::from_name(&pod.name).context("there is no such component");
        for pod in pods {
            self.write(&pod.manifest.path, None, pod.manifest.mode)?;
            self.effect(|cluster| cluster.stop(self.node, component(pod)?))?;
        }
        pods.iter()
            .try_for_each(|pod| self.write(&pod.manifest.path, pod.manifest.after.as_ref(), pod.manifest.mode))?;
        pods.iter().try_for_each(|pod| self.effect(|cluster| cluster.start(self.node, component(pod)?)))
    }

    fn runs(&self, pod: &PodChange) -> bool {
        self.read(&pod.manifest.path).is_ok_and(|content| content == pod.manifest.after)
            && self.process(&pod.name).is_some_and(|process| process.file == pod.wanted())
    }

    fn put_object(&self, change: &ObjectChange) -> Result<()> {
        ensure!(self.reaches_cluster(), "no API server answers");
        let mut texts = Texts::default();
        let [before, after] =
            [&change.before, &change.after].map(|side| Some(with_sealed_records(side.as_ref()?, &mut texts)));
        texts.files().try_for_each(|(path, text)| self.write(&path, Some(&text.clone().into()), 0o600))?;
        let change = ObjectChange::new(before, after);
        self.effect(|cluster| {
            let is_created = change.before.is_none() || change.object()["metadata"]["name"] == CONFIG_MAP;
            match (cluster.objects.iter_mut().find(|object| is_same(object, change.object())), &change.after) {
                (_, None) => cluster.objects.retain(|object| !is_same(object, change.object())),
                (Some(live), Some(_)) => json_patch::merge(live, &change.patch()),
                (None, Some(after)) => cluster.objects.extend(is_created.then(|| after.clone())),
            }
            Ok(())
        })
    }

    fn read_back(&self, outcome: &Outcome) -> Result<()> {
        if let Outcome::Kubelet(wanted) = outcome {
            let running = settings(&self.process(Component::Kubelet.name()).context("no kubelet runs")?.file);
            ensure!(
                wanted.iter().all(|(setting, value)| is_in_effect(setting, value, &running)),
                "it is not in effect"
            );
        }
        Ok(())
    }

    fn process(&self, name: &str) -> Option<Process> {
        self.cluster.borrow().nodes.get(self.node)?.running.get(&Component::from_name(name)?).cloned()
    }
}

impl Machine for Simulated<'_> {
    type Error = anyhow::Error;

    fn read(&self, path: &str) -> Result<Option<Content>> {
        Ok(self.cluster.borrow_mut().node_mut(self.node)?.disk.content(path)?)
    }

    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<()> {
        self.effect(|cluster| {
            let now = cluster.tick();
            cluster.node_mut(self.node).map(|node| node.disk.write(path, content.cloned(), mode, now))
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let content = self.read(from)?;
        self.effect(|cluster| {
            let (now, disk) = (cluster.tick(), &mut cluster.node_mut(self.node)?.disk);
            disk.write(to, content, 0o600, now);
            disk.write(from, None, 0o600, now);
            Ok(())
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.cluster.borrow_mut().node_mut(self.node)?.disk.children(folder)?)
    }

    fn perform(&self, action: &Action) -> Result<()> {
        match action {
            Action::File(_) => Ok(()),
            Action::BackUpEtcd(path) => self.write(path, Some(&Content(Vec::new())), 0o600),
            Action::Kubelet(_) => self.effect(|cluster| cluster.start(self.node, Component::Kubelet)),
            Action::Pods(pods) => self.replace_pods(pods),
            Action::Object(change) => self.put_object(change),
            Action::ReadBack(outcome) => self.read_back(outcome),
            Action::Join(_) | Action::Leave(_) => bail!("no node joins a cluster in memory"),
        }
    }

    fn is_done(&self, action: &Action) -> bool {
        matches!(action, Action::Pods(pods) if pods.iter().all(|it| changes_settings(it) && self.runs(it)))
    }

    fn reaches_cluster(&self) -> bool {
        self.cluster.borrow().api_server_answers()
    }

    fn is_met(&self, condition: &Condition, action: &Action) -> bool {
        match condition {
            Condition::DataNeedsKeys(KeyChange { before, after }) => {
                keys_in_use(&Value::Null, &**self.cluster.borrow()).map_or(true, |used| !before.reads_all(after, &used))
            }
            Condition::HasConvertedData(name) => action.pods().iter().any(|pod| pod.name == *name && self.runs(pod)),
        }
    }

    fn undoing<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn tell(&self, _: Event<'_>) {}
}
