//! Which scalars Go decodes into which types.

use base64::Engine;
use kubewright_catalog::Shape;
use kubewright_yaml::{Node, Value};

use crate::Duration;

/// Whether a scalar decodes into `shape`. Strings, lists and maps that fit as they are must be let through first.
pub fn fits(shape: Shape, node: &Node) -> bool {
    let whole = || node.to_json().as_number().and_then(serde_json::Number::as_i128);
    match (shape, &node.value) {
        (Shape::Bool, Value::Bool(_))
        | (Shape::Float | Shape::Quantity, Value::Int(_) | Value::Float(_))
        | (Shape::DurationOrInt | Shape::IntOrString, Value::Int(_))
        | (Shape::IntOrString, Value::String(_)) => true,
        (Shape::Int { bits }, _) => whole().is_some_and(|number| matches!(number >> (bits.clamp(1, 64) - 1), 0 | -1)),
        (Shape::Uint { bits }, _) => whole().is_some_and(|number| number >> bits.min(64) == 0),
        (Shape::Duration | Shape::DurationOrInt, Value::String(text)) => text.parse::<Duration>().is_ok(),
        (Shape::Time, Value::String(text)) => text.parse::<jiff::Timestamp>().is_ok(),
        (Shape::Quantity, Value::String(text)) => is_quantity(text.trim()),
        (Shape::Bytes, Value::String(text)) => base64::prelude::BASE64_STANDARD.decode(text.replace('\n', "")).is_ok(),
        _ => false,
    }
}

/// Whether `text` is a quantity such as `100Mi`.
pub fn is_quantity(text: &str) -> bool {
    quantity(text).is_some()
}

/// The amount that a quantity such as `100Mi` stands for.
pub fn quantity(text: &str) -> Option<f64> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let number = text.trim_end_matches(char::is_alphabetic);
    let suffix = text.strip_prefix(number)?;
    let power = |suffixes: &[&str], first: i32| (first..).zip(suffixes).find(|(_, it)| **it == suffix).map(|(n, _)| n);
    let unit = power(&DECIMAL, -3).map(|n| 1000f64.powi(n)).or_else(|| power(&BINARY, 1).map(|n| 1024f64.powi(n)))?;
    // Kubernetes reads a sign or a point with no digit as zero.
    let has_no_digit = ["+", "-", ".", "+.", "-."].contains(&number);
    Some(if has_no_digit { 0.0 } else { number.parse::<f64>().ok()? * unit })
}

/// What `shape` takes, to follow "must be".
pub fn describe(shape: Shape) -> String {
    match shape {
        Shape::Struct | Shape::Map(_) | Shape::Any => "a map".to_owned(),
        Shape::List(_) => "a list".to_owned(),
        Shape::String => "a string".to_owned(),
        Shape::Bool => "true or false".to_owned(),
        Shape::Int { bits } => format!("a whole number of {bits} bits"),
        Shape::Uint { bits } => format!("a whole number of {bits} bits that is not negative"),
        Shape::Float => "a number".to_owned(),
        Shape::Duration | Shape::DurationOrInt => "a duration in h, m, s or ms, such as 1h30m".to_owned(),
        Shape::Time => "a time such as 2030-01-02T15:04:05Z".to_owned(),
        Shape::Quantity => "a quantity such as 100Mi".to_owned(),
        Shape::Bytes => "base64".to_owned(),
        Shape::IntOrString => "a whole number or a string".to_owned(),
    }
}
