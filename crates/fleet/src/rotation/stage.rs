//! One stage on every host, and the gate behind it.

use kubewright_model::rotation::{Stage, Subject};
use kubewright_model::{Error, Result};
use kubewright_planner::cluster::{Admin, Manner, Request, Rotating};
use kubewright_planner::host::SentFile;
use kubewright_planner::procedure::Fault;
use kubewright_planner::words::listed;

use super::{PHASE, Run, ask};

/// What the user agrees to.
pub(super) fn describe(subject: &Subject, is_down: bool, control_planes: usize) -> String {
    let steps: &[&str] = match subject {
        Subject::Certificates if is_down => {
            &["The cluster is down. Every host gets new certificates, and its control plane and kubelet start anew"]
        }
        Subject::Certificates => &["Every host gets new certificates and kubeconfigs, and restarts what reads them"],
        Subject::Authorities(_) if subject.concerns_workers() => &[
            "Every host accepts the new CA too, and every Pod that has the cluster's CA is restarted, within its budget",
            "Every certificate and kubeconfig is issued by the new CA",
            "Unless something in the cluster depends on it, the old CA is dropped. Kubeconfigs that people hold stop working",
        ],
        Subject::Authorities(_) => &[
            "The control planes accept the new CA too",
            "Their certificates are issued by it",
            "The old CA is dropped",
        ],
        Subject::Tokens(_) => &[
            "Every API server accepts the new key too",
            "They sign with it, and every Pod that has a token is restarted, within its budget",
            "Unless a Secret holds one of its tokens, the old key is dropped. Tokens that people hold stop working",
        ],
        Subject::Encryption(_) => &[
            "Every API server can read the new key",
            "They write with it, and every covered object is rewritten",
            "Once etcd has none with the old key, that is dropped",
        ],
        Subject::Endpoint { .. } => &[],
    };
    let of = if let Subject::Authorities(all) = subject { format!(" ({})", listed(all.keys())) } else { String::new() };
    let outage = if is_down {
        "Nothing is undone if that fails, since the old files do not work"
    } else if control_planes > 1 {
        "The control planes restart one at a time"
    } else {
        "Each restart of the one API server is a short outage"
    };
    let steps: String = steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}\n")).collect();
    format!("To replace the {}{of}:\n{steps}{outage}.\n", subject.noun())
}

impl Run<'_> {
    pub(super) fn make_stage(&self) -> Result<()> {
        let (operator, rotation) = (self.operator, &self.rotation);
        operator.reporter.step(PHASE, &format!("Every host is to {}", rotation.stage_in_words()));
        self.turn_control_planes()?;
        if rotation.subject.concerns_workers() {
            for batch in self.workers.chunks(self.options.batch_size.get()) {
                operator
                    .all(batch, "not every worker has reached the stage", |place| self.turn_and_read_back(place))?;
            }
        }
        self.lead::<()>(Rotating::Publish(rotation.without_keys()))?;
        match (&rotation.subject, rotation.stage) {
            (Subject::Authorities(_), Stage::Accept) if rotation.subject.concerns_workers() => self.restart_pods(),
            (Subject::Endpoint { urls, .. }, Stage::Accept) => {
                let reach = Rotating::Reach { url: urls.new.clone(), is_named: true };
                operator
                    .all(&self.everyone(), "no host was pointed at the new endpoint", |place| {
                        ask::<()>(operator, place, reach.clone())
                    })
                    .map(drop)
            }
            (Subject::Encryption(configs), Stage::Use) => self.lead(Rotating::Rewrite(configs.new.clone())),
            (Subject::Tokens(_) | Subject::Endpoint { .. }, Stage::Use) => {
                self.restart_pods().and_then(|()| self.require_no_dependents())
            }
            (Subject::Authorities(_), Stage::Use) => self.require_no_dependents(),
            _ => Ok(()),
        }
    }

    /// All rehearse before any changes. In a cluster that is down, none is healthy until most have changed.
    pub(super) fn turn_control_planes(&self) -> Result<()> {
        let (operator, places) = (self.operator, &self.control_planes);
        if self.is_down {
            operator.all(places, "not every control plane could renew", |place| self.turn(place, Manner::Revive))?;
            return operator
                .all(places, "the cluster has not come back", |place| ask::<()>(operator, place, Rotating::Confirm))
                .map(drop);
        }
        if !self.options.skips_rehearsal {
            operator
                .all(places, "the stage was made on no further host", |place| self.turn(place, Manner::Rehearse))?;
        }
        places.chunks(1).try_for_each(|one| {
            let turn = |place| {
                ask::<()>(operator, place, Rotating::RequireSpare).and_then(|()| self.turn_and_read_back(place))
            };
            operator.all(one, "the rotation has stopped", turn).map(drop)
        })
    }

    fn turn(&self, place: usize, manner: Manner) -> Result<(), Fault> {
        let (operator, public) = (self.operator, self.rotation.without_keys());
        let is_control_plane = operator.hosts()[place].is_control_plane();
        let mut signed = ask::<Vec<SentFile>>(operator, place, Rotating::Show(public.clone()))?;
        if !signed.is_empty() {
            let signer = if is_control_plane { place } else { self.control_planes.first().copied().unwrap_or(place) };
            let request = Rotating::Sign {
                rotation: self.rotation.clone(),
                node: operator.name(place).to_owned(),
                shown: signed,
            };
            signed = ask(operator, signer, request)?;
        }
        ask(
            operator,
            place,
            Rotating::Turn { rotation: if is_control_plane { self.rotation.clone() } else { public }, signed, manner },
        )
    }

    /// The API server must still reach the kubelet, if it did before.
    fn turn_and_read_back(&self, place: usize) -> Result<(), Fault> {
        let (operator, lead) = (self.operator, self.control_planes.first().copied().unwrap_or(place));
        let read = |settings| {
            operator
                .ask::<()>(lead, Request::Admin(Admin::ReadKubelet { node: operator.name(place).to_owned(), settings }))
        };
        let was_reached = self.rotation.subject.concerns_workers() && read(None).is_ok();
        self.turn(place, Manner::Change)?;
        ask::<()>(operator, place, Rotating::Confirm)?;
        if was_reached { read(Some(Vec::new())) } else { Ok(()) }
    }

    fn require_no_dependents(&self) -> Result<()> {
        let dependents: Vec<String> = self.lead(Rotating::Dependents(self.rotation.without_keys().subject))?;
        let help = match self.rotation.subject {
            Subject::Tokens(_) => {
                "delete each Secret, or empty its `token` to have it signed anew, and renew its copies"
            }
            Subject::Endpoint { .. } => "point each at the new one, or keep the old name in `apiServer.certSANs`",
            _ => "give each the new CA, or a certificate from it",
        };
        self.stop_for(
            &dependents,
            &format!("these still depend on the old {}, so it is not dropped", self.rotation.subject.noun()),
            help,
        )
    }

    /// With `--force` they only get a warning.
    pub(super) fn stop_for(&self, dependents: &[String], heading: &str, help: &str) -> Result<()> {
        let lines: String = dependents.iter().map(|line| format!("\n  {line}")).collect();
        let other_ways = match self.rotation.subject {
            Subject::Endpoint { .. } => "the former file goes back",
            _ => "--force goes on regardless, and --abandon goes back",
        };
        match self.options.forces {
            _ if dependents.is_empty() => Ok(()),
            true => {
                self.operator.reporter.warn(&format!("going on, although these may break:{lines}"));
                Ok(())
            }
            false => {
                Err(Error::with_help(format!("{heading}:{lines}"), format!("{help}, and run this again; {other_ways}")))
            }
        }
    }
}
