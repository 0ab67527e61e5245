//! YAML out, in the layout that kubeadm writes.

use serde::{Serialize, Serializer};
use serde_json::Value as Json;

/// A value that has no YAML form, such as a map whose keys are not text.
#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct EmitError(String);

/// Writes one document with sorted keys, quoting whatever Go would read as another type.
pub fn to_yaml(value: &impl Serialize) -> Result<String, EmitError> {
    let json = serde_json::to_value(value).map_err(|error| EmitError(error.to_string()))?;
    emit(&json)
}

/// As [`to_yaml`], but with `name` first in each map, as people write a list's items.
pub(crate) fn to_yaml_name_first(json: &Json) -> Result<String, EmitError> {
    emit(&NameFirst(json))
}

struct NameFirst<'a>(&'a Json);

impl Serialize for NameFirst<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Json::Array(items) => serializer.collect_seq(items.iter().map(NameFirst)),
            Json::Object(map) => {
                let mut entries: Vec<_> = map.iter().map(|(key, value)| (key, NameFirst(value))).collect();
                entries.sort_by_key(|(key, _)| *key != "name");
                serializer.collect_map(entries)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

fn emit(value: &impl Serialize) -> Result<String, EmitError> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.compact_list_indent = true;
    // Folding would break long flags over lines, which scripts that grep manifests do not expect.
    options.folded_wrap_chars = usize::MAX;
    serde_saphyr::to_string_with_options(value, options).map_err(|error| EmitError(error.to_string()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_layout_is_kubeadms() {
        let long = format!("--flag={}", "a b,".repeat(60));
        let text = to_yaml(&json!({"z": {}, "a": [{"b": [long], "c": "x\ny\n"}], "e": []})).unwrap();
        assert_eq!(text, format!("a:\n- b:\n  - {long}\n  c: |\n    x\n    y\ne: []\nz: {{}}\n"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn any_string_reads_back_unchanged(text in "[ \t\r\n0-9a-fnoxy_.:#'\"<~é\u{85}\u{2028}+-]{0,6}") {
            let value = json!({"list": [text], text.clone(): text});
            prop_assert_eq!(crate::parse_json_value("", &to_yaml(&value).unwrap()).unwrap(), value);
        }
    }
}
