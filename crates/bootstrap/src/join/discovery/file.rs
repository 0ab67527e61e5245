//! Discovery by a kubeconfig that the user vouches for, on disk or at an HTTPS URL.

use std::path::Path;

use kubewright_host::disk;
use kubewright_host::http::{Client, Trust};
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Credentials, Kubeconfig};

use super::{PHASE, REPLY_LIMIT, Search, api_of, authority_of, not_found, published, with_credentials};

pub(super) fn find(place: &str, search: &Search<'_>) -> Result<Kubeconfig> {
    let mut kubeconfig = load(place)?;
    // A copy of cluster-info has neither a user nor the context that a client needs.
    let anonymous = with_credentials(kubeconfig.server(), authority_of(&kubeconfig)?, Credentials::None);
    let api = api_of(if kubeconfig.user_name().is_some() { &kubeconfig } else { &anonymous })?;
    match search.cluster_info(&api, |_| false) {
        // The file may be old. The cluster that it vouches for knows its present address and CAs.
        Ok(data) => {
            let current = published(&data)?;
            kubeconfig.set_server(current.server());
            kubeconfig.set_authority(authority_of(&current)?);
        }
        Err(error) if error.is_forbidden() || error.is_unauthorized() => {
            search.reporter.detail("cluster-info may not be read, so the discovery file is used as it is");
        }
        Err(error) => return Err(not_found(error)),
    }
    search.reporter.step(PHASE, &format!("Verified the cluster at {} by the discovery file", kubeconfig.server()));
    Ok(kubeconfig)
}

fn load(place: &str) -> Result<Kubeconfig> {
    let doing = "cannot use the discovery file";
    let (text, folder) = if place.starts_with("https://") {
        let reply =
            Client::new(Trust::System, None, REPLY_LIMIT).and_then(|client| client.get(place)).context(doing)?;
        if !reply.is_success() {
            return Err(Error::new(format!("{doing}: its server answers with the status {}", reply.status)));
        }
        (reply.body, None)
    } else {
        (disk::read(place).context(doing)?, Path::new(place).parent())
    };
    let kubeconfig = Kubeconfig::parse(text).context(doing)?;
    kubeconfig.embed(folder.unwrap_or(Path::new(".")), |path| disk::read(path)).context(doing)
}
