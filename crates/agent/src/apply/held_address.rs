//! A lone API server's address stays in the `kubernetes` Service while it restarts.
//!
//! A server withdraws its address as it stops, and a kube-proxy hears of its return only after its next pause between
//! two tries. Pods would be without an API for up to a minute longer than everybody else, or
//! [for good](crate::addons::proxy). So a second slice repeats the address meanwhile. Failing only costs that time.

use std::time::Duration;

use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll;
use kubewright_model::Error;
use kubewright_model::json::items;
use serde_json::{Value, json};

use crate::access::own_api;
use crate::addons::proxy::servers;

const NAME: &str = "kubernetes-restarting";
/// A server publishes its address once it is ready.
const PUBLISHES_WITHIN: Duration = Duration::from_secs(15);

/// Call it before this node's API server is stopped.
pub(super) fn hold() {
    if let Some((api, copy)) = quick_api().and_then(|api| copy_if_lone(&servers(&api)).map(|copy| (api, copy))) {
        drop(api.create_if_missing(&copy));
    }
}

/// Call it once this node's API server is back.
pub(crate) fn release() {
    let is_held = |api: &Api| api.get(Kind::ENDPOINT_SLICE, "default", NAME).is_ok_and(|it| it.is_some());
    let Some(api) = quick_api().filter(is_held) else { return };
    let is_published = || Ok::<_, Error>((!items(&servers(&api), "/endpoints").is_empty()).then_some(()));
    drop(poll::until(PUBLISHES_WITHIN, is_published));
    drop(api.with_patience(PUBLISHES_WITHIN).delete(Kind::ENDPOINT_SLICE, "default", NAME));
}

fn quick_api() -> Option<Api> {
    Some(own_api().ok()?.without_retries(Duration::from_secs(2)))
}

/// With several servers, Pods are better off with the others.
fn copy_if_lone(slice: &Value) -> Option<Value> {
    let labels =
        json!({"kubernetes.io/service-name": "kubernetes", "endpointslice.kubernetes.io/managed-by": "kubewright"});
    let mut copy = (items(slice, "/endpoints").len() == 1).then(|| slice.clone())?;
    copy["metadata"] = json!({"name": NAME, "namespace": "default", "labels": labels});
    Some(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_address_is_held() {
        let slice = |count| {
            let endpoints = vec![json!({"addresses": ["10.0.0.1"]}); count];
            json!({"metadata": {"name": "kubernetes", "uid": "1"}, "endpoints": endpoints, "ports": [{"port": 6443}]})
        };
        let copy = copy_if_lone(&slice(1)).unwrap();
        assert_eq!((&copy["endpoints"], &copy["ports"]), (&slice(1)["endpoints"], &slice(1)["ports"]));
        assert!(copy["metadata"]["name"] == NAME && copy["metadata"]["uid"].is_null());
        assert_eq!([slice(0), slice(3), Value::Null].map(|it| copy_if_lone(&it)), [None, None, None]);
    }
}
