//! What a host does for an operator: the far end of `fleet`'s connections.

mod admin;
mod arrival;
mod events;
mod health;
mod logs;
mod member;
mod recovery;
mod request;
mod rotating;
mod session;
mod setup;
mod survey;

pub use request::answer;
pub use session::{ONE_REQUEST, serve};
