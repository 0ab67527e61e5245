//! Stored data carries a format version, and one from a later kubewright is never guessed at.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Stored data that cannot be used. No variant quotes the data.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// A later kubewright wrote it.
    #[error(
        "{place} has format {found}, and this kubewright reads only up to {known}; use the kubewright that wrote it"
    )]
    Unknown { place: String, found: u64, known: u64 },
    /// It was cut short or edited.
    #[error("{place} is damaged at line {line}, column {column}; restore it, or remove it to go on without it")]
    Damaged { place: String, line: usize, column: usize },
    /// A content that a journal names is missing, or is no longer the same.
    #[error("{place} is missing or damaged; restore it, or remove {of} to go on without that change")]
    Lost { place: String, of: String },
}

impl FormatError {
    pub fn damaged(place: &str, error: &serde_json::Error) -> Self {
        Self::Damaged { place: place.to_owned(), line: error.line(), column: error.column() }
    }
}

impl From<FormatError> for crate::Error {
    fn from(error: FormatError) -> Self {
        Self::new(error.to_string())
    }
}

/// The `format` field of some JSON. `place` names it in errors.
pub fn format_of(place: &str, json: &[u8]) -> Result<u64, FormatError> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    Ok(serde_json::from_slice::<Header>(json).map_err(|error| FormatError::damaged(place, &error))?.format)
}

/// Reads JSON whose format is at most `known`.
pub fn from_versioned<T: DeserializeOwned>(place: &str, json: &[u8], known: u64) -> Result<T, FormatError> {
    match format_of(place, json)? {
        found if !(1..=known).contains(&found) => Err(FormatError::Unknown { place: place.to_owned(), found, known }),
        _ => serde_json::from_slice(json).map_err(|error| FormatError::damaged(place, &error)),
    }
}

/// Writes JSON with a `format` field.
pub fn versioned(value: &impl Serialize, format: u64) -> String {
    let mut json = serde_json::json!(value);
    json["format"] = format.into();
    json.to_string()
}
