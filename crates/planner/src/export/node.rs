//! One node's share of an export. Unless they are asked for, no secret leaves the node.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_finding::{Source, split_lines};
use kubewright_mask::FileSecrets;
use kubewright_model::component::{components, path_of, render, settings_of};
use kubewright_model::files::Content;
use kubewright_model::kubelet::KUBEADM_FLAGS;
use kubewright_model::observed::{Observed, as_installed};
use kubewright_model::state::inputs::{self, ENCRYPTION_FLAG};
use kubewright_model::{Context, Result};
use kubewright_render::{ETCD_MOUNTS_PATCH, POD_COMPONENTS, Renderer, paths};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::edits;
use crate::host::{SentFile, documents};

const ASK: &str = "--with-secrets exports it";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeExport {
    /// The cluster's stored ones, from a control plane.
    pub documents: Vec<Value>,
    pub kubelet_flags: Vec<Arg>,
    /// By their paths in the patches folder.
    pub patches: Vec<SentFile>,
    pub files: Vec<SentFile>,
    /// What stays on the node alone.
    pub notes: Vec<String>,
}

impl NodeExport {
    pub fn of(seen: &Observed, with_secrets: bool) -> Result<Self> {
        let expected = seen.expected()?;
        let node = as_installed(&expected, &expected, &seen.local.manifests, false);
        let mut export = Self::default();
        if seen.node.is_control_plane() {
            let stored =
                [Some(seen.shared().cluster_config()), seen.stored.kubelet.clone(), seen.stored.kube_proxy.clone()];
            let shown = |it: Value| if with_secrets { it } else { kubewright_mask::document(&it) };
            export.documents = stored.into_iter().flatten().map(shown).collect();
            export.add_files(seen, &node, with_secrets)?;
        }
        export.add_kubelet_flags(seen, with_secrets);
        for file in node.patches.files.iter().filter(|it| paths::file_name(it.source.name()) != ETCD_MOUNTS_PATCH) {
            let (path, text) = (file.source.name(), file.source.text());
            export.add_patch(
                paths::strip(path, &node.patches.folder).unwrap_or(paths::file_name(path)),
                text,
                with_secrets,
            )?;
        }
        export.add_hand_edits(seen, &node, with_secrets)?;
        let record = seen.record(&seen.node.name);
        if !record.cluster.is_empty() || !record.kubelet.is_empty() {
            export.notes.push("its own settings stay in its record, and `drift` lists them".to_owned());
        }
        Ok(export)
    }

    fn add_kubelet_flags(&mut self, seen: &Observed, with_secrets: bool) {
        let recorded = seen.record(&seen.node.name).kubelet_extra_args;
        let is_users = |flag: &&Arg| {
            !KUBEADM_FLAGS.contains(&flag.name.as_str()) || Arg::last_value(&recorded, &flag.name).is_some()
        };
        for flag in seen.local.kubelet_flags.iter().filter(is_users) {
            let masked = kubewright_mask::setting(std::slice::from_ref(&flag.name), &json!(flag.value));
            let value = masked.as_str().filter(|_| !with_secrets).unwrap_or(&flag.value);
            self.kubelet_flags.push(Arg::new(&flag.name, value));
        }
    }

    /// The files that flags name, and the user's own static Pods.
    fn add_files(&mut self, seen: &Observed, node: &Renderer<'_>, with_secrets: bool) -> Result<()> {
        let named = inputs::of_node(seen.disk(), node, |component| seen.local.file(component).clone());
        let mut all: Vec<_> =
            named.into_iter().map(|it| (it.path, it.flag == ENCRYPTION_FLAG || !it.is_shared)).collect();
        let is_users = |path: &String| {
            !paths::file_name(path).starts_with('.') && POD_COMPONENTS.iter().all(|it| path_of(*it) != *path)
        };
        all.extend(seen.disk().children(paths::MANIFESTS_DIR)?.into_iter().filter(is_users).map(|path| (path, false)));
        all.sort();
        all.dedup_by(|next, kept| next.0 == kept.0 && (kept.1 |= next.1, true).1);
        for (path, is_key) in all {
            let Ok(Some(content)) = seen.disk().content(&path) else { continue };
            if with_secrets || !is_key && is_public(&content) {
                self.files.push(SentFile::new(path, content));
            } else {
                self.notes.push(format!("{path} may hold a secret, and is left out ({ASK})"));
            }
        }
        Ok(())
    }

    fn add_patch(&mut self, name: &str, text: &str, with_secrets: bool) -> Result<()> {
        let parsed = documents(&text.to_owned().into()).unwrap_or_default();
        if with_secrets || !has_secret(text) {
            self.patches.push(SentFile::new(name, text.to_owned()));
        } else if parsed.iter().all(|document| kubewright_mask::document(document) == *document) {
            // It is in a comment.
            let texts: Result<Vec<_>, _> = parsed.iter().map(kubewright_yaml::to_yaml).collect();
            self.patches.push(SentFile::new(name, texts.context("cannot write a patch")?.join("---\n")));
        } else {
            self.notes.push(format!("the patch {name} may hold a secret, and is left out ({ASK})"));
        }
        Ok(())
    }

    /// Each file's edits become patches, if those are seen to give that very file.
    fn add_hand_edits(&mut self, seen: &Observed, node: &Renderer<'_>, with_secrets: bool) -> Result<()> {
        for component in components(node) {
            let (rendered, found) = (render(node, component)?, seen.local.file(component));
            let is_unconfigured = component == Component::Kubelet && seen.stored.kubelet.is_none();
            if !found.is_object()
                || is_unconfigured
                || settings_of(component, &rendered) == settings_of(component, found)
            {
                continue;
            }
            let taken = |name: &str| node.patches.files.iter().any(|it| paths::file_name(it.source.name()) == name);
            let (patches, mut patched) = (edits::as_patches(component, &rendered, found, &taken)?, node.clone());
            let fits = patches.iter().all(|(name, text)| patched.patches.add(name, text, node.release).is_ok())
                && render(&patched, component)
                    .is_ok_and(|it| settings_of(component, &it) == settings_of(component, found));
            if !fits {
                self.notes
                    .push(format!("the hand edits of {} make no patch, and stay in that file", path_of(component)));
            }
            patches.iter().filter(|_| fits).try_for_each(|(name, text)| self.add_patch(name, text, with_secrets))?;
        }
        Ok(())
    }
}

/// Only a certificate or a YAML document can be seen to hold no secret.
fn is_public(content: &Content) -> bool {
    let Ok(text) = str::from_utf8(&content.0) else { return false };
    let is_document = documents(content).is_some_and(|all| all.iter().all(Value::is_object));
    !text.contains("PRIVATE KEY") && (text.contains("-----BEGIN") && !is_document || is_document && !has_secret(text))
}

fn has_secret(text: &str) -> bool {
    let secrets = FileSecrets::of(&Source::new("", text));
    (1..=split_lines(text).count()).any(|line| !secrets.in_line(line).is_empty())
}
