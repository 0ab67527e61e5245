//! Other releases and long stories, on real nodes.

mod harness;
mod init;
mod labeller;
mod storage;
