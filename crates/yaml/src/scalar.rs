//! What Go's YAML 1.1 reader makes of an unquoted scalar.

use crate::Value;

/// Resolves plain text. Timestamps and sexagesimals stay strings, as they do on Go's way to JSON.
pub(crate) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Value::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        _ => number(text).unwrap_or_else(|| Value::String(text.to_owned())),
    }
}

fn number(text: &str) -> Option<Value> {
    match text.chars().next()? {
        '.' => float(text),
        '0'..='9' | '+' | '-' => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let number = if text.starts_with('-') { -magnitude } else { magnitude };
    (number >= i128::from(i64::MIN)).then_some(Value::Int(number))
}

fn float(text: &str) -> Option<Value> {
    // Rust also reads "inf" and "nan", which YAML spells with a dot.
    let numeric = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    text.parse::<f64>().ok().filter(|number| numeric && number.is_finite()).map(Value::Float)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_resolve_as_in_go() {
        let cases = [
            ("on", Value::Bool(true)),
            ("n", Value::Bool(false)),
            ("0644", Value::Int(420)),
            ("0o17", Value::Int(15)),
            ("-0x1F", Value::Int(-31)),
            ("1_000", Value::Int(1000)),
            ("089", Value::Float(89.0)),
            ("1.30", Value::Float(1.3)),
            (".5", Value::Float(0.5)),
            ("1e3", Value::Float(1000.0)),
            ("~", Value::Null),
        ];
        for (text, value) in cases {
            assert_eq!(resolve(text), value, "{text}");
        }
        for text in ["1.30.3", "12:30", "2024-01-01", "tRUE", "-inf", "_1", "0x", "-", "1e999", "0x+1"] {
            assert_eq!(resolve(text), Value::String(text.to_owned()));
        }
    }
}
