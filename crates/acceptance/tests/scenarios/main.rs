//! Other releases and long stories, on real nodes.

mod callers;
mod all_nodes;
mod agreement;
mod day2;
mod harness;
mod init;
mod join_mixed;
mod labeller;
mod objects;
mod packages;
mod storage;
mod upgrade;
