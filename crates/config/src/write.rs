//! The model, written as a document of one API version.

use kubewright_catalog::{Release, Schema, Shape};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::read::schema_near;
use crate::{ApiVersion, Kind};

/// The version in which a release's kubeadm stores and prints its documents.
pub fn stored_api(release: Release) -> ApiVersion {
    // 1.30 knows v1beta4, but only as an experiment.
    match release.minor().0 {
        ..=21 => ApiVersion::V1Beta2,
        22..=30 => ApiVersion::V1Beta3,
        _ => ApiVersion::V1Beta4,
    }
}

/// One of kubeadm's own documents, with its `apiVersion` and `kind`. Fields that `api` lacks at `release` are left out.
pub fn to_versioned(kind: Kind, value: &impl Serialize, api: ApiVersion, release: Release) -> Json {
    let mut json = serde_json::to_value(value).ok().filter(Json::is_object).unwrap_or_else(|| json!({}));
    if api < ApiVersion::V1Beta4 {
        match kind {
            Kind::Cluster => json["apiServer"]["timeoutForControlPlane"] = json!("4m0s"),
            Kind::Join => json["discovery"]["timeout"] = json["timeouts"]["discovery"].clone(),
            _ => {}
        }
    }
    if let Some(schema) = schema_near(release, api.name(), kind.name()) {
        fit(&mut json, schema);
    }
    json["apiVersion"] = json!(api.name());
    json["kind"] = json!(kind.name());
    json
}

fn fit(json: &mut Json, schema: Schema) {
    match (schema.shape(), &mut *json) {
        (Shape::Struct, Json::Object(fields)) => {
            fields.retain(|name, value| schema.field(name).map(|field| fit(value, field.schema)).is_some());
        }
        (Shape::List(item), Json::Array(items)) => items.iter_mut().for_each(|value| fit(value, item)),
        // Before v1beta4, flags are a map.
        (Shape::Map(_), Json::Array(flags)) => {
            let pair = |flag: &Json| Some((flag["name"].as_str()?.to_owned(), flag["value"].clone()));
            *json = flags.iter().filter_map(pair).collect();
        }
        _ => {}
    }
}
