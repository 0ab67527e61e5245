//! The files that a control plane gets from a backup.
//!
//! A bare host gets them all, under its own name and address. One that has files keeps them, since its keys may be
//! newer. It gets back what is missing, the manifests if they are of another release, and the keys of the old data.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::Doc;
use kubewright_config::net::{join_host_port, parse_endpoint, parse_ip};
use kubewright_model::backup::{Contents, KeptFile};
use kubewright_model::component::path_of;
use kubewright_model::encryption::{Keys, reading_both};
use kubewright_model::files::{Content, Files};
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::FileChange;
use kubewright_model::node::config_of;
use kubewright_model::restore::Seat;
use kubewright_model::settings::pod_images;
use kubewright_model::state::inputs::{self, ENCRYPTION_FLAG};
use kubewright_model::{Context, Error, Result, places};
use kubewright_pki::{CertSpec, Kubeconfig, Usage, digest};
use kubewright_render::{
    Credential, KeySet, POD_COMPONENTS, kubelet_flags_file, parse_kubelet_flags_file, paths, resolve,
};
use serde_json::Value;

use crate::edits::rewrite;
use crate::renewal::{self, Outcome};

/// The flags of static Pods that hold a control plane's own address.
const OWN_ADDRESS: [&str; 7] = [
    "--advertise-address=",
    "--bind-address=",
    "--advertise-client-urls=",
    "--initial-advertise-peer-urls=",
    "--listen-client-urls=",
    "--listen-metrics-urls=",
    "--listen-peer-urls=",
];

type Kept = BTreeMap<String, KeptFile>;

/// Tells whether two control planes have the same CAs, token key and encryption keys. It is empty if one is missing.
pub fn trust_of(disk: &dyn Files, api_server: &Value) -> String {
    let cluster = config_of(disk, api_server);
    let public = KeySet::of(&cluster).map(|keys| disk.bytes(&paths::join(&cluster.certificates_dir, keys.accepted)));
    let keys =
        encryption_config(disk, api_server).and_then(|path| disk.bytes(&path).ok()).map(|text| Keys::parse(&text));
    let all = public.collect::<Result<Vec<_>>>().map(|it| [it.concat(), format!("{keys:?}").into()].concat());
    all.map(|all| digest(&all)).unwrap_or_default()
}

/// A backup's files as `seat` can run them `now`: with its name and address, and with no certificate that has run out.
pub fn fit_for_use(contents: &Contents, seat: &Seat, disk: Arc<dyn Files>, now: Timestamp) -> Result<Kept> {
    let (mut files, from) = (contents.files.clone(), &contents.header);
    let has_moved = (&seat.node, &seat.address) != (&from.node, &from.address);
    if has_moved {
        move_files(&mut files, &from.node, &from.address, seat)?;
    }
    let changes = files
        .iter()
        .map(|(path, it)| FileChange::new(resolve(&*disk, path).0, it.mode, None, Some(it.content.clone())));
    let disk = Incoming { files: changes.collect(), ..Incoming::default() }.over(Arc::clone(&disk), now.into());
    let cluster = Doc::unwritten(config_of(&*disk, &disk.yaml_or_null(&path_of(Component::ApiServer))?), "the backup");
    let rename = |spec: &mut CertSpec| {
        if spec.usages.contains(&Usage::Server) {
            spec.dns_names.extend((!spec.dns_names.contains(&seat.node)).then(|| seat.node.clone()));
            spec.ips.extend(parse_ip(&seat.address).filter(|address| !spec.ips.contains(address)));
        }
        let prefix = spec.common_name.strip_suffix(&from.node).filter(|it| ["", "system:node:"].contains(it));
        spec.common_name = prefix.map_or(spec.common_name.clone(), |prefix| format!("{prefix}{}", seat.node));
    };
    for credential in Credential::of(&cluster) {
        let Some(old) = renewal::read(&*disk, &cluster, credential)? else { continue };
        let mut spec = old.to_spec(cluster.certificate_validity_period.to_std());
        let unmoved = spec.clone();
        has_moved.then(|| rename(&mut spec));
        if spec == unmoved && old.is_valid_at(now) {
            continue;
        }
        let outcome = renewal::renew_as(&*disk, &cluster, credential, spec)?;
        if let Outcome::External = outcome {
            let help = "restore onto a host with the backup's own name and address, before its certificates run out";
            return Err(Error::with_help(
                format!("{} needs a new {}, and its CA is external", seat.node, credential.name),
                help,
            ));
        }
        for change in outcome.files() {
            let owner = files.get(&change.path).map_or([0, 0], |file| file.owner);
            files.extend(
                change
                    .after
                    .clone()
                    .map(|content| (change.path.clone(), KeptFile { content, mode: change.mode, owner })),
            );
        }
    }
    Ok(files)
}

/// Of the files from [`fit_for_use`], those that change on a host whose manifests are `pods`. `None` is one that goes.
pub fn files_for(
    mut files: Kept,
    seat: &Seat,
    disk: &dyn Files,
    pods: &BTreeMap<Component, Value>,
) -> Result<BTreeMap<String, Option<KeptFile>>> {
    if seat.is_bare {
        return Ok(files.into_iter().map(|(path, file)| (path, Some(file))).collect());
    }
    let pod_of =
        |files: &Kept, component| files.get(&path_of(component)).map(|it| it.content.yaml()).unwrap_or_default();
    let own = |component| pods.get(&component).unwrap_or(&Value::Null);
    let is_other_release = POD_COMPONENTS
        .iter()
        .any(|it| own(*it).is_object() && !pod_images(own(*it)).take(1).eq(pod_images(&pod_of(&files, *it)).take(1)));
    let is_replaced = |component| is_other_release || !own(component).is_object();
    let old_server = pod_of(&files, Component::ApiServer);
    let server = if is_replaced(Component::ApiServer) { &old_server } else { own(Component::ApiServer) };

    let mut changes = BTreeMap::new();
    let old_keys = encryption_config(disk, &old_server).and_then(|path| files.get(&path).cloned());
    match (old_keys, encryption_config(disk, server)) {
        (old, Some(path)) if disk.exists(&path) => {
            let (present, wanted) = (
                disk.content(&path)?.context("it has gone")?,
                old.as_ref().map(|it| it.content.yaml()).unwrap_or_default(),
            );
            let both = reading_both(&present.yaml(), &wanted);
            let both = Content::from(kubewright_yaml::to_yaml(&serde_json::json!({"apiVersion": present.yaml()["apiVersion"], "kind": "EncryptionConfiguration", "resources": both["resources"]})).context("cannot write the keys")?);
            if !Keys::parse(&both.0).lacking_in(&Keys::parse(&present.0)).is_empty() {
                changes.insert(
                    path.clone(),
                    Some(KeptFile {
                        content: both,
                        mode: disk.mode(&path)?.unwrap_or(0o600),
                        owner: old.map_or([0, 0], |it| it.owner),
                    }),
                );
            }
        }
        // Encryption has been switched off since, and the old data needs it.
        (Some(_), None) => {
            drop(changes.insert(path_of(Component::ApiServer), files.get(&path_of(Component::ApiServer)).cloned()))
        }
        _ => {}
    }
    for component in POD_COMPONENTS {
        let manifest = files.remove(&path_of(component)).filter(|_| is_replaced(component));
        changes.extend(manifest.map(|manifest| (path_of(component), Some(manifest))));
    }
    // What the node remembers of its last change is about manifests that are no longer there.
    changes.extend(
        [places::RENDERED, places::LAST].into_iter().filter(|_| is_other_release).map(|path| (path.to_owned(), None)),
    );

    // Only what the Pods open counts as missing: the backup's node may have had more. A key stays with its certificate.
    let in_effect = |it: Component| {
        if is_replaced(it) {
            changes.get(&path_of(it)).cloned().flatten().map(|it| it.content.yaml()).unwrap_or_default()
        } else {
            own(it).clone()
        }
    };
    let needs = Vec::from_iter(POD_COMPONENTS.into_iter().flat_map(|it| inputs::needs(disk, it, &in_effect(it))));
    let node_files =
        [paths::ADMIN_KUBECONFIG, paths::KUBELET_CONFIG, paths::KUBELET_FLAGS, paths::KUBELET_CLIENT_CURRENT];
    let is_needed = |path: &str| {
        node_files.contains(&path)
            || path.contains("/etcd/healthcheck-client.")
            || needs.iter().any(|it| it.sight.host_path() == Some(path))
    };
    let stem = |path: &str| path.strip_suffix(".crt").or(path.strip_suffix(".key")).unwrap_or(path).to_owned();
    let missing =
        Vec::from_iter(files.keys().filter(|path| is_needed(path) && !disk.exists(path)).map(|path| stem(path)));
    changes.extend(
        files.into_iter().filter(|(path, _)| missing.contains(&stem(path))).map(|(path, file)| (path, Some(file))),
    );
    Ok(changes)
}

/// Sets a flag of a static Pod's first container where it stands, or else adds it.
pub fn set_pod_flag(pod: &mut Value, name: &str, value: &str) {
    let (start, new) = (format!("--{name}="), Value::from(format!("--{name}={value}")));
    let Some(words) = pod.pointer_mut("/spec/containers/0/command").and_then(Value::as_array_mut) else { return };
    match words.iter_mut().rfind(|word| word.as_str().is_some_and(|word| word.starts_with(&start))) {
        Some(word) => *word = new,
        None => words.push(new),
    }
}

fn encryption_config(disk: &dyn Files, api_server: &Value) -> Option<String> {
    let need =
        inputs::needs(disk, Component::ApiServer, api_server).into_iter().find(|it| it.flag == ENCRYPTION_FLAG)?;
    need.sight.host_path().map(str::to_owned)
}

fn move_files(files: &mut Kept, name: &str, address: &str, seat: &Seat) -> Result<()> {
    // The endpoint may be the old address too, so only what is known to be the node's own moves.
    let one = |place: &str| {
        let (scheme, rest) =
            place.split_once("://").map_or((String::new(), place), |(it, rest)| (format!("{it}://"), rest));
        match parse_endpoint(rest).filter(|(host, _)| *host == address) {
            Some((_, Some(port))) => format!("{scheme}{}", join_host_port(&seat.address, port)),
            _ if place == address => seat.address.clone(),
            _ => place.to_owned(),
        }
    };
    let moved = |places: &str| Vec::from_iter(places.split(',').map(one)).join(",");
    for component in POD_COMPONENTS {
        let Some(file) = files.get_mut(&path_of(component)) else { continue };
        let mut pod = file.content.yaml();
        move_pod(&mut pod, "", &moved);
        if component == Component::Etcd {
            set_pod_flag(&mut pod, "name", &seat.member);
            set_pod_flag(&mut pod, "initial-cluster", &format!("{}={}", seat.member, seat.peer_url));
        }
        file.content = rewrite(Some(&file.content), &pod)?;
    }
    for path in [paths::CONTROLLER_MANAGER_KUBECONFIG, paths::SCHEDULER_KUBECONFIG, paths::KUBELET_KUBECONFIG] {
        let Some(file) = files.get_mut(path) else { continue };
        let mut kubeconfig = Kubeconfig::parse(&file.content.0).context(format!("cannot read the backup's {path}"))?;
        kubeconfig.set_server(&one(kubeconfig.server()));
        file.content = kubeconfig.to_yaml().context(format!("cannot write {path}"))?.into();
    }
    if let Some(file) = files.get_mut(paths::KUBELET_FLAGS) {
        let mut flags = parse_kubelet_flags_file(&String::from_utf8_lossy(&file.content.0));
        flags.retain(|flag| flag.name != "provider-id" && (flag.name != "hostname-override" || flag.value != name));
        flags.iter_mut().filter(|flag| flag.name == "node-ip").for_each(|flag| flag.value = seat.address.clone());
        file.content = kubelet_flags_file(&flags).into();
    }
    files.remove(places::RENDERED);
    Ok(())
}

fn move_pod(value: &mut Value, key: &str, moved: &dyn Fn(&str) -> String) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| move_pod(value, key, moved)),
        Value::Array(items) => items.iter_mut().for_each(|item| move_pod(item, key, moved)),
        Value::String(text) if key == "host" || key.starts_with("kubeadm.kubernetes.io/") => *text = moved(text),
        Value::String(text) => {
            let own = OWN_ADDRESS.iter().find_map(|start| Some(format!("{start}{}", moved(text.strip_prefix(start)?))));
            own.into_iter().for_each(|own| *text = own);
        }
        _ => {}
    }
}
