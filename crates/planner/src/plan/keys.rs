//! No change may leave data, or another API server's writes, with a key that cannot be read.

use kubewright_catalog::Component;
use kubewright_check::change::{DATA_UNREADABLE, KEY_NOT_SHARED, RETIRED_KEY};
use kubewright_model::Result;
use kubewright_model::component::path_of;
use kubewright_model::encryption::{self, Config, Keys, KeysInUse, describe};
use kubewright_model::files::Content;
use kubewright_model::journal::{Condition, Hold, KeyChange};
use kubewright_model::retired::Retired;
use kubewright_model::settings::pod_flag;
use kubewright_model::state::inputs::{self, ENCRYPTION_FLAG};
use serde_json::Value;

use super::Planner;

impl Planner<'_> {
    /// It is decided from the data, since what the running server decrypts with may no longer be on the disk.
    pub(super) fn keys(&mut self) -> Result<()> {
        let (seen, node, component) = (self.seen, &self.target.installed, Component::ApiServer);
        if !node.node.is_control_plane || !self.terms.changes(component) {
            return Ok(());
        }
        let (disk, data) = (seen.disk(), self.probes.etcd_data());
        let wanted = inputs::of_pod(disk, node, component, self.content(component));
        let new = config(inputs::encryption_config(&wanted).and_then(|input| input.content.clone()));
        let after = new.keys.clone();
        // A config that cannot be read stops the API server, which says why better than a guess here would.
        if after.is_empty() && inputs::encryption_config(&wanted).is_some() {
            return Ok(());
        }
        let live = seen.local.manifests.get(&component).filter(|pod| !pod.is_null());
        let live = live.or_else(|| seen.mirrors.get(&seen.node.name)?.get(&component)).unwrap_or(&Value::Null);
        let live_inputs = inputs::of_pod(disk, node, component, live);
        let old = match inputs::encryption_config(&live_inputs) {
            None => Some(Config::default()),
            Some(input) if seen.has_changed(input) || !disk.exists(&input.path) => {
                seen.last_good(&input.path).map(|it| config(Some(it)))
            }
            // With no record, a file that the server reloads is only as good as the data says.
            Some(input)
                if inputs::last_good(disk, &input.path).is_none() && seen.local.is_unread(component, &input.path) =>
            {
                None
            }
            Some(input) => Some(config(input.content.clone())),
        };
        let before = old.as_ref().map(|old| old.keys.clone());
        let is_same = before.as_ref() == Some(&after);
        let (retired, held) =
            (Retired::read(disk)?.encryption_keys, before.as_ref().map(Keys::fingerprints).unwrap_or_default());
        if (&after.fingerprints() - &held).iter().any(|key| retired.contains(key)) {
            let message = "the encryption config has a key that `rotate encryption-key` has dropped; start from the control planes' present file";
            self.refuse_unless_ignored(&RETIRED_KEY, message.to_owned());
        }
        // A record may be of a file that was never proven, so a restart trusts only what the server started with.
        let is_unread = |input: &inputs::Input| seen.local.is_unread(component, &input.path);
        if is_same
            && !(self.actions.restarts(component) && inputs::encryption_config(&live_inputs).is_some_and(is_unread))
        {
            return Ok(());
        }
        let mut unreadable = encryption::unreadable(live, data, &new, old.as_ref().filter(|_| !is_same))?;
        let replaced = inputs::encryption_config(&live_inputs).filter(|input| seen.has_changed(input) && old.is_some());
        let replaced = replaced.filter(|input| seen.local.incoming.new_content(disk, &input.path).is_none());
        if let Some((input, last)) = replaced.zip(unreadable.last_mut()) {
            *last += &format!(". The file as it last worked is in {}", inputs::copy_path(&input.path));
        }
        unreadable.into_iter().for_each(|fault| self.plan.refuse(&DATA_UNREADABLE, fault));
        if is_same {
            return Ok(());
        }
        let in_use = if seen.mirrors.len() > 1 { encryption::keys_in_use(live, data)? } else { KeysInUse::new() };
        self.compare_with_peers(before.as_ref(), &after, &in_use);
        let Some(before) = before else { return Ok(()) };
        if !after.unreadable_by(&before).is_empty() {
            self.plan
                .irreversible
                .push("once the API server writes with its new encryption key, it keeps its new settings".to_owned());
        }
        let configs = wanted.iter().filter(|input| input.flag == ENCRYPTION_FLAG);
        let held = configs.flat_map(|input| [input.path.clone(), inputs::copy_path(&input.path)]);
        let condition = Condition::DataNeedsKeys(KeyChange { before, after });
        self.holds.extend(held.chain([path_of(component)]).map(|path| Hold { path, condition: condition.clone() }));
        Ok(())
    }

    fn compare_with_peers(&mut self, before: Option<&Keys>, after: &Keys, in_use: &KeysInUse) {
        let (seen, none) = (self.seen, Keys::default());
        let written = Vec::from_iter(before.iter().flat_map(|before| before.unreadable_by(&none)));
        for (name, pods) in seen.mirrors.iter().filter(|(name, _)| **name != seen.node.name) {
            let encrypts = pods.get(&Component::ApiServer).is_none_or(|pod| pod_flag(pod, ENCRYPTION_FLAG).is_some());
            let recorded = seen.state.records.get(name).map(|record| &record.keys).filter(|keys| !keys.is_empty());
            let known = if encrypts { recorded } else { Some(&none) };
            // A node with no record may lack a key that this one only reads, as after the first step of a rotation.
            let is_proven = |key: &str| written.contains(&key) || in_use.values().any(|used| used.contains(key));
            let mut unreadable = Vec::from_iter(after.unreadable_by(known.unwrap_or(&none)));
            unreadable.retain(|key| known.is_some() || !is_proven(key));
            for key in unreadable.into_iter().map(describe) {
                let advice = "first apply it to every control plane after the current key, then move it first";
                self.plan.refuse(&KEY_NOT_SHARED, format!("the API server of {name} cannot read {key} yet; {advice}"));
            }
            for key in known.or(before).iter().flat_map(|theirs| theirs.unreadable_by(after)).map(describe) {
                let advice = "keep it here until no control plane does";
                self.plan
                    .refuse(&KEY_NOT_SHARED, format!("the API server of {name} still writes with {key}; {advice}"));
            }
        }
    }
}

fn config(content: Option<Content>) -> Config {
    content.map(|text| Config::parse(&text.0)).unwrap_or_default()
}
