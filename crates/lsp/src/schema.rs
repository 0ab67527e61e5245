//! The vocabulary as a JSON Schema.
//!
//! Each function takes one place as several releases have it, oldest first, and allows what any of them allows.

use std::collections::BTreeMap;

use kubewright_catalog::{Catalog, Minor, Release, Shape};
use serde_json::{Map, Value as Json, json};

use crate::vocabulary::{Form, Header, Meaning, Slot, Term};

/// A draft-07 schema for a file of any documents: those of one release, or those of every release in the catalogue.
pub fn json_schema(minor: Option<Minor>) -> Json {
    let releases: Vec<_> = match minor.map(|minor| Catalog::current().release(minor)) {
        // `imageTag` can choose any etcd.
        Some(release) => Catalog::ETCD_LINES.filter_map(|line| release.with_etcd(&format!("3.{line}"))).collect(),
        None => Catalog::current().releases().collect(),
    };
    let readers = |header: Header| releases.iter().copied().filter(move |release| header.is_read_by(*release));
    let headers: Vec<_> = Header::all().filter(|header| readers(*header).next().is_some()).collect();
    let mut writer = Writer { releases: &releases, definitions: Map::new() };
    // With `oneOf`, a document of any other kind would be an error.
    let cases = headers.iter().map(|&header| {
        let tops: Vec<_> = readers(header).filter_map(|release| header.top(release)).collect();
        let header = json!({"apiVersion": {"const": header.api_version}, "kind": {"const": header.kind}});
        json!({"if": {"type": "object", "required": ["apiVersion", "kind"], "properties": header}, "then": writer.value(&tops)})
    });
    let cases: Vec<_> = cases.collect();
    let api_versions = Term::choices(headers.iter().map(|header| header.api_version), "");
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": minor.map_or("kubeadm".to_owned(), |minor| format!("kubeadm {minor}")),
        "properties": {
            "apiVersion": suggesting(&newest(api_versions)),
            "kind": suggesting(&newest(headers.iter().copied().map(Term::kind))),
        },
        "allOf": cases,
        "definitions": writer.definitions,
    })
}

type Terms = BTreeMap<&'static str, Term>;

struct Writer<'a> {
    releases: &'a [Release],
    /// The flags and gates of each component, which many documents share.
    definitions: Map<String, Json>,
}

impl Writer<'_> {
    fn value(&mut self, slots: &[Slot]) -> Json {
        let Some(slot) = slots.last() else { return json!({}) };
        match (slot.meaning, slot.form()) {
            (_, Form::List(_)) => {
                let item = |slot: &Slot| if let Form::List(item) = slot.form() { Some(item) } else { None };
                json!({"type": ["array", "null"], "items": self.value(&Vec::from_iter(slots.iter().filter_map(item)))})
            }
            (Meaning::Flags(component), _) if slot.fields().is_empty() => {
                self.shared(format!("{component}-flags"), slot, Self::mapping)
            }
            (Meaning::Flags(component), _) => self.shared(format!("{component}-flag"), slot, Self::flag_item),
            (Meaning::Gates(component), _) => self.shared(format!("{component}-gates"), slot, Self::mapping),
            (_, Form::Mapping) => self.mapping(slots),
            (_, Form::Scalar(shape)) => scalar(shape, slots),
        }
    }

    /// A reference to a definition. A kubeadm also deploys releases other than those that read its `apiVersion`.
    fn shared(&mut self, name: String, slot: &Slot, write: fn(&mut Self, &[Slot]) -> Json) -> Json {
        if !self.definitions.contains_key(&name) {
            let at_release = |release: &Release| slot.at(*release);
            let definition = write(self, &Vec::from_iter(self.releases.iter().map(at_release)));
            self.definitions.insert(name.clone(), definition);
        }
        json!({"$ref": format!("#/definitions/{name}")})
    }

    fn mapping(&mut self, slots: &[Slot]) -> Json {
        let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
        slots.iter().flat_map(Slot::fields).for_each(|(name, field)| members.entry(name).or_default().push(field));
        let mut terms = newest(members.iter().filter_map(|(name, fields)| Some(fields.last()?.as_field(name))));
        if members.is_empty() {
            // Flags or gates, if it has names at all.
            terms = newest(slots.iter().flat_map(Slot::keys));
            let values = |name| Vec::from_iter(slots.iter().filter_map(|slot| slot.get(name)));
            members = terms.keys().map(|name| (*name, values(name))).collect();
        }
        let mut properties = Map::new();
        for ((name, member), term) in members.iter().zip(terms.values()) {
            let mut property = self.value(member);
            property["markdownDescription"] = describe(term).into();
            properties.insert((*name).to_owned(), property);
        }
        let is_open = |slot: &&Slot| slot.meaning == Meaning::Plain;
        let others: Vec<_> = slots.iter().filter(is_open).filter_map(Slot::other_keys).collect();
        let others = if others.is_empty() { false.into() } else { self.value(&others) };
        json!({"type": ["object", "null"], "properties": properties, "additionalProperties": others})
    }

    /// An item with a flag's `name` and `value`.
    fn flag_item(&mut self, slots: &[Slot]) -> Json {
        let flags = newest(slots.iter().filter_map(|slot| slot.get("name")).flat_map(|name| name.values()));
        let values_of = |name: &&str| {
            let values: Vec<_> = slots.iter().filter_map(|slot| slot.flag_value(name)).collect();
            let value = Some(scalar(Shape::String, &values)).filter(|value| value.get("anyOf").is_some())?;
            let is_named = json!({"required": ["name"], "properties": {"name": {"const": name}}});
            Some(json!({"if": is_named, "then": {"properties": {"value": value}}}))
        };
        let name = json!({
            "enum": Vec::from_iter(flags.keys()),
            "markdownEnumDescriptions": Vec::from_iter(flags.values().map(describe)),
            "errorMessage": "The component has no such flag.",
        });
        json!({
            "type": ["object", "null"],
            "properties": {"name": name, "value": {"type": ["string", "null"]}},
            "additionalProperties": false,
            "allOf": Vec::from_iter(flags.keys().filter_map(values_of)),
        })
    }
}

/// Go takes `null` for any type.
fn scalar(shape: Shape, slots: &[Slot]) -> Json {
    let types: &[&str] = match shape {
        Shape::String | Shape::Duration | Shape::Time | Shape::Bytes => &["string", "null"],
        Shape::Bool => return or_placeholder("boolean", shape),
        Shape::Int { .. } | Shape::Uint { .. } => return or_placeholder("integer", shape),
        Shape::Float => return or_placeholder("number", shape),
        Shape::Quantity => &["string", "number", "null"],
        Shape::DurationOrInt | Shape::IntOrString => &["string", "integer", "null"],
        Shape::Any | Shape::Struct | Shape::Map(_) | Shape::List(_) => return json!({}),
    };
    let choices = newest(slots.iter().flat_map(Slot::values).filter(|term| term.switch.is_none()));
    if choices.is_empty() { json!({"type": types}) } else { suggesting(&choices) }
}

/// In a template, `${NAME}`, `<NAME>` or `"{{ name }}"` stands for a value of any type.
fn or_placeholder(json_type: &str, shape: Shape) -> Json {
    let complaint = format!("This must be {}.", kubewright_config::shape::describe(shape));
    json!({"type": [json_type, "string", "null"], "pattern": r"[$<]|\{\{", "patternErrorMessage": complaint})
}

/// Offers the terms, and takes any other string: a placeholder, a comma list, another program's kind.
fn suggesting(terms: &Terms) -> Json {
    json!({"anyOf": [{"type": ["string", "null"]}, {"enum": Vec::from_iter(terms.keys())}]})
}

fn newest(terms: impl IntoIterator<Item = Term>) -> Terms {
    terms.into_iter().map(|term| (term.name, term)).collect()
}

fn describe(term: &Term) -> String {
    format!("{}\n\n{}", term.detail, term.description).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_has_its_own_documents_and_flags() {
        let schema = json_schema(Some(Minor(30)));
        let has_flag = |name| schema["definitions"]["kube-apiserver-flags"]["properties"].get(name).is_some();
        assert!(has_flag("cloud-provider") && !has_flag("emulated-version") && !has_flag("node-ip"));
        let api_versions = schema["properties"]["apiVersion"].to_string();
        assert!(api_versions.contains("kubeadm.k8s.io/v1beta3") && !api_versions.contains("kubeadm.k8s.io/v1beta4"));
    }
}
