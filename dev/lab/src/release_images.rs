//! A release's real programs, packed under the image names that kubeadm expects. No registry is needed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::{Image, Lab, Release};

/// The tag of Debian's etcd, which configs name in `etcd.local.imageTag`.
pub const ETCD_TAG: &str = "3.5.16-0";
/// BusyBox, on every node. By default it serves its host name over HTTP on port 8080.
pub const WORKLOAD_IMAGE: &str = "lab.test/workload:1";
/// The `sandbox_image` of `node/containerd.toml`.
const PAUSE_IMAGE: &str = "registry.k8s.io/pause:3.10";
const SERVE_HOST_NAME: &str = "mkdir -p /www && hostname >/www/index.html && exec httpd -f -p 8080 -h /www";

impl Lab {
    /// Builds all that nodes of a release need, and returns containerd's state with the images unpacked.
    pub fn prepare(&self, release: Release) -> Result<PathBuf> {
        self.rootfs()?;
        let archive = self.image_archive(release)?;
        self.cached(&format!("releases/{release}/containerd"), |state| {
            fs::create_dir(state)?;
            self.call("unpack_images", &[&archive.to_string_lossy(), &state.to_string_lossy()])
        })
    }

    /// The host's archive of a release's images.
    pub fn image_archive(&self, release: Release) -> Result<PathBuf> {
        self.cached(&format!("releases/{release}/images.tar"), |path| Image::pack(&self.images(release)?, path))
    }

    fn images(&self, release: Release) -> Result<Vec<Image>> {
        let (root, binaries) = (self.rootfs()?, self.binaries(release)?);
        let bare = Self { kubewright: None, ..self.clone() };
        let listed =
            bare.sandbox(release)?.sh(&format!("kubeadm config images list --kubernetes-version v{release}"))?;
        let name_of = |component: &str| {
            let name = listed.lines().find(|name| name.contains(&format!("/{component}:")));
            name.with_context(|| format!("kubeadm {release} lists no image for {component}"))
        };
        // The Go programs that are not static need only the C library's parts, as Debian's own do.
        let with_libc = |name: &str| {
            let image = Image::new(name).libraries(&root, "/usr/bin/etcd")?;
            ["libpthread.so.0", "libresolv.so.2", "libdl.so.2"].iter().try_fold(image, |image, library| {
                image.file_of(&root, &format!("/lib/{}-linux-gnu/{library}", std::env::consts::ARCH))
            })
        };
        let component = |name: &str| -> Result<Image> {
            Ok(with_libc(name_of(name)?)?.file(&format!("/usr/local/bin/{name}"), binaries.join(name)))
        };
        let with_debian = |image: Image, programs: &[&str]| {
            programs.iter().try_fold(image, |image, path| image.file_of(&root, path)?.libraries(&root, path))
        };
        let busybox = |name: &str| Image::new(name).file("/bin/busybox", root.join("usr/bin/busybox"));
        let workload = ["sh", "cat", "hostname", "httpd", "ls", "mkdir", "nslookup", "sleep", "wget"]
            .iter()
            .fold(busybox(WORKLOAD_IMAGE), |image, applet| image.link(&format!("/bin/{applet}"), "busybox"));
        Ok(vec![
            component("kube-apiserver")?,
            component("kube-controller-manager")?,
            component("kube-scheduler")?,
            // Without the protocols' names, a restarted kube-proxy takes its own rules for stale and deletes them.
            with_debian(component("kube-proxy")?, &["/usr/sbin/nft", "/usr/sbin/conntrack"])?
                .file_of(&root, "/etc/protocols")?,
            with_debian(
                Image::new(&format!("registry.k8s.io/etcd:{ETCD_TAG}")),
                &["/usr/bin/etcd", "/usr/bin/etcdctl"],
            )?,
            with_libc(name_of("coredns")?)?.file("/coredns", self.coredns()?).entrypoint(&["/coredns"]),
            busybox(PAUSE_IMAGE).named(name_of("pause")?).entrypoint(&["/bin/busybox", "sleep", "inf"]),
            workload.entrypoint(&["/bin/sh", "-c", SERVE_HOST_NAME]),
        ])
    }
}
