//! The operator's side: it reaches a cluster's hosts over ssh, and drives what concerns them all. It needs no node of
//! its own and no Linux, and keeps no state.

pub mod backups;
pub mod converge;
mod drive;
pub mod inspect;
mod link;
pub mod members;
mod operator;
mod pool;
mod program;
pub mod removal;
pub mod restore;
pub mod rollback;
mod rolling;
pub mod rotation;
pub mod sources;
mod ssh;
mod state;
pub mod wire;

pub use drive::{Fleet, drive};
pub use link::Links;
pub use operator::Operator;
pub use pool::{Connect, Listener, MOST_CONNECTIONS, Session};
pub use program::Builds;
pub use rolling::Rolling;
pub use state::NodeState;
