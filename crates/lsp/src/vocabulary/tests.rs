use std::collections::BTreeSet;

use kubewright_catalog::{Catalog, Minor, Version};
use kubewright_check::{Options, check};
use kubewright_config::rule;
use kubewright_finding::Source;
use serde_json::json;

use super::descriptions::{Description, SECTIONS};
use super::*;

/// Every field at and under `slot`.
fn fields(slot: &Slot) -> Vec<Slot> {
    match slot.form() {
        Form::List(item) => fields(&item),
        _ => slot.fields().into_iter().flat_map(|(_, field)| fields(&field).into_iter().chain([field])).collect(),
    }
}

/// A value with every field that is offered.
fn filled(slot: &Slot) -> Json {
    match slot.form() {
        Form::List(item) => json!([filled(&item)]),
        Form::Mapping => slot.fields().iter().map(|(name, field)| (*name, filled(field))).collect(),
        Form::Scalar(_) => Json::Null,
    }
}

#[test]
fn check_knows_every_field_of_cluster_api_that_is_offered() {
    let release = Catalog::embedded().release(Minor(34));
    let headers: Vec<_> = Header::all().filter(|header| header.api_version.contains("cluster.x-k8s.io")).collect();
    assert_eq!(headers.len(), 8);
    for header in headers {
        let mut object = filled(&header.top(release).unwrap());
        (object["apiVersion"], object["kind"]) = (header.api_version.into(), header.kind.into());
        let options = Options { version: Some(Version::new(1, 34, 0)), ..Options::default() };
        let findings = check(&Source::new("a.json", object.to_string()), &options);
        let unknown = findings.iter().filter(|finding| finding.rule == rule::UNKNOWN_FIELD);
        assert_eq!(Vec::from_iter(unknown.map(|finding| &finding.message)), [""; 0], "{header:?}");
    }
}

#[test]
fn every_description_is_of_something_that_a_release_has() {
    let mut used = BTreeSet::new();
    for release in [20, 31, 34, 37].map(|minor| Catalog::embedded().release(Minor(minor))) {
        for header in Header::all() {
            let described = fields(&header.top(release).unwrap()).into_iter().map(|field| field.description().text());
            used.extend(described.chain([Term::kind(header).description.leak() as &str]));
        }
        for component in Component::ALL {
            let sections = [component.name(), "shared flags", "feature gates", "admission plugin"];
            let flags = release.flags(component).map(|flag| flag.name);
            let plugins = release.names(NameList::AdmissionPlugins).map(|plugin| plugin.name);
            let names = flags.chain(release.gates(component).map(|gate| gate.name)).chain(plugins);
            used.extend(names.map(|name| Description::find(&sections, name).text()));
        }
    }
    let sections = SECTIONS.as_object().expect("the file parses");
    for (key, entry) in sections.values().flat_map(|section| section.as_object().unwrap()) {
        assert!(Description(entry).text().ends_with('.') && entry.get(2).is_none(), "{key} is cut at a comma");
        assert!(used.contains(Description(entry).text()), "nothing is called {key}");
    }
}
