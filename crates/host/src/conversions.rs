//! The outside systems, as the model asks of them.

use kubewright_model::Error;
use kubewright_model::objects::{Kind, Objects, Unanswered, Untyped};
use serde_json::Value;

use crate::kube::{self, Api};
use crate::{disk, poll};

impl Objects for Api {
    fn get(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Option<Value>, Unanswered> {
        Ok(Api::get(self, kind, namespace, name)?)
    }

    fn list(&self, kind: Kind<'_>, namespace: &str, labels: &str, fields: &str) -> Result<Vec<Value>, Unanswered> {
        Ok(Api::list(self, kind, namespace, labels, fields)?)
    }
}

impl From<kube::Error> for Unanswered {
    fn from(error: kube::Error) -> Self {
        Self { reason: error.to_string(), is_forbidden: error.is_forbidden() }
    }
}

impl From<Untyped> for kube::Error {
    fn from(error: Untyped) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<poll::Interrupted> for Error {
    fn from(_: poll::Interrupted) -> Self {
        Self::Interrupted
    }
}

impl From<disk::Error> for Error {
    fn from(error: disk::Error) -> Self {
        Self::new(error.to_string())
    }
}
