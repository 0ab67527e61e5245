//! The rehearsal: what it stops and lets through, what it leaves, and what it takes.

mod changes;
mod departure;
mod safety;
