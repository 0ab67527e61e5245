use kubewright_catalog::{Component, Minor, ServedBy};
use kubewright_finding::{Finding, Severity, Span};
use kubewright_render::{Entry, exec_command, paths, resolve};

use super::programs::{Lack, lack, patch_advice};
use super::volumes::{describe, plugin_uses};
use crate::{Evidence, OnNode, Rule, StaticPod, Subject};

pub(super) const RULE: Rule = Rule {
    name: "program-missing",
    summary: "A component will run a program that its image lacks",
    explanation: "\
The stock images hold the component and no other tool, not even a shell. The RBD provisioner runs `rbd` in the \
controller manager, which also runs FlexVolume drivers that attach, and a kubeconfig's `exec` runs its command in the \
component that reads it. Each fails with \"executable file not found\".

For storage, use the CSI driver. Otherwise mount the program, or select an image that holds it with a patch. \
`--images` looks inside that image, and a program that it finds clears the finding.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const MANAGER: Component = Component::ControllerManager;
const FLEX_FOLDER: &str = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec";
/// Before this the controller manager's image had a shell.
const DISTROLESS: Minor = Minor(19);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    provisioners(subject, findings);
    flex_volumes(subject, findings);
    subject.static_pods().iter().for_each(|pod| kubeconfigs(subject, pod, findings));
}

fn finding(lack: Lack, span: Span, who: &str, program: &str) -> Finding {
    let (severity, why) = match lack {
        Lack::Certain(why) => (Severity::Error, why),
        Lack::Possible(why) => (Severity::Warning, why),
    };
    Finding::new(RULE.name, severity, span, format!("{who} runs `{program}`, which {why}"))
}

fn provisioners(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for used in plugin_uses(subject).into_iter().filter(|used| used.is_class && used.standing == ServedBy::BuiltIn) {
        let Some(program) = used.plugin.program else { continue };
        let Some(lack) = lack(subject, MANAGER, program) else { continue };
        findings.push(
            finding(lack, used.span, &format!("{} uses {}, and that", used.object, used.plugin.name), program)
                .label("claims fail with \"executable file not found in $PATH\"")
                .help(format!("use {}; or, up to 1.30, {}", used.plugin.successor(), patch_advice(MANAGER, program))),
        );
    }
}

fn flex_volumes(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for volume in subject.foreign("PersistentVolume").filter(|_| subject.release.minor() >= DISTROLESS) {
        let Some(driver) = volume.at("spec.flexVolume.driver") else { continue };
        let Some(name) = driver.as_str() else { continue };
        // A driver that cannot be seen is most likely a shell script.
        let needed = interpreters(subject, name).unwrap_or_else(|| vec!["sh".into()]);
        let Some((program, lack)) = needed.iter().find_map(|it| Some((it, lack(subject, MANAGER, it)?))) else {
            continue;
        };
        let who = format!("as a script, the FlexVolume driver {name} of {}", describe(volume));
        let finding = finding(lack, driver.span.clone(), &who, program)
            .label("if the driver attaches volumes, the controller manager cannot run it")
            .help(format!("use the vendor's CSI driver; or {}", patch_advice(MANAGER, program)));
        // Only the driver knows whether it attaches.
        findings.push(Finding { severity: Severity::Warning, ..finding });
    }
}

/// The programs of a FlexVolume driver's `#!` line, if its file can be seen.
fn interpreters(subject: &Subject<'_>, driver: &str) -> Option<Vec<String>> {
    let view = subject.view_of(MANAGER)?;
    let folder = paths::join(view.flag("flex-volume-plugin-dir").unwrap_or(FLEX_FOLDER), &driver.replace('/', "~"));
    let sight = view.look(subject.disk(), &paths::join(&folder, driver.rsplit('/').next().unwrap_or(driver)));
    let path = sight.host_path().filter(|path| resolve(subject.disk(), path).1 == Entry::File)?;
    let script = subject.read(path);
    let line = script.as_ref().and_then(|script| script.text().strip_prefix("#!")?.lines().next()).unwrap_or_default();
    let count = if line.split_whitespace().next().is_some_and(|first| first.ends_with("/env")) { 2 } else { 1 };
    Some(line.split_whitespace().filter(|word| !word.starts_with('-')).take(count).map(String::from).collect())
}

fn kubeconfigs(subject: &Subject<'_>, pod: &StaticPod, findings: &mut Vec<Finding>) {
    let component = pod.component;
    for need in pod.needs.iter().filter(|need| need.content == Some("kubeconfig")) {
        let Some(span) = &need.span else { continue };
        let Some(parsed) = need.sight.host_path().and_then(|path| subject.read_yaml(path)) else { continue };
        let Some(command) = parsed.documents.first().and_then(|document| exec_command(&document.root)) else {
            continue;
        };
        let program = command.as_str().unwrap_or_default();
        // In the default image, a path is a file to mount, which the path rules see to.
        let is_for_mounting = program.contains('/') && pod.view.image == subject.renderer().image(component);
        if program.is_empty() || is_for_mounting || subject.is_unknown(program) {
            continue;
        }
        let path = if program.contains('/') { &paths::absolute(&paths::parent(&need.path), program) } else { program };
        let Some(lack) = lack(subject, component, path) else { continue };
        let who = format!("the `exec` of {component}'s kubeconfig {}", need.path);
        findings.push(
            subject
                .at_flag(span, |place| finding(lack, place, &who, program))
                .label("every call made with that kubeconfig fails")
                .help(format!(
                    "give the full path of a static program on the node; or {}",
                    patch_advice(component, program)
                ))
                .related(command.span.clone(), "the command"),
        );
    }
}
