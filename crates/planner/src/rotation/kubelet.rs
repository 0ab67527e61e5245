//! A kubelet's own certificates, which a control plane signs for it.

use crate::host::SentFile;
use crate::renewal::{self};
use kubewright_config::ClusterConfiguration;
use kubewright_model::files::Files;
use kubewright_model::rotation::{Rotation, Subject};
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Authority, Certificate, PrivateKey, Usage};
use kubewright_render::{Ca, paths};
use std::path::Path;

pub(super) const SERVING: &str = "/var/lib/kubelet/pki/kubelet-server-current.pem";

/// The certificates of this host's kubelet that the stage replaces. They are public.
pub fn kubelet_certificates(rotation: &Rotation, disk: &dyn Files) -> Result<Vec<SentFile>> {
    let issuer = match &rotation.subject {
        Subject::Certificates => None,
        Subject::Authorities(all) if rotation.subject.concerns_workers() => all
            .get(Ca::Kubernetes.name())
            .and_then(|keys| Certificate::from_pem(&keys.at(rotation.stage).0.public).ok()),
        _ => return Ok(Vec::new()),
    };
    let kubeconfig = renewal::read_kubeconfig(disk, Path::new(paths::KUBELET_KUBECONFIG))?;
    let serving = disk.content(SERVING)?.and_then(|text| Certificate::from_pem(text.0).ok());
    let own = [(paths::KUBELET_KUBECONFIG, kubeconfig.client_certificate().ok()), (SERVING, serving)].into_iter();
    let due = own
        .filter_map(|(path, own)| Some((path, own?)))
        .filter(|(_, own)| issuer.as_ref().is_none_or(|it| !own.is_signed_by(it)));
    Ok(due.map(|(path, own)| SentFile::new(path, own.to_pem())).collect())
}

/// On a control plane: a new key and certificate for each that the kubelet of `node` has shown. A host gets only what
/// this cluster has already given that node, whatever it asks for.
pub fn sign_for_kubelet(
    rotation: &Rotation,
    disk: &dyn Files,
    cluster: &ClusterConfiguration,
    node: &str,
    shown: &[SentFile],
) -> Result<Vec<SentFile>> {
    let authority = match &rotation.subject {
        Subject::Authorities(all) => {
            let pair = all.get(Ca::Kubernetes.name()).map(|keys| keys.at(rotation.stage).0);
            let (public, private) =
                pair.and_then(|it| Some((&it.public, it.private.as_ref()?))).context("the CA's key is not here")?;
            Authority::from_pem(public, &private.0).context("cannot use the CA")?
        }
        // Its kubelet goes on asking the external signer itself.
        _ if renewal::is_external(disk, cluster, Ca::Kubernetes) => return Ok(Vec::new()),
        _ => renewal::load_authority(disk, cluster, Ca::Kubernetes)?,
    };
    let trusted = Certificate::bundle_from_pem(disk.bytes(&paths::join(&cluster.certificates_dir, "ca.crt"))?)
        .context("cannot read the CA")?;
    let sign = |file: &SentFile| {
        let old = Certificate::from_pem(&file.content.0).context("cannot read the kubelet's certificate")?;
        let spec = old.to_spec(cluster.certificate_validity_period.to_std());
        if spec.common_name != format!("system:node:{node}")
            || spec.organizations != ["system:nodes"]
            || !trusted.iter().any(|ca| old.is_signed_by(ca))
        {
            let role = if spec.usages.contains(&Usage::Server) { "serving" } else { "client" };
            return Err(Error::new(format!(
                "the {role} certificate of its kubelet is not one that this cluster gave {node}"
            )));
        }
        let key = PrivateKey::generate(authority.key().algorithm().unwrap_or(kubewright_pki::Algorithm::Rsa2048))
            .context("cannot make a key")?;
        Ok(SentFile::new(&file.path, authority.issue(&spec, &key).context("cannot sign")?.to_pem() + &key.to_pem()))
    };
    shown.iter().map(sign).collect()
}
