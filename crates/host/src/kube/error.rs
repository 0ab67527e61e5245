use crate::poll::Interrupted;

/// The result of a request.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request failed. No variant quotes a credential.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kubeconfig, or a file or plugin that it names, cannot be used.
    #[error("{0}")]
    Kubeconfig(String),
    /// No answer came. A change that was asked for may still have been made.
    #[error("cannot reach the API server at {server}: {reason}")]
    Unreachable { server: String, reason: String },
    /// The server's certificate is not one that the kubeconfig's CA vouches for.
    #[error("the API server at {server} is not trusted: {reason}")]
    Untrusted { server: String, reason: String },
    /// The server answered with a failure. `reason` and `message` are those of its `Status`.
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String },
    /// An object or an answer is not what it must be.
    #[error("{0}")]
    Malformed(String),
    /// The user interrupted.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl Error {
    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// The server does not accept the credentials.
    pub fn is_unauthorized(&self) -> bool {
        self.code() == Some(401)
    }

    /// The user may not do this.
    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// The object, its namespace or its kind does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// A create met an object of that name.
    pub fn is_already_exists(&self) -> bool {
        matches!(self, Self::Refused { code: 409, reason, .. } if reason == "AlreadyExists")
    }

    /// The object has changed since its `resourceVersion` was read.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409) && !self.is_already_exists()
    }

    /// The object is refused for its content, such as a change to an immutable field.
    pub fn is_invalid(&self) -> bool {
        self.code() == Some(422)
    }

    pub fn is_untrusted(&self) -> bool {
        matches!(self, Self::Untrusted { .. })
    }

    /// No answer came.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        self.is_unreachable() || matches!(self.code(), Some(408 | 429 | 500 | 502..=504))
    }
}
