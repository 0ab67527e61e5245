//! A static Pod's main container, as the kubelet would start it.

use std::collections::BTreeMap;

use kubewright_catalog::{Component, PathRole};
use kubewright_config::shape::quantity;
use kubewright_model::files::{Content, Files};
use kubewright_model::json::{items, text};
use kubewright_model::sandbox::{Failure, Program, Source, Substitutes, Volume};
use kubewright_model::state::inputs;
use kubewright_render::{Entry, PodView, Sight, resolve};
use serde_json::Value;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The node that a Pod is for.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// As it will be when the Pod starts.
    pub disk: &'a dyn Files,
    pub name: &'a str,
    pub address: &'a str,
}

/// Adds to `files` an empty one for each that the program appends to, so that no old log is copied.
pub fn program(
    component: Component,
    pod: &Value,
    node: Surroundings<'_>,
    files: &mut Substitutes,
) -> Result<Program, Failure> {
    let (view, containers) = (PodView::new(component, pod), items(pod, "/spec/containers"));
    let container = containers.iter().find(|it| it["name"] == component.name()).or(containers.first());
    let container = container.unwrap_or(&Value::Null);
    if view.flags.is_empty() || items(container, "/command").is_empty() {
        return Err(Failure::Unable(format!("{component} is started by a script or by its image, and not with flags")));
    }
    if let Some(cause) = items(pod, "/spec/volumes").iter().find_map(|volume| misfit(node.disk, volume)) {
        return Err(Failure::Program { name: component.to_string(), event: "cannot be started".to_owned(), cause });
    }
    let mut environment = environment(container, node);
    let words = ["/command", "/args"].iter().flat_map(|list| items(container, list)).filter_map(Value::as_str);
    let words = words.map(|word| expand(word, &environment)).collect();
    // No proxy can be reached, and none is needed to reach the sandbox itself.
    environment.retain(|name, _| !name.to_uppercase().ends_with("_PROXY"));

    let volume = |mount: &kubewright_render::Mount| Volume {
        at: mount.mount_path.clone(),
        source: match &mount.host_path {
            Some(path) => Source::Copy(resolve(node.disk, path).0),
            None => Source::Scratch(format!("{component}-{}", mount.name.replace(['/', '.'], "-"))),
        },
        read_only: mount.read_only,
    };
    let mut volumes: Vec<_> = view.mounts.iter().map(volume).collect();
    for need in inputs::needs(node.disk, component, pod) {
        let Sight::Mounted { host_path: Some(path), .. } = &need.sight else { continue };
        match (need.role, resolve(node.disk, path)) {
            (PathRole::OutputFile, (real, Entry::File)) => {
                files.insert(real, Some((Content(Vec::new()), 0o600)));
            }
            // Any other socket could be a way out.
            (PathRole::Socket, (real, Entry::Socket)) if need.flag == inputs::ENCRYPTION_FLAG => {
                volumes.push(Volume::new(&need.path, Source::Real(real)));
            }
            _ => {}
        }
    }

    let id = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let own = |field: &str| id(&container["securityContext"][field]).or(id(&pod["spec"]["securityContext"][field]));
    let others = items(pod, "/spec/securityContext/supplementalGroups").iter().filter_map(id);
    let limit = &container["resources"]["limits"]["memory"];
    Ok(Program {
        name: component.to_string(),
        image: view.image,
        root: String::new(),
        words,
        environment,
        working_dir: view.working_dir,
        user: own("runAsUser").unwrap_or(0),
        groups: [own("runAsGroup").unwrap_or(0)].into_iter().chain(others).chain(own("fsGroup")).collect(),
        read_only_root: view.read_only_root,
        memory_limit: limit
            .as_f64()
            .or_else(|| quantity(limit.as_str()?))
            .map(|bytes| bytes as u64)
            .filter(|it| *it > 0),
        volumes,
        pod: pod.clone(),
    })
}

/// Takes every occurrence of a flag out, and adds it with `value` if there is one.
pub fn set_flag(program: &mut Program, name: &str, value: Option<&str>) {
    let is_named = |word: &str| word.strip_prefix("--").is_some_and(|own| own.replace('_', "-") == name);
    let mut follows_name = false;
    program.words.retain(|word| {
        let is_value = std::mem::replace(&mut follows_name, is_named(word)) && !word.starts_with("--");
        !is_value && !is_named(word.split('=').next().unwrap_or_default())
    });
    program.words.extend(value.map(|value| format!("--{name}={value}")));
}

/// Why the kubelet would refuse to mount a volume.
fn misfit(disk: &dyn Files, volume: &Value) -> Option<String> {
    let (path, kind) = (text(volume, "/hostPath/path"), text(volume, "/hostPath/type"));
    let (wanted, noun) = match kind.trim_end_matches("OrCreate") {
        "Directory" => (Entry::Directory, "directory"),
        "File" => (Entry::File, "file"),
        "Socket" => (Entry::Socket, "socket"),
        _ => return None,
    };
    let found = resolve(disk, path).1;
    let fits = found == wanted || found == Entry::Unknown || found == Entry::Missing && kind.ends_with("OrCreate");
    (!fits).then(|| format!("the volume {} needs a {noun} at {path}", text(volume, "/name")))
}

fn environment(container: &Value, node: Surroundings<'_>) -> BTreeMap<String, String> {
    let given = [("PATH", PATH), ("HOSTNAME", node.name), ("HOME", "/")];
    let mut all = BTreeMap::from(given.map(|(name, value)| (name.to_owned(), value.to_owned())));
    for variable in items(container, "/env") {
        let value = match text(variable, "/valueFrom/fieldRef/fieldPath") {
            "" if variable["valueFrom"].is_object() => continue,
            "" => expand(text(variable, "/value"), &all),
            "metadata.namespace" => kubewright_model::objects::NAMESPACE.to_owned(),
            field if field.starts_with("status.") => node.address.to_owned(),
            _ => node.name.to_owned(),
        };
        all.insert(text(variable, "/name").to_owned(), value);
    }
    all
}

/// `$$` stands for `$`, and a `$(NAME)` that is not set stays as it is.
fn expand(word: &str, environment: &BTreeMap<String, String>) -> String {
    let part = |part: &str| {
        environment.iter().fold(part.to_owned(), |it, (name, value)| it.replace(&format!("$({name})"), value))
    };
    Vec::from_iter(word.split("$$").map(part)).join("$")
}
