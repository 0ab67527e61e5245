//! Answers one AdmissionReview.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::labels::Topology;
use crate::locate::{Locator, NotLocated};
use crate::log;
use crate::volume::{self, Need};

/// The API server's question.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    api_version: String,
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    operation: Option<String>,
    #[serde(default)]
    object: Value,
}

/// The decision on one volume.
pub enum Verdict {
    Untouched,
    Labelled(Topology),
    /// The volume is at fault.
    Refused(String),
    /// The Compute API gave no answer, so the same volume may pass later.
    Failed(String),
}

impl Verdict {
    /// Its name in metrics.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Untouched => "untouched",
            Self::Labelled(_) => "labelled",
            Self::Refused(_) => "refused",
            Self::Failed(_) => "failed",
        }
    }
}

impl Review {
    pub async fn decide(&self, locator: &Locator, deadline: Instant) -> Verdict {
        // Node affinity cannot change after creation.
        if self.request.operation.as_deref().is_some_and(|operation| operation != "CREATE") {
            return Verdict::Untouched;
        }
        match volume::need(&self.request.object) {
            Err(malformed) => Verdict::Refused(malformed.to_string()),
            Ok(Need::Nothing) => Verdict::Untouched,
            Ok(Need::Trust(topology)) => Verdict::Labelled(topology),
            Ok(Need::LookUp(disk)) => match locator.locate(&disk, deadline).await {
                Ok(topology) => Verdict::Labelled(topology),
                Err(why @ NotLocated::Api { .. }) => Verdict::Failed(format!("GCE disk {:?} {why}", disk.name)),
                Err(why) => Verdict::Refused(format!("GCE disk {:?} {why}", disk.name)),
            },
        }
    }

    pub fn log(&self, verdict: &Verdict) {
        let name = self.request.object["metadata"]["name"].as_str().unwrap_or_default();
        match verdict {
            Verdict::Untouched => {}
            Verdict::Labelled(topology) => log::info(format_args!("volume {name:?} is in {}", topology.zone_label())),
            Verdict::Refused(why) => log::warning(format_args!("refused volume {name:?}: {why}")),
            Verdict::Failed(why) => log::error(format_args!("refused volume {name:?}: {why}")),
        }
    }

    /// The AdmissionReview to send back.
    pub fn answer(&self, verdict: &Verdict) -> Value {
        let refusal = |code: u16, reason: &str, message: &str| json!({"allowed": false, "status": {"code": code, "reason": reason, "message": message}});
        let mut response = match verdict {
            Verdict::Untouched => json!({"allowed": true}),
            Verdict::Labelled(topology) => labelling(topology, &self.request.object),
            Verdict::Refused(why) => refusal(403, "Forbidden", why),
            Verdict::Failed(why) => refusal(503, "ServiceUnavailable", why),
        };
        response["uid"] = self.request.uid.clone().into();
        json!({"apiVersion": self.api_version, "kind": "AdmissionReview", "response": response})
    }
}

fn labelling(topology: &Topology, volume: &Value) -> Value {
    let mut response = json!({"allowed": true});
    let patch = topology.patch(volume);
    if !patch.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(Value::from(patch).to_string()).into();
    }
    if let Some(warning) = topology.conflict(volume) {
        response["warnings"] = json!([warning]);
    }
    response
}
