//! What a machine needs before it can be a node: kernel settings, a container runtime and a kubelet.

mod kernel;
mod kubelet;
mod packages;
pub(crate) mod runtime;
mod supplies;

use kubewright_catalog::Version;
use kubewright_model::{Reporter, Result};
use kubewright_planner::cluster::{Arrival, KubeletOrder};

pub(crate) use kubelet::replace as replace_kubelet;
pub(crate) use packages::Packages;
pub(crate) use supplies::{install_self, receive};

/// What the cluster's config asks of a machine.
pub(crate) struct Needs {
    pub has_ipv6: bool,
    pub has_systemd_cgroups: bool,
    pub fails_on_swap: bool,
    pub pause_image: String,
}

/// A line for each thing that [`prepare`] would do.
pub(crate) fn lacks(arrival: &Arrival, needs: &Needs) -> Vec<String> {
    [kernel::lacks(needs), runtime::lacks(), kubelet::lacks(&arrival.kubelet)].concat()
}

pub(crate) fn prepare(arrival: &Arrival, needs: &Needs, reporter: &dyn Reporter) -> Result<()> {
    kernel::prepare(needs, reporter)?;
    runtime::prepare(&arrival.version, needs, reporter)?;
    fetch(&arrival.version, Some(&arrival.kubelet), reporter)?;
    kubelet::install(&arrival.kubelet, reporter)?;
    supplies::clear()
}

/// Loads the images that have arrived for `version`, and sees that the kubelet can be installed.
pub(crate) fn fetch(version: &Version, order: Option<&KubeletOrder>, reporter: &dyn Reporter) -> Result<()> {
    runtime::load_images(version, reporter)?;
    order.map_or(Ok(()), |order| kubelet::fetch(order, reporter))
}
