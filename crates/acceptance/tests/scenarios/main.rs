//! Other releases and long stories, on real nodes.

mod harness;
mod labeller;
mod storage;
mod init;
