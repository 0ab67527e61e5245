//! Sources, spans and findings: how every part of kubewright points at a user's line.

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod encoding;
mod finding;
mod source;
mod spelling;

pub use encoding::Encoding;
pub use finding::{Edit, Finding, Related, Severity};
pub use source::{LINE_BREAKS, Source, Span, split_lines};
pub use spelling::nearest;
