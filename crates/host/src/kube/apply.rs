//! Objects of any kind, as a user's manifest has them, and evictions.

use http::Method;
use serde_json::{Value, json};

use super::resource::{escape, object_url};
use super::transport::JSON;
use super::{Api, Kind, Result, unless_missing};

/// Where the server keeps a kind. The plural of a custom one cannot be guessed.
#[derive(Debug, Clone)]
pub struct Served {
    group_url: String,
    plural: String,
    is_namespaced: bool,
}

impl Served {
    fn url(&self, object: &Value) -> String {
        let text = |field| object["metadata"][field].as_str().filter(|text| !text.is_empty());
        let namespace =
            self.is_namespaced.then(|| format!("/namespaces/{}", escape(text("namespace").unwrap_or("default"))));
        format!(
            "{}{}/{}/{}",
            self.group_url,
            namespace.unwrap_or_default(),
            self.plural,
            escape(text("name").unwrap_or("-"))
        )
    }
}

impl Api {
    /// `None` if the server has no such kind.
    pub fn discover(&self, kind: Kind<'_>) -> Result<Option<Served>> {
        let parts: Vec<_> = kind.api_version.split('/').map(escape).collect();
        let group_url = format!("/{}/{}", if parts.len() == 1 { "api" } else { "apis" }, parts.join("/"));
        let listed = unless_missing(self.json(Method::GET, &group_url, None))?.unwrap_or_default();
        let mut resources = listed["resources"].as_array().into_iter().flatten().filter(|it| it["kind"] == kind.name);
        let found = resources
            .find_map(|it| Some((it["name"].as_str().filter(|name| !name.contains('/'))?, it["namespaced"] == true)));
        Ok(found.map(|(plural, is_namespaced)| Served { group_url, plural: escape(plural), is_namespaced }))
    }

    /// The live object of this one's name.
    pub fn get_served(&self, served: &Served, object: &Value) -> Result<Option<Value>> {
        unless_missing(self.json(Method::GET, &served.url(object), None))
    }

    /// Server-side apply. Without `force`, a field that another has set otherwise [is a conflict](super::Error::is_conflict).
    pub fn apply(&self, served: &Served, object: &Value, force: bool) -> Result<Value> {
        let url = format!("{}?fieldManager=kubewright&fieldValidation=Strict&force={force}", served.url(object));
        self.json(Method::PATCH, &url, Some(("application/apply-patch+yaml", object)))
    }

    /// Evicts this very Pod, and not a later one of its name. A budget that forbids it answers 429.
    pub fn evict(&self, pod: &Value) -> Result<()> {
        let (kind, namespace, name) = Kind::locate(pod)?;
        let (metadata, options) =
            (json!({"name": name, "namespace": namespace}), json!({"preconditions": {"uid": pod["metadata"]["uid"]}}));
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
        // The wait that a budget asks for is about this Pod alone.
        let once = Self { pause: Default::default(), ..self.with_patience(std::time::Duration::ZERO) };
        once.json(Method::POST, &format!("{}/eviction", object_url(kind, namespace, name)?), Some((JSON, &eviction)))
            .map(drop)
    }
}
