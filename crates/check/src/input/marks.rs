//! What can be told of a text without parsing it.

use kubewright_finding::{Source, split_lines};
use kubewright_render::paths;
use kubewright_yaml::Node;

use super::{loose, text};

/// The endings that a template has after those of the file that it gives.
const TEMPLATE_ENDINGS: [&str; 8] = ["j2", "tpl", "tmpl", "template", "tftpl", "gotmpl", "in", "envsubst"];
const YAML_ENDINGS: [&str; 3] = ["yaml", "yml", "json"];

/// The API groups of a config's documents and of the files that its components read.
const GROUPS: [&str; 10] = [
    "kubewright.dev",
    "kubeadm.k8s.io",
    "kubelet.config.k8s.io",
    "kubeproxy.config.k8s.io",
    "audit.k8s.io",
    "apiserver.config.k8s.io",
    "apiserver.k8s.io",
    "kubescheduler.config.k8s.io",
    "pod-security.admission.config.k8s.io",
    "eventratelimit.admission.k8s.io",
];

/// Besides a group, one of these stands in every input that a rule can judge.
const MARKS: [&str; 7] = [
    "kubeadmConfigPatches",
    "kind: Kubeadm",
    "\"Kubeadm",
    "ClusterConfiguration",
    "EncryptionConfig",
    "StorageClass",
    "PersistentVolume",
];

/// Whether a file in a folder is looked at, by its name.
pub fn may_be_config(name: &str) -> bool {
    let is_known = |ending| ending == "conf" || YAML_ENDINGS.contains(&ending) || TEMPLATE_ENDINGS.contains(&ending);
    name == "Kustomization" || name.rsplit_once('.').is_some_and(|(_, ending)| is_known(ending))
}

/// Whether a file may hold something for the rules. Other programs' YAML does not, even if it is broken.
pub fn is_relevant(source: &Source) -> bool {
    // Samba's and pip's files also open with `[global]`.
    let name = paths::file_name(source.name());
    let is_named_for_cloud = name.contains("gce") || name.contains("cloud");
    GROUPS.iter().chain(&MARKS).any(|mark| source.text().contains(mark))
        || is_named_for_cloud && is_cloud_config(source)
        || loose::is_typed_patch(name)
}

/// Whether a file that was met in a folder [is relevant](is_relevant), or may bear on one that is.
pub fn is_worth_reading(source: &Source) -> bool {
    let name = paths::file_name(source.name());
    is_relevant(source)
        || is_kustomization(name)
        || loose::patch_target(name).is_some()
        || in_patches_folder(source.name())
        || ["cluster.x-k8s.io", "write_files", "/spec/"].iter().any(|mark| source.text().contains(mark))
}

/// The names under which kustomize finds a folder's kustomization.
pub(crate) const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(crate) fn is_kustomization(name: &str) -> bool {
    KUSTOMIZATIONS.contains(&name)
}

pub(crate) fn is_flux_kustomization(root: &Node) -> bool {
    text(root, "kind") == "Kustomization" && text(root, "apiVersion").starts_with("kustomize.toolkit.fluxcd.io/")
}

/// Whether a name, such as `prod-patch.yaml` or `patches`, has that word in it.
pub(super) fn says_patch(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| matches!(word, "patch" | "patches"))
}

pub(super) fn in_patches_folder(path: &str) -> bool {
    path.rsplit('/').nth(1).is_some_and(|folder| folder.ends_with("patches") || folder == "patch")
}

/// The name of the file that a template gives.
pub(crate) fn rendered_name(path: &str) -> &str {
    let name = paths::file_name(path);
    name.rsplit_once('.').filter(|(_, ending)| TEMPLATE_ENDINGS.contains(ending)).map_or(name, |(stem, _)| stem)
}

/// Whether the text opens with a section header, as gce.conf does and no Kubernetes YAML can.
pub(super) fn is_cloud_config(source: &Source) -> bool {
    let first = source.text().lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let is_header = |line: &str| line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("[global]"));
    source.name().ends_with("gce.conf") || first.is_some_and(is_header)
}

/// Whether a file is a shell script, or a template of something else than YAML.
pub(super) fn is_script(source: &Source) -> bool {
    let ending = rendered_name(source.name()).rsplit_once('.').map_or("", |(_, ending)| ending);
    let text = source.text();
    let has_commands = || text.contains("<<") && !opens_as_yaml(text);
    !YAML_ENDINGS.contains(&ending) && (text.starts_with("#!") || matches!(ending, "sh" | "md") || has_commands())
}

/// Whether the first line that says anything starts a map or a list.
pub(super) fn opens_as_yaml(text: &str) -> bool {
    let is_silent = |line: &str| line.is_empty() || ["#", "---", "{{", "{%", "%{"].iter().any(|s| line.starts_with(s));
    let first = split_lines(text).map(str::trim).find(|line| !is_silent(line)).unwrap_or_default();
    let is_key = |key: &str| !key.contains(' ') && key != "Content-Type";
    first.starts_with(['{', '[', '-']) || first.split_once(':').is_some_and(|(key, _)| is_key(key))
}

/// Whether a text has the `apiVersion` or `kind` of kubeadm's, Cluster API's or a component's config.
pub(super) fn has_config_header(text: &str) -> bool {
    let is_group = |value: &str| value.split_once('/').is_some_and(|(group, _)| GROUPS.contains(&group));
    let is_kind = |kind: &str| {
        kind.starts_with("KubeadmCon")
            || kind == "EncryptionConfig"
            || kubewright_config::Kind::from_name(kind).is_some()
    };
    values_of(text, "apiVersion").any(is_group) || values_of(text, "kind").any(is_kind)
}

/// Whether a text that does not parse was meant to be something that the rules judge.
pub(super) fn was_meant_for_us(source: &Source) -> bool {
    let text = source.text();
    has_config_header(text)
        || text.contains("kubeadmConfigPatches")
        || values_of(text, "kind").any(|kind| matches!(kind, "StorageClass" | "PersistentVolume"))
        || loose::is_typed_patch(paths::file_name(source.name()))
}

/// The word after each `key:`, in YAML or JSON, whatever marks stand around it.
fn values_of<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '/' | '-');
    text.match_indices(key).filter_map(move |(at, _)| {
        let rest = text.get(at + key.len()..)?.trim_start_matches(['"', '\\', ' ']).strip_prefix([':', '：'])?;
        rest.trim_start_matches(|c| !is_word(c) && c != '\n').split(|c| !is_word(c)).next()
    })
}
