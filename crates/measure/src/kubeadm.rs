//! What kubeadm reads and does: API versions, gates, phases, patch targets and default images.

use kubewright_catalog::table::Topic;
use kubewright_catalog::{Version, Workflow};

use crate::flags::description;
use crate::program::{Program, is_name_char, names_after};
use crate::{Error, Facts, gates};

/// Phases that some release runs without listing them in its help.
const HIDDEN_PHASES: [(Workflow, &[&str]); 2] = [
    (Workflow::Init, &["wait-control-plane", "kubelet-finalize/experimental-cert-rotation", "show-join-command"]),
    (
        Workflow::Join,
        &[
            "check-etcd",
            "control-plane-join/update-status",
            "control-plane-join/etcd",
            "etcd-join",
            "kubelet-wait-bootstrap",
            "wait-control-plane",
        ],
    ),
];

pub fn version(kubeadm: &Program) -> Result<Version, Error> {
    let output = kubeadm.run(&["version", "--output=short"])?;
    output.parse().map_err(|_| kubeadm.unexpected("its version", &output))
}

pub fn measure(kubeadm: &Program, version: &Version, facts: &mut Facts) -> Result<(), Error> {
    // Without it kubeadm asks the network for the newest release.
    let pinned = format!("--kubernetes-version={}", Version::new(version.major, version.minor, version.patch));
    for workflow in Workflow::ALL {
        let help = kubeadm.run(&workflow.command().split(' ').chain(["--help"]).collect::<Vec<_>>())?;
        for phase in listed_phases(&help) {
            facts.insert(Topic::Names, workflow.scope(), &phase, "");
        }
        if workflow == Workflow::Init {
            for (name, gate) in gates::listed(&help) {
                facts.insert(Topic::Gates, "kubeadm", &name, gate.value());
            }
            for target in patch_targets(&help) {
                facts.insert(Topic::Names, "patch-target", &target, "");
            }
        }
    }
    hidden_phases(kubeadm, &pinned, facts)?;
    images(kubeadm, &pinned, facts)?;
    drop_refused_api_versions(kubeadm, version, facts)
}

fn listed_phases(help: &str) -> Vec<String> {
    let mut parent = "";
    let lines = help.split("```").nth(1).unwrap_or_default().lines();
    let names = lines.filter_map(|line| line.split_whitespace().next());
    names
        .map(|name| {
            if name.starts_with('/') {
                return format!("{parent}{name}");
            }
            parent = name;
            name.to_owned()
        })
        .collect()
}

fn patch_targets(help: &str) -> Vec<String> {
    let text = description(help, "patches") + &description(help, "experimental-patches");
    let list = text.split_once("\"target\" can be one of ").and_then(|(_, rest)| rest.split(['.']).next());
    let list = list.and_then(|list| list.split("\"patchtype\"").next()).unwrap_or_default();
    list.split('"').skip(1).step_by(2).filter(|name| name.chars().all(is_name_char)).map(Into::into).collect()
}

/// kubeadm names the first phase to skip that it lacks. The list ends in one, so no phase ever runs.
fn hidden_phases(kubeadm: &Program, pinned: &str, facts: &mut Facts) -> Result<(), Error> {
    const LAST: &str = "no-such-phase";
    for (workflow, candidates) in HIDDEN_PHASES {
        let required: &[&str] = match workflow {
            Workflow::Init => &[pinned, "--apiserver-advertise-address=192.0.2.1", "--cert-dir=/nonexistent"],
            _ => &["127.0.0.1:1", "--token=abcdef.0123456789abcdef", "--discovery-token-unsafe-skip-ca-verification"],
        };
        let mut phases = [candidates, &[LAST]].concat();
        while phases.contains(&LAST) {
            let skip = format!("--skip-phases={}", phases.join(","));
            let common = [workflow.command(), "--node-name=node", "--cri-socket=unix:///nonexistent", &skip];
            let output = kubeadm.run(&[&common, required].concat())?;
            let refused = names_after(&output, "invalid phase name: ").find(|name| phases.contains(name));
            let refused = refused.ok_or_else(|| kubeadm.unexpected("which phase it lacks", &output))?;
            phases.retain(|&phase| phase != refused);
        }
        phases.iter().for_each(|phase| facts.insert(Topic::Names, workflow.scope(), phase, ""));
    }
    Ok(())
}

fn images(kubeadm: &Program, pinned: &str, facts: &mut Facts) -> Result<(), Error> {
    let output = kubeadm.run(&["config", "images", "list", pinned])?;
    for image in ["coredns", "etcd", "pause"] {
        let tag = output.lines().find_map(|line| line.rsplit('/').next()?.strip_prefix(image)?.strip_prefix(':'));
        facts.insert(Topic::Names, "image", image, tag.ok_or_else(|| kubeadm.unexpected("its images", &output))?);
    }
    Ok(())
}

/// The binary also holds the types of versions that it can only migrate, or that are not ready.
fn drop_refused_api_versions(kubeadm: &Program, version: &Version, facts: &mut Facts) -> Result<(), Error> {
    let held =
        facts.0.keys().filter(|(_, scope, kind)| scope.starts_with("kubeadm.") && kind == "ClusterConfiguration");
    for api_version in held.map(|key| key.1.clone()).collect::<Vec<_>>() {
        let config = format!("apiVersion: {api_version}\nkind: ClusterConfiguration\nkubernetesVersion: {version}\n");
        kubeadm.provide("config.yaml", &config)?;
        let output = kubeadm.run(&["config", "images", "list", "--config=config.yaml"])?;
        if !output.contains("/kube-apiserver:") {
            facts.0.retain(|(_, scope, name), _| *scope != api_version && *name != api_version);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_phases_get_their_parents_name() {
        let help = "Phases:\n```\npreflight  Check\ncerts  Make\n  /ca  The CA\naddon  Install\n```\nUsage";
        assert_eq!(listed_phases(help), ["preflight", "certs", "certs/ca", "addon"]);
    }
}
