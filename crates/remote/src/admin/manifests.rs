//! Installs an Inventory's manifests by server-side apply, under which each field has its owner.

use std::collections::HashMap;
use std::time::Duration;

use kubewright_host::kube::{self, Api, Kind, Served};
use kubewright_host::poll;
use kubewright_model::json::text;
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::cluster::manifests::{self, Dispute, Outcome, describe};
use serde_json::Value;

/// A kind is served a moment after its definition is made.
const NEW_KIND_PATIENCE: Duration = Duration::from_secs(30);

struct Installer<'a> {
    api: &'a Api,
    kinds: HashMap<(String, String), Served>,
}

/// All are tried in a dry run first, so that one refusal leaves every object as it was.
pub(super) fn install(
    api: &Api,
    objects: &[Value],
    dry_run: bool,
    drop_hand_edits: bool,
    reporter: &dyn Reporter,
) -> Result<Outcome> {
    let (cluster, objects) = (Stored::read(api)?.cluster, manifests::prepared(objects));
    let (mut installer, mut outcome, mut writes) =
        (Installer { api, kinds: HashMap::new() }, Outcome::default(), Vec::new());
    for object in &objects {
        let (name, served) =
            (describe(object), installer.served(object).context(format!("cannot look up {}", describe(object)))?);
        let is_defined_here = objects.iter().any(|other| text(other, "/spec/names/kind") == text(object, "/kind"));
        if served.is_none() && !is_defined_here {
            return Err(Error::new(format!(
                "the cluster has no kind {} in {}",
                text(object, "/kind"),
                text(object, "/apiVersion")
            )));
        }
        let live = served
            .as_ref()
            .map(|it| api.get_served(it, object))
            .transpose()
            .context(format!("cannot read {name}"))?
            .flatten();
        if let Some(refusal) = manifests::other_owner(object, live.as_ref(), &cluster) {
            outcome.refusals.push(refusal);
            continue;
        }
        let tried = served.map(|served| api.dry_run().apply(&served, object, false));
        let (verb, force) = match (tried, live) {
            (Some(Err(error)), Some(live)) if error.is_conflict() => {
                match manifests::dispute(object, &live, &error.to_string(), drop_hand_edits) {
                    Dispute::TakeOver => (Some("update"), true),
                    Dispute::KeepEdit(note) => {
                        outcome.notes.push(note);
                        continue;
                    }
                    Dispute::Refuse(refusal) => {
                        outcome.refusals.push(refusal);
                        continue;
                    }
                }
            }
            (Some(Ok(written)), Some(live)) => (manifests::differs(&live, &written).then_some("update"), false),
            // Its namespace, or something else that it needs, may be among the others.
            (Some(Err(error)), live) if live.is_some() || !error.is_not_found() && !error.is_forbidden() => {
                return Err(error).context(format!("the API server refuses {name}"));
            }
            _ => (Some("create"), false),
        };
        let change = verb.map(|verb| format!("{verb} {name}"));
        outcome.changes.extend(change.clone());
        writes.push((object, force, change));
    }
    for (object, force, change) in writes.into_iter().filter(|_| !dry_run && outcome.refusals.is_empty()) {
        installer.write(object, force).context(format!("cannot install {}", describe(object)))?;
        change.iter().for_each(|change| reporter.step("manifests", change));
    }
    Ok(outcome)
}

impl Installer<'_> {
    fn served(&mut self, object: &Value) -> kube::Result<Option<Served>> {
        let (kind, ..) = Kind::locate(object)?;
        let key = (kind.api_version.to_owned(), kind.name.to_owned());
        if !self.kinds.contains_key(&key) {
            self.kinds.extend(self.api.discover(kind)?.map(|served| (key.clone(), served)));
        }
        Ok(self.kinds.get(&key).cloned())
    }

    fn write(&mut self, object: &Value, force: bool) -> kube::Result<()> {
        let served = poll::until(NEW_KIND_PATIENCE, || self.served(object))?;
        let served = served.ok_or_else(|| kube::Error::Malformed("its kind is not served".to_owned()))?;
        self.api.apply(&served, object, force).map(drop)
    }
}
