//! `drift`: where what runs departs from the stored config and the nodes' records.

mod report;

use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_host::disk;
use kubewright_pki::{Certificate, Shortfall, digest};
use kubewright_render::{Renderer, paths};
use serde_json::{Value, json};

pub use report::{Drift, Override, Report};

use crate::node::static_pod::{is_mirror_current, is_newer};
use crate::observed::{self, Observed, Pods, as_installed, flag_settings, kubelet_settings, manifest_settings};
use crate::settings::{self, Difference, Setting, differences};
use crate::state::{NodeRecord, inputs};
use crate::{Result, apply, storage, stored};

/// Compares this node's files, and what runs on every control plane, with what they should be.
pub fn find(seen: &Observed) -> Result<Report> {
    let mut report = Report::default();
    let expected = seen.expected()?;
    if seen.node.is_control_plane() {
        report.control_plane_files(seen, &as_installed(&expected, &expected, &seen.manifests, false))?;
        report.storage = storage::survey(&seen.api, &seen.stored, None)?;
    }
    report.kubelet(seen, &expected)?;
    for (name, mirrors) in &seen.mirrors {
        report.running(seen, name, mirrors)?;
    }
    for name in seen.state.records.keys() {
        if seen.nodes.iter().any(|node| node["metadata"]["name"] == name.as_str()) {
            report.list_overrides(name, &seen.record(name), &seen.shared());
        }
    }
    report.notes.extend(apply::unfinished()?);
    if report.drift.iter().any(|drift| !seen.state.records.contains_key(&drift.node)) {
        report.notes.push(
            "stock kubeadm records no patches; if a node was made with some, `apply --patches DIR` there records them"
                .to_owned(),
        );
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
            match seen.manifests.get(&component) {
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
            (Certificate::bundle_from_pem(disk::read(&path).unwrap_or_default()).unwrap_or_default(), path)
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
        let (recorded, mut inputs) = (seen.record(node).files, inputs::of_node(expected)?);
        inputs.retain(|input| seen.has_changed(input));
        for input in inputs {
            let before = recorded
                .get(&input.path)
                .cloned()
                .unwrap_or_else(|| format!("what {} read at its start", input.component));
            let now = input.content.map_or("missing".to_owned(), |content| digest(&content.0));
            self.add(
                node,
                &input.path,
                [differs(&format!("content, for {} --{}", input.component, input.flag), &before, &now)],
            );
        }
        Ok(())
    }

    fn kubelet(&mut self, seen: &Observed, expected: &Renderer<'_>) -> Result<()> {
        let node = &seen.node.name;
        if seen.stored.kubelet.is_some() {
            let wanted = kubelet_settings(&expected.node_kubelet_config()?);
            self.add(node, paths::KUBELET_CONFIG, differences(&wanted, &kubelet_settings(&seen.kubelet_config)));
        }
        let recorded = flag_settings(&seen.record(node).kubelet_extra_args);
        let live = flag_settings(&seen.kubelet_flags.iter().map(NodeRecord::publishable).collect::<Vec<_>>());
        // Only what was recorded is known to belong there.
        self.add(
            node,
            paths::KUBELET_FLAGS,
            differences(&recorded, &live).into_iter().filter(|change| change.from.is_some()),
        );
        Ok(())
    }

    fn running(&mut self, seen: &Observed, node: &str, mirrors: &Pods) -> Result<()> {
        let is_here = node == seen.node.name;
        let mut shared = seen.shared();
        if !is_here {
            let Some(endpoint) = mirrors.get(&Component::ApiServer).and_then(stored::endpoint_of) else {
                self.add(node, "the running kube-apiserver", [differs("Pod", "present", "missing")]);
                return Ok(());
            };
            (shared.node.registration.name, shared.node.endpoint) = (node.to_owned(), endpoint);
            shared.node.startup_timeout =
                observed::startup_timeout(mirrors.values()).unwrap_or(shared.node.startup_timeout);
        }
        let recorded = seen.record(node).overlay(&shared)?;
        let expected = as_installed(&recorded, &recorded, if is_here { &seen.manifests } else { mirrors }, false);
        for component in expected.pod_components() {
            let (place, file) = (format!("the running {component}"), paths::manifest(component.name()));
            let container = seen.container(component).filter(|_| is_here);
            // Here the runtime can show that the manifest is what runs, or that its mirror Pod is only late.
            let is_as_written = |mirror: Option<&Value>| {
                let is_late = |own| mirror.is_none_or(|mirror| !is_mirror_current(mirror, own));
                container.as_ref().is_some_and(|own| !is_newer(&file, own) || is_late(own))
            };
            match mirrors.get(&component) {
                mirror if is_as_written(mirror) => {}
                None => self.add(node, &place, [differs("Pod", "present", "missing")]),
                Some(mirror) => {
                    let mut changes = observed::mirror_differences(&expected.pod(component)?, mirror);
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
        for patch in &record.patches {
            add("patch".to_owned(), None, Some(patch.path.escape_debug().to_string()));
        }
    }
}

fn differs(what: &str, expected: &str, actual: &str) -> Difference {
    Difference { setting: Setting::named(what), from: Some(expected.into()), to: Some(actual.into()) }
}
