//! A line of JSON is patched by each line after it. A patch applies or is refused, and an empty one changes nothing.
#![no_main]

// By path, since its crate would have the cryptography built too.
#[path = "../../crates/render/src/patch/strategic.rs"]
mod strategic;

use serde_json::{Value, json};
use strategic::strategic_merge;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut values = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let Some(mut document) = values.next() else { return };
    for patch in values {
        if strategic_merge(&mut document, &patch).is_ok() {
            let before = document.clone();
            assert!(strategic_merge(&mut document, &json!({})).is_ok());
            assert_eq!(document, before);
        }
    }
});
