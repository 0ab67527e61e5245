//! Backups, as they go between control planes and the operator's stores.

use std::io::{self, Cursor, Read};

use kubewright_backup::{Identity, Store, opened};
use kubewright_config::inventory::BackupSchedule;
use kubewright_model::backup::{Header, Order, PART_BYTES, Proof, Record};
use kubewright_model::files::Content;
use kubewright_model::timers::Timers;
use kubewright_model::{Context, Error, Result};
use kubewright_planner::cluster::{Backups, HostFacts, Request};
use kubewright_planner::procedure::Fault;
use serde::de::DeserializeOwned;

use crate::Operator;

/// A backup that the user has named.
pub struct Source {
    pub name: String,
    /// With none, it is in a control plane's own folder.
    pub store: Option<Store>,
    pub identity: Identity,
}

impl Operator<'_> {
    pub(crate) fn backups<T: DeserializeOwned>(&self, place: usize, request: Backups) -> Result<T> {
        self.ask(place, Request::Backups(request)).map_err(|fault| self.failure(place, &fault))
    }

    /// What the first of `places` to succeed gives, or else the first error.
    pub(crate) fn first_of<T>(&self, places: &[usize], work: impl Fn(usize) -> Result<T>) -> Result<T> {
        let mut first = None;
        for place in places {
            match self.proceed().and_then(|()| work(*place)) {
                Ok(value) => return Ok(value),
                Err(error) => drop(first.get_or_insert(error)),
            }
        }
        Err(first.unwrap_or_else(|| Error::new("no control plane answers")))
    }
}

/// Has a control plane make a backup, and gives where that now is. Without a store, it stays on the node.
pub fn create(
    operator: &Operator<'_>,
    order: &Order,
    store: Option<(&Store, Option<String>)>,
) -> Result<(String, Record)> {
    store.iter().try_for_each(|(store, name)| store.require_room(name.as_deref()))?;
    let request = Backups::Create { order: order.clone(), is_outgoing: store.is_some() };
    let make = |place| operator.backups::<Record>(place, request.clone()).map(|record| (place, record));
    let (place, mut record) = operator.first_of(operator.control_planes(), make)?;
    let Some((store, name)) = store else {
        return Ok((format!("{} on {}", record.name, operator.name(place)), record));
    };
    record.name = name.unwrap_or(record.name);
    let put = store.put(&record, &mut Fetched::new(operator, place));
    put.and(operator.backups::<()>(place, Backups::Clear)).map(|()| (store.place_of(&record.name), record))
}

/// The backups in each control plane's own folder, with its place. One that does not answer gets a warning.
pub fn list(operator: &Operator<'_>) -> Result<Vec<(usize, Record)>> {
    let places = operator.control_planes();
    let (mut answers, mut found) =
        (operator.each(places, |place| operator.backups::<Vec<Record>>(place, Backups::List)), Vec::new());
    if answers.iter().all(Result::is_err) {
        answers.pop().transpose()?;
    }
    for (place, answer) in places.iter().zip(answers) {
        let records = answer.inspect_err(|error| operator.reporter.warn(&error.full_message())).unwrap_or_default();
        found.extend(records.into_iter().map(|record| (*place, record)));
    }
    found.sort_by_key(|(_, record)| record.created());
    Ok(found)
}

/// Proves a backup again on a control plane, and notes the result beside it.
pub fn verify(operator: &Operator<'_>, source: &Source) -> Result<(Header, Proof)> {
    let answers = |place| {
        operator.ask::<HostFacts>(place, Request::Survey { waits: false }).map_err(|it| operator.failure(place, &it))
    };
    let place = operator.first_of(operator.control_planes(), |place| answers(place).map(|_| place))?;
    let examine =
        |holder| operator.backups::<(Header, Proof)>(place, Backups::Examine { proves: true }).map(|it| (holder, it));
    let outcome = send(operator, source, &[place]).and_then(examine);
    drop(operator.backups::<()>(place, Backups::Clear));
    let ((holder, record), (header, proof)) = outcome?;
    if let Some(record) = record
        .filter(|it| it.header.is_some() && proof != Proof::Untried)
        .map(|it| Record { proof: proof.clone(), ..it })
    {
        let noted = match (&source.store, holder) {
            (Some(store), _) => store.note(&record),
            (None, holder) => holder.map_or(Ok(()), |place| operator.backups(place, Backups::Note(record.into()))),
        };
        noted.err().iter().for_each(|error| operator.reporter.warn(&error.full_message()));
    }
    Ok((header, proof))
}

/// Sends a backup to these hosts. It is decrypted here, in memory, so its key reaches no host and its content no disk
/// of the operator's. Gives the control plane that holds it, if one does, and its record.
pub(crate) fn send(
    operator: &Operator<'_>,
    source: &Source,
    places: &[usize],
) -> Result<(Option<usize>, Option<Record>)> {
    let (bytes, holder, record) = match &source.store {
        Some(store) => (
            store.open(&source.name)?,
            None,
            store.record(&source.name).map(|it| Record { name: source.name.clone(), ..it }),
        ),
        None => {
            let found = list(operator)?.into_iter().find(|(_, record)| record.name == source.name);
            let lack = || Error::with_help(format!("there is no backup {}", source.name), "`backup list` shows them");
            let (place, record) = found.ok_or_else(lack)?;
            operator.backups::<()>(place, Backups::Export(source.name.clone()))?;
            (Box::new(Fetched::new(operator, place)) as Box<dyn Read>, Some(place), Some(record))
        }
    };
    let (mut plain, mut offset) = (opened(bytes, &source.identity)?, 0);
    loop {
        let mut part = Vec::new();
        let count =
            plain.by_ref().take(PART_BYTES).read_to_end(&mut part).context("the backup is cut short or damaged")?
                as u64;
        operator.reporter.progress(&format!("sending the backup: {} MiB", offset >> 20));
        let request = Request::Backups(Backups::Receive { offset, part: Content(part) });
        operator.all(places, "the backup could not be sent, so nothing was changed", |place| {
            operator.ask::<()>(place, request.clone())
        })?;
        offset += count;
        if count < PART_BYTES {
            holder.filter(|it| !places.contains(it)).map(|place| operator.backups::<()>(place, Backups::Clear));
            return Ok((holder, record));
        }
    }
}

/// Gives every control plane this schedule or, with none, ends it.
pub fn schedule(operator: &Operator<'_>, backup: Option<&BackupSchedule>, confirmed: bool) -> Result<()> {
    operator.lock_all()?;
    let (places, heading) = (operator.control_planes(), "not every control plane can do that, so nothing was changed");
    let timers = |place| {
        let present = operator.ask::<HostFacts>(place, Request::Survey { waits: false })?.timers;
        Ok::<_, Fault>(Timers { backup: backup.cloned(), is_backup_from_inventory: false, ..present })
    };
    operator.all(places, heading, |place| {
        operator.ask::<()>(place, Request::Timers { timers: timers(place)?, dry_run: true })
    })?;
    operator.reporter.output(&backup.map_or("No backups are made by the timer.\n".to_owned(), |it| {
        format!("One of the control planes is to {it}.\n")
    }));
    operator.reporter.require_consent("Set this on every control plane?", confirmed)?;
    let set = |place| {
        operator
            .install(place)
            .and_then(|()| operator.ask::<()>(place, Request::Timers { timers: timers(place)?, dry_run: false }))
    };
    operator.all(places, "not every control plane has its timer", set).map(drop)
}

/// What a control plane has ready to be fetched.
struct Fetched<'a> {
    operator: &'a Operator<'a>,
    place: usize,
    offset: u64,
    part: Cursor<Vec<u8>>,
}

impl<'a> Fetched<'a> {
    fn new(operator: &'a Operator<'a>, place: usize) -> Self {
        Self { operator, place, offset: 0, part: Cursor::default() }
    }
}

impl Read for Fetched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.position() >= self.part.get_ref().len() as u64 {
            let next =
                self.operator.proceed().and_then(|()| self.operator.backups(self.place, Backups::Read(self.offset)));
            let Content(part) = next.map_err(io::Error::other)?;
            (self.offset, self.part) = (self.offset + part.len() as u64, Cursor::new(part));
        }
        self.part.read(buffer)
    }
}
