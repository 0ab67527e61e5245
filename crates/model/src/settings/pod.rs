//! A Pod as settings, under the names that a person would use: `--audit-log-path`, `image`, `volumes.logs`.

use kubewright_catalog::ImageName;
use kubewright_render::flags_in;
use serde_json::Value;

use super::{Setting, Settings, add_flag, collect, name_of, without_name};
use crate::json;

/// Flattens a Pod. The first container's settings stand at the top, and other containers' below their names.
pub fn pod_settings(pod: &Value) -> Settings {
    let root = Setting::default();
    let mut found = Settings::new();
    collect(&root.child("metadata"), &pod["metadata"], &mut found);
    for (key, value) in pod["spec"].as_object().into_iter().flatten() {
        match key.as_str() {
            "containers" | "initContainers" => {
                for (index, container) in json::list(value).iter().enumerate() {
                    let main = index == 0 && key == "containers";
                    let at = if main { root.clone() } else { root.child(key).child(name_of(container)) };
                    collect_container(&at, container, &mut found);
                }
            }
            "volumes" => {
                json::list(value)
                    .iter()
                    .for_each(|one| collect(&root.child(key).child(name_of(one)), &without_name(one), &mut found));
            }
            _ => collect(&root.child("spec").child(key), value, &mut found),
        }
    }
    found
}

fn collect_container(at: &Setting, container: &Value, found: &mut Settings) {
    for (key, value) in container.as_object().into_iter().flatten() {
        let list = at.child(key);
        match key.as_str() {
            "command" | "args" => {
                let mut last = list.clone();
                for word in json::list(value).iter().filter_map(Value::as_str) {
                    // A word after a flag may be that flag's value, and is masked as one.
                    let (setting, value) = match word.split_once('=') {
                        Some((flag, value)) if word.starts_with('-') => (at.child(flag), value),
                        None if word.starts_with('-') => (at.child(word), ""),
                        _ => (last, word),
                    };
                    add_flag(found, setting.clone(), value.into());
                    last = setting;
                }
            }
            "env" => found.extend(json::list(value).iter().map(|item| (list.child(name_of(item)), without_name(item)))),
            "volumeMounts" => {
                json::list(value)
                    .iter()
                    .for_each(|one| collect(&list.child(one["mountPath"].as_str().unwrap_or_default()), one, found));
                found.retain(|setting, _| {
                    !(setting.0.starts_with(&list.0) && setting.0.ends_with(&["mountPath".into()]))
                });
            }
            _ => collect(&list, value, found),
        }
    }
}

/// The flags of a Pod's first container, without their dashes. One that stands alone is `true`.
pub fn pod_flags(pod: &Value) -> impl Iterator<Item = (&str, &str)> {
    let container = &pod["spec"]["containers"][0];
    flags_in(json::list(&container["command"]).iter().chain(json::list(&container["args"])).filter_map(Value::as_str))
}

/// The value that a Pod's first container gives last to the flag `name`.
pub fn pod_flag<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    pod_flags(pod).filter(|(flag, _)| *flag == name).last().map(|(_, value)| value)
}

/// The image of a Pod's first container, as its name and its tag.
pub fn pod_image(pod: &Value) -> (&str, &str) {
    split_image(json::text(pod, "/spec/containers/0/image"))
}

/// The images of all of a Pod's containers, or of a template's.
pub fn pod_images(pod: &Value) -> impl Iterator<Item = &str> {
    let containers = ["/spec/initContainers", "/spec/containers"].into_iter().flat_map(|list| json::items(pod, list));
    containers.map(|container| json::text(container, "/image"))
}

/// An image's name and its tag, which may be empty. A digest is dropped.
pub fn split_image(image: &str) -> (&str, &str) {
    let name = ImageName::split(image);
    (name.repository, name.tag.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn flags_and_mounts_have_names_of_their_own() {
        let pod = json!({"spec": {"hostNetwork": true, "containers": [{"image": "r:5000/etcd:3.5",
            "command": ["etcd", "--a=1", "--a=2"], "volumeMounts": [{"name": "d", "mountPath": "/d"}]}]}});
        let shown: Vec<_> =
            pod_settings(&pod).iter().map(|(name, value)| format!("{name} {}", name.show(value))).collect();
        let rest = ["command etcd", "image r:5000/etcd:3.5", "spec.hostNetwork true", "volumeMounts./d.name d"];
        assert_eq!((shown[0].as_str(), &shown[1..]), (r#"--a ["1","2"]"#, &rest.map(String::from)[..]));
        assert_eq!((pod_flag(&pod, "a"), pod_image(&pod)), (Some("2"), ("r:5000/etcd", "3.5")));
    }

    #[test]
    fn neither_a_port_nor_a_digest_is_a_tag() {
        assert_eq!(split_image("r:5000/etcd"), ("r:5000/etcd", ""));
        assert_eq!(split_image("r:5000/etcd@sha256:0"), ("r:5000/etcd", ""));
        assert_eq!(split_image("etcd:3.5@sha256:0"), ("etcd", "3.5"));
    }
}
