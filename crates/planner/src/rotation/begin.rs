//! From a wish to the old and the new keys, on one control plane.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::net::{join_host_port, parse_endpoint};
use kubewright_config::{ClusterConfiguration, Duration};
use kubewright_model::component::path_of;
use kubewright_model::files::Files;
use kubewright_model::node::endpoint_of;
use kubewright_model::rotation::{Pair, Subject, Swap};
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Algorithm, Authority, Certificate, PrivateKey};
use kubewright_render::{Ca, Credential, paths};

use super::turn::named_by;
use super::{Wish, encryption};
use crate::renewal::{is_external, read_kubeconfig};
use crate::words::listed;

/// It makes the new keys, and writes nothing.
pub fn subject(wish: &Wish, disk: &dyn Files, cluster: &ClusterConfiguration, now: Timestamp) -> Result<Subject> {
    let server = disk.yaml_or_null(&path_of(Component::ApiServer))?;
    Ok(match wish {
        Wish::Certificates => Subject::Certificates,
        Wish::Authorities { cas, algorithm, validity } => {
            let mut swaps = BTreeMap::new();
            for ca in Ca::of(cluster) {
                let Some(supplied) = cas.get(ca.name()) else { continue };
                swaps.insert(
                    ca.name().to_owned(),
                    authority(disk, cluster, ca, supplied.as_ref(), (algorithm.as_deref(), *validity), now)?,
                );
            }
            swaps.first_key_value().context("etcd is external, so replacing its CA is its owner's job")?;
            Subject::Authorities(swaps)
        }
        Wish::Tokens => {
            let path = named_by(disk, Component::ApiServer, &server, &["service-account-signing-key-file"]).pop();
            let path = path.context(
                "the API server has no --service-account-signing-key-file, so another program signs its tokens",
            )?;
            let old = PrivateKey::from_pem(disk.bytes(&path)?).context(format!("cannot read {path}"))?;
            let new =
                PrivateKey::generate(old.algorithm().unwrap_or(Algorithm::Rsa2048)).context("cannot make a key")?;
            let [old, new] =
                [old, new].map(|key| Pair { public: key.public_pem(), private: Some(key.to_pem().into()) });
            Subject::Tokens(Swap { old, new })
        }
        Wish::Encryption => Subject::Encryption(encryption::with_new_key(disk, &server, now)?),
        Wish::Endpoint { to, .. } => {
            let (host, port) = parse_endpoint(to).context(format!("{to} is no endpoint"))?;
            let own = endpoint_of(&server).context("cannot tell where this node's API server is")?;
            let url = |(host, port): (&str, Option<u16>)| {
                format!("https://{}", join_host_port(host, port.map_or(own.bind_port, i32::from)))
            };
            let new = url((host, port));
            let used = read_kubeconfig(disk, Path::new(paths::ADMIN_KUBECONFIG))?.server().to_owned();
            // After a restore the hosts may be ahead of the cluster's objects.
            let old = parse_endpoint(&cluster.control_plane_endpoint).filter(|_| used == new).map_or(used, url);
            let keeps_old_name = host_of(&old) == host;
            let settings = Swap { old: cluster.control_plane_endpoint.clone(), new: to.clone() };
            let mut subject = Subject::Endpoint { urls: Swap { old, new }, settings, keeps_old_name };
            wish.amend(&mut subject);
            subject
        }
    })
}

pub(super) fn host_of(url: &str) -> &str {
    parse_endpoint(url.trim_start_matches("https://")).map_or("", |(host, _)| host)
}

fn authority(
    disk: &dyn Files,
    cluster: &ClusterConfiguration,
    ca: Ca,
    supplied: Option<&Pair>,
    (algorithm, validity): (Option<&str>, Option<Duration>),
    now: Timestamp,
) -> Result<Swap<Pair>> {
    let [certificate, key] = ca.keys().files().map(|name| paths::join(&cluster.certificates_dir, name));
    let present = Certificate::from_pem(disk.bytes(&certificate)?).context(format!("cannot read {certificate}"))?;
    let old = Pair { public: present.to_pem(), private: disk.content(&key)? };
    let Some(new) = supplied.filter(|pair| pair.private.is_some()) else {
        if is_external(disk, cluster, ca) || supplied.is_some() {
            let leaves = listed(Credential::of(cluster).filter(|it| it.signer == ca).map(|it| it.name));
            return Err(Error::with_help(
                format!(
                    "the CA `{}` is external, so nothing was changed. The new one must sign, on each control plane: {leaves}",
                    ca.name()
                ),
                "`certs generate-csr` writes those requests. Each worker's kubelet needs a client certificate too. \
                 Or supply an intermediate CA with its key, by --from, and kubewright signs them all",
            ));
        }
        let algorithm = algorithm.unwrap_or(&cluster.encryption_algorithm).parse().ok();
        let key = PrivateKey::generate(algorithm.context("the key algorithm is none of kubeadm's")?)
            .context("cannot make a key")?;
        let validity = validity.unwrap_or(cluster.ca_certificate_validity_period).to_std();
        let new = Authority::create(ca.common_name(), key, validity).context("cannot make a CA")?;
        return Ok(Swap {
            old,
            new: Pair { public: new.certificate().to_pem(), private: Some(new.key().to_pem().into()) },
        });
    };
    let doing = format!("cannot use the supplied `{}`", ca.name());
    let given = Authority::from_pem(&new.public, new.private.as_ref().map_or(&[][..], |key| &key.0)).context(&doing)?;
    match given.certificate() {
        own if own.pin() == present.pin() => Err(Error::new(format!("{doing}: it has the key of the present one"))),
        own if !own.is_valid_at(now) => {
            Err(Error::new(format!("{doing}: it is valid only from {} to {}", own.not_before(), own.not_after())))
        }
        // A root above it would vouch for whatever else it has signed.
        own => Ok(Swap { old, new: Pair { public: own.to_pem(), private: Some(given.key().to_pem().into()) } }),
    }
}
