//! All that a plan may have to look at. Looking changes nothing.

use jiff::Timestamp;
use kubewright_catalog::{Component, Version};
use kubewright_config::{ApiEndpoint, ClusterConfiguration};

use crate::Result;
use crate::encryption::Data;
use crate::etcd::{Shortfall, Survey};
use crate::files::Files;
use crate::kubelet::RunningKubelet;
use crate::objects::Objects;
use crate::reload::Reload;
use crate::run::Run;
use crate::settings::Settings;

/// One node and its cluster. `None` is the answer of something that does not run, or does not say.
pub trait Probes: Sync {
    fn disk(&self) -> &dyn Files;
    fn objects(&self) -> &dyn Objects;
    fn etcd_data(&self) -> &dyn Data;
    fn now(&self) -> Timestamp;
    fn hostname(&self) -> String;
    /// The running container of one of this node's static Pods.
    fn run(&self, component: Component) -> Option<Run>;
    /// The command line of that container's process.
    fn command_line(&self, component: Component) -> Option<Vec<String>>;
    /// Whether the component's last run ended over its flags or files, and not for want of its API server.
    fn has_exited(&self, component: Component) -> bool;
    fn running_kubelet(&self) -> Option<RunningKubelet>;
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
