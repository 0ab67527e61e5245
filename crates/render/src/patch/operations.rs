//! `+json` patches: RFC 6902 as Go's library applies it, within limits.

use json_patch::{AddOperation, CopyOperation, MoveOperation, Patch, PatchOperation, ReplaceOperation};
use kubewright_yaml::MAX_DEPTH;
use serde_json::Value;

/// The API server's own limit on what a patch copies. Each copy can double an object.
const MOST_COPIED_BYTES: usize = 3 << 20;

/// Applies the `+json` patches of one object, and counts what they copy and move.
#[derive(Default)]
pub(super) struct Operations {
    copied_bytes: usize,
}

impl Operations {
    pub(super) fn apply(&mut self, object: &mut Value, patch: Value) -> Result<(), String> {
        // serde's message may quote a value, which may be a secret.
        let Patch(operations) = serde_json::from_value(patch)
            .map_err(|_| "a `+json` patch must be a list of operations, each with `op` and `path`".to_owned())?;
        for operation in operations {
            self.admit(object, &operation)?;
            let operation = lenient(object, operation);
            json_patch::patch(object, &[operation]).map_err(|error| format!("at {}: {}", error.path, error.kind))?;
        }
        Ok(())
    }

    /// Operations build on each other, so the limits on a file's text do not bound what they make.
    fn admit(&mut self, object: &Value, operation: &PatchOperation) -> Result<(), String> {
        let placed = match operation {
            PatchOperation::Add(AddOperation { value, .. })
            | PatchOperation::Replace(ReplaceOperation { value, .. }) => value,
            PatchOperation::Copy(CopyOperation { from, .. }) | PatchOperation::Move(MoveOperation { from, .. }) => {
                let Some(value) = object.pointer(from.as_str()) else { return Ok(()) };
                self.copied_bytes += value.to_string().len();
                value
            }
            PatchOperation::Remove(_) | PatchOperation::Test(_) => return Ok(()),
        };
        if self.copied_bytes > MOST_COPIED_BYTES {
            return Err(format!("it copies or moves more than {} MiB", MOST_COPIED_BYTES >> 20));
        }
        if operation.path().count() + depth(placed) > MAX_DEPTH {
            return Err(format!("it nests a value more than {MAX_DEPTH} levels deep"));
        }
        Ok(())
    }
}

/// Go's library lets `replace` set a key that a map lacks, where the standard refuses.
fn lenient(object: &Value, operation: PatchOperation) -> PatchOperation {
    let in_map =
        |path: &str| path.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent)).is_some_and(Value::is_object);
    match operation {
        PatchOperation::Replace(ReplaceOperation { path, value }) if in_map(path.as_str()) => {
            PatchOperation::Add(AddOperation { path, value })
        }
        other => other,
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(operations: impl IntoIterator<Item = Value>) -> Result<Value, String> {
        let mut object = json!({"a": {"b": "x".repeat(100)}});
        Operations::default().apply(&mut object, operations.into_iter().collect()).map(|()| object)
    }

    #[test]
    fn values_are_copied_and_moved_and_an_absent_key_can_be_replaced() {
        let operations = [
            json!({"op": "replace", "path": "/c", "value": 1}),
            json!({"op": "copy", "from": "/c", "path": "/a/b"}),
            json!({"op": "move", "from": "/a", "path": "/d"}),
        ];
        assert_eq!(patched(operations), Ok(json!({"c": 1, "d": {"b": 1}})));
    }

    #[test]
    fn an_object_cannot_be_doubled_or_nested_without_end() {
        let doubling = (0..64).map(|key| json!({"op": "copy", "from": "/a", "path": format!("/a/{key}")}));
        assert_eq!(patched(doubling).unwrap_err(), "it copies or moves more than 3 MiB");
        let by_copy = (0..200).map(|_| json!({"op": "copy", "from": "/a", "path": "/a/b"}));
        let by_add = (1..200).map(|level| json!({"op": "add", "path": "/a".repeat(level), "value": {}}));
        for nested in [patched(by_copy), patched(by_add)] {
            assert_eq!(nested.unwrap_err(), "it nests a value more than 100 levels deep");
        }
    }
}
