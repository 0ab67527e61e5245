//! The facts of each Kubernetes release, as data: flags, gates, plugins, config fields, phases and images.
//!
//! The facts are sorted text tables, embedded in the binary and searched in place, so asking for one costs a
//! binary search and nothing is parsed at start. Every handle is `Copy`.

mod absence;
mod catalog;
mod cloud;
mod component;
mod flag;
mod gate;
mod image;
mod images;
mod kubeadm;
mod names;
mod path_use;
mod release;
mod schema;
pub mod table;
mod version;

pub use absence::Absence;
pub use catalog::{Catalog, LEARNED_FORMAT, LearnedError, parse_learned};
pub use cloud::{CloudProvider, ServedBy, VolumePlugin};
pub use component::Component;
pub use flag::{Flag, FlagType, boolean};
pub use gate::{Gate, Stage, gate_entry, gate_setting};
pub use image::ImageName;
pub use images::Images;
pub use kubeadm::Workflow;
pub use names::{Name, NameList};
pub use path_use::{PathForm, PathRole, PathUse};
pub use release::{Basis, Release};
pub use schema::{Field, Schema, Shape};
pub use version::{Minor, Version, VersionError};
