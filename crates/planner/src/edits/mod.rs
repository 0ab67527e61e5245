//! Hand edits: what people changed in a node's files, told apart from what a config gave them, and kept.

mod comments;
mod merge;
mod origins;
mod patches;

pub use comments::rewrite;
pub use comments::with_comments;
pub use merge::Sides;
pub(crate) use origins::{Origins, of_file};
pub(crate) use patches::{current_patches, patch_changes};
pub use patches::{read_patches, recognise_patches};

/// Such as "3 hand edits".
pub fn counted(edits: usize) -> String {
    format!("{edits} hand edit{}", if edits == 1 { "" } else { "s" })
}
