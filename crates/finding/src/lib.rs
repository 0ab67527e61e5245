//! Sources, spans and findings: how every part of kubewright points at a user's line.

mod encoding;
mod finding;
mod source;
mod spelling;

pub use encoding::Encoding;
pub use finding::{Edit, Finding, Related, Severity};
pub use source::{Source, Span};
pub use spelling::nearest;
