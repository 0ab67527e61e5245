//! Reads `data/descriptions.yaml`.

use std::sync::LazyLock;

use kubewright_catalog::Minor;
use kubewright_catalog::table::Row;
use serde_json::Value as Json;

pub(super) static SECTIONS: LazyLock<Json> = LazyLock::new(|| {
    let text = include_str!("../../data/descriptions.yaml");
    kubewright_yaml::parse_json_value("descriptions.yaml", text).unwrap_or_default()
});

/// What something is for, and the values that it takes.
#[derive(Clone, Copy)]
pub(super) struct Description(pub(super) &'static Json);

impl Description {
    /// The entry for the longest end of `path` that one of `sections` has. It is empty if there is none.
    pub(super) fn find(sections: &[&str], path: &str) -> Self {
        let mut ends = std::iter::successors(Some(path), |path| Some(path.split_once('.')?.1));
        let entry = ends.find_map(|end| sections.iter().find_map(|section| SECTIONS[section].get(end)));
        Self(entry.unwrap_or(&Json::Null))
    }

    pub(super) fn text(self) -> &'static str {
        self.0.get(0).unwrap_or(self.0).as_str().unwrap_or_default()
    }

    pub(super) fn choices(self, minor: Minor) -> Vec<&'static str> {
        let in_release = |choice: &'static str| {
            let (name, releases) = choice.split_once('@').unwrap_or((choice, "0-"));
            Row { scope: "", name, releases, value: "" }.covers(minor).then_some(name)
        };
        self.0[1].as_str().unwrap_or_default().split_whitespace().filter_map(in_release).collect()
    }
}
