//! A whole cluster against its Inventory: what its hosts are asked, what they answer, and what follows from that.

mod agenda;
mod care;
pub mod drain;
mod facts;
pub mod manifests;
mod marks;
mod preview;
mod request;
pub mod status;
mod upkeep;
mod wanted;

pub use agenda::{Agenda, KubeletMove, Upgrade, misplaced};
pub use care::{Backups, Manner, Restoring, Rotating};
pub use facts::{ClusterFacts, HostFacts, HostState, Member, NodeEntry};
pub use marks::{Marking, Marks};
pub use preview::{Preview, Refusal, Section};
pub use request::{Admin, Arrival, Awaited, Invitation, KubeletOrder, KubeletSupplier, Request};
pub use upkeep::{describe_timers, wanted_timers};
pub use wanted::{Contents, Supply, Wanted};
