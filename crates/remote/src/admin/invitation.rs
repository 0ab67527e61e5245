//! What lets hosts join, for as long as they need it.

use std::path::Path;

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::probes::Connected;
use kubewright_bootstrap::tokens;
use kubewright_config::{BootstrapToken, Duration};
use kubewright_host::kube::{Api, Kind};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::places::RETIRED;
use kubewright_model::rotation::Rotation;
use kubewright_model::state::inputs;
use kubewright_model::{Context, Result};
use kubewright_pki::{Certificate, CertificateKey};
use kubewright_planner::cluster::Invitation;
use kubewright_planner::host::SentFile;
use kubewright_planner::renewal::read_kubeconfig;
use kubewright_render::objects::KUBEADM_CERTS;
use kubewright_render::paths;

/// It runs out by itself if its operator is killed.
const TOKEN_LIFE: i64 = 3600;

pub(super) fn make(api: &Api, control_planes: bool) -> Result<Invitation> {
    Rotation::require_none(&ThisDisk, "a join")?;
    let admin = read_kubeconfig(&ThisDisk, Path::new(paths::ADMIN_KUBECONFIG))?;
    let authorities = admin.authority_certificates().context("cannot read the cluster's CA")?;
    let description = "For the hosts that `kubewright apply` is joining".to_owned();
    let wanted =
        BootstrapToken { description, ttl: Some(Duration::from_secs(TOKEN_LIFE)), ..BootstrapToken::default() };
    let spec = tokens::specs(&[wanted])?.pop().context("cannot make a token")?;
    tokens::create(api, &spec)?;
    let mut invitation = Invitation {
        server: admin.server().to_owned(),
        authority: authorities.iter().map(Certificate::to_pem).collect(),
        token: spec.token.expose().into(),
        ..Invitation::default()
    };
    if control_planes {
        let (seen, key) = (Connected::observe()?, CertificateKey::generate().context("cannot make a key")?);
        tokens::upload_certs(api, &seen.stored.cluster, &key)?;
        invitation.certificate_key = key.expose().into();
        invitation.files.extend(seen.disk().content(RETIRED)?.map(|content| SentFile::new(RETIRED, content)));
        // Those that the config and the patches name, and that all control planes must share.
        let node = seen.expected()?;
        for input in
            inputs::of_node(seen.disk(), &node, |it| seen.local.file(it).clone()).into_iter().filter(|it| it.is_shared)
        {
            let (mode, is_new) =
                (seen.disk().mode(&input.path)?, invitation.files.iter().all(|it| it.path != input.path));
            invitation.files.extend(input.content.filter(|_| is_new).map(|content| SentFile {
                path: input.path,
                content,
                mode,
            }));
        }
    }
    Ok(invitation)
}

pub(super) fn revoke(api: &Api, token_id: &str, control_planes: bool) -> Result<()> {
    let token = kubewright_pki::BootstrapToken::secret_name(token_id);
    let mut secrets = [token.as_str()].into_iter().chain(control_planes.then_some(KUBEADM_CERTS));
    secrets
        .try_for_each(|name| api.delete(Kind::SECRET, NAMESPACE, name).map(drop))
        .context("cannot delete the token for joining")
}
