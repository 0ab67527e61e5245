//! The questions that an API server must answer. Those that the copy fails can be put to the live one too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use kubewright_host::disk;
use kubewright_host::kube::{self, Api, Kind, Resource};
use kubewright_model::json::text;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::parallel::at_most;
use kubewright_model::sandbox::{Check, Exam, Findings, Program};
use kubewright_model::{Context, Result};
use kubewright_render::paths;
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 4;
/// The API server keeps these for itself.
const UNSERVED: [&str; 4] = ["apiserveripinfo", "serviceipallocations", "servicenodeportallocations", "health"];
const WEBHOOKS: [&str; 2] = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];

pub struct Examiner<'a> {
    pub(super) api: Api,
    server: &'a str,
    /// With none, the node's own are used.
    kubeconfigs: Option<&'a BTreeMap<String, String>>,
    programs: &'a [Program],
}

impl<'a> Examiner<'a> {
    pub(super) fn in_sandbox(exam: &'a Exam, programs: &'a [Program]) -> Result<Self> {
        Self::new(&exam.server, Some(&exam.kubeconfigs), programs)
    }

    pub fn of_live(server: &'a str) -> Result<Self> {
        Self::new(server, None, &[])
    }

    fn new(
        server: &'a str,
        kubeconfigs: Option<&'a BTreeMap<String, String>>,
        programs: &'a [Program],
    ) -> Result<Self> {
        let api =
            client(server, kubeconfigs, paths::CONTROLLER_MANAGER_KUBECONFIG).context("cannot ask the API server")?;
        Ok(Self { api: api.with_patience(PATIENCE), server, kubeconfigs, programs })
    }

    /// Those that change nothing and call no webhook, and that this server fails too, are no fault of a change.
    pub fn fails_too(&self, check: &Check) -> bool {
        !matches!(check, Check::Write | Check::Manifest(_)) && self.ask(check).is_err()
    }

    pub(super) fn examine(&self, checks: &[Check], stored: &BTreeSet<String>) -> Findings {
        let mut findings = Findings::default();
        findings.failed.extend(checks.iter().filter_map(|check| Some((check.clone(), self.ask(check).err()?))));
        let resources = match self.api.resources() {
            Ok(resources) => resources,
            Err(error) => {
                findings.failed.push((Check::List("/apis".to_owned()), error.to_string()));
                return findings;
            }
        };
        let unserved = stored
            .iter()
            .filter(|name| !UNSERVED.contains(&name.as_str()) && resources.iter().all(|it| it.name != **name));
        findings.failed.extend(
            unserved.map(|name| (Check::Serves(name.clone()), "its API is switched off or removed".to_owned())),
        );

        // The first list of a custom kind waits for its cache, so several are read at a time.
        let listed = Vec::from_iter(resources.iter().filter(|it| stored.contains(&it.name)));
        for (Resource { name, path, .. }, count) in
            listed.iter().zip(at_most(AT_ONCE, &listed, |it| self.api.count(&it.path)))
        {
            match count {
                Ok(count) => drop(findings.objects.insert(name.clone(), count)),
                Err(_) if self.has_conversion_webhook(name) => {
                    findings.unproved.push(format!("the conversion of {name}"))
                }
                Err(error) => findings.failed.push((Check::List(path.clone()), error.to_string())),
            }
        }
        let has_webhooks = stored.iter().any(|name| WEBHOOKS.iter().any(|kind| name.starts_with(kind)));
        findings.unproved.extend(has_webhooks.then(|| "admission webhooks".to_owned()));
        findings
            .unproved
            .extend(self.api.aggregated().into_iter().flatten().map(|name| format!("the aggregated API {name}")));
        findings
    }

    fn has_conversion_webhook(&self, resource: &str) -> bool {
        let definitions = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let found = self.api.list(definitions, "", "", &format!("metadata.name={resource}")).unwrap_or_default();
        found.iter().any(|it| text(it, "/spec/conversion/strategy") == "Webhook")
    }

    fn ask(&self, check: &Check) -> Result<(), String> {
        let answer = match check {
            Check::List(path) => self.api.count(path).map(drop),
            Check::Serves(name) => {
                return self
                    .api
                    .resources()
                    .iter()
                    .flatten()
                    .any(|it| it.name == *name)
                    .then_some(())
                    .ok_or_else(String::new);
            }
            Check::Client { kubeconfig, path } => {
                client(self.server, self.kubeconfigs, kubeconfig).and_then(|it| it.get_text(path)).map(drop)
            }
            Check::Token(path) => return self.api.accepts_token(&disk::read_text(path).unwrap_or_default()),
            Check::Write => {
                let metadata = json!({"generateName": "rehearsal-", "namespace": NAMESPACE});
                let written =
                    self.api.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
                // The cluster's own policies may forbid any object that could be thought of.
                let is_policy = |error: &kube::Error| {
                    ["AdmissionPolicy", "exceeded quota"].iter().any(|it| error.to_string().contains(it))
                };
                written.map(drop).or_else(|error| if is_policy(&error) { Ok(()) } else { Err(error) })
            }
            Check::Manifest(name) => self.validate(name),
        };
        answer.map_err(|error| error.to_string())
    }

    /// The kubelet judges a manifest by the API server's own rules for a Pod.
    fn validate(&self, name: &str) -> kube::Result<()> {
        let Some(program) = self.programs.iter().find(|it| it.name == name && it.pod["spec"].is_object()) else {
            return Ok(());
        };
        let mut pod: Value = program.pod.clone();
        pod["metadata"] =
            json!({"name": "rehearsal", "namespace": NAMESPACE, "annotations": {"kubernetes.io/config.mirror": "-"}});
        pod["spec"]["nodeName"] = "rehearsal".into();
        match client(self.server, self.kubeconfigs, paths::ADMIN_KUBECONFIG).and_then(|api| api.dry_run().create(&pod))
        {
            Err(error) if matches!(error.code(), Some(400 | 422)) && !error.to_string().contains("AdmissionPolicy") => {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

fn client(server: &str, kubeconfigs: Option<&BTreeMap<String, String>>, path: &str) -> kube::Result<Api> {
    let own = match kubeconfigs {
        Some(texts) => Api::from_text(texts.get(path).map_or("", String::as_str)),
        None => Api::from_file(Path::new(path)),
    };
    own?.at(server)
}
