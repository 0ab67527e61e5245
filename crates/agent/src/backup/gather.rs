//! All of this control plane's files that rebuilding it needs.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use jiff::Timestamp;
use kubewright_backup::archive::MOST_BYTES;
use kubewright_catalog::{Component, PathRole};
use kubewright_host::disk;
use kubewright_model::backup::{Contents, Header, KeptFile, Reason};
use kubewright_model::component::path_of;
use kubewright_model::files::Content;
use kubewright_model::json::text;
use kubewright_model::node::endpoint_of;
use kubewright_model::settings::pod_image;
use kubewright_model::state::inputs;
use kubewright_model::stored::ConfigMapKey;
use kubewright_model::{Context, Error, Reporter, Result, places};
use kubewright_planner::edits::recognise_patches;
use kubewright_planner::restore::trust_of;
use kubewright_render::{POD_COMPONENTS, paths};
use walkdir::WalkDir;

use crate::access::reachable_api;
use crate::disk::ThisDisk;
use crate::local;
use crate::probes::Connected;

/// Of those that only lie in a folder. A larger one is a log, or somebody's own backup.
const LARGEST_STRAY: u64 = 1 << 20;
const OWN: [&str; 10] = [
    paths::KUBELET_CONFIG,
    paths::KUBELET_INSTANCE_CONFIG,
    paths::KUBELET_FLAGS,
    paths::KUBELET_CLIENT_CURRENT,
    places::RENDERED,
    places::TEXTS,
    places::COPIES,
    places::SENT,
    places::KNOWN_NODES,
    places::RETIRED,
];

/// The header is yet without its snapshot.
pub(super) fn files(reason: Reason, reporter: &dyn Reporter) -> Result<Contents> {
    let server = local::read_yaml(&path_of(Component::ApiServer))?;
    let own = endpoint_of(&server).context("a backup is made on a control plane, and this machine is none")?;
    let cluster = local::config()?;
    let header = Header {
        created: Timestamp::now().round(jiff::Unit::Second).context("cannot tell the time")?,
        reason,
        authorities: local::authorities()?,
        trust: trust_of(&ThisDisk, &server),
        node: local::name()?,
        address: own.advertise_address,
        kubernetes: pod_image(&server).1.to_owned(),
        kubewright: env!("CARGO_PKG_VERSION").to_owned(),
        has_external_etcd: cluster.etcd.external.is_some(),
        snapshot: None,
    };
    let mut contents = Contents { header, ..Contents::default() };
    let (mut named, mut outputs) =
        (BTreeSet::from(OWN.map(str::to_owned)), BTreeSet::from([format!("{}/tmp", paths::KUBERNETES_DIR)]));
    named.extend([paths::MANIFESTS_DIR.to_owned(), cluster.certificates_dir]);
    named.extend(stored_config(&mut contents));
    for component in POD_COMPONENTS {
        for need in inputs::needs(&ThisDisk, component, &local::read_repairable(&path_of(component))?) {
            let is_input = matches!(need.role, PathRole::InputFile | PathRole::InputDir);
            if is_input { &mut named } else { &mut outputs }.extend(need.sight.host_path().map(str::to_owned));
        }
    }

    let mut total = 0;
    for (root, is_named) in named.iter().map(|path| (path.as_str(), true)).chain([(paths::KUBERNETES_DIR, false)]) {
        let is_wanted = |entry: &walkdir::DirEntry| {
            entry.path().to_str().is_some_and(|path| !outputs.contains(path) && !path.contains(char::is_control))
        };
        for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_wanted).flatten() {
            let (path, own) = (
                paths::clean(&entry.path().to_string_lossy()),
                std::fs::metadata(entry.path()).context(format!("cannot read {root}"))?,
            );
            if !own.is_file() || disk::is_temporary(paths::file_name(&path)) || contents.files.contains_key(&path) {
                continue;
            }
            if own.len() > LARGEST_STRAY && !named.contains(&path) || !is_named && total + own.len() > MOST_BYTES {
                reporter.warn(&format!("{path} is large and no component names it, so it is left out"));
                continue;
            }
            total += own.len();
            if total > MOST_BYTES {
                return Err(Error::new(format!(
                    "with {path}, the node's files pass the limit of {} MiB",
                    MOST_BYTES >> 20
                )));
            }
            let file = KeptFile {
                content: Content(disk::read(&path)?),
                mode: own.mode() & 0o777,
                owner: [own.uid(), own.gid()],
            };
            contents.files.insert(path, file);
        }
    }
    Ok(contents)
}

/// Adds the stored documents if an API server answers, and gives the node's patches folder.
fn stored_config(contents: &mut Contents) -> Option<String> {
    let api = reachable_api(Duration::ZERO).ok()?;
    for place in [ConfigMapKey::CLUSTER, ConfigMapKey::KUBELET, ConfigMapKey::KUBE_PROXY] {
        let document = place.get(&api).ok().flatten().map(|map| text(&map, &format!("/data/{}", place.key)).to_owned());
        contents.configs.extend(document.map(|text| (format!("{}.yaml", place.config_map), text.into())));
    }
    let mut seen = Connected::observe().ok()?;
    recognise_patches(&mut seen, None).ok()?;
    Some(seen.record(&seen.node.name).patches_folder).filter(|folder| !folder.is_empty())
}
