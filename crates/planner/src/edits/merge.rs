//! The three-way merge of a Pod or a config: from the old rendering, the disk and the new rendering.

use std::collections::BTreeSet;

use kubewright_model::json::{items, list, text};
use serde_json::Value;

/// One document, or one place in it, as each party has it. Null is a place that is left out.
#[derive(Debug, Clone, Default)]
pub struct Sides {
    /// What it may have been written from, the likeliest first. A value that none of them has is a hand edit.
    pub origins: Vec<Value>,
    pub found: Value,
    pub wanted: Value,
    /// `wanted`, as the release of the origins renders it. It shows whether the config changes or only the release.
    pub unmoved: Value,
}

/// How a value falls into parts that are merged one by one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    Map,
    Containers,
    /// A list whose items are told apart by this field, and are each taken whole.
    Items(&'static str),
    /// A command line, in which each flag is a part.
    Words,
    /// A name and a version.
    Image,
    Whole,
    /// Taken whole, and from a new release even if it was edited: other parts of that release rely on it.
    OfRelease,
}

type Parts = Vec<(String, Value)>;

impl Sides {
    /// `wanted` with every hand edit, but for those of settings that the config itself changes.
    pub fn merged(&self) -> Value {
        let mut merged = self.merge(Shape::Map);
        self.mend_volumes(&mut merged);
        merged
    }

    fn merge(&self, shape: Shape) -> Value {
        if self.found == self.wanted || self.origins.contains(&self.found) {
            return self.wanted.clone();
        }
        let (Some(found), Some(wanted)) = (shape.split(&self.found), shape.split(&self.wanted)) else {
            let configured = if shape == Shape::OfRelease { &self.wanted } else { &self.unmoved };
            let is_changed = self.origins.first() != Some(configured) && self.origins.first() != Some(&self.wanted);
            return if is_changed { &self.wanted } else { &self.found }.clone();
        };
        let split = |value| shape.split(value).unwrap_or_default();
        let (origins, unmoved): (Vec<_>, _) = (self.origins.iter().map(split).collect(), split(&self.unmoved));
        let mut seen = BTreeSet::new();
        // A word that is no flag must stay ahead of the flags.
        let leading = found.iter().filter(|(key, _)| shape == Shape::Words && key.is_empty());
        let keys = leading.chain(&wanted).chain(&found).map(|(key, _)| key).filter(|key| seen.insert(*key));
        let merged = keys.map(|key| {
            let part = |parts: &Parts| parts.iter().find(|(own, _)| own == key).map(|(_, it)| it.clone());
            let part = |parts: &Parts| part(parts).unwrap_or_default();
            let origins = origins.iter().map(part).collect();
            let sides = Self { origins, found: part(&found), wanted: part(&wanted), unmoved: part(&unmoved) };
            (key.clone(), sides.merge(shape.of_part(key, &sides)))
        });
        let merged: Parts = merged.filter(|(_, value)| !value.is_null()).collect();
        if merged.is_empty() && self.wanted.is_null() { Value::Null } else { shape.join(merged) }
    }

    /// Mounts and volumes are merged apart, so a mount may have lost its volume, or a volume its last mount.
    fn mend_volumes(&self, pod: &mut Value) {
        if !pod["spec"]["containers"].is_array() {
            return;
        }
        let mounted = mounted_names(pod);
        let was_mounted = [&self.found, &self.wanted].map(mounted_names);
        let mut volumes = items(pod, "/spec/volumes").to_vec();
        volumes.retain(|volume| {
            let name = text(volume, "/name");
            mounted.contains(name) || !was_mounted.iter().any(|names| names.contains(name))
        });
        for volume in [&self.wanted, &self.found].into_iter().flat_map(|side| items(side, "/spec/volumes")) {
            if mounted.contains(text(volume, "/name")) && volumes.iter().all(|own| own["name"] != volume["name"]) {
                volumes.push(volume.clone());
            }
        }
        if volumes != items(pod, "/spec/volumes") {
            pod["spec"]["volumes"] = volumes.into();
        }
    }
}

fn mounted_names(pod: &Value) -> BTreeSet<String> {
    let containers = ["/spec/containers", "/spec/initContainers"].into_iter().flat_map(|list| items(pod, list));
    containers.flat_map(|one| items(one, "/volumeMounts")).map(|mount| text(mount, "/name").to_owned()).collect()
}

impl Shape {
    fn of_part(self, key: &str, sides: &Sides) -> Self {
        let is_on_both = !sides.found.is_null() && !sides.wanted.is_null();
        match (self, key) {
            (Self::Map, "containers" | "initContainers") => Self::Containers,
            (Self::Map, "volumes" | "env" | "extraArgs" | "extraVolumes" | "extraEnvs") => Self::Items("name"),
            (Self::Map, "volumeMounts") => Self::Items("mountPath"),
            (Self::Map, "ports") => Self::Items("containerPort"),
            (Self::Map, "command" | "args") => Self::Words,
            (Self::Map, "image") if is_on_both => Self::Image,
            // Half of a probe or a hook is not valid.
            (Self::Map, _) if !is_on_both && (key.ends_with("Probe") || key == "lifecycle") => Self::Whole,
            (Self::Map, _) => Self::Map,
            (Self::Containers, _) if is_on_both => Self::Map,
            // Probes name the release's port.
            (Self::Image, "version") | (Self::Items("containerPort"), _) if is_on_both => Self::OfRelease,
            _ => Self::Whole,
        }
    }

    /// `None` for a value that has no parts.
    fn split(self, value: &Value) -> Option<Parts> {
        match (self, value) {
            (Self::Whole | Self::OfRelease, _) => None,
            (_, Value::Null) => Some(Parts::new()),
            (Self::Map, Value::Object(fields)) => Some(fields.clone().into_iter().collect()),
            (Self::Containers, Value::Array(all)) => {
                Some(all.iter().map(|one| (text(one, "/name").to_owned(), one.clone())).collect())
            }
            (Self::Items(field), Value::Array(all)) => Some(grouped(all.iter().map(|it| (it[field].to_string(), it)))),
            (Self::Words, Value::Array(words)) => {
                // A word after a flag is that flag's value.
                let mut flag = "";
                Some(grouped(words.iter().map(|word| {
                    let name = word.as_str().filter(|word| word.starts_with('-'));
                    flag = name.and_then(|word| word.split('=').next()).unwrap_or(flag);
                    (flag.to_owned(), word)
                })))
            }
            (Self::Image, Value::String(image)) => {
                let name = kubewright_model::settings::split_image(image).0;
                let version = image.strip_prefix(name).unwrap_or_default();
                Some(vec![("name".to_owned(), name.into()), ("version".to_owned(), version.into())])
            }
            _ => None,
        }
    }

    fn join(self, parts: Parts) -> Value {
        match self {
            Self::Map | Self::Whole | Self::OfRelease => parts.into_iter().collect(),
            Self::Containers => parts.into_iter().map(|(_, container)| container).collect(),
            Self::Items(_) | Self::Words => parts.iter().flat_map(|(_, group)| list(group)).cloned().collect(),
            Self::Image => parts.iter().filter_map(|(_, part)| part.as_str()).collect::<String>().into(),
        }
    }
}

/// Each key once, in order of its first use, with the list of its values.
fn grouped<'a>(keyed: impl Iterator<Item = (String, &'a Value)>) -> Parts {
    let mut groups: Vec<(String, Vec<Value>)> = Vec::new();
    for (key, value) in keyed {
        match groups.iter_mut().find(|(own, _)| *own == key) {
            Some((_, group)) => group.push(value.clone()),
            None => groups.push((key, vec![value.clone()])),
        }
    }
    groups.into_iter().map(|(key, group)| (key, group.into())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merge(origin: Value, found: Value, wanted: Value) -> Value {
        Sides { origins: vec![origin], found, unmoved: wanted.clone(), wanted }.merged()
    }

    fn pod(container: Value) -> Value {
        json!({"spec": {"containers": [container]}})
    }

    fn command(words: &str) -> Value {
        pod(json!({"name": "a", "command": words.split(' ').collect::<Vec<_>>()}))
    }

    fn mounting(mounts: &[(&str, &str)]) -> Value {
        let of = |item: fn(&str, &str) -> Value| mounts.iter().map(|(name, path)| item(name, path)).collect::<Value>();
        let mut pod =
            pod(json!({"name": "a", "volumeMounts": of(|name, path| json!({"name": name, "mountPath": path}))}));
        pod["spec"]["volumes"] = of(|name, path| json!({"name": name, "hostPath": {"path": path}}));
        pod
    }

    #[test]
    fn flags_are_merged_one_by_one() {
        for (origin, found, wanted, merged) in [
            ("a --x=1", "a --x=1 --audit=p", "a --v=2 --x=1", "a --v=2 --x=1 --audit=p"),
            ("a --x=1 --y=1", "a --y=1", "a --x=1 --y=2", "a --y=2"),
            ("a --x=1", "a --x=hand", "a --x=config", "a --x=config"),
            ("a --x=1", "a --x=hand", "a", "a"),
            ("a", "a --v 4 --bare", "a --x=1", "a --x=1 --v 4 --bare"),
            ("a --i=1", "a --i=1 --i=2", "a --i=1 --x=1", "a --i=1 --i=2 --x=1"),
            ("a --x=1", "wrap a --x=1", "a --x=2", "wrap a --x=2"),
        ] {
            assert_eq!(merge(command(origin), command(found), command(wanted)), command(merged), "{found}");
        }
    }

    #[test]
    fn a_value_of_any_origin_is_no_hand_edit() {
        let origins = vec![json!({"a": 1, "b": 1}), json!({"a": 2, "b": 1})];
        let wanted = json!({"a": 1, "b": 1});
        let sides = Sides { origins, found: json!({"a": 2, "b": 3}), unmoved: wanted.clone(), wanted };
        assert_eq!(sides.merged(), json!({"a": 1, "b": 3}));
    }

    #[test]
    fn a_new_release_brings_its_image_and_port_and_overrules_no_other_edit() {
        let with = |image: &str, port: Value, name: &str| {
            let ports = json!([{"containerPort": 1, "name": name}]);
            pod(json!({"name": "a", "image": image, "ports": ports, "livenessProbe": {"port": port}}))
        };
        let old = with("k8s/a:v1", json!(1), "old");
        let (found, wanted) = (with("mirror:5000/a:v1@sha256:0", json!(2), "own"), with("k8s/a:v2", json!("p"), "p"));
        let sides = Sides { origins: vec![old.clone()], found, wanted, unmoved: old };
        assert_eq!(sides.merged(), with("mirror:5000/a:v2", json!(2), "p"));
    }

    #[test]
    fn a_map_or_list_that_one_side_lacks_keeps_what_was_added() {
        let env = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
        assert_eq!(merge(env(&["A"]), env(&["A", "B"]), json!({})), env(&["B"]));
        assert_eq!(merge(json!({}), env(&["B"]), env(&["A"])), env(&["A", "B"]));
        let gates = |gates| json!({"featureGates": gates});
        assert_eq!(
            merge(gates(json!({"A": true})), gates(json!({"A": true, "B": true})), json!({})),
            gates(json!({"B": true}))
        );
    }

    #[test]
    fn a_removed_probe_stays_away_or_comes_back_whole() {
        let probe = |port| json!({"startupProbe": {"port": port, "path": "/"}});
        assert_eq!(merge(probe(1), json!({"x": 1}), probe(1)), json!({"x": 1}));
        assert_eq!(merge(probe(1), json!({}), probe(2)), probe(2));
    }

    #[test]
    fn a_sidecar_stays() {
        let mut found = command("a");
        found["spec"]["containers"] = json!([found["spec"]["containers"][0], {"name": "side", "image": "s:1"}]);
        let merged = merge(command("a"), found, command("a --v=1"));
        assert_eq!(
            merged["spec"]["containers"],
            json!([command("a --v=1")["spec"]["containers"][0], {"name": "side", "image": "s:1"}])
        );
    }

    #[test]
    fn every_mount_has_its_volume_and_none_is_left_over() {
        let (hand, config) = (("hand", "/audit"), ("config", "/audit"));
        assert_eq!(merge(mounting(&[]), mounting(&[hand]), mounting(&[config])), mounting(&[config]));

        let mut second_use = mounting(&[config]);
        let mounts = json!([{"name": "config", "mountPath": "/audit"}, {"name": "config", "mountPath": "/too"}]);
        second_use["spec"]["containers"][0]["volumeMounts"] = mounts;
        let merged = merge(mounting(&[config]), second_use, mounting(&[]));
        assert_eq!(merged["spec"]["containers"][0]["volumeMounts"], json!([{"name": "config", "mountPath": "/too"}]));
        assert_eq!(merged["spec"]["volumes"], mounting(&[config])["spec"]["volumes"]);
    }
}
