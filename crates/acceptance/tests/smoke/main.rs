//! The main jobs on real nodes of the newest release.

mod apply;
mod init;
mod join;
mod upgrade;
