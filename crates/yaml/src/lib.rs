//! YAML as Go reads it, with the place of every value.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

pub mod edit;
mod embedded;
mod emit;
mod logic;
mod node;
mod parse;
mod path;
mod scalar;
mod template;
mod tree;

pub use embedded::{embedded_places, parse_embedded_template};
pub use emit::{EmitError, to_yaml};
pub use node::{Entry, Node, Value};
pub use parse::{Document, Duplicate, ParseError, Parsed, parse, parse_json_value};
pub use path::Path;
pub use template::{Template, parse_template};
pub use tree::MAX_DEPTH;
