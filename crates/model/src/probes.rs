//! The questions that are too costly to ask before every plan. Asking changes nothing.

use kubewright_catalog::Version;
use kubewright_config::{ApiEndpoint, ClusterConfiguration};

use crate::Result;
use crate::encryption::Data;
use crate::etcd::{Shortfall, Survey};
use crate::objects::Objects;
use crate::reload::Reload;
use crate::settings::Settings;

/// One node's cluster. `None` is the answer of something that does not run, or does not say.
pub trait Probes: Sync {
    fn objects(&self) -> &dyn Objects;
    fn etcd_data(&self) -> &dyn Data;
    /// What this node's kubelet says that it has in effect. Only a control plane may ask.
    fn kubelet_settings(&self) -> Option<Settings>;
    /// How this node's API server has taken the file at `path`, which `flag` names.
    fn reload(&self, flag: &str, path: &str) -> Option<Reload>;
    /// What the API server at `endpoint` says that it is.
    fn server_version(&self, endpoint: &ApiEndpoint) -> Option<Version>;
    fn etcd_survey(&self, cluster: &ClusterConfiguration) -> Result<Survey>;
    /// What etcd's members lack for one of them to start `wanted`.
    fn etcd_shortfall(&self, cluster: &ClusterConfiguration, wanted: &Version) -> Result<Option<Shortfall>>;
}
