//! What a server has: its resources, and how many objects of each.

use std::collections::BTreeSet;

use http::Method;
use kubewright_model::json::{items, text};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::resource::escape;
use super::transport::JSON;
use super::{Api, Error, Kind, Result};

/// An object may be a megabyte and a half, and a page must stay within what is read.
const PAGE_SIZE: usize = 80;

/// Something that the server itself stores, at its preferred version.
#[derive(Debug, Clone)]
pub struct Resource {
    /// Such as `secrets` or `deployments.apps`.
    pub name: String,
    /// Where all are listed.
    pub path: String,
    /// Such as `/apis/apps/v1`.
    base: String,
    plural: String,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Value,
    items: Option<Vec<T>>,
}

impl Api {
    /// The APIs that other servers serve through this one, such as `v1beta1.metrics.k8s.io`.
    pub fn aggregated(&self) -> Result<Vec<String>> {
        let all = self.list(Kind::new("apiregistration.k8s.io/v1", "APIService"), "", "", "")?;
        Ok(all
            .iter()
            .filter(|it| it["spec"]["service"].is_object())
            .map(|it| text(it, "/metadata/name").to_owned())
            .collect())
    }

    pub fn resources(&self) -> Result<Vec<Resource>> {
        let (aggregated, groups) = (self.aggregated()?, self.json(Method::GET, "/apis", None)?);
        let mut versions = vec![("", "v1")];
        for group in items(&groups, "/groups") {
            let own = [&group["preferredVersion"]].into_iter().chain(items(group, "/versions"));
            versions.extend(own.map(|version| (text(group, "/name"), text(version, "/version"))));
        }
        versions.dedup();
        let (mut resources, mut names) = (Vec::new(), BTreeSet::new());
        for (group, version) in
            versions.into_iter().filter(|(group, version)| !aggregated.contains(&format!("{version}.{group}")))
        {
            let base = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
            let listed = super::unless_missing(self.json(Method::GET, &base, None))?.unwrap_or_default();
            for found in items(&listed, "/resources").iter().filter(|it| items(it, "/verbs").contains(&json!("list"))) {
                let plural = text(found, "/name").to_owned();
                let (name, path) =
                    (format!("{plural}.{group}").trim_end_matches('.').to_owned(), format!("{base}/{plural}"));
                resources.extend(names.insert(name.clone()).then(|| Resource {
                    name,
                    path,
                    base: base.clone(),
                    plural,
                }));
            }
        }
        Ok(resources)
    }

    /// Has the server read every object at `path`, and keeps none.
    pub fn count(&self, path: &str) -> Result<usize> {
        let mut count = 0;
        self.each(path, |IgnoredAny| {
            count += 1;
            Ok(())
        })
        .map(|()| count)
    }

    /// Shows `visit` every object at `path`, a page at a time.
    pub fn each<T: serde::de::DeserializeOwned>(
        &self,
        path: &str,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let mut next = String::new();
        loop {
            let answer =
                self.send(Method::GET, &format!("{path}?limit={PAGE_SIZE}&continue={}", escape(&next)), JSON, "")?;
            let page: Page<T> =
                serde_json::from_slice(&answer).map_err(|_| Error::Malformed(format!("{path} is no list")))?;
            page.items.into_iter().flatten().try_for_each(&mut visit)?;
            next = text(&page.metadata, "/continue").to_owned();
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    /// Writes an object back as it is. One that has changed or gone meanwhile needs that no more.
    pub fn rewrite(&self, resource: &Resource, object: &Value) -> Result<()> {
        let namespace = Some(text(object, "/metadata/namespace")).filter(|it| !it.is_empty());
        let namespace = namespace.map(|it| format!("/namespaces/{}", escape(it))).unwrap_or_default();
        let path =
            format!("{}{namespace}/{}/{}", resource.base, resource.plural, escape(text(object, "/metadata/name")));
        match self.json(Method::PUT, &path, Some((JSON, object))) {
            Err(error) if !error.is_conflict() && !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// The error says why not.
    pub fn accepts_token(&self, token: &str) -> std::result::Result<(), String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}});
        let review = self.create(&review).map_err(|error| error.to_string())?;
        (review["status"]["authenticated"] == true)
            .then_some(())
            .ok_or_else(|| text(&review, "/status/error").to_owned())
    }
}
