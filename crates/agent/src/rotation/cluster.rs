//! What a rotation changes in the cluster's objects, and what it must look for there.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::{disk, poll};
use kubewright_model::component::path_of;
use kubewright_model::encryption::{self, Keys, describe};
use kubewright_model::files::Content;
use kubewright_model::json::text;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::rotation::{Pair, Rotation, Stage, Subject, Swap};
use kubewright_model::stored::ConfigMapKey;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::{Kubeconfig, Material};
use kubewright_planner::rotation::{dependents, holds};
use kubewright_planner::words::listed;
use kubewright_render::{Ca, paths};
use serde_json::Value;

use super::PHASE;
use crate::etcd::EtcdData;
use crate::local;

const PUBLIC: &str = "kube-public";
const CLUSTER_INFO: &str = "cluster-info";
pub(crate) const ROOT_CA: &str = "kube-root-ca.crt";
pub(crate) const AUTHENTICATION: &str = "extension-apiserver-authentication";
const LIMIT: Duration = Duration::from_mins(5);
/// An object that is being written as the scan passes is met by the next.
const ROUNDS: usize = 4;

/// Tells the cluster what every host has by now.
pub fn publish(api: &Api, rotation: &Rotation, reporter: &dyn Reporter) -> Result<()> {
    match &rotation.subject {
        Subject::Authorities(all) => {
            publish_authority(api)?;
            if let Some(keys) = all.get(Ca::Kubernetes.name()) {
                await_root_copies(api, keys, rotation.stage, reporter)?;
            }
            (rotation.stage == Stage::Drop).then(|| forget_authorities(api, all)).transpose().map(drop)
        }
        Subject::Endpoint { urls, settings, .. } if rotation.stage > Stage::Accept => {
            let point = |kubeconfig: &mut Kubeconfig| {
                (kubeconfig.server() == urls.old).then(|| kubeconfig.set_server(&urls.new)).is_some()
            };
            edit_kubeconfig(api, (PUBLIC, CLUSTER_INFO, "kubeconfig"), point)?;
            // Its text is compared with kubeadm's, so only the address may change.
            edit_text(api, (NAMESPACE, "kube-proxy", "kubeconfig.conf"), |text| {
                Some(text.replace(&format!("server: {}\n", urls.old), &format!("server: {}\n", urls.new)))
            })?;
            edit_text(api, (NAMESPACE, ConfigMapKey::CLUSTER.config_map, ConfigMapKey::CLUSTER.key), |text| {
                let mut stored = Content::from(text.to_owned()).yaml();
                let fields = stored.as_object_mut()?;
                let before = fields.insert("controlPlaneEndpoint".to_owned(), settings.new.as_str().into());
                fields.retain(|key, value| key != "controlPlaneEndpoint" || *value != "");
                kubewright_yaml::to_yaml(&stored)
                    .ok()
                    .filter(|_| before.as_ref().and_then(Value::as_str).unwrap_or_default() != settings.new)
            })
        }
        Subject::Tokens(_) if rotation.stage == Stage::Drop => forget_uploaded(api),
        _ => Ok(()),
    }
}

/// New nodes learn the cluster's CA from `cluster-info`, which gets what this control plane trusts.
pub fn publish_authority(api: &Api) -> Result<()> {
    let trusted = disk::read(paths::join(&local::config()?.certificates_dir, Ca::Kubernetes.keys().accepted))?;
    let pins = |all: Vec<kubewright_pki::Certificate>| Vec::from_iter(all.iter().map(|it| it.pin().to_string()));
    let wanted = kubewright_pki::Certificate::bundle_from_pem(&trusted).map(pins).ok();
    edit_kubeconfig(api, (PUBLIC, CLUSTER_INFO, "kubeconfig"), |kubeconfig| {
        let is_other = kubeconfig.authority_certificates().map(pins).ok() != wanted;
        is_other.then(|| kubeconfig.set_authority(Material::Embedded(trusted.clone()))).is_some()
    })
}

/// A ConfigMap's namespace, its name and one of its keys.
type Entry<'a> = (&'a str, &'a str, &'a str);

fn edit_kubeconfig(api: &Api, entry: Entry<'_>, edit: impl Fn(&mut Kubeconfig) -> bool) -> Result<()> {
    edit_text(api, entry, |text| {
        let mut kubeconfig = Kubeconfig::parse(text).ok()?;
        edit(&mut kubeconfig).then(|| kubeconfig.to_yaml().ok())?
    })
}

fn edit_text(api: &Api, (namespace, name, key): Entry<'_>, edit: impl Fn(&str) -> Option<String>) -> Result<()> {
    let change = |map: &mut Value| {
        if let Some(text) = map.get("data").and_then(|data| data[key].as_str()).and_then(&edit) {
            map["data"][key] = text.into();
        }
    };
    api.update(Kind::CONFIG_MAP, namespace, name, change)
        .map(drop)
        .context(format!("cannot update the ConfigMap {name}"))
}

/// The controller manager gives each namespace a copy of the CAs, for its Pods.
fn await_root_copies(api: &Api, keys: &Swap<Pair>, stage: Stage, reporter: &dyn Reporter) -> Result<()> {
    let is_late = |map: &&Value| {
        let own = text(map, "/data/ca.crt");
        holds(own, &keys.old) && (stage == Stage::Drop || !holds(own, &keys.new))
    };
    let look = || {
        let copies = api
            .list(Kind::CONFIG_MAP, "", "", &format!("metadata.name={ROOT_CA}"))
            .context("cannot list the ConfigMaps")?;
        let late = Vec::from_iter(copies.iter().filter(is_late).map(|it| text(it, "/metadata/namespace")));
        let fault = format!("the controller manager has yet to renew {ROOT_CA} in {}", listed(&late));
        reporter.progress(&fault);
        if late.is_empty() { Ok(()) } else { Err(Error::new(fault)) }
    };
    poll::retry(LIMIT, |_| true, look)
}

/// API servers only ever add to the CAs that aggregated servers trust. They write the ConfigMap anew if it is gone.
fn forget_authorities(api: &Api, all: &BTreeMap<String, Swap<Pair>>) -> Result<()> {
    let look = || {
        let map =
            api.get(Kind::CONFIG_MAP, NAMESPACE, AUTHENTICATION).context(format!("cannot read {AUTHENTICATION}"))?;
        let has_old = |map: &Value| {
            map["data"]
                .as_object()
                .into_iter()
                .flatten()
                .any(|(_, it)| all.values().any(|keys| holds(it.as_str().unwrap_or_default(), &keys.old)))
        };
        match map {
            Some(map) if has_old(&map) => api
                .delete(Kind::CONFIG_MAP, NAMESPACE, AUTHENTICATION)
                .map(|_| None)
                .context(format!("cannot delete {AUTHENTICATION}")),
            map => Ok(map),
        }
    };
    poll::every(Duration::from_millis(500), LIMIT, look)?.context(format!("{AUTHENTICATION} still has the old CA"))?;
    forget_uploaded(api)
}

/// A control plane that joined with these would get the old keys.
fn forget_uploaded(api: &Api) -> Result<()> {
    api.delete(Kind::SECRET, NAMESPACE, "kubeadm-certs").map(drop).context("cannot delete the uploaded certificates")
}

/// A line for each object that would break without the old.
pub fn dependents(api: &Api, subject: &Subject) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if let Subject::Endpoint { urls, .. } = subject {
        let servers =
            api.list(Kind::POD, NAMESPACE, "component=kube-apiserver", "").context("cannot list the API servers")?;
        if dependents::is_a_servers_own(&urls.old, &servers) {
            return Ok(found);
        }
    }
    for place in dependents::places(subject) {
        api.each(place, |object: Value| {
            found.extend(dependents::reason(subject, place, &object));
            Ok(())
        })
        .context(format!("cannot list {place}"))?;
    }
    Ok(found)
}

/// Writes every object that `config` covers anew, until etcd itself has none with a key that `config` lacks.
pub fn rewrite(api: &Api, config: &Content, reporter: &dyn Reporter) -> Result<()> {
    let (server, keys) = (local::read_yaml(&path_of(Component::ApiServer))?, Keys::parse(&config.0));
    let resources = api.resources().context("cannot list the cluster's resources")?;
    let mut left = Vec::new();
    for _ in 0..ROUNDS {
        let mut in_use = encryption::keys_in_use(&server, &EtcdData)?;
        in_use
            .iter_mut()
            .for_each(|(name, used)| used.retain(|prefix| keys.writes(name).is_some_and(|own| own != prefix)));
        left = in_use.into_iter().filter_map(|(name, used)| Some((name, used.into_iter().next()?))).collect();
        if left.is_empty() {
            reporter.step(PHASE, "etcd has no object with the old key");
            return Ok(());
        }
        for resource in resources.iter().filter(|it| left.iter().any(|(name, _)| *name == it.name)) {
            let mut count = 0;
            let write = |object: Value| {
                count += 1;
                reporter.progress(&format!("rewriting {}: {count}", resource.name));
                api.rewrite(resource, &object)
            };
            api.each(&resource.path, write).context(format!("cannot rewrite the {}", resource.name))?;
            reporter.step(PHASE, &format!("Rewrote {count} {}", resource.name));
        }
    }
    let left = listed(left.iter().map(|(name, prefix)| format!("{name} with {}", describe(prefix))));
    Err(Error::new(format!("etcd still has {left}, so the old key stays")))
}
