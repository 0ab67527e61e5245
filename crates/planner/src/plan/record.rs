//! What the node will remember: its record in the cluster, its rendering, and a copy of each file that its flags name.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_model::Result;
use kubewright_model::journal::{Action, FileChange};
use kubewright_model::state::NodeRecord;
use kubewright_model::state::inputs;
use kubewright_pki::digest;

use super::Planner;

impl Planner<'_> {
    pub(super) fn record(&mut self, kubelet_flags: &[Arg]) -> Result<()> {
        let (seen, target) = (self.seen, self.target);
        let old = seen.published_record(&seen.node.name);
        let mut inputs = inputs::of_node(seen.disk(), &target.installed, |component| self.content(component).clone());
        let mut new = NodeRecord::new(&target.node, &target.shared, &inputs);
        // A node that an upgrade takes past the stored config has not been given a version of its own.
        new.version = new.version.filter(|version| old.version.as_ref() == Some(version));
        (new.patches_unnamed, new.tokens) = (target.patches_unnamed && !new.patches.is_empty(), self.tokens.clone());
        if target.taints.is_none() {
            new.kubelet_extra_args.clone_from(&old.kubelet_extra_args);
        }
        let shared = inputs.iter().filter(|input| input.is_shared);
        self.plan.referenced =
            shared.filter_map(|it| Some((it.path.clone(), digest(&it.content.as_ref()?.0)))).collect();
        // A component that an upgrade leaves out has not read its files anew.
        for input in inputs.extract_if(.., |input| !self.terms.changes(input.component)) {
            new.files.remove(&input.path);
            new.files.extend(old.files.get_key_value(&input.path).map(|(path, digest)| (path.clone(), digest.clone())));
        }
        if !self.terms.changes(Component::ApiServer) {
            new.keys = old.keys.clone();
        }
        inputs.sort_by(|one, other| one.path.cmp(&other.path));
        inputs.dedup_by(|one, other| one.path == other.path);
        for input in inputs {
            let Some(content) = input.content else { continue };
            let copy = FileChange::replacing(seen.disk(), &inputs::copy_path(&input.path), 0o600, content)?;
            self.actions.record.extend((copy.before != copy.after).then_some(Action::File(copy)));
        }
        // A node that is as the stored config renders it needs nothing kept.
        if new != old
            || self.actions.has_effect()
            || !self.actions.record.is_empty()
            || !self.plan.hand_edits.is_empty()
        {
            self.keep_rendering(kubelet_flags)?;
        }
        if new != old {
            self.actions.record.push(Action::Object(seen.state.record_change(&seen.node, &new)));
        }
        Ok(())
    }

    fn keep_rendering(&mut self, kubelet_flags: &[Arg]) -> Result<()> {
        let mut rendered = self.seen.rendered.clone();
        rendered
            .files
            .extend(self.files.iter().map(|(component, wanted)| (component.to_string(), wanted.rendered.clone())));
        if self.target.taints.is_some() {
            (rendered.knows_kubelet_flags, rendered.taints) = (true, self.configured_taints(kubelet_flags));
        }
        if rendered != self.seen.rendered {
            self.actions.record.push(Action::File(rendered.change(self.seen.disk())?));
        }
        Ok(())
    }
}
