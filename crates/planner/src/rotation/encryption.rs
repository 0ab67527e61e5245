//! The API server's encryption config at each stage.

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_model::encryption::{PLAIN, reading_both};
use kubewright_model::files::{Content, Files};
use kubewright_model::rotation::{Stage, Swap};
use kubewright_model::state::inputs::ENCRYPTION_FLAG;
use kubewright_model::{Context, Error, Result};
use serde_json::{Value, json};

use super::turn::named_by;
use crate::edits::rewrite;

/// Those whose keys are in the file.
const LOCAL: [&str; 3] = ["aescbc", "aesgcm", "secretbox"];

/// The present config, and one in which every rule that writes with a key of its own has a new one and no other.
pub(super) fn with_new_key(disk: &dyn Files, server: &Value, now: Timestamp) -> Result<Swap<Content>> {
    let path =
        named_by(disk, Component::ApiServer, server, &[ENCRYPTION_FLAG]).into_iter().next().ok_or_else(|| {
            Error::with_help(
                "the API server encrypts nothing, so there is no key",
                "give it an --encryption-provider-config, and `apply` that",
            )
        })?;
    let (old, secret) = (Content(disk.bytes(&path)?), kubewright_pki::at_rest_secret().context("cannot make a key")?);
    let (mut config, key) =
        (old.yaml(), json!({"name": now.strftime("key-%Y%m%dT%H%M%SZ").to_string(), "secret": secret}));
    let local_name = |provider: &Value| LOCAL.into_iter().find(|name| provider.get(name).is_some());
    let rules = config.get_mut("resources").and_then(Value::as_array_mut).into_iter().flatten();
    for providers in rules.filter_map(|rule| rule.get_mut("providers")?.as_array_mut()) {
        if let Some(name) = providers.first().and_then(local_name) {
            providers.retain(|provider| local_name(provider).is_none());
            providers.insert(0, json!({name: {"keys": [key]}}));
        }
    }
    if config == old.yaml() {
        let help = format!(
            "a KMS key is rotated in its KMS; for a rule that starts with `{PLAIN}`, put a key first and `apply` that"
        );
        return Err(Error::with_help(format!("no rule of {path} writes with a key that is in the file"), help));
    }
    Ok(Swap { new: rewrite(Some(&old), &config)?, old })
}

pub fn config_at(configs: &Swap<Content>, stage: Stage) -> Result<Content> {
    match configs.at(stage) {
        (writing, None) => Ok(writing.clone()),
        (writing, Some(other)) => rewrite(Some(writing), &reading_both(&writing.yaml(), &other.yaml())),
    }
}
