//! The main jobs on real nodes of the newest release.

mod init;
mod join;
