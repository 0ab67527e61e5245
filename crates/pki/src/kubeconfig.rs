//! Kubeconfigs. An edit changes only the current context's entries, and keeps every field that it does not know.

use std::fmt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::{Certificate, Error, PrivateKey};

const AUTHORITY: &str = "certificate-authority";
const CERTIFICATE: &str = "client-certificate";
const KEY: &str = "client-key";
/// Each field that holds a [`Material`], with the kind of entry that it is in.
const MATERIALS: [(&str, &str); 3] = [("cluster", AUTHORITY), ("user", CERTIFICATE), ("user", KEY)];

/// A certificate or key of a kubeconfig.
#[derive(Clone, PartialEq, Eq)]
pub enum Material {
    /// PEM text, held in the kubeconfig.
    Embedded(Vec<u8>),
    /// A PEM file. A relative path starts at the kubeconfig's folder.
    File(PathBuf),
}

impl From<&Certificate> for Material {
    fn from(certificate: &Certificate) -> Self {
        Self::Embedded(certificate.to_pem().into())
    }
}

impl From<&PrivateKey> for Material {
    fn from(key: &PrivateKey) -> Self {
        Self::Embedded(key.to_pem().into())
    }
}

/// How a kubeconfig's user proves who it is.
#[derive(Clone, PartialEq, Eq)]
pub enum Credentials {
    /// Neither of the others: no user, or one that runs a plugin.
    None,
    /// A bearer token.
    Token(String),
    /// A client certificate and its key.
    Certificate {
        /// The certificate.
        certificate: Material,
        /// Its private key.
        key: Material,
    },
}

impl Credentials {
    /// A client certificate and its key, held in the kubeconfig.
    pub fn embedded(certificate: &Certificate, key: &PrivateKey) -> Self {
        Self::Certificate { certificate: certificate.into(), key: key.into() }
    }
}

/// A kubeconfig, seen through its current context. One with no context, as in `cluster-info`, shows its first cluster.
#[derive(Clone, PartialEq, Eq)]
pub struct Kubeconfig(Map<String, Value>);

impl Kubeconfig {
    /// One cluster and one user, joined by the context `USER@CLUSTER`.
    pub fn new(cluster: &str, server: &str, authority: Material, user: &str, credentials: Credentials) -> Self {
        let mut config = Self::of_cluster(cluster, server).with_user(user);
        config.set_authority(authority);
        config.set_credentials(credentials);
        config
    }

    /// One that holds only a key, for an external CA to complete with its own certificate and the user's.
    pub fn unsigned(cluster: &str, server: &str, user: &str, key: &PrivateKey) -> Self {
        let mut config = Self::of_cluster(cluster, server).with_user(user);
        config.set_material("user", KEY, key.into());
        config
    }

    /// What `cluster-info` publishes: one nameless cluster, and no user.
    pub fn cluster_info(server: &str, authority: Material) -> Self {
        let mut config = Self::of_cluster("", server);
        config.set_authority(authority);
        config
    }

    fn of_cluster(name: &str, server: &str) -> Self {
        let fields = [
            ("apiVersion", json!("v1")),
            ("kind", json!("Config")),
            ("clusters", json!([{"name": name, "cluster": {"server": server}}])),
            ("contexts", Value::Null),
            ("current-context", json!("")),
            ("users", Value::Null),
        ];
        Self(fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    fn with_user(mut self, user: &str) -> Self {
        let cluster = self.cluster_name().to_owned();
        let context = format!("{user}@{cluster}");
        self.0.insert("contexts".into(), json!([{"name": context, "context": {"cluster": cluster, "user": user}}]));
        self.0.insert("current-context".into(), context.into());
        self.0.insert("users".into(), json!([{"name": user, "user": {}}]));
        self
    }

    /// Reads YAML or JSON. It must name a server, and what it embeds must be base64.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let invalid = |reason: &str| Error::Kubeconfig(reason.to_owned());
        let text = str::from_utf8(text.as_ref()).map_err(|_| invalid("it is not UTF-8 text"))?;
        let root = kubewright_yaml::parse_json_value("kubeconfig", text).map_err(|error| invalid(&error.message))?;
        let Value::Object(root) = root else { return Err(invalid("it is not a YAML map")) };
        let config = Self(root);
        if config.server().is_empty() {
            return Err(invalid("its current context leads to no cluster with a server"));
        }
        for (kind, field) in MATERIALS {
            if config.text(kind, &data_field(field)).is_some_and(|data| decode(data).is_none()) {
                return Err(invalid(&format!("its {} is not base64", data_field(field))));
            }
        }
        Ok(config)
    }

    /// The content of a `.conf` file.
    pub fn to_yaml(&self) -> Result<String, Error> {
        kubewright_yaml::to_yaml(&self.0).map_err(|error| Error::Kubeconfig(error.to_string()))
    }

    /// The cluster's name, which may be empty.
    pub fn cluster_name(&self) -> &str {
        self.entry("cluster").and_then(|entry| entry["name"].as_str()).unwrap_or_default()
    }

    /// The name of the user's entry, if there is one.
    pub fn user_name(&self) -> Option<&str> {
        self.entry("user")?["name"].as_str()
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        self.text("cluster", "server").unwrap_or_default()
    }

    /// Points it at another API server.
    pub fn set_server(&mut self, server: &str) {
        if let Some(cluster) = self.fields_mut("cluster") {
            cluster.insert("server".into(), server.into());
        }
    }

    /// The CA certificates that it trusts.
    pub fn authority(&self) -> Option<Material> {
        self.material("cluster", AUTHORITY)
    }

    /// Replaces the CA certificates that it trusts.
    pub fn set_authority(&mut self, authority: Material) {
        self.set_material("cluster", AUTHORITY, authority);
    }

    /// The user's credentials. Of a certificate and a token, the certificate is given.
    pub fn credentials(&self) -> Credentials {
        match (self.material("user", CERTIFICATE), self.material("user", KEY), self.text("user", "token")) {
            (Some(certificate), Some(key), _) => Credentials::Certificate { certificate, key },
            (.., Some(token)) => Credentials::Token(token.to_owned()),
            _ => Credentials::None,
        }
    }

    /// Replaces the user's certificate, key and token. A kubeconfig with no user is left as it is.
    pub fn set_credentials(&mut self, credentials: Credentials) {
        let Some(user) = self.fields_mut("user") else { return };
        user.retain(|field, _| ![CERTIFICATE, KEY, "token"].contains(&field.trim_end_matches("-data")));
        match credentials {
            Credentials::None => {}
            Credentials::Token(token) => drop(user.insert("token".into(), token.into())),
            Credentials::Certificate { certificate, key } => {
                self.set_material("user", CERTIFICATE, certificate);
                self.set_material("user", KEY, key);
            }
        }
    }

    /// The CA certificates. Call [`embed`](Self::embed) first if they may be in a file.
    pub fn authority_certificates(&self) -> Result<Vec<Certificate>, Error> {
        Certificate::bundle_from_pem(self.embedded("cluster", AUTHORITY)?)
    }

    /// The client certificate. Call [`embed`](Self::embed) first if it may be in a file.
    pub fn client_certificate(&self) -> Result<Certificate, Error> {
        Certificate::from_pem(self.embedded("user", CERTIFICATE)?)
    }

    /// Pulls in the certificates and the key that it names by path. `folder` is where the kubeconfig was read.
    pub fn embed<E>(mut self, folder: &Path, read: impl Fn(&Path) -> Result<Vec<u8>, E>) -> Result<Self, E> {
        for (kind, field) in MATERIALS {
            if let Some(Material::File(path)) = self.material(kind, field) {
                self.set_material(kind, field, Material::Embedded(read(&folder.join(path))?));
            }
        }
        Ok(self)
    }

    fn list(&self, kind: &str) -> &[Value] {
        self.0.get(&format!("{kind}s")).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// Where the current `cluster` or `user` stands in its list.
    fn position(&self, kind: &str) -> Option<usize> {
        let Some(current) = self.0.get("current-context").and_then(Value::as_str).filter(|name| !name.is_empty())
        else {
            return (kind == "cluster").then_some(0);
        };
        let context = self.list("context").iter().find(|context| context["name"] == current)?;
        let wanted = context["context"][kind].as_str().unwrap_or_default();
        self.list(kind).iter().position(|entry| entry["name"].as_str().unwrap_or_default() == wanted)
    }

    fn entry(&self, kind: &str) -> Option<&Value> {
        self.list(kind).get(self.position(kind)?)
    }

    fn fields_mut(&mut self, kind: &str) -> Option<&mut Map<String, Value>> {
        let position = self.position(kind)?;
        self.0.get_mut(&format!("{kind}s"))?.get_mut(position)?.get_mut(kind)?.as_object_mut()
    }

    fn text(&self, kind: &str, field: &str) -> Option<&str> {
        self.entry(kind)?[kind][field].as_str().filter(|text| !text.is_empty())
    }

    fn material(&self, kind: &str, field: &str) -> Option<Material> {
        let embedded = self.text(kind, &data_field(field)).and_then(decode).map(Material::Embedded);
        embedded.or_else(|| self.text(kind, field).map(|path| Material::File(path.into())))
    }

    fn embedded(&self, kind: &str, field: &str) -> Result<Vec<u8>, Error> {
        match self.material(kind, field) {
            Some(Material::Embedded(pem)) => Ok(pem),
            _ => Err(Error::Kubeconfig(format!("it holds no {}", data_field(field)))),
        }
    }

    fn set_material(&mut self, kind: &str, field: &str, material: Material) {
        let Some(fields) = self.fields_mut(kind) else { return };
        fields.retain(|name, _| name.trim_end_matches("-data") != field);
        match material {
            Material::Embedded(pem) => fields.insert(data_field(field), BASE64_STANDARD.encode(pem).into()),
            Material::File(path) => fields.insert(field.into(), path.to_string_lossy().into()),
        };
    }
}

fn data_field(field: &str) -> String {
    format!("{field}-data")
}

/// Go's decoder passes over line breaks, which `base64` without `-w0` leaves.
fn decode(data: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok()
}

impl fmt::Debug for Material {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Embedded(_) => f.write_str("Embedded(..)"),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "None",
            Self::Token(_) => "Token(..)",
            Self::Certificate { .. } => "Certificate { .. }",
        })
    }
}

impl fmt::Debug for Kubeconfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Kubeconfig");
        fields.field("server", &self.server()).field("user", &self.user_name()).finish_non_exhaustive()
    }
}
