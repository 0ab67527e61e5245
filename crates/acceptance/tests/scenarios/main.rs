//! Other releases and long stories, on real nodes.

mod agreement;
mod all_nodes;
mod callers;
mod day2;
mod harness;
mod init;
mod join_failures;
mod join_mixed;
mod labeller;
mod objects;
mod packages;
mod storage;
mod upgrade;
