//! Why an image could not be had.

/// Why an image could not be had. Only the first three say anything about the image itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No runtime would take the text for an image's name.
    #[error("it is not a valid image name: {0}")]
    BadName(&'static str),
    /// The archive or the registry has no such image.
    #[error("it is not there")]
    Absent,
    /// The image exists, but only for the listed platforms.
    #[error("it exists only for {}", .0.join(", "))]
    OtherPlatforms(Vec<String>),
    /// The registry wants other credentials. Some also answer so for a repository that does not exist.
    #[error("{0}")]
    Denied(String),
    /// The registry's certificate is not trusted.
    #[error("{0}")]
    Untrusted(String),
    /// One of [`crate::limits`] was passed.
    #[error("{0}")]
    Limit(String),
    /// The source cannot be reached, is damaged, or is in a form that is not read.
    #[error("{0}")]
    Unreadable(String),
}

impl Error {
    /// The innermost cause is the one that says what happened, and it holds no URL, which could hold a token.
    pub(crate) fn unreadable(what: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Unreadable(format!("cannot read {what}: {}", root_cause(error)))
    }
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
