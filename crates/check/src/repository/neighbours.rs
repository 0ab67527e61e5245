//! Joins kubeadm's documents of one cluster that are split over the files of a folder.
//!
//! Nothing in a KubeletConfiguration names its cluster, so the files' names decide, and a file that could belong to
//! several stays alone.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kubewright_config::Kind;
use kubewright_yaml::Document;

use super::Member;
use crate::Command;
use crate::input::{Part, Unit, marks, text};

/// Words of a file's name that say what it holds, and so not whose it is.
const KIND_WORDS: &str = "cluster kubeadm kubelet kube proxy kubeproxy init join config configuration conf storage class \
                          storageclass storageclasses pv yaml yml json";
/// Words that say which machine it is for.
const ROLE_WORDS: &str = "node nodes worker workers master masters control plane controlplane cp first";

pub(super) fn join(members: &mut [Member<'_>], command: Option<Command>) {
    // Each file is then given to that command by itself.
    if command.is_some_and(|command| command != Command::Init) {
        return;
    }
    let mut folders: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    (0..).zip(members.iter()).for_each(|(index, member)| folders.entry(&member.folder).or_default().push(index));
    let mut clusters: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for indexes in folders.values() {
        let inside = || indexes.iter().filter_map(|index| Some((*index, members.get(*index)?)));
        let lone: Vec<_> = inside().filter(|(_, member)| lone_kinds(member, command).is_some()).collect();
        let mut by_label: HashMap<Vec<String>, Vec<usize>> = HashMap::new();
        for (index, member) in inside().filter(|_| !lone.is_empty()) {
            let count = own_part(member).map_or(0, count_clusters);
            if count > 0 {
                by_label.entry(label(&member.path).0).or_default().extend(std::iter::repeat_n(index, count));
            }
        }
        for (index, member) in lone {
            if let Some(cluster) = cluster_of(member, &by_label) {
                clusters.entry(cluster).or_default().push(index);
            }
        }
    }
    for (cluster, lone) in clusters {
        unite(members, cluster, &lone, command);
    }
}

fn own_part<'m>(member: &'m Member<'_>) -> Option<&'m Part> {
    member.file.parts.first().filter(|part| !part.doubt.is_fragment)
}

fn count_clusters(part: &Part) -> usize {
    let of_cluster_api =
        part.others.iter().filter(|other| matches!(text(&other.root, "kind"), "Cluster" | "KubeadmControlPlane"));
    part.units.iter().filter(|unit| unit.has_control_plane()).count() + of_cluster_api.count()
}

fn is_storage(document: &Document) -> bool {
    matches!(text(&document.root, "kind"), "StorageClass" | "PersistentVolume")
}

/// The kinds of a file that lacks its ClusterConfiguration. A file of storage objects has none.
fn lone_kinds(member: &Member<'_>, command: Option<Command>) -> Option<Vec<Kind>> {
    let part = own_part(member)?;
    let unit = match part.units.as_slice() {
        [] => return (part.others.iter().any(is_storage) && count_clusters(part) == 0).then(Vec::new),
        [unit] => unit,
        _ => return None,
    };
    let kinds: Vec<_> = Kind::ALL.into_iter().filter(|kind| unit.document(*kind).is_some()).collect();
    let is_for_init = kinds.iter().all(|kind| *kind != Kind::Cluster && Command::Init.reads(*kind));
    (!kinds.is_empty() && (is_for_init || kinds == [Kind::Join] && command.is_none())).then_some(kinds)
}

/// The words of a file's name that may name its cluster, and whether it has others.
fn label(path: &str) -> (Vec<String>, bool) {
    let name = marks::rendered_name(path).to_lowercase();
    let stem = name.rsplit_once('.').map_or(name.as_str(), |(stem, _)| stem);
    // A number in front only puts the files in order.
    let words = stem.trim_start_matches(|c: char| c.is_ascii_digit()).split(|c: char| !c.is_alphanumeric());
    let (mut label, mut has_others) = (Vec::new(), false);
    for word in words {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_among = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
        let bare = ["configuration", "config"].iter().find_map(|end| letters.strip_suffix(end)).unwrap_or(letters);
        let says_kind = is_among(KIND_WORDS, letters) || is_among(KIND_WORDS, bare);
        has_others |= says_kind;
        let own = if says_kind { word.get(letters.len()..).unwrap_or_default() } else { word };
        label.extend((!own.is_empty() && !is_among(ROLE_WORDS, letters)).then(|| own.to_owned()));
    }
    (label, has_others)
}

fn cluster_of(lone: &Member<'_>, clusters: &HashMap<Vec<String>, Vec<usize>>) -> Option<usize> {
    let (label, says_kind) = label(&lone.path);
    let mut candidates = clusters.get(&label);
    // Of a folder that is not read whole, the file's own cluster may be left out.
    if lone.input.is_in_folder {
        let mut starts = (1..label.len()).rev().filter_map(|length| label.get(..length));
        let only = clusters
            .iter()
            .next()
            .filter(|(theirs, _)| clusters.len() == 1 && (theirs.is_empty() || label.is_empty() || !says_kind));
        candidates =
            candidates.or_else(|| starts.find_map(|start| clusters.get(start))).or(only.map(|(_, files)| files));
    }
    match candidates?.as_slice() {
        [only] => Some(*only),
        _ => None,
    }
}

/// Moves into the cluster each file that alone has its kinds. Every other is checked with a copy of the cluster.
fn unite(members: &mut [Member<'_>], cluster: usize, lone: &[usize], command: Option<Command>) {
    let Some(part) = members.get(cluster).and_then(own_part) else { return };
    let [unit] = part.units.as_slice() else { return };
    let (mut united, mut storage) = (unit.clone(), Vec::new());
    let cluster_doubt = part.doubt;
    let kinds_of = |index: &usize| Some((*index, lone_kinds(members.get(*index)?, command)?));
    let mut lone: Vec<_> = lone.iter().filter_map(kinds_of).collect();
    lone.retain(|(_, kinds)| kinds.iter().all(|kind| united.document(*kind).is_none()));
    let counts = Kind::ALL.map(|kind| (kind, lone.iter().filter(|(_, kinds)| kinds.contains(&kind)).count()));
    let is_only = |kind: &Kind| *kind != Kind::Join && counts.contains(&(*kind, 1));
    let (only, rivals): (Vec<_>, Vec<_>) = lone.into_iter().partition(|(_, kinds)| kinds.iter().all(is_only));

    for (index, _) in only {
        let Some(part) = members.get_mut(index).and_then(|member| member.file.parts.first_mut()) else { continue };
        united.documents.extend(part.units.drain(..).flat_map(|unit| unit.documents));
        united.doubt(part.doubt);
        storage.extend(part.others.extract_if(.., |other| is_storage(other)));
    }
    for (index, _) in rivals {
        let Some(file) = members.get_mut(index).map(|member| &mut member.file) else { continue };
        let Some(units) = file.parts.first_mut().map(|part| &mut part.units) else { continue };
        let Some(mut own) = units.pop() else { continue };
        let mut both = Unit { only_for: Some(Arc::clone(&file.source)), ..united.clone() };
        both.documents.extend_from_slice(&own.documents);
        both.doubt(cluster_doubt);
        if own.context.commands == [Command::Join] {
            // Alone it is the joining node, with that node's patches; with the cluster it is compared to the first.
            both.context.commands.push(Command::Join);
            both.context.command_given = true;
            own.context.version.clone_from(&united.context.version);
            units.push(own);
        }
        units.push(both);
    }
    if let Some(part) = members.get_mut(cluster).and_then(|member| member.file.parts.first_mut()) {
        part.units = vec![united];
        part.borrowed.append(&mut storage);
    }
}

#[cfg(test)]
mod tests {
    use super::label;

    #[test]
    fn a_name_loses_the_words_that_say_what_the_file_holds() {
        for name in ["01-cluster.yaml", "kubeadm-config.yaml.j2", "KubeletConfiguration.yml", "join-node2.yaml"] {
            assert_eq!(label(name), (vec![], true), "{name}");
        }
        assert_eq!(label("a/prod-kubelet.yaml"), (vec!["prod".to_owned()], true));
        assert_eq!(label("cluster2.yaml").0, label("kubelet-2.yaml").0);
    }
}
