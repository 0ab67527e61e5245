//! Labels and taints. The kubelet sets them only as it registers, so on a node that has they go through its Node.

use std::collections::BTreeMap;

use kubewright_check::change::WORKER_TAINTS;
use kubewright_config::{Arg, Taint};
use kubewright_model::journal::{Action, ObjectChange};
use kubewright_model::settings::{Difference, Setting};
use serde_json::{Value, json};

use super::{FileEffect, KeptEdit, Planner};

/// The kubelet's flags that count only as it registers.
pub(super) const FLAGS: [&str; 2] = [LABELS, "register-with-taints"];
const LABELS: &str = "node-labels";

impl Planner<'_> {
    /// `flags` are the kubelet's, as they are to be.
    pub(super) fn node_object(&mut self, flags: &[Arg]) {
        let (seen, Some(_)) = (self.seen, &self.target.taints) else { return };
        if seen.node.object.is_null() {
            return;
        }
        let place = format!("the Node {}", seen.node.name);
        let (mut changes, mut sides) = (Vec::new(), [(); 2].map(|()| node(&seen.node.name)));
        let (old, new) = (labels(&seen.local.kubelet_flags), labels(flags));
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            let (was, wanted, live) = (old.get(key), new.get(key), seen.node.object["metadata"]["labels"].get(key));
            let setting = Setting(vec!["labels".to_owned(), (*key).to_owned()]);
            if live == wanted || wanted.is_none() && live != was {
                continue;
            } else if was == wanted && live.is_some() && !self.terms.drop_hand_edits {
                let edit = Difference { setting, from: wanted.cloned(), to: live.cloned() };
                self.plan.hand_edits.push(KeptEdit::new(&place, &edit));
                continue;
            }
            for (side, value) in sides.iter_mut().zip([live, wanted]) {
                value.into_iter().for_each(|value| side["metadata"]["labels"][key] = value.clone());
            }
            changes.push(Difference { setting, from: live.cloned(), to: wanted.cloned() });
        }

        let [removed, added] =
            if self.terms.by_inventory { Default::default() } else { self.taint_changes(flags, &place) };
        if !seen.node.is_control_plane() && removed != added {
            let words = removed.iter().map(|taint| format!("{}-", shown(taint))).chain(added.iter().map(shown));
            self.plan.refuse(
                &WORKER_TAINTS,
                format!(
                    "a worker may not change its own taints; first run `kubectl taint node {} {}` as an administrator",
                    seen.node.name,
                    words.collect::<Vec<_>>().join(" ")
                ),
            );
        }
        let taint = |from: Option<&Taint>, to: Option<&Taint>| Difference {
            setting: Setting::named("taint"),
            from: from.map(|it| shown(it).into()),
            to: to.map(|it| shown(it).into()),
        };
        changes
            .extend(removed.iter().map(|it| taint(Some(it), None)).chain(added.iter().map(|it| taint(None, Some(it)))));
        if removed != added {
            sides.iter_mut().zip([removed, added]).for_each(|(side, taints)| side["spec"] = json!({"taints": taints}));
        }
        if !changes.is_empty() {
            self.plan.files.push(FileEffect::new(&place, "is updated", &changes));
            let [before, after] = sides.map(Some);
            self.actions.objects.push(Action::Object(ObjectChange::new(before, after)));
        }
    }

    /// The taints that the document gives, in a field or in a flag.
    pub(super) fn configured_taints(&self, flags: &[Arg]) -> Vec<Taint> {
        let written = self.target.taints.iter().flatten().cloned();
        let extra = &self.target.node.node.registration.kubelet_extra_args;
        written.chain(taints(if Arg::last_value(extra, FLAGS[1]).is_some() { flags } else { &[] })).collect()
    }

    /// Those to remove and those to add. One that was given before, and that the Node lacks, was removed by hand.
    fn taint_changes(&mut self, flags: &[Arg], place: &str) -> [Vec<Taint>; 2] {
        let seen = self.seen;
        let mut given = [seen.rendered.taints.clone(), taints(&seen.local.kubelet_flags)].concat();
        let (wanted, is_known) = (self.configured_taints(flags), seen.rendered.knows_kubelet_flags);
        let live = seen.node.settings().registration.taints.unwrap_or_default();
        let has = |all: &[Taint], taint: &Taint| all.iter().any(|own| shown(own) == shown(taint));
        if !is_known {
            // Which of the Node's taints came from its first document is not known, but for kubeadm's own.
            given.retain(|taint| has(&wanted, taint));
            given.extend(seen.node.is_control_plane().then(Taint::control_plane));
        }
        let is_listed = is_known || self.target.lists_taints;
        let removed =
            live.iter().filter(|taint| is_listed && has(&given, taint) && !has(&wanted, taint)).cloned().collect();
        let missing = wanted.iter().filter(|taint| !has(&live, taint)).cloned();
        let (by_hand, added): (Vec<_>, Vec<_>) =
            missing.partition(|taint| has(&given, taint) && !self.terms.drop_hand_edits);
        // Taking kubeadm's own taint off is how a control plane is given work, and no edit of what a file says.
        for taint in by_hand.iter().filter(|_| self.target.lists_taints) {
            let edit = Difference { setting: Setting::named("taint"), from: Some(shown(taint).into()), to: None };
            self.plan.hand_edits.push(KeptEdit::new(place, &edit));
        }
        [
            removed,
            added.into_iter().filter(|taint| self.target.lists_taints || *taint != Taint::control_plane()).collect(),
        ]
    }
}

fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {}}})
}

fn entries<'a>(flags: &'a [Arg], name: &'a str) -> impl Iterator<Item = &'a str> {
    let values = flags.iter().filter(move |flag| flag.name == name);
    values.flat_map(|flag| flag.value.split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

fn labels(flags: &[Arg]) -> BTreeMap<&str, Value> {
    entries(flags, LABELS)
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim().into()))
        .collect()
}

fn taints(flags: &[Arg]) -> Vec<Taint> {
    let taint = |written: &str| {
        let (pair, effect) = written.split_once(':').unwrap_or((written, ""));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Taint { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned(), time_added: None }
    };
    entries(flags, FLAGS[1]).map(taint).collect()
}

fn shown(Taint { key, value, effect, .. }: &Taint) -> String {
    format!("{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
}
