//! kubewright against real binaries, in sandboxes. These need root but no node.

mod agreement;
mod check;
mod commands;
mod day2;
mod editor;
mod harness;
mod help_tree;
mod init;
mod registry;
mod render;
