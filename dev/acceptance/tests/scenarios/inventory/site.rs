//! A package repository and a registry on the test network.

use kubewright_acceptance::*;

const REGISTRY: &str =
    "version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: /var/registry}}\nhttp: {addr: ':5000'}\n";
/// Each image goes under its own name, without its registry's.
const PUSH: &str = r#"
for image in $(ctr -n k8s.io images list --quiet | grep / | grep -v @); do
    ctr -n k8s.io images push --plain-http "127.0.0.1:5000/${image#*/}" "$image" >/dev/null
done"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Deb,
    Rpm,
}

pub struct Site<'a> {
    node: &'a Node,
    format: Format,
    tools: Packages,
}

impl<'a> Site<'a> {
    /// The first release is the one whose images `node` has.
    pub fn open(node: &'a Node, format: Format, releases: &[Release]) -> Result<Self> {
        let names: &[&str] = if format == Format::Deb {
            &["gpg", "gpg-agent"]
        } else {
            &["gpg", "gpg-agent", "dnf", "rpm", "createrepo-c"]
        };
        let (tools, containerd) =
            (lab()?.packages(Suite::Stable, names)?, lab()?.packages(Suite::Stable, &["containerd", "runc"])?);
        node.add(&tools)?;
        releases.iter().skip(1).try_for_each(|release| node.load(*release))?;
        spawn_registry(node, REGISTRY)?;
        node.write("/root/site.sh", include_str!("site.sh"))?;
        let (ending, releases) = (
            if format == Format::Deb { "deb" } else { "rpm" },
            Vec::from_iter(releases.iter().map(Release::to_string)),
        );
        node.sh(&format!("CONTAINERD={} bash /root/site.sh {ending} {}", containerd.folder(), releases.join(" ")))?;
        node.spawn("busybox httpd -f -p 8080 -h /srv/site", "/root/site.log")?;
        node.sh(PUSH)?;
        Ok(Self { node, format, tools })
    }

    /// Makes it a bare host of a distribution whose mirror is here.
    pub fn install_system(&self, host: &Node) -> Result<()> {
        let url = format!("http://{}:8080/system/", self.node.address());
        host.make_bare()?;
        if self.format == Format::Deb {
            return host.write("/etc/apt/sources.list", format!("deb [trusted=yes] {url} /\n"));
        }
        host.add(&self.tools)?;
        host.write("/etc/yum.repos.d/system.repo", format!("[system]\nname=System\nbaseurl={url}\ngpgcheck=0\n"))?;
        host.sh("rm /usr/bin/apt-get; mkdir -p /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever").map(drop)
    }

    /// Has `config` take kubelets and images from here.
    pub fn name_in(&self, config: Config, laptop: &Laptop<'_>) -> Result<Config> {
        let (address, path) = (self.node.address(), "/etc/containerd/certs.d/_default/hosts.toml");
        laptop
            .write("mirror.toml", format!("server = \"http://{address}:5000\"\n[host.\"http://{address}:5000\"]\n"))?;
        let config = laptop
            .configure_runtime(config, "/opt/cni/bin")?
            .push("inventory.files", json!({"source": "mirror.toml", "path": path}))
            .set("inventory.kubelet.repository", format!("http://{address}:8080/kubernetes/{{minor}}"));
        laptop.write("key.asc", self.node.read("/srv/site/key.asc")?)?;
        Ok(config.set("inventory.kubelet.repositoryKey", "key.asc"))
    }
}
