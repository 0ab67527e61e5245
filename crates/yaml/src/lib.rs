//! YAML as Go reads it, with the place of every value.

mod embedded;
mod emit;
mod node;
mod parse;
mod path;
mod scalar;
mod tree;

pub use embedded::parse_embedded;
pub use emit::{EmitError, to_yaml};
pub use node::{Entry, Node, Value};
pub use parse::{Document, Duplicate, ParseError, Parsed, parse, parse_json_value};
pub use path::Path;
pub use tree::{MAX_DEPTH, MAX_EXPANSION};
