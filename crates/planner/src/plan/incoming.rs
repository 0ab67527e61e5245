//! The files that an Inventory sends. The rest of the planner sees them as arrived, and restarts what reads them.

use kubewright_check::change::CA_REPLACED;
use kubewright_config::Arg;
use kubewright_model::journal::Action;
use kubewright_model::settings::kubelet_settings;
use serde_json::Value;

use super::{FileEffect, Planner};

impl Planner<'_> {
    pub(super) fn incoming_files(&mut self) {
        let incoming = &self.seen.local.incoming;
        for file in &incoming.files {
            if file.before != file.after && file.before.is_some() && self.target.node.will_be_made(&file.path) {
                let reason = "the cluster's own keys and certificates cannot be replaced by sending a file";
                self.plan.refuse(&CA_REPLACED, format!("{} differs from the Inventory's, and {reason}", file.path));
            }
            let effect = match (&file.before, &file.after) {
                (None, _) => "is sent".to_owned(),
                (_, None) => "is removed, since the Inventory no longer has it".to_owned(),
                (before, after) if before == after => format!("gets the mode {:04o}", file.mode),
                _ => "is sent with new content".to_owned(),
            };
            self.plan.files.push(FileEffect::new(&file.path, &effect, &[]));
        }
        self.plan.notes.extend(incoming.notes.iter().cloned());
        self.actions.inputs.extend(incoming.files.iter().cloned().map(Action::File));
        self.actions.record.extend(incoming.records.iter().cloned().map(Action::File));
    }

    /// Whether a file that one of the kubelet's settings names gets new content.
    pub(super) fn has_incoming_kubelet_file(&self, config: &Value, flags: &[Arg]) -> bool {
        let settings = kubelet_settings(config);
        let mut values =
            settings.values().filter_map(Value::as_str).chain(flags.iter().map(|flag| flag.value.as_str()));
        values
            .any(|path| path.starts_with('/') && self.seen.local.incoming.new_content(self.seen.disk(), path).is_some())
    }
}
