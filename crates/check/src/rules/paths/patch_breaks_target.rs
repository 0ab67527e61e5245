use std::collections::BTreeSet;

use kubewright_catalog::{Component, FlagType, Minor};
use kubewright_config::rule::UNKNOWN_FIELD;
use kubewright_finding::{Finding, Severity, Span};
use kubewright_render::{PatchType, PodView, flags_in, paths};
use kubewright_yaml::Node;
use serde_json::Value;

use crate::rules::dropped::patch_ignored;
use crate::subject::{KUBELET_TARGET, Patched, PatchedObject, arguments, main_container, words};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "patch-breaks-target",
    summary: "A patch applies, and leaves a Pod or a kubelet configuration that cannot work",
    explanation: "\
kubeadm writes whatever its patches produce. A `+merge` patch replaces each list that it names, so one that names \
`containers` leaves a container with no image, command or mounts. A strategic patch replaces `command` in the same way. \
Any patch can take away a flag or a volume that the component needs, or refer to a Secret, which no static Pod can use.

Add flags under `args` in a strategic patch, or append them with a `+json` patch. The flags and kubelet settings that \
result go through all other rules too. Patches are seen under `--root` and in Cluster API's `files`.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const REFUSED: &str = "the kubelet refuses the Pod";
const KEEP: &str = "keep what kubeadm writes: add flags under `args` in a strategic patch, or with a `+json` patch";
/// Before this the kubelet may take the Pod, but it is given no Secret or ConfigMap for it.
const REFUSES_API_REFERENCES_SINCE: Minor = Minor(34);
const API_REFERENCES_GATE: &str = "PreventStaticPodAPIReferences";
const MOST_FAULTS: usize = 10;

/// kubeadm's flags without which a component does not work, parted by spaces, and the flag that can stand in for them.
const NEEDED_FLAGS: [(Component, &str, &str); 7] = [
    (Component::ApiServer, "etcd-servers etcd-cafile etcd-certfile etcd-keyfile service-account-issuer", ""),
    (Component::ApiServer, "client-ca-file tls-cert-file tls-private-key-file", ""),
    (
        Component::ApiServer,
        "service-account-key-file service-account-signing-key-file",
        "service-account-signing-endpoint",
    ),
    (Component::ApiServer, "authorization-mode", "authorization-config"),
    (Component::ControllerManager, "kubeconfig", "master"),
    (Component::Scheduler, "kubeconfig", "config"),
    (Component::Etcd, "data-dir listen-client-urls advertise-client-urls cert-file key-file", "config-file"),
];

/// kubeadm's kubelet settings, and what happens without each.
const NEEDED_SETTINGS: [(&str, Severity, &str); 5] = [
    ("/apiVersion", Severity::Error, "the kubelet exits at start"),
    ("/kind", Severity::Error, "the kubelet exits at start"),
    ("/staticPodPath", Severity::Error, "the control plane is never started"),
    ("/authentication/x509/clientCAFile", Severity::Warning, "`kubectl logs` and `exec` fail"),
    ("/clusterDNS", Severity::Warning, "Pods cannot resolve Services"),
];

/// Something wrong with a patched object.
struct Fault {
    severity: Severity,
    /// It reads on from the patch's name.
    problem: String,
    effect: &'static str,
    help: &'static str,
    /// The key or value to point at, if the patch has it.
    word: String,
}

impl Fault {
    fn error(problem: String, effect: &'static str, help: &'static str, word: &str) -> Self {
        Self { severity: Severity::Error, problem, effect, help, word: word.to_owned() }
    }
}

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(patched) = subject.patched else { return };
    for pod in &patched.pods {
        report(patched, pod, pod.component.name(), |after| pod_faults(subject, pod, after), findings);
    }
    if let Some(config) = &patched.kubelet {
        report(patched, config, KUBELET_TARGET, |after| lost_settings(subject, config, after), findings);
    }
    findings.extend(patched.kubelet_faults.iter().filter_map(|fault| as_the_kubelet_reads(patched, fault)));
}

/// Reports each fault of the result at the step that brought it.
fn report(
    patched: &Patched,
    object: &PatchedObject,
    target: &str,
    faults_of: impl Fn(&Value) -> Vec<Fault>,
    findings: &mut Vec<Finding>,
) {
    for fault in faults_of(&object.after).into_iter().take(MOST_FAULTS) {
        let is_there = |stage: &Value| faults_of(stage).iter().any(|other| other.problem == fault.problem);
        let Some((file, step)) = patched.patches.cause(target, object.before.clone(), is_there) else { continue };
        if patch_ignored::explains(file, step) {
            continue;
        }
        let help = match file.name.patch_type {
            PatchType::Merge
                if fault.word != "command" && step.at("spec.containers").or(step.at("spec.volumes")).is_some() =>
            {
                "a `+merge` patch replaces whole lists: rename it to `+strategic`, which merges them by name"
            }
            _ => fault.help,
        };
        let first_key = step.entries().first().map_or(&step.span, |entry| &entry.key_span);
        let place = place_of(step, &fault.word).unwrap_or(first_key).clone();
        let message = format!("the patch {} {}", file.source.name(), fault.problem);
        findings.push(Finding::new(RULE.name, fault.severity, place, message).label(fault.effect).help(help));
    }
}

fn place_of<'a>(node: &'a Node, word: &str) -> Option<&'a Span> {
    let own = (node.as_str() == Some(word)).then_some(&node.span).or(node.entry(word).map(|entry| &entry.key_span));
    let mut children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    own.or_else(|| children.find_map(|child| place_of(child, word)))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    list(&pod["spec"]["initContainers"]).chain(list(&pod["spec"]["containers"]))
}

fn pod_faults(subject: &Subject<'_>, pod: &PatchedObject, after: &Value) -> Vec<Fault> {
    let component = pod.component;
    // All else follows from these.
    if main_container(component, after).is_null() {
        return vec![Fault::error(format!("leaves {component} with no container"), REFUSED, KEEP, "containers")];
    }
    if let Some(bare) = containers(after).find(|container| text(&container["image"]).is_empty()) {
        let problem = format!("leaves the container {} with no image", text(&bare["name"]));
        return vec![Fault::error(problem, REFUSED, "give the container an `image`", "containers")];
    }
    let mut faults = command(subject, pod, after);
    faults.extend(volumes(pod, after));
    faults.extend(api_references(subject, after));
    faults.extend(probes(component, after));
    if after["spec"]["hostNetwork"] != true {
        let problem = format!("takes {component} off the node's network");
        faults.push(Fault::error(problem, "nothing can reach it", "leave `hostNetwork` true", "hostNetwork"));
    }
    for key in ["name", "namespace"].into_iter().filter(|key| after["metadata"][key] != pod.before["metadata"][key]) {
        let problem = format!("changes the {key} of the Pod {component}");
        let fault = Fault::error(problem, "`join` and `upgrade` do not find it", "leave it as it is", key);
        faults.push(Fault { severity: Severity::Warning, ..fault });
    }
    faults
}

fn command(subject: &Subject<'_>, pod: &PatchedObject, after: &Value) -> Vec<Fault> {
    let (component, container) = (pod.component, main_container(pod.component, after));
    let Some(given) = arguments(component, after) else {
        // Another image may start the program itself, and a script may call it.
        let is_stock = container["image"] == main_container(component, &pod.before)["image"];
        let has_entrypoint = !is_stock && container["command"].is_null();
        let is_lost = words(container).next().is_none_or(|word| word.starts_with('-')) && !has_entrypoint;
        let problem = format!("leaves a command that does not start {component}");
        return Vec::from_iter(is_lost.then(|| Fault::error(problem, "the container cannot start", KEEP, "command")));
    };
    let names = |words: &[&str]| -> BTreeSet<_> {
        flags_in(words.iter().copied()).map(|(name, _)| name.replace('_', "-")).collect()
    };
    let (had, has) = (names(&arguments(component, &pod.before).unwrap_or_default()), names(&given));
    let needed = NEEDED_FLAGS.iter().filter(|(owner, _, other)| *owner == component && !has.contains(*other));
    let lost: Vec<_> = needed
        .flat_map(|(_, names, _)| names.split(' '))
        .filter(|name| had.contains(*name) && !has.contains(*name))
        .collect();

    let mut faults = Vec::new();
    if !lost.is_empty() {
        let problem = format!("takes {} from {component}", lost.join(", "));
        faults.push(Fault::error(problem, "the cluster cannot work without that", KEEP, "command"));
    }
    let takes_next = |word: &str| {
        let is_switch =
            |name| subject.release.flag(component, name).is_some_and(|flag| flag.value_type == FlagType::Bool);
        word.starts_with('-') && !word.contains('=') && !is_switch(word.trim_start_matches('-'))
    };
    let previous = std::iter::once("").chain(given.iter().copied());
    let is_stray = |(previous, word): &(&str, &&str)| {
        !word.is_empty()
            && !word.starts_with('-')
            && !takes_next(previous)
            && !word.contains("$(")
            && !subject.is_unknown(word)
    };
    faults.extend(previous.zip(&given).find(is_stray).map(|(_, word)| {
        let problem = format!("gives {component} a word that is no flag");
        Fault::error(problem, "it exits at start", "write each flag as one item, `--name=value`", word)
    }));
    faults
}

fn volumes(pod: &PatchedObject, after: &Value) -> Vec<Fault> {
    let component = pod.component;
    let (mut faults, mut names) = (Vec::new(), BTreeSet::new());
    for name in list(&after["spec"]["volumes"]).map(|volume| text(&volume["name"])).filter(|name| !names.insert(*name))
    {
        faults.push(Fault::error(format!("leaves two volumes named {name}"), REFUSED, "rename one", name));
    }
    for container in containers(after) {
        let mut places = BTreeSet::new();
        for mount in list(&container["volumeMounts"]) {
            let (name, path) = (text(&mount["name"]), text(&mount["mountPath"]));
            if !names.contains(name) {
                let problem = format!("leaves a mount of the volume {name}, which the Pod lacks");
                faults.push(Fault::error(problem, REFUSED, "add it to `spec.volumes`", name));
            } else if !places.insert(path) {
                faults.push(Fault::error(format!("leaves two volumes mounted at {path}"), REFUSED, "keep one", path));
            }
        }
    }
    // The paths of the user's own flags are the path rules' concern.
    let (old, new) = (PodView::new(component, &pod.before), PodView::new(component, after));
    let kept = new.flags.iter().filter(|flag| component.path_use(&flag.name).is_some() && old.flags.contains(flag));
    let used = kept.map(|flag| paths::clean(&flag.value));
    let lost = used.filter(|path| new.mount_of(path).is_none()).find_map(|path| old.mount_of(&path));
    faults.extend(lost.map(|mount| {
        let problem = format!("takes the mount of {} from {component}", mount.mount_path);
        Fault::error(problem, "it cannot reach its files", "keep kubeadm's `volumeMounts`", "volumeMounts")
    }));
    faults
}

fn api_references(subject: &Subject<'_>, pod: &Value) -> Option<Fault> {
    let first_of = |holder: &Value, keys: &[&'static str]| keys.iter().copied().find(|key| !holder[key].is_null());
    let in_volume = |volume: &Value| {
        first_of(volume, &["secret", "configMap", "persistentVolumeClaim"]).or_else(|| {
            list(&volume["projected"]["sources"])
                .find_map(|source| first_of(source, &["secret", "configMap", "serviceAccountToken"]))
        })
    };
    let in_environment = |container: &Value| {
        let mut sources =
            list(&container["env"]).map(|variable| &variable["valueFrom"]).chain(list(&container["envFrom"]));
        sources.find_map(|source| first_of(source, &["secretKeyRef", "configMapKeyRef", "secretRef", "configMapRef"]))
    };
    let key = first_of(&pod["spec"], &["serviceAccountName", "imagePullSecrets"])
        .or_else(|| list(&pod["spec"]["volumes"]).find_map(in_volume))
        .or_else(|| containers(pod).find_map(in_environment))?;
    let problem = format!("gives a static Pod `{key}`, which refers to an object of the API");
    let fault = Fault::error(problem, REFUSED, "put the data in a file on the node, and mount it with `hostPath`", key);
    let is_let_in =
        subject.documents.kubelet.as_ref().is_some_and(|doc| doc.value["featureGates"][API_REFERENCES_GATE] == false);
    Some(match subject.release.minor() >= REFUSES_API_REFERENCES_SINCE && !is_let_in {
        true => fault,
        false => Fault { severity: Severity::Warning, effect: "the Pod will probably not start", ..fault },
    })
}

fn probes(component: Component, pod: &Value) -> Option<Fault> {
    let container = main_container(component, pod);
    let mut ports =
        ["startupProbe", "livenessProbe"].into_iter().filter_map(|probe| container[probe]["httpGet"]["port"].as_str());
    let lost = ports.find(|port| list(&container["ports"]).all(|declared| declared["name"] != *port))?;
    let problem = format!("leaves a probe of the port {lost}, which the container lacks");
    let fault = Fault::error(problem, "the probe cannot run", "keep that name in `ports`, or probe by number", "ports");
    Some(Fault { severity: Severity::Warning, ..fault })
}

fn lost_settings(subject: &Subject<'_>, config: &PatchedObject, after: &Value) -> Vec<Fault> {
    let has = |config: &Value, pointer| config.pointer(pointer).is_some_and(|value| !value.is_null() && value != "");
    let matters = |pointer| pointer != "/staticPodPath" || !subject.static_pods().is_empty();
    let lost =
        NEEDED_SETTINGS.into_iter().filter(|(at, ..)| has(&config.before, at) && !has(after, at) && matters(*at));
    lost.map(|(pointer, severity, effect)| {
        let key = paths::file_name(pointer);
        Fault { severity, ..Fault::error(format!("takes `{key}` from the kubelet"), effect, "leave it in place", key) }
    })
    .collect()
}

/// kubeadm does not decode the patched document, so it is the kubelet that meets these faults.
fn as_the_kubelet_reads(patched: &Patched, fault: &Finding) -> Option<Finding> {
    let finding =
        Finding { message: format!("in the patch {}, {}", fault.span.file(), fault.message), ..fault.clone() };
    if fault.rule != UNKNOWN_FIELD {
        return Some(Finding { rule: RULE.name, ..finding }.label("the kubelet exits at start"));
    }
    // `patch-ignored` reports a merge patch's keys at the top.
    let merges = patched.patches.steps(KUBELET_TARGET).filter(|(file, _)| file.name.patch_type != PatchType::Json);
    let is_at_top = merges.flat_map(|(_, patch)| patch.entries()).any(|entry| entry.key_span == fault.span);
    (!is_at_top).then(|| Finding { rule: patch_ignored::RULE.name, ..finding }.label("the kubelet drops it"))
}
