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
    let text = serde_saphyr::to_string_with_options(value, options).map_err(|error| EmitError(error.to_string()))?;
    Ok(with_bare_addresses(&text))
}

/// Takes the needless quotes off values such as `1.2.3.4` and `1.34.0`. Scripts edit kubeadm's output by that text.
fn with_bare_addresses(text: &str) -> String {
    let mut block_indent = None;
    let line = |line: &str| {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if line.trim().is_empty() || block_indent.is_some_and(|block| indent > block) {
            return line.to_owned();
        }
        let opens_block = line.rsplit(' ').next().is_some_and(|last| last.starts_with(['|', '>']));
        block_indent = opens_block.then_some(indent);
        unquoted(line).unwrap_or_else(|| line.to_owned())
    };
    text.split_inclusive('\n').map(line).collect()
}

fn unquoted(line: &str) -> Option<String> {
    let (start, value) = line.strip_suffix("\"\n")?.rsplit_once('"')?;
    let is_whole_value = start.ends_with(": ") || start.trim_start_matches([' ', '-']).is_empty();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_dotted = value.matches('.').count() >= 2 && value.split('.').all(is_number);
    (is_whole_value && is_dotted).then(|| format!("{start}{value}\n"))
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

    #[test]
    fn addresses_are_bare_except_inside_text() {
        let value =
            json!({"a": "x: \"1.2.3\"\n\n- \"1.2.3\"\n", "b": ["1.2.3.4", "1.30", "a - \"1.2.3\""], "c": "1.34.0"});
        let text = to_yaml(&value).unwrap();
        assert!(text.contains("\n- 1.2.3.4\n") && text.ends_with("\nc: 1.34.0\n"), "{text}");
        assert_eq!(crate::parse_json_value("", &text).unwrap(), value);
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
