//! The Kubernetes API. Objects are JSON values, so one client serves every release.
//!
//! An empty namespace means none: a cluster-wide object, or a list across all namespaces.

mod apply;
mod connect;
mod discovery;
mod error;
mod resource;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use kube::core::Request;
use kube::core::params::ListParams;
use serde_json::{Value, json};

pub use apply::Served;
pub use discovery::Resource;
pub use error::{Error, Result};
pub use kubewright_model::objects::Kind;

use crate::poll;
use transport::{JSON, Pause};

const PAGE_SIZE: u32 = 500;
/// How long a read-then-write is repeated while others change the same object.
const CONFLICT_PATIENCE: Duration = Duration::from_secs(30);

/// A client of one API server, as one user.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    config: Arc<kube::Config>,
    server: String,
    patience: Duration,
    timeout: Duration,
    dry_run: bool,
    pause: Pause,
}

impl std::fmt::Debug for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Api").field(&self.server).finish()
    }
}

impl Api {
    /// The server's URL.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// A client that repeats a request for this long while its failure [is transient](Error::is_transient).
    /// The default is 10 s, and waits that the server asks for come on top. In a poll of your own, give zero.
    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// A client that tries once, for at most `timeout` and not the usual 30 s. It is for a server that may well be down.
    #[must_use]
    pub fn without_retries(&self, timeout: Duration) -> Self {
        Self { patience: Duration::ZERO, timeout, ..self.clone() }
    }

    /// A client whose changes the server validates but does not keep.
    #[must_use]
    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    /// The server's version, such as `v1.34.3`.
    pub fn version(&self) -> Result<String> {
        let answer = self.json(Method::GET, "/version", None)?;
        let version = answer["gitVersion"].as_str().map(str::to_owned);
        version.ok_or_else(|| Error::Malformed(format!("{} does not tell its version", self.server)))
    }

    /// An object, or `None` if there is none.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Value>> {
        unless_missing(self.json(Method::GET, &resource::object_url(kind, namespace, name)?, None))
    }

    /// The objects that match a label selector and a field selector. Either may be empty.
    /// Unlike the server's, each has its `apiVersion` and `kind`.
    pub fn list(&self, kind: Kind, namespace: &str, labels: &str, fields: &str) -> Result<Vec<Value>> {
        let request = Request::new(resource::collection_url(kind, namespace));
        let (mut objects, mut query) =
            (Vec::new(), ListParams::default().labels(labels).fields(fields).limit(PAGE_SIZE));
        loop {
            let request = request.list(&query).map_err(|error| Error::Malformed(error.to_string()))?;
            let mut page = match self.json(Method::GET, &request.uri().to_string(), None) {
                // etcd has dropped the revision of the first page. A list in one piece cannot meet that again.
                Err(error) if error.code() == Some(410) && query.continue_token.is_some() && query.limit.is_some() => {
                    (objects, query.continue_token, query.limit) = (Vec::new(), None, None);
                    continue;
                }
                other => other?,
            };
            for mut item in page["items"].as_array_mut().into_iter().flatten().map(Value::take).filter(Value::is_object)
            {
                item["apiVersion"] = kind.api_version.into();
                item["kind"] = kind.name.into();
                objects.push(item);
            }
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(objects),
                Some(next) => query = query.continue_token(next),
            }
        }
    }

    /// Creates an object, and gives it as stored.
    pub fn create(&self, object: &Value) -> Result<Value> {
        let (kind, namespace, _) = Kind::locate(object)?;
        self.json(Method::POST, &resource::collection_url(kind, namespace), Some((JSON, object)))
    }

    /// Creates an object unless one of that name exists, and says whether it did.
    pub fn create_if_missing(&self, object: &Value) -> Result<bool> {
        self.create(object)
            .map(|_| true)
            .or_else(|error| if error.is_already_exists() { Ok(false) } else { Err(error) })
    }

    /// Replaces an object. If it has a `resourceVersion` that is no longer the latest, that [is a conflict](Error::is_conflict).
    pub fn replace(&self, object: &Value) -> Result<Value> {
        let (kind, namespace, name) = Kind::locate(object)?;
        self.json(Method::PUT, &resource::object_url(kind, namespace, name)?, Some((JSON, object)))
    }

    /// Creates an object, or replaces the one of that name whatever it holds.
    pub fn create_or_update(&self, object: &Value) -> Result<Value> {
        let (kind, namespace, name) = Kind::locate(object)?;
        let path = resource::object_url(kind, namespace, name)?;
        poll::retry(CONFLICT_PATIENCE, Error::is_conflict, || {
            // A create comes first, since on a new cluster it is the only request.
            let refusal = match self.create(object) {
                Err(error) if error.is_already_exists() || error.is_invalid() => error,
                other => return other,
            };
            // A Service that exists is refused as invalid, because its own address is taken.
            let Some(stored) = unless_missing(self.json(Method::GET, &path, None))? else { return Err(refusal) };
            let mut object = object.clone();
            object["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
            self.replace(&object)
        })
    }

    /// Reads an object, lets `edit` change it and writes it back, starting over if somebody else wrote meanwhile.
    /// `None` if there is no such object.
    pub fn update(&self, kind: Kind, namespace: &str, name: &str, edit: impl Fn(&mut Value)) -> Result<Option<Value>> {
        poll::retry(CONFLICT_PATIENCE, Error::is_conflict, || {
            let Some(stored) = self.get(kind, namespace, name)? else { return Ok(None) };
            let mut object = stored.clone();
            edit(&mut object);
            if object == stored { Ok(Some(stored)) } else { self.replace(&object).map(Some) }
        })
    }

    /// Applies a JSON merge patch, in which `null` removes a key and a list replaces the old one.
    pub fn merge_patch(&self, kind: Kind, namespace: &str, name: &str, patch: &Value) -> Result<Value> {
        self.json(
            Method::PATCH,
            &resource::object_url(kind, namespace, name)?,
            Some(("application/merge-patch+json", patch)),
        )
    }

    /// Deletes an object and what it owns, and says whether it was there.
    pub fn delete(&self, kind: Kind, namespace: &str, name: &str) -> Result<bool> {
        // With a body, the server disregards the query.
        let dry_run: &[&str] = if self.dry_run { &["All"] } else { &[] };
        let options = json!({"propagationPolicy": "Background", "dryRun": dry_run});
        Ok(unless_missing(self.json(
            Method::DELETE,
            &resource::object_url(kind, namespace, name)?,
            Some((JSON, &options)),
        ))?
        .is_some())
    }

    /// Sets the text at a path, such as `/debug/flags/v`.
    pub fn put_text(&self, path: &str, text: &str) -> Result<()> {
        self.send(Method::PUT, path, "text/plain", text).map(drop)
    }

    /// The text at a path, such as `/readyz` or `/metrics`.
    pub fn get_text(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.send(Method::GET, path, JSON, "")?).into_owned())
    }
}

fn unless_missing(answer: Result<Value>) -> Result<Option<Value>> {
    answer.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
}
