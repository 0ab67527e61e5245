//! Each program's view of the disk: its image and its volumes, under layers that take whatever is written.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use kubewright_host::system::confine::{bind, make_read_only, mount_new};
use kubewright_host::{disk, system};
use kubewright_model::sandbox::{Program, Script, Source, Substitutes, Volume};
use kubewright_model::{Context, Result};
use kubewright_render::{paths, resolve};

use crate::disk::Root;

/// Mounting over a folder that every machine has, and that no control plane reads, spares making one on the node.
const HOME: &str = "/sys";
const SCRATCH: &str = "/sys/scratch";
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
/// A folder with more mounts than this below it holds Pods' volumes, and nothing that a control plane reads.
const MOST_INNER_MOUNTS: usize = 16;

struct Builder<'a> {
    files: &'a Substitutes,
    places: usize,
}

pub(super) fn scratch(name: &str) -> PathBuf {
    paths::join(SCRATCH, name).into()
}

pub(super) fn written_bytes() -> u64 {
    system::space(HOME).map_or(0, |space| space.used)
}

pub(super) fn is_full() -> bool {
    system::space(HOME).is_ok_and(|space| space.free < 1 << 20)
}

/// Gives each program a root of its own.
pub(super) fn build(script: &mut Script) -> Result<()> {
    let doing = "cannot mount the sandbox's memory";
    mount_new("tmpfs", Path::new(HOME), &format!("mode=700,size={}", script.memory.max(1))).context(doing)?;
    mount_new("proc", Path::new("/proc"), "").and_then(|()| fs::create_dir(SCRATCH)).context(doing)?;
    let mut builder = Builder { files: &script.files, places: 0 };
    // The runtime may take an image away at any moment, so all are taken hold of first.
    let images: io::Result<Vec<_>> =
        script.programs.iter().map(|it| builder.layered(Some(Path::new(&it.root)))).collect();
    for (program, root) in script.programs.iter_mut().zip(images.context("cannot mount an image")?) {
        builder.furnish(&root, program).context(format!("cannot mount the volumes of {}", program.name))?;
        program.root = root.display().to_string();
    }
    Ok(())
}

/// Gives a folder of the scratch space, and all in it, to a program's user.
pub(super) fn hand_over(folder: &Path, program: &Program) -> io::Result<()> {
    chown(folder, Some(program.user), program.groups.first().copied())?;
    fs::read_dir(folder).into_iter().flatten().try_for_each(|entry| hand_over(&entry?.path(), program))
}

impl Builder<'_> {
    fn place(&mut self) -> PathBuf {
        self.places += 1;
        format!("{HOME}/{}", self.places).into()
    }

    /// A folder that shows `lower`, or nothing, and keeps all changes to itself.
    fn layered(&mut self, lower: Option<&Path>) -> io::Result<PathBuf> {
        let place = self.place();
        let [below, upper, work, merged] = ["below", "upper", "work", "merged"].map(|name| place.join(name));
        [&below, &upper, &work, &merged].into_iter().try_for_each(fs::create_dir_all)?;
        if let Some(lower) = lower {
            // A name of ours needs no quoting among the options.
            bind(lower, &below).and_then(|()| make_read_only(&below))?;
            copy_owner(lower, &upper)?;
        }
        let options = format!("lowerdir={},upperdir={},workdir={}", below.display(), upper.display(), work.display());
        mount_new("overlay", &merged, &options).map(|()| merged)
    }

    fn furnish(&mut self, root: &Path, program: &Program) -> io::Result<()> {
        let proc = mount_point(root, "/proc", true)?;
        mount_new("proc", &proc, "").and_then(|()| make_read_only(&proc))?;
        let dev = mount_point(root, "/dev", true)?;
        mount_new("tmpfs", &dev, "mode=755,size=1m")?;
        for (name, target) in [("fd", ""), ("stdout", "/1"), ("stderr", "/2")] {
            symlink(format!("/proc/self/fd{target}"), dev.join(name))?;
        }
        let devices = DEVICES.map(|path| Volume::new(path, Source::Real(path.to_owned())));
        let names = ["/etc/hosts", "/etc/resolv.conf"]
            .map(|path| Volume::new(path, Source::Copy(resolve(&Root::new("/"), path).0)));
        let mut volumes = Vec::from_iter(
            devices.iter().chain(names.iter().filter(|it| Path::new(&it.at).is_file())).chain(&program.volumes),
        );
        volumes.sort_by_key(|volume| volume.at.len());
        let mut read_only = Vec::from_iter(program.read_only_root.then(|| root.to_owned()));
        for volume in volumes {
            let points = self.mount(root, volume, program)?;
            read_only.extend(points.into_iter().filter(|_| volume.read_only));
        }
        // Only now, since a volume may lie in another.
        read_only.iter().try_for_each(|point| make_read_only(point))
    }

    /// Gives the mount points that it has made.
    fn mount(
        &mut self,
        root: &Path,
        Volume { at, source, .. }: &Volume,
        program: &Program,
    ) -> io::Result<Vec<PathBuf>> {
        let mut parts = Vec::new();
        match source {
            Source::Real(path) => parts.push((PathBuf::from(path), at.clone())),
            Source::Scratch(name) => {
                fs::create_dir_all(scratch(name)).and_then(|()| hand_over(&scratch(name), program))?;
                parts.push((scratch(name), at.clone()));
            }
            Source::Copy(path) => {
                parts.push((self.copy_of(path)?, at.clone()));
                let inner = system::mounts_under(path).map_err(io::Error::other)?;
                for mount in
                    inner.iter().rev().filter(|_| inner.len() <= MOST_INNER_MOUNTS).filter_map(|it| it.to_str())
                {
                    let at = paths::join(at, paths::strip(mount, path).unwrap_or_default());
                    parts.extend(self.copy_of(mount).ok().map(|copy| (copy, at)));
                }
            }
        }
        let mount = |(source, at): (PathBuf, String)| {
            let point = mount_point(root, &at, source.is_dir())?;
            bind(&source, &point).map(|()| point)
        };
        parts.into_iter().map(mount).collect()
    }

    /// A file or folder that looks as the node's will. No link lies on the way to a substitute, so none leads out.
    fn copy_of(&mut self, path: &str) -> io::Result<PathBuf> {
        let (real, substitute) = (Path::new(path), self.files.get(path).cloned().flatten());
        if substitute.is_some() || real.exists() && !real.is_dir() {
            let copy = self.place();
            let own = || disk::read(real).unwrap_or_default();
            fs::write(&copy, substitute.map_or_else(own, |(content, _)| content.0))?;
            return real.exists().then(|| copy_owner(real, &copy)).transpose().map(|_| copy);
        }
        let copy = self.layered(real.is_dir().then_some(real))?;
        for (inner, substitute) in self.files.iter().filter_map(|(own, it)| Some((paths::strip(own, path)?, it))) {
            let file =
                PathBuf::from(format!("{}{}", copy.display(), resolve(&Root::new(&copy), &format!("/{inner}")).0));
            match substitute {
                Some((content, mode)) => {
                    let is_new = !file.exists();
                    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, &content.0))?;
                    is_new.then(|| fs::set_permissions(&file, Permissions::from_mode(*mode))).transpose()?;
                }
                None => drop(fs::remove_file(&file)),
            }
        }
        Ok(copy)
    }
}

/// Makes the place for a mount, following links as the program would.
fn mount_point(root: &Path, at: &str, is_folder: bool) -> io::Result<PathBuf> {
    let point = PathBuf::from(format!("{}{}", root.display(), resolve(&Root::new(root), at).0));
    if is_folder {
        fs::create_dir_all(&point)?;
    } else if !point.exists() {
        point.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&point, ""))?;
    }
    Ok(point)
}

fn copy_owner(from: &Path, to: &Path) -> io::Result<()> {
    let own = fs::metadata(from)?;
    chown(to, Some(own.uid()), Some(own.gid())).and_then(|()| fs::set_permissions(to, own.permissions()))
}
