//! A machine with real systemd, containerd and kubelet.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use crate::machine::{FirstProcess, KUBEWRIGHT, link_programs, place};
use crate::{Image, Lab, Machine, Release};

/// A user with sudo on every node. It and root can ssh to both accounts on any node, whose host keys are known.
pub const SSH_USER: &str = "ops";
/// Where the cluster keeps the kubewright under test, within the cache.
pub(crate) const SHARED_KUBEWRIGHT: &str = "nodes/kubewright";

/// One node of a [`crate::Cluster`]. Node N is `nodeN` at 192.0.2.1N, and its pods get 198.18.N.0/24.
#[derive(Debug)]
pub struct Node {
    machine: Machine,
    number: usize,
    lab: Lab,
}

impl Node {
    pub(crate) fn existing(lab: &Lab, number: usize) -> Self {
        let name = format!("node{number}");
        let first_process = FirstProcess::IdInFile(lab.folder.join("nodes").join(&name).join("pid"));
        Self { machine: Machine { name, first_process }, number, lab: lab.clone() }
    }

    pub(crate) fn create(lab: &Lab, number: usize, release: Release) -> Result<Self> {
        let node = Self::existing(lab, number);
        lab.call("create_network", &[&number.to_string()])?;
        node.boot_new_disk(release).map(|()| node)
    }

    /// Gives a node that is off a new disk, and boots it: another machine at the same address.
    pub fn boot_new_disk(&self, release: Release) -> Result<()> {
        let Self { lab, number, .. } = self;
        lab.call("create_disk", &[&number.to_string(), &lab.prepare(release)?.to_string_lossy()])?;
        let root = lab.folder.join("nodes").join(self.name()).join("upper");
        configure(&root, *number, include_str!("../node/containerd.toml"))?;
        link_programs(&root, release)?;
        if lab.kubewright.is_some() {
            symlink(format!("/lab/{SHARED_KUBEWRIGHT}"), place(&root, KUBEWRIGHT)?)?;
        }
        self.power_on()
    }

    /// Its IPv4 address.
    pub fn address(&self) -> String {
        format!("192.0.2.{}", 10 + self.number)
    }

    /// Ends every process at once, and keeps the disk.
    pub fn cut_power(&self) -> Result<()> {
        self.lab.call("power_off", &[&self.number.to_string()])
    }

    /// Boots from the disk, and returns when containerd answers.
    pub fn power_on(&self) -> Result<()> {
        self.lab.call("power_on", &[&self.number.to_string()])
    }

    /// Leaves only Linux, systemd and sshd: no runtime, image, kubelet or kubewright. `kubectl` stays, for the test.
    pub fn make_bare(&self) -> Result<()> {
        self.sh("systemctl disable --now containerd kubelet
            dpkg --force-unsafe-io --purge containerd runc containernetworking-plugins
            rm -rf /etc/containerd /var/lib/containerd /run/containerd /etc/systemd/system/kubelet.service*
            rm -f /usr/bin/{kubelet,kubeadm} /usr/local/bin/kubewright
            systemctl daemon-reload
            echo 0 >/proc/sys/net/ipv4/ip_forward")
            .map(drop)
    }

    /// Loads another release's images. Its programs are then at [`Release::program`].
    pub fn load(&self, release: Release) -> Result<()> {
        self.lab.image_archive(release)?;
        self.sh(&format!("ctr -n k8s.io images import /lab/releases/{release}/images.tar")).map(drop)
    }

    /// Points `kubeadm`, `kubelet` or `kubectl` at another release, as a package upgrade would. It restarts nothing.
    pub fn install(&self, program: &str, release: Release) -> Result<()> {
        self.lab.binaries(release)?;
        self.sh(&format!("ln -sf {} /usr/bin/{program}", release.program(program))).map(drop)
    }

    /// Packs an image and loads it.
    pub fn import(&self, image: &Image) -> Result<()> {
        let archive = tempfile::NamedTempFile::new()?;
        Image::pack(std::slice::from_ref(image), archive.path())?;
        self.run(&["ctr", "-n", "k8s.io", "images", "import", "-"], fs::read(archive.path())?)?.ok().map(drop)
    }
}

impl Deref for Node {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

/// Sets up the services of node `number` on a new disk, which the host sees at `root`.
pub(crate) fn configure(root: &Path, number: usize, containerd: &str) -> Result<()> {
    let network = include_str!("../node/10-bridge.conflist").replace("NODE_NUMBER", &number.to_string());
    for (path, content) in [
        ("/etc/hostname", format!("node{number}").as_str()),
        ("/etc/cni/net.d/10-bridge.conflist", &network),
        ("/etc/containerd/config.toml", containerd),
        ("/etc/ssh/sshd_config.d/lab.conf", &format!("HostKey /etc/ssh/node-keys/node{number}\n")),
        ("/etc/systemd/system/kubelet.service", include_str!("../node/kubelet.service")),
        ("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", include_str!("../../../packaging/10-kubeadm.conf")),
    ] {
        fs::write(place(root, path)?, content)?;
    }
    Ok(symlink("../kubelet.service", place(root, "/etc/systemd/system/multi-user.target.wants/kubelet.service")?)?)
}
