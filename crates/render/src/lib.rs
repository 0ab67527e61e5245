//! Turns a configuration into the files and objects that should exist.
//!
//! Everything starts at a [`Renderer`]. It writes nothing, and sees the node only through [`Disk`] and [`HostFacts`].

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod certificates;
mod command_line;
mod component_config;
mod credentials;
mod disk;
mod images;
mod kubeconfigs;
mod kubelet;
mod mounts;
pub mod objects;
mod patch;
pub mod paths;
mod pods;
mod quirk;
mod renderer;

pub use certificates::Leaf;
pub use command_line::flags_in;
pub use credentials::{CREDENTIALS, Ca, Credential, KUBELET_CREDENTIAL, KeySet, Location};
pub use disk::{Disk, Entry, UnknownDisk, resolve};
pub use kubeconfigs::KubeconfigSpec;
pub use kubelet::{kubelet_flags_file, parse_kubelet_flags_file};
pub use kubewright_pki::{Certificate, PrivateKey};
pub use mounts::{
    AddedMount, ETCD_MOUNTS_PATCH, Mount, Mounts, Need, PATH_NEEDS_FOLDER, PodView, Referrer, Sight, exec_command,
    folder_advice, is_added_volume, volume_name,
};
pub use patch::{
    BAD_PATCH, PatchFile, PatchName, PatchNameError, PatchType, Patches, StrategicError, strategic_merge,
    unknown_fields,
};
pub use pods::{EtcdMember, Flag, POD_COMPONENTS, Tokens, args_field};
pub use quirk::Quirk;
pub use renderer::{File, HostFacts, NodeSettings, Renderer};

/// Rendering fails only by a user's mistake, such as a patch that does not apply.
pub type Result<T> = std::result::Result<T, Box<kubewright_finding::Finding>>;
