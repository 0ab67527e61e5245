//! The connections to a cluster's hosts: one for each, and of thousands of workers only a bounded number at a time.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kubewright_config::inventory::Host;
use kubewright_model::{Activity, Result};
use kubewright_planner::procedure::Fault;
use serde_json::Value;

use crate::wire::Envelope;

/// A jump host's sshd begins to drop connections while ten others have yet to log in.
pub(crate) const HOSTS_AT_ONCE: usize = 8;
/// To workers. Each takes three file descriptors, of which macOS allows 256.
pub const MOST_CONNECTIONS: usize = 48;

/// Hears what a host says while it works.
pub type Listener<'a> = &'a dyn Fn(Activity<'_>);

pub trait Connect: Sync {
    fn connect(&self, host: &Host) -> Result<Box<dyn Session>>;
}

/// It ends when it is dropped.
pub trait Session: Send {
    fn call(&mut self, envelope: &Envelope, payload: Option<File>, listener: Listener<'_>) -> Result<Value, Fault>;
    fn is_open(&mut self) -> bool;
    /// The name under which the program would be installed, if the host lacks it.
    fn lacking(&self) -> Option<String>;
}

pub(crate) struct Pool<'a> {
    connector: &'a dyn Connect,
    slots: Vec<Mutex<Slot>>,
    /// The workers that have a connection, the oldest first.
    open: Mutex<VecDeque<usize>>,
}

#[derive(Default)]
pub(crate) struct Slot {
    session: Option<Box<dyn Session>>,
    /// The connection holds a lock, so a new one would be no substitute.
    pub is_locked: bool,
    pub lacking: Option<String>,
}

impl<'a> Pool<'a> {
    pub fn new(connector: &'a dyn Connect) -> Self {
        Self { connector, slots: Vec::new(), open: Mutex::default() }
    }

    pub fn add_slot(&mut self) {
        self.slots.push(Mutex::default());
    }

    /// It waits while another thread talks to that host.
    pub fn slot(&self, place: usize) -> MutexGuard<'_, Slot> {
        self.slots[place].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a connection that held a lock has ended. One that is in use tells its own caller.
    pub fn has_lost_lock(&self, place: usize) -> bool {
        self.slots[place].try_lock().is_ok_and(|mut slot| slot.is_locked && !slot.is_open())
    }

    pub fn with_session<T>(
        &self,
        place: usize,
        host: &Host,
        work: impl FnOnce(&mut dyn Session) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut slot = self.slot(place);
        if !slot.is_open() && !slot.is_locked {
            if !host.is_control_plane() {
                self.make_room(place);
            }
            slot.session = None;
            let session = self.connector.connect(host)?;
            (slot.lacking, slot.session) = (session.lacking(), Some(session));
        }
        let lost = || Fault::Lost("the connection that held its lock has ended".to_owned());
        let answer = work(slot.session.as_deref_mut().ok_or_else(lost)?);
        if matches!(answer, Err(Fault::Lost(_))) {
            slot.session = None;
        }
        answer
    }

    fn make_room(&self, place: usize) {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|other| *other != place);
        if open.len() >= MOST_CONNECTIONS {
            let close = |other: &usize| self.slots[*other].try_lock().map(|mut idle| idle.session = None).is_ok();
            open.iter().position(close).and_then(|oldest| open.remove(oldest));
        }
        open.push_back(place);
    }
}

impl Slot {
    fn is_open(&mut self) -> bool {
        self.session.as_mut().is_some_and(|session| session.is_open())
    }
}
