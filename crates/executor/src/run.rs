//! Runs a change forwards, and backwards when it fails, was interrupted or is rolled back.

use kubewright_model::files::Content;
use kubewright_model::format::FormatError;
use kubewright_model::journal::{API_SERVER, Change, Entry, FORMAT, FileChange, PodChange, Step};
use kubewright_model::places::{LAST, PENDING};

use crate::{Event, Machine};

/// An undo that ran to its end.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Undone {
    /// What had to stay new to keep data readable, and why.
    pub kept: Vec<String>,
    /// The node is as it was, but the cluster's objects are still pending.
    pub awaits_api_server: bool,
}

/// A change that did not go through.
#[derive(Debug)]
pub struct Failed<E> {
    pub cause: E,
    /// How the undo went. After an error the change is still pending.
    pub undo: Result<Undone, E>,
}

/// What became of a change that an earlier command left unfinished.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Recovered {
    Undone(Undone),
    /// Data already depended on it, so it was carried through.
    Finished,
}

/// Runs changes on a machine. The caller holds the node's lock.
pub struct Executor<'a, M>(pub &'a M);

impl<M: Machine> Executor<'_, M> {
    /// The change that an earlier command left unfinished, and how many of its steps were begun.
    pub fn pending(&self) -> Result<Option<(Change, usize)>, M::Error> {
        Ok(self.load(PENDING)?.map(|entry| (entry.change, entry.begun)))
    }

    /// Puts `change` in the place of the pending one, whose steps it has.
    pub fn amend(&self, change: Change) -> Result<(), M::Error> {
        let entry = self.load(PENDING)?.filter(|entry| entry.change != change);
        entry.map_or(Ok(()), |entry| self.save(&Entry { format: FORMAT, change, ..entry }))
    }

    /// The last change that went through and has not been rolled back.
    pub fn last(&self) -> Result<Option<Change>, M::Error> {
        Ok(self.load(LAST)?.map(|entry| entry.change))
    }

    /// Runs a change, and undoes it if a step fails. Nothing may be pending.
    pub fn run(&self, change: Change) -> Result<(), Failed<M::Error>> {
        let mut entry = Entry { format: FORMAT, begun: 0, change };
        self.forwards(&mut entry).map_err(|cause| {
            self.0.tell(Event::Failed(&cause.to_string()));
            Failed { cause, undo: self.0.undoing(|| self.backwards(&entry)) }
        })
    }

    /// Finishes or undoes the pending change, if there is one.
    pub fn recover(&self) -> Result<Option<Recovered>, M::Error> {
        let Some(mut entry) = self.load(PENDING)? else { return Ok(None) };
        if self.data_depends_on(&entry) && self.forwards(&mut entry).is_ok() {
            return Ok(Some(Recovered::Finished));
        }
        self.backwards(&entry).map(|undone| Some(Recovered::Undone(undone)))
    }

    /// Undoes the last change, if there is one, as `change` has its steps. Nothing may be pending.
    pub fn roll_back(&self, change: Change) -> Result<Option<Undone>, M::Error> {
        let Some(entry) = self.load(LAST)? else { return Ok(None) };
        self.0.rename(LAST, PENDING)?;
        self.backwards(&Entry { change, ..entry }).map(Some)
    }

    fn load(&self, path: &str) -> Result<Option<Entry>, M::Error> {
        Ok(self.0.read(path)?.map(|content| Entry::parse(path, &content)).transpose()?)
    }

    /// Goes on from the last step begun, which may not have ended.
    fn forwards(&self, entry: &mut Entry) -> Result<(), M::Error> {
        let steps = entry.change.steps.clone();
        for (index, step) in steps.iter().enumerate().skip(entry.begun.saturating_sub(1)) {
            let next = Entry { format: FORMAT, begun: index + 1, change: entry.change.clone() };
            self.save(&next)?;
            *entry = next;
            self.0.tell(Event::Step { number: index + 1, of: steps.len(), step });
            self.perform(step)?;
        }
        if entry.change.only_records {
            self.0.write(PENDING, None, 0o600)
        } else if steps.is_empty() {
            Ok(())
        } else {
            self.0.rename(PENDING, LAST)
        }
    }

    fn save(&self, entry: &Entry) -> Result<(), M::Error> {
        let text = serde_json::to_vec(entry).map_err(|error| FormatError::damaged(PENDING, &error))?;
        self.0.write(PENDING, Some(&Content(text)), 0o600)
    }

    /// Writes nothing to the journal until its end, so it needs no space there, and can start again from the top.
    fn backwards(&self, entry: &Entry) -> Result<Undone, M::Error> {
        let keeps_keys = self.data_depends_on(entry);
        let (mut undone, mut first_error) = (Undone::default(), None);
        let begun = Change { steps: entry.begun_steps().cloned().collect(), ..entry.change.clone() };
        for mut step in begun.undo_steps() {
            match &mut step {
                Step::File(file) if file.holds_keys && keeps_keys => continue,
                Step::Pods(pods) => {
                    self.keep_what_data_needs(pods, keeps_keys, &mut undone);
                    if pods.iter().all(|pod| self.0.is_current(pod)) {
                        continue;
                    }
                }
                Step::Object(_) if !self.0.api_server_answers() => {
                    undone.awaits_api_server = true;
                    break;
                }
                _ => {}
            }
            self.0.tell(Event::Undoing(&step));
            // One component that stays down must not keep the others from their old state.
            first_error = first_error.or(self.perform(&step).err());
        }
        first_error.map_or(Ok(()), Err)?;
        if undone.awaits_api_server {
            // Only the objects stay pending, so that repairs of the node made in the meantime are not undone.
            let steps: Vec<_> = begun.steps.into_iter().filter(|step| matches!(step, Step::Object(_))).collect();
            self.save(&Entry {
                format: FORMAT,
                begun: steps.len(),
                change: Change { steps, title: begun.title, ..Change::default() },
            })?;
        } else {
            self.0.write(PENDING, None, 0o600)?;
        }
        Ok(undone)
    }

    /// `pods` are on their way back. One that cannot go back restarts with its new manifest, if it must restart at all.
    fn keep_what_data_needs(&self, pods: &mut Vec<PodChange>, keeps_keys: bool, undone: &mut Undone) {
        pods.retain_mut(|pod| {
            let forwards = pod.reversed();
            let reason = if pod.name == API_SERVER && keeps_keys {
                "data may be encrypted with a key that its old settings lack"
            } else if pod.one_way && self.0.runs(&forwards) {
                "its old release cannot read the data that the new one has written"
            } else {
                return true;
            };
            undone.kept.push(format!("{} keeps its new manifest: {reason}", pod.name));
            *pod = forwards;
            pod.name == API_SERVER
        });
    }

    fn data_depends_on(&self, entry: &Entry) -> bool {
        let reaches_api_server = |step: &Step| match step {
            Step::File(file) => file.holds_keys,
            Step::Pods(pods) => pods.iter().any(|pod| pod.name == API_SERVER),
            _ => false,
        };
        let keys = entry.change.keys.as_ref().filter(|_| entry.begun_steps().any(reaches_api_server));
        keys.is_some_and(|keys| self.0.needs_new_keys(keys))
    }

    fn perform(&self, step: &Step) -> Result<(), M::Error> {
        match step {
            Step::BackUpEtcd(path) => self.0.back_up_etcd(path),
            Step::File(file) => self.put_file(file),
            Step::Kubelet(files) => {
                files.iter().try_for_each(|file| self.put_file(file))?;
                self.0.restart_kubelet()
            }
            Step::Pods(pods) => self.0.replace_pods(pods),
            Step::Object(object) => self.0.put_object(object),
            Step::ReadBack(outcome) => self.0.read_back(outcome),
        }
    }

    fn put_file(&self, file: &FileChange) -> Result<(), M::Error> {
        let current = self.0.read(&file.path)?;
        if current == file.after {
            return Ok(());
        }
        if let Some(current) = current.filter(|_| file.users) {
            let aside = format!("{}.rejected", file.path);
            self.0.write(&aside, Some(&current), 0o600)?;
            self.0.tell(Event::SetAside { path: &file.path, to: &aside });
        }
        self.0.write(&file.path, file.after.as_ref(), file.mode)
    }
}
