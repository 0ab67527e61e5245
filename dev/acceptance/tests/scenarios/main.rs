//! Other releases and long stories, most of them on real nodes.

mod agreement;
mod all_nodes;
mod callers;
mod catalog;
mod day2;
mod dns;
mod external;
mod harness;
mod init;
mod inventory;
mod join_failures;
mod join_mixed;
mod keys;
mod kubelet_version;
mod labeller;
mod lived_in;
mod mounts;
mod neighbours;
mod objects;
mod packages;
mod rehearsal;
mod schema;
mod storage;
mod tutorial;
mod upgrade;
mod writer;
