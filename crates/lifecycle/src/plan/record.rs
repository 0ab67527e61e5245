//! What the node will remember: its record in the cluster, and a copy of each file that its flags name.

use kubewright_catalog::Component;

use super::Planner;
use crate::Result;
use crate::journal::{FileChange, Step};
use crate::state::NodeRecord;
use crate::state::inputs::{self, ENCRYPTION_FLAG};

impl Planner<'_> {
    /// These steps come last, so what is recorded has been seen to work.
    pub(super) fn record(&mut self) -> Result<()> {
        let (seen, target) = (self.seen, self.target);
        let (old, mut inputs) = (seen.record(&seen.node.name), inputs::of_node(&target.installed)?);
        let mut new = NodeRecord::new(&target.node, &target.shared, &inputs);
        // A node that an upgrade takes past the stored config has not been given a version of its own.
        new.version = new.version.filter(|version| old.version.as_ref() == Some(version));
        if !target.has_node_document {
            new.kubelet_extra_args.clone_from(&old.kubelet_extra_args);
        }
        // A component that an upgrade leaves out has not read its files anew.
        for input in inputs.extract_if(.., |input| !self.changes(input.component)) {
            new.files.remove(&input.path);
            new.files.extend(old.files.get_key_value(&input.path).map(|(path, digest)| (path.clone(), digest.clone())));
        }
        if !self.changes(Component::ApiServer) {
            new.keys = old.keys.clone();
        }
        inputs.sort_by(|one, other| one.path.cmp(&other.path));
        inputs.dedup_by(|one, other| one.path == other.path);
        for input in inputs {
            let Some(content) = input.content else { continue };
            let mut copy = FileChange::replacing(&inputs::copy_path(&input.path), 0o600, content)?;
            copy.holds_keys = input.flag == ENCRYPTION_FLAG;
            self.plan.change.steps.extend((copy.before != copy.after).then_some(Step::File(copy)));
        }
        self.plan.referenced.clone_from(&new.files);
        if new != old {
            self.plan.change.steps.push(Step::Object(seen.state.record_change(&seen.node, &new)));
        }
        Ok(())
    }
}
