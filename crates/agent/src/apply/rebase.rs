//! An undo takes back what its change did, and nothing that was done since.

use kubewright_catalog::Component;
use kubewright_executor::Machine;
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::component::path_of;
use kubewright_model::files::Content;
use kubewright_model::journal::{Action, Change, FileChange, ObjectChange};
use kubewright_model::places::SET_ASIDE;
use kubewright_model::{Context, Result, state};
use kubewright_planner::edits::{Sides, rewrite};
use kubewright_render::{POD_COMPONENTS, paths};
use serde_json::Value;

use super::machine::ThisNode;
use crate::disk::ThisDisk;
use crate::node::static_pod::{is_newer, running_container};

const OWN_FOLDER: &str = "/var/lib/kubewright";

/// A change whose undo leads from the node as it is now.
pub(super) struct Rebased {
    pub change: Change,
    /// What becomes of each thing that has changed since.
    pub notes: Vec<String>,
    /// Edited files that do not work, with their places.
    set_aside: Vec<(String, Content)>,
}

impl Rebased {
    /// `begun` steps of `change` have run. Without `api`, objects are taken to be as it left them.
    pub fn new(mut change: Change, begun: usize, node: &ThisNode<'_>, api: Option<&Api>) -> Result<Self> {
        let mut this = Self { change: Change::default(), notes: Vec::new(), set_aside: Vec::new() };
        let mut edited = Vec::new();
        for file in change.actions().take(begun).flat_map(Action::files) {
            let now = node
                .read(&file.path)?
                .filter(|now| [&file.before, &file.after].iter().all(|it| it.as_ref() != Some(now)));
            edited.extend(
                now.filter(|_| !file.users && paths::strip(&file.path, OWN_FOLDER).is_none())
                    .map(|_| stem(&file.path).to_owned()),
            );
        }
        // A key and its certificate stay together, and one that has run out is not worth going back to.
        let has_run_out = change.files().any(has_run_out);
        for step in change.steps.iter_mut().take(begun).map(|step| &mut step.action) {
            for file in step.files_mut() {
                let is_credential =
                    [".crt", ".key", ".conf"].iter().any(|ending| file.path.ends_with(ending)) && !file.users;
                if has_run_out && is_credential && paths::strip(&file.path, OWN_FOLDER).is_none() {
                    file.before = node.read(&file.path)?;
                } else if edited.iter().any(|own| own == stem(&file.path)) {
                    this.file(file, node)?;
                }
            }
            if let (Action::Object(object), Some(api)) = (step, api) {
                this.config_map(object, api)?;
            }
        }
        this.notes
            .extend(has_run_out.then(|| "the certificates stay renewed, since the old ones have run out".to_owned()));
        Ok(Self { change, ..this })
    }

    /// Keeps a copy of each edited file that the undo replaces.
    pub fn set_aside(&self) -> Result<()> {
        Ok(self.set_aside.iter().try_for_each(|(path, content)| disk::write(path, &content.0, 0o600))?)
    }

    fn file(&mut self, file: &mut FileChange, node: &ThisNode<'_>) -> Result<()> {
        let (Some(now), path) = (node.read(&file.path)?, file.path.clone()) else { return Ok(()) };
        let component = POD_COMPONENTS.into_iter().chain([Component::Kubelet]).find(|it| path_of(*it) == path);
        let reader = component.or((path == paths::KUBELET_FLAGS).then_some(Component::Kubelet));
        if reader.is_some_and(|reader| !runs_on(reader, &path, node)) {
            let copy = paths::join(SET_ASIDE, &format!("{}{path}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ")));
            self.notes
                .push(format!("{path} has been edited since, and nothing runs on that edit; a copy goes to {copy}"));
            self.set_aside.push((copy, now));
            return Ok(());
        }
        let sides = file.after.as_ref().zip(file.before.as_ref()).filter(|_| component.is_some());
        let merged = sides.map(|(after, before)| reverted(&after.yaml(), &now.yaml(), &before.yaml()));
        let fate = if merged.is_some() {
            "those edits stay, unless they are of a setting that goes back"
        } else {
            "it stays as it is"
        };
        self.notes.push(format!("{path} has changed since; {fate}"));
        file.before = Some(merged.map_or(Ok(now.clone()), |merged| rewrite(Some(&now), &merged))?);
        file.after = Some(now);
        Ok(())
    }

    fn config_map(&mut self, object: &mut ObjectChange, api: &Api) -> Result<()> {
        let (Some(before), Some(after)) = (&mut object.before, &mut object.after) else { return Ok(()) };
        let Ok((Kind::CONFIG_MAP, namespace, name)) = Kind::locate(after) else { return Ok(()) };
        if name == state::CONFIG_MAP {
            return Ok(());
        }
        let name = name.to_owned();
        let live = api.get(Kind::CONFIG_MAP, namespace, &name).context(format!("cannot read the ConfigMap {name}"))?;
        for (key, now) in live.iter().filter_map(|live| live["data"].as_object()).flatten() {
            if after["data"].get(key).is_none_or(|left| left == now) || before["data"][key] == *now {
                continue;
            }
            let read = |text: &Value| Content::from(text.as_str().unwrap_or_default().to_owned()).yaml();
            let [left, found, old] = [&after["data"][key], now, &before["data"][key]].map(read);
            let are_documents =
                [&left, &found, &old].iter().all(|it| it["kind"].is_string() && it["apiVersion"] == left["apiVersion"]);
            let merged = are_documents.then(|| kubewright_yaml::to_yaml(&reverted(&left, &found, &old))).transpose();
            before["data"][key] =
                merged.context(format!("cannot write the ConfigMap {name}"))?.map_or(now.clone(), Value::from);
            after["data"][key] = now.clone();
            // The annotations describe the later text.
            before["metadata"] = after["metadata"].clone();
            self.notes.push(format!("the ConfigMap {name} has changed since, and those changes stay"));
        }
        Ok(())
    }
}

fn reverted(left: &Value, found: &Value, old: &Value) -> Value {
    Sides { origins: vec![left.clone()], found: found.clone(), wanted: old.clone(), unmoved: old.clone() }.merged()
}

fn runs_on(component: Component, path: &str, node: &ThisNode<'_>) -> bool {
    if component == Component::Kubelet {
        // One that exits at once is running for a moment now and then.
        return crate::probes::running_kubelet().is_some_and(|kubelet| kubelet.has_read(&ThisDisk, path))
            && node.kubelet_is_healthy();
    }
    let container = node.identity().ok().and_then(|(name, runtime)| running_container(runtime, name, component));
    container.is_some_and(|container| !is_newer(path, &container)) && super::pods::is_healthy(component)
}

fn has_run_out(file: &FileChange) -> bool {
    let old = file.before.as_ref().filter(|_| file.path.ends_with(".crt") && !file.users);
    old.and_then(|old| kubewright_pki::Certificate::from_pem(&old.0).ok())
        .is_some_and(|old| old.not_after() < jiff::Timestamp::now())
}

fn stem(path: &str) -> &str {
    path.strip_suffix(".crt").or(path.strip_suffix(".key")).unwrap_or(path)
}
