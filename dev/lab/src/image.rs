//! Packing files of the host into container images.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use crate::binaries::{architecture, sha256};
use crate::process::{Output, run};

/// A container image of one layer. [`crate::Node::import`] loads it.
#[derive(Clone, Debug, Default)]
pub struct Image {
    names: Vec<String>,
    entrypoint: Vec<String>,
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug)]
enum Entry {
    File(PathBuf),
    Link(String),
}

impl Image {
    /// An empty image with a full name, such as `lab.test/tool:1`.
    pub fn new(name: &str) -> Self {
        Self::default().named(name)
    }

    /// Adds another name.
    pub fn named(mut self, name: &str) -> Self {
        self.names.push(name.to_owned());
        self
    }

    /// Sets the command that a container runs by default.
    pub fn entrypoint(self, command: &[&str]) -> Self {
        Self { entrypoint: command.iter().map(|word| (*word).to_owned()).collect(), ..self }
    }

    /// Puts the host's file `source` at `path`.
    pub fn file(mut self, path: &str, source: impl Into<PathBuf>) -> Self {
        self.entries.insert(path.to_owned(), Entry::File(source.into()));
        self
    }

    /// Puts a symbolic link at `path`.
    pub fn link(mut self, path: &str, target: &str) -> Self {
        self.entries.insert(path.to_owned(), Entry::Link(target.to_owned()));
        self
    }

    /// Puts the host's program `source` at `path`, with the libraries that it loads.
    pub fn program(self, path: &str, source: &Path) -> Result<Self> {
        self.file(path, source).libraries(Path::new("/"), &source.canonicalize()?.to_string_lossy())
    }

    /// Adds the libraries that `program` loads when it runs under `root`.
    pub(crate) fn libraries(mut self, root: &Path, program: &str) -> Result<Self> {
        // ldd fails on a static program, which needs nothing.
        let listing = Output::capture(Command::new("chroot").arg(root).args(["ldd", program]), "ldd", b"")?.stdout;
        for library in listing.split_whitespace().filter(|word| word.starts_with('/')) {
            self = self.file_of(root, library)?;
        }
        Ok(self)
    }

    /// Adds a file of the tree `root` under its own path, following that tree's links.
    pub(crate) fn file_of(self, root: &Path, path: &str) -> Result<Self> {
        let real = run(Command::new("chroot").arg(root).args(["readlink", "-f", path]))?;
        Ok(self.file(path, root.join(real.trim().trim_start_matches('/'))))
    }

    /// Writes images as one archive in the format of `docker save`.
    pub fn pack(images: &[Self], path: &Path) -> Result<()> {
        let mut archive = tar::Builder::new(BufWriter::new(File::create(path)?));
        let mut manifest = Vec::new();
        for (index, image) in images.iter().enumerate() {
            let layer = tempfile::NamedTempFile::new()?;
            image.write_layer(layer.as_file())?;
            let config = json!({
                "architecture": architecture(),
                "os": "linux",
                "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"], "Entrypoint": image.entrypoint},
                "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(layer.path())?)]},
            });
            let (config_name, layer_name) = (format!("{index}.json"), format!("{index}.tar"));
            append(&mut archive, &config_name, &config.to_string())?;
            archive.append_path_with_name(layer.path(), &layer_name)?;
            manifest.push(json!({"Config": config_name, "RepoTags": image.names, "Layers": [layer_name]}));
        }
        append(&mut archive, "manifest.json", &json!(manifest).to_string())?;
        archive.into_inner()?.into_inner()?;
        Ok(())
    }

    fn write_layer(&self, file: &File) -> Result<()> {
        let mut layer = tar::Builder::new(file);
        layer.mode(tar::HeaderMode::Deterministic);
        // A linker leaves holes in its output, and containerd refuses sparse entries.
        layer.sparse(false);
        for (path, entry) in &self.entries {
            let name = path.trim_start_matches('/');
            match entry {
                Entry::File(source) => layer
                    .append_path_with_name(source, name)
                    .with_context(|| format!("cannot pack {}", source.display()))?,
                Entry::Link(target) => layer.append_link(&mut header(tar::EntryType::Symlink, 0), name, target)?,
            }
        }
        Ok(layer.finish()?)
    }
}

fn append(archive: &mut tar::Builder<BufWriter<File>>, name: &str, text: &str) -> Result<()> {
    Ok(archive.append_data(&mut header(tar::EntryType::Regular, text.len()), name, text.as_bytes())?)
}

fn header(kind: tar::EntryType, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(size as u64);
    header
}
