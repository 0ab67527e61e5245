//! From a kubeconfig to a client. The environment's `KUBECONFIG` is never looked at.

use std::path::Path;
use std::time::Duration;

use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use serde_json::json;

use super::{Api, Error, Result};
use crate::http::is_loopback;
use crate::runtime::block_on;
use crate::{disk, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(10);
/// An exec plugin may ask its user to log in.
const SETUP_TIMEOUT: Duration = Duration::from_secs(300);

impl Api {
    /// The server and user of a kubeconfig file's current context. Nothing is asked of the server yet.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // kube reads it again, to resolve the paths in it, but would hang on a FIFO.
        disk::read(path).map_err(|error| Error::Kubeconfig(error.to_string()))?;
        Self::load(Kubeconfig::read_from(path), &path.display().to_string())
    }

    /// [`Api::from_file`], for a kubeconfig in memory.
    pub fn from_text(kubeconfig: &str) -> Result<Self> {
        Self::load(Kubeconfig::from_yaml(kubeconfig), "the kubeconfig")
    }

    /// No user, at a server whose certificate is not looked at. What it answers must be verified in another way.
    pub fn unverified(server: &str) -> Result<Self> {
        let kubeconfig = json!({
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "nobody"}}],
            "clusters": [{"name": "it", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "nobody", "user": {}}],
        });
        Self::load(Kubeconfig::from_yaml(&kubeconfig.to_string()), server)
    }

    /// The same user at another server of the same cluster, such as `https://192.0.2.1:6443`.
    pub fn at(&self, server: &str) -> Result<Self> {
        let cluster_url = server.parse().map_err(|_| Error::Kubeconfig(format!("{server} is not a server's URL")))?;
        let mut config = self.config.as_ref().clone();
        config.cluster_url = cluster_url;
        config.tls_server_name = None;
        // The proxy was chosen for the old address.
        config.proxy_url = config.proxy_url.filter(|_| server == self.server);
        let Self { client, config, server, .. } = Self::connect(config)?;
        Ok(Self { client, config, server, ..self.clone() })
    }

    fn load(kubeconfig: std::result::Result<Kubeconfig, KubeconfigError>, name: &str) -> Result<Self> {
        let unusable = |reason: String| Error::Kubeconfig(format!("cannot use {name}: {reason}"));
        // The parser's own message quotes the text, keys included.
        let kubeconfig = kubeconfig.map_err(|_| unusable("it is not a kubeconfig".to_owned()))?;
        let options = KubeConfigOptions::default();
        let config = block_on(SETUP_TIMEOUT, Config::from_custom_kubeconfig(kubeconfig, &options))
            .map_err(|cut| Error::cut(name, cut))?
            .map_err(|error| unusable(error.to_string()))?;
        Self::connect(config).map_err(|error| match error {
            Error::Kubeconfig(reason) => unusable(reason),
            other => other,
        })
    }

    fn connect(mut config: Config) -> Result<Self> {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_retry = false;
        config.proxy_url = config.proxy_url.filter(|_| !config.cluster_url.host().is_some_and(is_loopback));
        if config.accept_invalid_certs {
            // Otherwise kube loads the machine's CAs, and fails if there are none.
            config.root_cert.get_or_insert_default();
        }
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = block_on(SETUP_TIMEOUT, async { Client::try_from(config.clone()) })
            .map_err(|cut| Error::cut(&server, cut))?
            .map_err(|error| Error::credentials(&error))?;
        Ok(Self {
            client,
            config: config.into(),
            server,
            patience: PATIENCE,
            timeout: REQUEST_TIMEOUT,
            dry_run: false,
            pause: Default::default(),
        })
    }
}

impl Error {
    pub(super) fn credentials(error: &kube::Error) -> Self {
        Self::Kubeconfig(match error {
            // kube's own messages would hold what the plugin printed, which may be a token.
            kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
                format!("{cmd} ended with {}: {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
            }
            kube::Error::Auth(AuthError::AuthExecParse(_)) => "its plugin printed no ExecCredential".to_owned(),
            other => format!("its credentials are unusable: {}", root_cause(other)),
        })
    }
}
