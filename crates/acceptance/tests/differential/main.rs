//! kubewright against real binaries, in sandboxes. These need root but no node.

mod check;
mod harness;
mod init;
mod registry;
mod render;
