//! Admission plugins, controllers, API versions and cipher suites.

use kubewright_catalog::table::Topic;
use kubewright_catalog::{Component, NameList};

use crate::flags::description;
use crate::go::Binary;
use crate::program::{Program, is_name_char, names_after};
use crate::{Error, Facts};

/// The names that controllers had before 1.28. Help no longer lists them, but they may still be accepted.
const FORMER_CONTROLLERS: &str = "attachdetach,bootstrapsigner,cloud-node-lifecycle,clusterrole-aggregation,cronjob,\
    csrapproving,csrcleaner,csrsigning,daemonset,deployment,disruption,endpoint,endpointslice,endpointslicemirroring,\
    ephemeral-volume,garbagecollector,horizontalpodautoscaling,job,legacy-service-account-token-cleaner,namespace,\
    nodeipam,nodelifecycle,persistentvolume-binder,persistentvolume-expander,podgc,pv-protection,pvc-protection,\
    replicaset,replicationcontroller,resource-claim-controller,resourcequota,root-ca-cert-publisher,route,service,\
    serviceaccount,serviceaccount-token,statefulset,storage-version-gc,tokencleaner,ttl,ttl-after-finished";

/// The Go packages that hold `GROUP/VERSION` packages of served APIs.
const API_PACKAGES: [&str; 3] =
    ["k8s.io/kubernetes/pkg/apis/", "k8s.io/apiextensions-apiserver/pkg/apis/", "k8s.io/kube-aggregator/pkg/apis/"];

pub fn measure(program: &Program, binary: &Binary, help: &str, facts: &mut Facts) -> Result<(), Error> {
    match program.component {
        Component::ApiServer => {
            admission_plugins(program, help, facts)?;
            api_versions(binary, facts);
            for suite in words(&description(help, "tls-cipher-suites")).filter(|word| word.starts_with("TLS_")) {
                facts.insert(Topic::Names, NameList::CipherSuites.scope(), suite, "");
            }
            Ok(())
        }
        Component::ControllerManager => controllers(program, help, facts),
        _ => Ok(()),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name_char(c)).filter(|word| !word.is_empty())
}

/// The text after `start`, up to the first of `ends`.
fn between<'a>(text: &'a str, start: &str, ends: &[char]) -> Option<&'a str> {
    text.split_once(start)?.1.split(ends).next()
}

fn admission_plugins(program: &Program, help: &str, facts: &mut Facts) -> Result<(), Error> {
    let text = description(help, "enable-admission-plugins");
    let lists = between(&text, "admission plugins: ", &['.']).zip(between(&text, "(", &[')']));
    let (all, enabled) = lists.ok_or_else(|| program.unexpected("its admission plugins", &text))?;
    for plugin in words(all) {
        let marks = if words(enabled).any(|name| name == plugin) { "" } else { "off" };
        facts.insert(Topic::Names, NameList::AdmissionPlugins.scope(), plugin, marks);
    }
    Ok(())
}

fn controllers(program: &Program, help: &str, facts: &mut Facts) -> Result<(), Error> {
    let text = description(help, "controllers");
    let lists = between(&text, "All controllers: ", &['\n']).zip(between(&text, "default controllers: ", &['(']));
    let (all, disabled) = lists.ok_or_else(|| program.unexpected("its controllers", &text))?;
    let flag = format!("--controllers={FORMER_CONTROLLERS},no-such-one");
    let output = program.run(&[&[flag.as_str()], program.doomed()].concat())?.replace("\\\"", "\"");
    let refused = |name: &str| output.contains(&format!("\"{name}\" is not in the list of known controllers"));
    if !refused("no-such-one") {
        return Err(program.unexpected("which controllers it lacks", &output));
    }
    for alias in words(FORMER_CONTROLLERS).filter(|name| !refused(name)) {
        facts.insert(Topic::Names, NameList::Controllers.scope(), alias, "alias");
    }
    for controller in words(all) {
        let marks = if words(disabled).any(|name| name == controller) { "off" } else { "" };
        facts.insert(Topic::Names, NameList::Controllers.scope(), controller, marks);
    }
    Ok(())
}

/// A version is registered when the binary holds its conversions to and from the internal types.
fn api_versions(binary: &Binary, facts: &mut Facts) {
    let functions = String::from_utf8_lossy(binary.function_table());
    for prefix in API_PACKAGES {
        for (package, version) in names_after(&functions, prefix).filter_map(|path| path.split_once('/')) {
            let versioned =
                version.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            if !versioned || version.contains('/') {
                continue;
            }
            let name = match package {
                // A file format, with a scheme of its own.
                "abac" => continue,
                "core" => version.into(),
                "apps" | "autoscaling" | "batch" | "extensions" | "policy" => format!("{package}/{version}"),
                "apiserverinternal" => format!("internal.apiserver.k8s.io/{version}"),
                "flowcontrol" => format!("flowcontrol.apiserver.k8s.io/{version}"),
                "rbac" => format!("rbac.authorization.k8s.io/{version}"),
                _ => format!("{package}.k8s.io/{version}"),
            };
            facts.insert(Topic::Names, NameList::ApiVersions.scope(), &name, "");
        }
    }
}
