//! kubeadm passes a patched object through Go's types, which respell some values. This does the same.

use serde_json::{Value, json};

/// Fields that Go leaves out when they hold their zero value.
const OMITTED_WHEN_ZERO: [&str; 19] = [
    "args",
    "command",
    "env",
    "failureThreshold",
    "host",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "imagePullPolicy",
    "initialDelaySeconds",
    "periodSeconds",
    "priorityClassName",
    "readOnly",
    "stdin",
    "subPath",
    "timeoutSeconds",
    "tty",
    "value",
];
/// Maps whose keys are the user's own words.
const FREE_FORM: [&str; 4] = ["annotations", "labels", "matchLabels", "nodeSelector"];

/// Respells a Pod or a workload. `name` is the field that holds `value`.
pub(super) fn respell(value: &mut Value, name: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, name)),
        Value::Object(_) if FREE_FORM.contains(&name) => {}
        Value::Object(map) if matches!(name, "limits" | "requests") => {
            map.values_mut().for_each(|quantity| *quantity = canonical_quantity(quantity));
        }
        Value::Object(map) => {
            map.retain(|key, value| !(value.is_null() || OMITTED_WHEN_ZERO.contains(&key.as_str()) && is_zero(value)));
            if matches!(name, "containers" | "initContainers") {
                map.entry("resources").or_insert_with(|| json!({}));
            }
            map.iter_mut().for_each(|(key, value)| respell(value, key));
        }
        _ => {}
    }
}

/// Whether Go's `omitempty` would leave this out.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

/// A quantity as Go writes it. One that cannot be read stays as it is.
pub(crate) fn canonical_quantity(quantity: &Value) -> Value {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    Value::String(shortest(&text).unwrap_or(text))
}

/// `0.5` as `500m`, `1024Mi` as `1Gi`: a whole number with the largest suffix of the same family that fits.
fn shortest(text: &str) -> Option<String> {
    const DECIMAL: [&str; 7] = ["m", "", "k", "M", "G", "T", "P"];
    const BINARY: [&str; 6] = ["", "Ki", "Mi", "Gi", "Ti", "Pi"];
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (suffixes, base) = if suffix.ends_with('i') { (&BINARY[..], 1024u128) } else { (&DECIMAL[..], 1000) };
    let power = suffixes.iter().position(|known| *known == suffix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(base.pow(power as u32))?;
    let divisor = 10u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    if scaled == 0 || scaled % divisor != 0 {
        return None;
    }
    let (mut amount, mut power) = (scaled / divisor, 0);
    while amount % base == 0 && power + 1 < suffixes.len() {
        (amount, power) = (amount / base, power + 1);
    }
    Some(format!("{amount}{}", suffixes.get(power)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_their_shortest_form() {
        for (text, short) in [("0.5", "500m"), ("2000m", "2"), ("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("1000", "1k")] {
            assert_eq!(shortest(text).as_deref(), Some(short));
        }
        assert_eq!(shortest("lots"), None);
    }
}
