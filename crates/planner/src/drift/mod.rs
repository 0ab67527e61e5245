//! `drift`: where what runs departs from the stored config and the nodes' records.

mod alone;
mod files;
mod report;

use std::collections::BTreeSet;

use kubewright_catalog::Component;
use kubewright_check::kubelet_field;
use kubewright_config::Kind;
use kubewright_model::kubelet::{KUBEADM_FLAGS, is_in_effect};
use kubewright_model::node::{endpoint_of, object};
use kubewright_model::observed::{self, Observed, Pods, as_installed};
use kubewright_model::probes::Probes;
use kubewright_model::run::{Run, process_differences};
use kubewright_model::settings::{
    self, Difference, Setting, Settings, differences, flag_settings, kubelet_settings, manifest_settings,
    mirror_departures,
};
use kubewright_model::state::NodeRecord;
use kubewright_model::{Result, journal};
use kubewright_pki::{Certificate, Shortfall};
use kubewright_render::{Renderer, kubelet_flags_file, parse_kubelet_flags_file, paths};
use serde_json::{Value, json};

pub use alone::on_node_alone;
pub use report::{Drift, Override, Report};

use crate::storage;

/// Compares this node's files, and what runs on every control plane, with what they should be.
pub fn find(seen: &Observed, probes: &dyn Probes) -> Result<Report> {
    let mut report = Report::default();
    let expected = seen.expected()?;
    if seen.node.is_control_plane() {
        let installed = as_installed(&expected, &expected, &seen.local.manifests, false);
        report.control_plane_files(seen, &installed)?;
        report.referenced_files(seen, probes, &installed);
        report.storage = storage::survey(probes.objects(), &seen.stored, None)?;
    }
    report.patches(seen, &expected)?;
    report.kubelet(seen, probes, &expected)?;
    for (name, mirrors) in &seen.mirrors {
        report.running(seen, name, mirrors)?;
    }
    for name in seen.state.records.keys().chain([&seen.node.name]).collect::<BTreeSet<_>>() {
        if seen.nodes.iter().any(|node| node["metadata"]["name"] == name.as_str()) {
            report.list_overrides(name, &seen.record(name), &seen.shared());
        }
    }
    report.notes.extend(journal::unfinished(seen.disk())?);
    report.unseen =
        seen.nodes.iter().map(object::name).filter(|name| *name != seen.node.name).map(str::to_owned).collect();
    let is_unknown =
        |name: &&String| seen.record(name).patched.is_empty() && report.drift.iter().any(|it| it.node == **name);
    let unknown: Vec<_> =
        seen.mirrors.keys().filter(|name| **name != seen.node.name).filter(is_unknown).cloned().collect();
    if !unknown.is_empty() {
        report.notes.push(format!(
            "patches of {} would show as drift here; `drift` on a node knows its own",
            unknown.join(", ")
        ));
    }
    Ok(report)
}

impl Report {
    fn add(&mut self, node: &str, place: &str, changes: impl IntoIterator<Item = Difference>) {
        self.drift.extend(changes.into_iter().map(|change| {
            let [expected, actual] = change.shown();
            Drift {
                node: node.to_owned(),
                place: place.to_owned(),
                setting: change.setting.to_string(),
                expected,
                actual,
            }
        }));
    }

    fn control_plane_files(&mut self, seen: &Observed, expected: &Renderer<'_>) -> Result<()> {
        let node = &seen.node.name;
        for component in expected.pod_components() {
            let path = paths::manifest(component.name());
            match seen.local.manifests.get(&component) {
                None => self.add(node, &path, [differs("file", "present", "missing")]),
                Some(Value::Null) => self.add(node, &path, [differs("file", "a Pod", "not YAML")]),
                Some(live) => self.add(
                    node,
                    &path,
                    differences(&manifest_settings(&expected.pod(component)?), &manifest_settings(live)),
                ),
            }
        }
        let read = |stem: &str| {
            let path = expected.pki_path(&format!("{stem}.crt"));
            (Certificate::bundle_from_pem(seen.disk().bytes(&path).unwrap_or_default()).unwrap_or_default(), path)
        };
        for leaf in expected.certificates() {
            let ((chain, path), (authorities, ca)) = (read(leaf.stem), read(leaf.signer.stem()));
            let Some((certificate, intermediates)) = chain.split_first() else {
                self.add(node, &path, [differs("file", "a certificate", "missing or damaged")]);
                continue;
            };
            // Subjects differ by the release that issued them, and an external CA may choose its own.
            let lacking = certificate.shortfalls(&leaf.spec).into_iter().filter_map(|shortfall| match shortfall {
                Shortfall::Name(name) => {
                    Some(Difference { setting: Setting::named("name"), from: Some(name.into()), to: None })
                }
                _ => None,
            });
            self.add(node, &path, lacking);
            if !certificate.chains_to(&authorities, intermediates) {
                self.add(
                    node,
                    &path,
                    [differs(
                        "issuer",
                        &format!("the CA in {ca}"),
                        &format!("another, named {}", certificate.issuer()),
                    )],
                );
            }
        }
        Ok(())
    }

    fn kubelet(&mut self, seen: &Observed, probes: &dyn Probes, expected: &Renderer<'_>) -> Result<()> {
        let node = &seen.node.name;
        if seen.stored.kubelet.is_some() {
            let wanted = kubelet_settings(&expected.node_kubelet_config()?);
            self.add(node, paths::KUBELET_CONFIG, differences(&wanted, &kubelet_settings(&seen.local.kubelet_config)));
            self.running_kubelet(seen, probes, expected, wanted);
        }
        let recorded = parse_kubelet_flags_file(&kubelet_flags_file(&seen.record(node).kubelet_extra_args));
        let mut changes = differences(&flag_settings(&recorded), &flag_settings(&seen.local.kubelet_flags));
        // Stock kubeadm records no `kubeletExtraArgs`, so until a document gives them any flag may be one.
        let is_kubeadms =
            |change: &Difference| KUBEADM_FLAGS.contains(&change.setting.to_string().trim_start_matches('-'));
        changes.retain(|change| change.from.is_some() || seen.rendered.knows_kubelet_flags && !is_kubeadms(change));
        self.add(node, paths::KUBELET_FLAGS, changes);
        Ok(())
    }

    /// The settings that are in the kubelet's file and not in effect. A flag of its own file is the node's override.
    fn running_kubelet(&mut self, seen: &Observed, probes: &dyn Probes, expected: &Renderer<'_>, wanted: Settings) {
        let running = seen.node.is_control_plane().then(|| probes.kubelet_settings());
        let Some(Some(running)) = running else { return };
        let written = kubelet_settings(&seen.local.kubelet_config);
        let by_flag: Vec<_> = seen
            .local
            .kubelet_flags
            .iter()
            .filter_map(|flag| match flag.name.as_str() {
                "feature-gates" => Some("featureGates"),
                name => Some(kubelet_field(expected.release, name)?.0),
            })
            .collect();
        let departure = |(setting, value): (Setting, Value)| {
            let is_judged =
                written.get(&setting) == Some(&value) && !by_flag.iter().any(|field| setting.is_under(field));
            let actual = running.get(&setting).filter(|_| is_judged && !is_in_effect(&setting, &value, &running))?;
            Some(Difference { to: Some(actual.clone()), from: Some(value), setting })
        };
        self.add(&seen.node.name, "the running kubelet", wanted.into_iter().filter_map(departure));
    }

    fn running(&mut self, seen: &Observed, node: &str, mirrors: &Pods) -> Result<()> {
        let is_here = node == seen.node.name;
        let mut shared = seen.shared();
        if !is_here {
            let Some(endpoint) = mirrors.get(&Component::ApiServer).and_then(endpoint_of) else {
                self.add(node, "the running kube-apiserver", [differs("Pod", "present", "missing")]);
                return Ok(());
            };
            (shared.node.registration.name, shared.node.endpoint) = (node.to_owned(), endpoint);
            shared.node.startup_timeout =
                observed::startup_timeout(mirrors.values()).unwrap_or(shared.node.startup_timeout);
        }
        let record = seen.record(node);
        let has_texts = record.patches.iter().all(|patch| patch.text.is_some());
        let recorded = if has_texts { record.clone() } else { NodeRecord { patches: Vec::new(), ..record.clone() } }
            .overlay(&shared)?;
        let expected = as_installed(&recorded, &recorded, if is_here { &seen.local.manifests } else { mirrors }, false);
        for component in expected.pod_components() {
            let (place, file) = (format!("the running {component}"), paths::manifest(component.name()));
            let run = is_here.then(|| seen.local.run(component)).flatten();
            if is_here && seen.local.file(component).is_object() && seen.local.processes.exited.contains(&component) {
                self.add(node, &place, [differs("process", "running", "exited")]);
            }
            // Here the runtime can show that the manifest is what runs, or that its mirror Pod is only late.
            let is_as_written = |mirror: Option<&Value>| {
                let is_late = |run: &Run| mirror.is_none_or(|mirror| !run.is_mirrored_by(mirror));
                run.as_ref().is_some_and(|run| !run.predates(seen.disk(), &file) || is_late(run))
            };
            let mut wanted = manifest_settings(&expected.pod(component)?);
            for (setting, value) in record.patched.get(component.name()).filter(|_| !has_texts).into_iter().flatten() {
                wanted.remove(setting);
                wanted.extend((!value.is_null()).then(|| (setting.clone(), seen.state.texts.open(value))));
            }
            if let Some(run) = run.filter(|run| !run.predates(seen.disk(), &file)) {
                self.add(node, &place, process_differences(component, seen.local.file(component), &run.words));
            }
            match mirrors.get(&component) {
                mirror if is_as_written(mirror) => {}
                None => self.add(node, &place, [differs("Pod", "present", "missing")]),
                Some(mirror) => {
                    let mut changes = mirror_departures(&wanted, mirror);
                    let is_told = |change: &Difference| {
                        let is_same = |told: &Drift| {
                            told.setting == change.setting.to_string()
                                && [told.expected.clone(), told.actual.clone()] == change.shown()
                        };
                        self.drift.iter().any(|told| told.node == node && told.place == file && is_same(told))
                    };
                    changes.retain(|change| !is_told(change));
                    self.add(node, &place, changes);
                }
            }
        }
        Ok(())
    }

    fn list_overrides(&mut self, node: &str, record: &NodeRecord, shared: &Renderer<'_>) {
        let mut add =
            |setting, cluster, own| self.overrides.push(Override { node: node.to_owned(), setting, cluster, own });
        if let Some(own) = &record.version {
            add(
                format!("{}.kubernetesVersion", Kind::Cluster),
                Some(shared.version.to_string()),
                Some(own.to_string()),
            );
        }
        for (kind, own, document) in [
            (Kind::Cluster, &record.cluster, json!(shared.cluster.value)),
            (Kind::Kubelet, &record.kubelet, shared.kubelet_config()),
        ] {
            let cluster = settings::settings(&document);
            for (setting, value) in own {
                add(
                    format!("{kind}.{setting}"),
                    cluster.get(setting).map(|value| setting.show(value)),
                    (!value.is_null()).then(|| setting.show(value)),
                );
            }
        }
        for (flag, value) in flag_settings(&record.kubelet_extra_args) {
            add(format!("kubelet {flag}"), None, Some(flag.show(&value)));
        }
        for (setting, kept) in [("issuer", &record.tokens.issuers), ("audience", &record.tokens.audiences)] {
            kept.iter().for_each(|name| {
                add(format!("{setting} that is still accepted"), None, Some(name.escape_debug().to_string()))
            });
        }
        for patch in &record.patches {
            add("patch".to_owned(), None, Some(patch.path.escape_debug().to_string()));
        }
    }
}

fn differs(what: &str, expected: &str, actual: &str) -> Difference {
    Difference { setting: Setting::named(what), from: Some(expected.into()), to: Some(actual.into()) }
}
