//! Why a command stopped.

use kubewright_finding::Finding;

/// The result of any step of a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command stopped. The message is for the user; the binary adds the chain of causes.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Faults that point at the user's lines. The binary shows the findings, then the message.
    #[error("{message}")]
    Findings { message: String, findings: Vec<Finding> },
    /// Something is wrong with the node, the cluster or the request.
    #[error("{message}")]
    Failed { message: String, help: Option<String> },
    /// An outside system failed while the command did something.
    #[error("{doing}")]
    Caused {
        doing: String,
        #[source]
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The user pressed Ctrl-C, or the process was asked to end.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// A failure with no advice yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), help: None }
    }

    /// A failure, and the way out.
    pub fn with_help(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), help: Some(help.into()) }
    }

    /// The config's faults stop the command before it changes anything.
    pub fn refused(findings: Vec<Finding>) -> Self {
        Self::Findings { message: "the configuration has errors, so nothing was changed".to_owned(), findings }
    }

    /// The message with all of its causes, on one line.
    pub fn full_message(&self) -> String {
        let causes = std::iter::successors(Some(self as &dyn std::error::Error), |error| error.source());
        causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }

    /// [`Error::full_message`], with the findings or the advice on lines below it.
    pub fn with_details(&self) -> String {
        let details: Vec<String> = match self {
            Self::Findings { findings, .. } => findings.iter().filter(|it| it.is_error()).map(one_line).collect(),
            Self::Failed { help, .. } => help.iter().cloned().collect(),
            Self::Caused { .. } | Self::Interrupted => Vec::new(),
        };
        details.iter().fold(self.full_message(), |text, detail| format!("{text}\n  {detail}"))
    }
}

/// A finding with its place and its help, for where no snippet can be shown.
pub fn one_line(finding: &Finding) -> String {
    let help = finding.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
    format!("{}: {} [{}]{help}", finding.span, finding.message, finding.rule)
}

impl From<Box<Finding>> for Error {
    fn from(finding: Box<Finding>) -> Self {
        Self::refused(vec![*finding])
    }
}

/// Turns another crate's error into an [`Error`] that says what could not be done.
pub trait Context<T> {
    /// `doing` reads like "cannot write /etc/kubernetes/admin.conf".
    fn context(self, doing: impl Into<String>) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Context<T> for Result<T, E> {
    fn context(self, doing: impl Into<String>) -> Result<T> {
        self.map_err(|source| Error::Caused { doing: doing.into(), source: Box::new(source) })
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, doing: impl Into<String>) -> Result<T> {
        self.ok_or_else(|| Error::new(doing))
    }
}
