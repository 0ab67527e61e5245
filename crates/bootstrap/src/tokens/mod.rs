//! What lets another node join: bootstrap tokens, the uploaded CA keys, and the command line that names them.

mod join_command;
mod shared_certs;

use std::time::Duration;

use jiff::Timestamp;
use kubewright_host::kube::{Api, Kind};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{BootstrapToken, TokenSpec};

pub use join_command::JoinCommand;
pub use shared_certs::{SharedFile, download_certs, upload_certs};

/// The tokens that a config asks for. One with no value is generated, and each `ttl` starts now.
pub fn specs(wanted: &[kubewright_config::BootstrapToken]) -> Result<Vec<TokenSpec>> {
    wanted.iter().map(spec).collect()
}

fn spec(wanted: &kubewright_config::BootstrapToken) -> Result<TokenSpec> {
    let token = if wanted.token.is_empty() { BootstrapToken::generate() } else { wanted.token.expose().parse() };
    let expires = match (&wanted.expires, wanted.ttl) {
        (Some(time), _) => Some(time.parse().context("a token's `expires` is not an RFC 3339 time")?),
        (None, Some(ttl)) if ttl.as_nanos() < 0 => {
            let help = "give a positive one, or 0 for a token that never expires";
            return Err(Error::with_help(format!("a token cannot have the ttl {ttl}"), help));
        }
        (None, Some(ttl)) if ttl.as_nanos() > 0 => Some(from_now(ttl.to_std())?),
        (None, _) => None,
    };
    Ok(TokenSpec {
        token: token.context("cannot make the bootstrap token")?,
        description: wanted.description.clone(),
        expires,
        usages: wanted.usages.clone(),
        groups: wanted.groups.clone(),
    })
}

fn from_now(ttl: Duration) -> Result<Timestamp> {
    Timestamp::now().checked_add(ttl).context("a token's ttl is too long")
}

/// Stores a token, and fails if its id is taken.
pub fn create(api: &Api, spec: &TokenSpec) -> Result<()> {
    let (id, secret) = (spec.token.id(), spec.to_secret());
    if api.create_if_missing(&secret).context(format!("cannot create the token {id}"))? {
        return Ok(());
    }
    let help = format!("choose another token, or first run `token delete {id}`");
    Err(Error::with_help(format!("a token with id {id:?} already exists"), help))
}

/// Stores a token, in place of any with its id.
pub fn put(api: &Api, spec: &TokenSpec) -> Result<()> {
    api.create_or_update(&spec.to_secret()).map(drop).context(format!("cannot store the token {}", spec.token.id()))
}

/// The cluster's tokens, by id. A Secret of their type that holds none is an error in its place.
pub fn list(api: &Api) -> Result<Vec<Result<TokenSpec, kubewright_pki::Error>>> {
    let of_type = format!("type={}", BootstrapToken::SECRET_TYPE);
    let secrets = api.list(Kind::SECRET, NAMESPACE, "", &of_type).context("cannot list the bootstrap tokens")?;
    Ok(secrets.iter().map(TokenSpec::from_secret).collect())
}

/// Deletes the token with this id, and fails if there is none.
pub fn delete(api: &Api, id: &str) -> Result<()> {
    let doing = format!("failed to delete bootstrap token {id:?}");
    let existed = api.delete(Kind::SECRET, NAMESPACE, &BootstrapToken::secret_name(id)).context(&doing)?;
    existed.then_some(()).context(format!("{doing}: not found"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_ttl(ttl: &str) -> Result<TokenSpec> {
        spec(&kubewright_config::BootstrapToken { ttl: Some(ttl.parse().unwrap()), ..Default::default() })
    }

    #[test]
    fn only_a_ttl_of_zero_never_expires() {
        assert_eq!(with_ttl("0").unwrap().expires, None);
        let left = with_ttl("2h").unwrap().expires.unwrap().duration_since(Timestamp::now());
        assert!((60..=120).contains(&left.as_mins()));
        assert!(with_ttl("-1h").is_err());
    }
}
