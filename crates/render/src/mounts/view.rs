//! A Pod as its main container sees things: its flags, and which path of the node stands behind each of its own.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use serde_json::Value;

use crate::command_line::parse_flags;
use crate::disk::{Descent, MAX_LINKS, descend};
use crate::{Disk, paths, resolve};

/// A volume, as one container has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    pub name: String,
    /// Clean and absolute, as is `host_path`.
    pub mount_path: String,
    /// `None` for a volume that is no path of the node, such as an `emptyDir`.
    pub host_path: Option<String>,
    pub read_only: bool,
}

/// The main container of a static Pod. The Pod may be rendered, or read from a node.
#[derive(Debug, Clone, Default)]
pub struct PodView {
    pub image: String,
    /// From `command` and `args`, in order.
    pub flags: Vec<Arg>,
    pub mounts: Vec<Mount>,
    /// Where relative paths start.
    pub working_dir: String,
    pub read_only_root: bool,
    /// The container's own `PATH`, which replaces the image's.
    pub path_variable: Option<String>,
}

/// Where a container's path leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sight {
    /// Into a volume. `host_path` is `None` if the volume is no path of the node.
    Mounted { mount: Mount, host_path: Option<String> },
    /// Into the container's own file system: at once, or by a link that leaves its volume for `path`.
    Unmounted { path: String },
}

impl PodView {
    /// The container that has the component's name, or else the first.
    pub fn new(component: Component, pod: &Value) -> Self {
        let containers = items(&pod["spec"]["containers"]);
        let main = containers.iter().find(|container| container["name"] == component.name()).or(containers.first());
        let Some(container) = main else { return Self::default() };
        let words = items(&container["command"]).iter().chain(items(&container["args"])).filter_map(Value::as_str);
        let mount = |mount: &Value| {
            let volume = items(&pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            let source = volume.and_then(|volume| volume["hostPath"]["path"].as_str());
            Mount {
                name: text(&mount["name"]).to_owned(),
                mount_path: paths::join("/", text(&mount["mountPath"])),
                host_path: source.map(|path| paths::join(&paths::join("/", path), text(&mount["subPath"]))),
                read_only: mount["readOnly"] == true,
            }
        };
        let path_variable = items(&container["env"]).iter().rfind(|variable| variable["name"] == "PATH");
        Self {
            image: text(&container["image"]).to_owned(),
            flags: parse_flags(words),
            mounts: items(&container["volumeMounts"]).iter().map(mount).collect(),
            working_dir: paths::join("/", text(&container["workingDir"])),
            read_only_root: container["securityContext"]["readOnlyRootFilesystem"] == true,
            path_variable: path_variable.and_then(|variable| variable["value"].as_str()).map(String::from),
        }
    }

    /// The last value of a flag. Kubernetes reads `_` in a name as `-`.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let read = |byte| if byte == b'_' { b'-' } else { byte };
        let is_named = |flag: &&Arg| flag.name.bytes().map(read).eq(name.bytes().map(read));
        self.flags.iter().rfind(is_named).map(|flag| flag.value.as_str())
    }

    /// The innermost mount that holds a clean, absolute path of the container.
    pub fn mount_of(&self, path: &str) -> Option<&Mount> {
        let holding = self.mounts.iter().filter(|mount| paths::strip(path, &mount.mount_path).is_some());
        holding.max_by_key(|mount| mount.mount_path.len())
    }

    /// Where `path` leads. Links inside a volume are followed as the container would follow them.
    pub fn look(&self, disk: &dyn Disk, path: &str) -> Sight {
        let mut path = paths::absolute(&self.working_dir, path);
        let mut links = 0;
        while let Some(mount) = self.mount_of(&path) {
            let rest = paths::strip(&path, &mount.mount_path).unwrap_or_default();
            let Some(source) = &mount.host_path else {
                return Sight::Mounted { mount: mount.clone(), host_path: None };
            };
            match descend(disk, &resolve(disk, source).0, rest) {
                Descent::Redirected(target) if links < MAX_LINKS => path = paths::absolute(&mount.mount_path, &target),
                _ => return Sight::Mounted { mount: mount.clone(), host_path: Some(paths::join(source, rest)) },
            }
            links += 1;
        }
        Sight::Unmounted { path }
    }

    /// The container's name for a path of the node, if some volume holds it.
    pub fn path_for(&self, host_path: &str) -> Option<String> {
        self.mounts.iter().find_map(|mount| {
            let path = paths::join(&mount.mount_path, paths::strip(host_path, mount.host_path.as_ref()?)?);
            (self.mount_of(&path) == Some(mount)).then_some(path)
        })
    }
}

impl Sight {
    /// The path of the node that is meant: the one behind the volume, or else the one of the same name.
    pub fn host_path(&self) -> Option<&str> {
        match self {
            Self::Mounted { host_path, .. } => host_path.as_deref(),
            Self::Unmounted { path } => Some(path),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
