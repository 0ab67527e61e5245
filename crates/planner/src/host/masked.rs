//! An export leaves a mask where the config has a secret. It stands for the value that the cluster has.

use kubewright_config::{Arg, Documents};
use kubewright_mask::MASK;
use kubewright_model::settings::{self, settings};
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Error, Result};
use serde_json::{Value, json};

/// Whether the documents can only be used on the cluster that they were taken from.
pub fn has_masks(documents: &Documents) -> bool {
    let Documents { cluster, kubelet, kube_proxy, .. } = documents;
    json!([cluster.as_deref(), kubelet.as_deref(), kube_proxy.as_deref()]).to_string().contains(MASK)
}

/// Puts the stored value in the place of each mask.
pub fn unmask(documents: &mut Documents, stored: &Stored) -> Result<()> {
    if !has_masks(documents) {
        return Ok(());
    }
    if let Some(cluster) = &mut documents.cluster {
        let whole = unmasked(json!(cluster.value), &json!(stored.cluster.value))?;
        cluster.value = serde_json::from_value(whole).ok().context("a masked value does not fit its field")?;
    }
    for (document, stored) in
        [(&mut documents.kubelet, &stored.kubelet), (&mut documents.kube_proxy, &stored.kube_proxy)]
    {
        if let Some(document) = document {
            document.value = unmasked(document.value.take(), &json!(stored))?;
        }
    }
    Ok(())
}

/// A flag that is masked, and that the kubelet does not have, is left out.
pub(super) fn unmask_flags(flags: &mut Vec<Arg>, present: &[Arg]) {
    flags.retain_mut(|flag| {
        let own =
            if flag.value.contains(MASK) { Arg::last_value(present, &flag.name) } else { Some(flag.value.as_str()) };
        own.map(str::to_owned).map(|value| flag.value = value).is_some()
    });
}

fn unmasked(mut document: Value, stored: &Value) -> Result<Value> {
    let (real, shown) = (settings(stored), settings(&kubewright_mask::document(stored)));
    for (setting, value) in settings(&document).into_iter().filter(|(_, value)| value.to_string().contains(MASK)) {
        let Some(real) = real.get(&setting).filter(|_| shown.get(&setting) == Some(&value)) else {
            let message = format!("{setting} holds {MASK}, and the cluster has no such value to keep");
            return Err(Error::with_help(message, "write the value itself"));
        };
        settings::set(&mut document, &setting, real);
    }
    Ok(document)
}
