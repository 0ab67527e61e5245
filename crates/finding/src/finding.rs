//! What kubewright has to say about a user's input.

use serde::Serialize;

use crate::Span;

/// How much a finding matters, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing; nothing to mend.
    Note,
    /// It works, but will probably break something or be overwritten.
    Warning,
    /// A component will not start, the command will fail, or the setting does nothing.
    Error,
}

impl Severity {
    /// The word that output uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// One fault, at one place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The rule's stable name, such as `path-not-mounted`.
    pub rule: &'static str,
    pub severity: Severity,
    pub span: Span,
    /// The cause. It stands alone, since JSON has no label, and never quotes a secret.
    pub message: String,
    /// The effect, in a few words under the snippet.
    pub label: Option<String>,
    /// The way out.
    pub help: Option<String>,
    pub related: Vec<Related>,
    /// The safe repair, if there is one: edits to make together.
    pub fix: Vec<Edit>,
}

/// Another place that bears on a finding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Related {
    pub span: Span,
    pub message: String,
}

/// Replaces the text of a span. An empty span inserts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub replacement: String,
}

impl Finding {
    /// A finding with no label, help or fix yet.
    pub fn new(rule: &'static str, severity: Severity, span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { rule, severity, span, message, label: None, help: None, related: Vec::new(), fix: Vec::new() }
    }

    /// A finding of [`Severity::Error`].
    pub fn error(rule: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self::new(rule, Severity::Error, span, message)
    }

    /// A finding of [`Severity::Warning`].
    pub fn warning(rule: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self::new(rule, Severity::Warning, span, message)
    }

    /// A finding of [`Severity::Note`].
    pub fn note(rule: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self::new(rule, Severity::Note, span, message)
    }

    /// Adds the effect.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Adds the way out.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Adds another place.
    #[must_use]
    pub fn related(mut self, span: Span, message: impl Into<String>) -> Self {
        self.related.push(Related { span, message: message.into() });
        self
    }

    /// Adds edits to the safe repair.
    #[must_use]
    pub fn fix(mut self, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.fix.extend(edits);
        self
    }

    /// Whether the severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
