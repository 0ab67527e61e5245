//! The node's etcd member and its data.

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::etcd::{CLIENT_PORT, Cluster, Departure, local_peer_url};
use kubewright_agent::local::read_yaml;
use kubewright_agent::node::preflight::Preflight;
use kubewright_catalog::Component;
use kubewright_config::DEFAULT_ETCD_DATA_DIR;
use kubewright_host::{disk, system};
use kubewright_model::Result;
use kubewright_render::paths;

use super::inventory::Inventory;
use super::{PHASE, Reset};

impl Reset<'_> {
    /// Removes the member from its cluster, and gives the data that is now to be deleted.
    pub(super) fn leave_etcd(&self) -> Result<Inventory> {
        let peer_url = match local_peer_url() {
            Ok(url) => url,
            Err(error) => {
                let effect = "so this node's etcd member cannot be found, and would stay in its cluster";
                self.object("EtcdManifest", &format!("{}, {effect}", error.full_message())).map(|()| None)?
            }
        };
        let Some(data_dir) = self.etcd_data_dir() else {
            self.reporter.step(PHASE, "This node has no etcd of kubeadm's, so no etcd data is deleted");
            return Ok(Inventory::default());
        };
        if let Some(peer_url) = peer_url
            && self.announce(&format!("take {peer_url} out of etcd"))
        {
            self.remove_member(&peer_url)?;
        }
        disk::list(&data_dir)?;
        let mut inventory = Inventory::of_etcd(&ThisDisk, &data_dir);
        if self.options.as_kubeadm {
            inventory.claim_all_in(&[&data_dir]);
        }
        Ok(inventory)
    }

    fn remove_member(&self, peer_url: &str) -> Result<()> {
        let reached = match &self.cluster {
            Some((api, config)) => Cluster::find(api, config),
            None => Cluster::local(&kubewright_config::ClusterConfiguration {
                certificates_dir: self.certificates_dir.clone(),
                ..Default::default()
            }),
        };
        let serving =
            reached.and_then(|etcd| etcd.clone().with_patience(std::time::Duration::ZERO).client().map(|_| etcd));
        let etcd = match serving {
            Ok(etcd) => etcd,
            Err(error) => {
                let advice = "if it has other members, remove this one with `etcdctl member remove`";
                self.reporter.warn(&format!("etcd does not serve ({}); {advice}", error.full_message()));
                return Ok(());
            }
        };
        self.forget_node();
        match etcd.leave(peer_url) {
            Ok(Departure::Removed) => self.reporter.step(PHASE, "The member has left etcd"),
            Ok(Departure::LastMember) => self.reporter.step(PHASE, "This is etcd's only member"),
            Ok(Departure::NotAMember) => self.reporter.step(PHASE, "etcd has no such member"),
            Err(error) => self.object("EtcdQuorum", &error.full_message())?,
        }
        Ok(())
    }

    /// Stops, unless the check is ignored. kubeadm only warns, and wipes a member that a working cluster depends on.
    fn object(&self, check: &str, message: &str) -> Result<()> {
        let mut preflight = Preflight::new(&self.ignored, self.reporter);
        if self.options.as_kubeadm {
            self.reporter.warn(message)
        } else {
            preflight.error(check, message)
        }
        preflight.finish()
    }

    /// Where a member that kubeadm or kubewright made keeps its data. An etcd of the user's own is never found.
    fn etcd_data_dir(&self) -> Option<String> {
        if self.supplied.contains(&paths::manifest(Component::Etcd.name())) {
            return None;
        }
        let was_control_plane = disk::exists(paths::join(&self.certificates_dir, "etcd/peer.key"));
        let configured = || match &self.cluster {
            Some((_, config)) => config.etcd.local.as_ref().map(|etcd| etcd.data_dir.clone()),
            None => (!system::port_in_use(CLIENT_PORT)).then(|| DEFAULT_ETCD_DATA_DIR.to_owned()),
        };
        data_dir_in_manifest().or_else(|| configured().filter(|_| was_control_plane))
    }
}

fn data_dir_in_manifest() -> Option<String> {
    let pod = read_yaml(&paths::manifest(Component::Etcd.name())).ok()?;
    let volume = pod["spec"]["volumes"].as_array()?.iter().find(|volume| volume["name"] == "etcd-data")?;
    Some(volume["hostPath"]["path"].as_str()?.to_owned())
}
