//! Runs a change forwards, and backwards when it fails, was interrupted or is rolled back.

use kubewright_model::journal::{Action, Change, Condition, Entry, FileChange, Hold, Stage, Step};
use kubewright_model::places::{CONTENTS, LAST, PENDING};

use crate::{Event, Machine};

const PRIVATE: u32 = 0o600;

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
pub struct Executor<'a, M> {
    machine: &'a M,
    /// Where the change in progress is kept. With none, a kill leaves it as far as it got.
    journal: Option<&'static str>,
}

impl<'a, M: Machine> Executor<'a, M> {
    /// With the node's own journal.
    pub fn new(machine: &'a M) -> Self {
        Self::with_journal(machine, Some(PENDING))
    }

    pub fn with_journal(machine: &'a M, journal: Option<&'static str>) -> Self {
        Self { machine, journal }
    }

    /// The change that an earlier command left unfinished.
    pub fn pending(&self) -> Result<Option<Entry>, M::Error> {
        self.journal.map_or(Ok(None), |path| self.load(path))
    }

    /// Puts `change` in the place of the pending one, whose steps it has.
    pub fn amend(&self, change: Change) -> Result<(), M::Error> {
        let entry = self.pending()?.filter(|entry| entry.change != change).map(|entry| Entry { change, ..entry });
        entry.map_or(Ok(()), |entry| self.keep_contents(&entry).and_then(|()| self.save(&entry)))
    }

    /// The last change that went through and has not been rolled back.
    pub fn last(&self) -> Result<Option<Change>, M::Error> {
        Ok(self.load(LAST)?.map(|entry| entry.change))
    }

    /// Runs a change, and undoes it if a step fails. Nothing may be pending.
    pub fn run(&self, change: Change) -> Result<(), Failed<M::Error>> {
        let mut entry = Entry { begun: 0, change };
        self.forwards(&mut entry).map_err(|cause| {
            self.machine.tell(Event::Failed(&cause.to_string()));
            Failed { cause, undo: self.undo(&entry) }
        })
    }

    /// Adds a step to `entry` and the journal, for a caller that learns its steps on the way and does them itself.
    pub fn note(&self, entry: &mut Entry, action: Action) -> Result<(), M::Error> {
        entry.change.steps.push(Step::new(action, &[]));
        entry.begun = entry.change.steps.len();
        self.keep_contents(entry).and_then(|()| self.save(entry))
    }

    /// Finishes or undoes the pending change, if there is one.
    pub fn recover(&self) -> Result<Option<Recovered>, M::Error> {
        let Some(mut entry) = self.pending()? else { return Ok(None) };
        let mut asked = Vec::new();
        let is_committed = entry.change.steps.iter().take(entry.begun).any(|step| {
            step.holds().any(|hold| hold.condition.commits_change() && self.applies(hold, step, &mut asked))
        });
        if is_committed && self.forwards(&mut entry).is_ok() {
            return Ok(Some(Recovered::Finished));
        }
        self.undo(&entry).map(|undone| Some(Recovered::Undone(undone)))
    }

    /// Undoes the last change, if there is one, as `change` has its steps. Nothing may be pending.
    pub fn roll_back(&self, change: Change) -> Result<Option<Undone>, M::Error> {
        let Some(entry) = self.load(LAST)? else { return Ok(None) };
        self.machine.rename(LAST, PENDING)?;
        self.undo(&Entry { change, ..entry }).map(Some)
    }

    /// Takes back the steps that were begun, whatever interrupts come.
    pub fn undo(&self, entry: &Entry) -> Result<Undone, M::Error> {
        self.machine.undoing(|| self.backwards(&entry.change.begun(entry.begun)))
    }

    /// Ends the pending change, and keeps no way back.
    pub fn forget(&self) -> Result<(), M::Error> {
        self.journal.map_or(Ok(()), |path| self.machine.write(path, None, PRIVATE)).inspect(|()| self.sweep())
    }

    fn load(&self, path: &str) -> Result<Option<Entry>, M::Error> {
        Entry::load(path, |path| self.machine.read(path))
    }

    fn keep_contents(&self, entry: &Entry) -> Result<(), M::Error> {
        for (path, content) in entry.contents() {
            if self.machine.read(&path)?.as_ref() != Some(content) {
                self.machine.write(&path, Some(content), PRIVATE)?;
            }
        }
        Ok(())
    }

    fn save(&self, entry: &Entry) -> Result<(), M::Error> {
        self.journal.map_or(Ok(()), |path| self.machine.write(path, Some(&entry.text()), PRIVATE))
    }

    /// Removes the contents that no change names any more. What fails here, the next change's sweep does.
    fn sweep(&self) {
        let (Ok(pending), Ok(last), Ok(kept)) = (self.load(PENDING), self.load(LAST), self.machine.list(CONTENTS))
        else {
            return;
        };
        let named: Vec<_> = pending.iter().chain(&last).flat_map(Entry::contents).map(|(path, _)| path).collect();
        kept.iter().filter(|path| !named.contains(path)).for_each(|path| drop(self.machine.write(path, None, PRIVATE)));
    }

    /// Goes on from the last step begun, which may not have ended.
    fn forwards(&self, entry: &mut Entry) -> Result<(), M::Error> {
        self.keep_contents(entry)?;
        let (mut next, of) = (entry.clone(), entry.change.steps.len());
        for (number, action) in (1..).zip(entry.change.actions()).skip(entry.begun.saturating_sub(1)) {
            next.begun = number;
            self.save(&next)?;
            entry.begun = number;
            self.machine.tell(Event::Step { number, of, action });
            self.perform(action)?;
        }
        match self.journal.filter(|_| !entry.change.only_records && of > 0) {
            Some(pending) => self.machine.rename(pending, LAST).inspect(|()| self.sweep()),
            None => self.forget(),
        }
    }

    /// Writes nothing to the journal until its end, so it needs no space there, and can start again from the top.
    fn backwards(&self, begun: &Change) -> Result<Undone, M::Error> {
        let (mut undone, mut first_error, mut asked) = (Undone::default(), None, Vec::new());
        for step in begun.undo_order() {
            if is_in(Stage::Objects, step) && !self.machine.reaches_cluster() {
                undone.awaits_api_server = true;
                break;
            }
            let in_force: Vec<_> = step.holds().filter(|hold| self.applies(hold, step, &mut asked)).collect();
            for pod in step.action.pods() {
                let holds = in_force.iter().filter(|hold| hold.path == pod.manifest.path);
                undone
                    .kept
                    .extend(holds.map(|it| format!("{} keeps its new manifest: {}", pod.name, it.condition.reason())));
            }
            let Some(action) = step.undo_action(&in_force).filter(|action| !self.machine.is_done(action)) else {
                continue;
            };
            self.machine.tell(Event::Undoing(&action));
            match self.perform(&action) {
                Err(error) if step.undo.as_ref().is_some_and(|undo| undo.stage.must_succeed()) => return Err(error),
                outcome => first_error = first_error.or(outcome.err()),
            }
        }
        first_error.map_or(Ok(()), Err)?;
        if undone.awaits_api_server {
            // Only the objects stay pending, so that repairs of the node made in the meantime are not undone.
            let steps: Vec<_> = begun.steps.iter().filter(|step| is_in(Stage::Objects, step)).cloned().collect();
            self.save(&Entry { begun: steps.len(), change: Change { steps, ..begun.begun(0) } })?;
        } else {
            self.forget()?;
        }
        Ok(undone)
    }

    /// Each condition is asked once, so that all the files which it holds stay or go together.
    fn applies(&self, hold: &Hold, step: &Step, asked: &mut Vec<(Condition, bool)>) -> bool {
        let known = asked.iter().find(|(condition, _)| *condition == hold.condition).map(|(_, is_met)| *is_met);
        let is_met = known.unwrap_or_else(|| self.machine.is_met(&hold.condition, &step.action));
        asked.push((hold.condition.clone(), is_met));
        is_met
    }

    fn perform(&self, action: &Action) -> Result<(), M::Error> {
        action.plain_files().iter().try_for_each(|file| self.put_file(file))?;
        self.machine.perform(action)
    }

    fn put_file(&self, file: &FileChange) -> Result<(), M::Error> {
        let current = self.machine.read(&file.path)?;
        if current == file.after {
            return Ok(());
        }
        if let Some(current) = current.filter(|_| file.users) {
            // An earlier one may be the only copy of another version.
            let (mut aside, mut count) = (format!("{}.rejected", file.path), 1);
            while self.machine.read(&aside)?.is_some_and(|earlier| earlier != current) {
                count += 1;
                aside = format!("{}.rejected.{count}", file.path);
            }
            self.machine.write(&aside, Some(&current), PRIVATE)?;
            self.machine.tell(Event::SetAside { path: &file.path, to: &aside });
        }
        self.machine.write(&file.path, file.after.as_ref(), file.mode)
    }
}

fn is_in(stage: Stage, step: &Step) -> bool {
    step.undo.as_ref().is_some_and(|undo| undo.stage == stage)
}
