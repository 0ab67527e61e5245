//! What a rule is: its name, its page in the manual, and how its findings are to be weighed.

use kubewright_finding::Finding;

use crate::Subject;

/// One kind of fault.
///
/// A rule judges one `Subject` at one release, and reports as if everything were known. The framework then takes
/// back what cannot be known: see `Evidence`, and `Subject::is_unknown` for placeholders.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    /// Stable, since silencing comments and `--ignore-preflight-errors` name it.
    pub name: &'static str,
    /// One line with no full stop, for lists.
    pub summary: &'static str,
    /// Markdown without headings: the cause, the effect and the way out.
    pub explanation: &'static str,
    pub(crate) evidence: Evidence,
    pub on_node: OnNode,
    /// Adds the rule's findings. `None` for a fault that is met while the input is read, or by a node command.
    pub(crate) check: Option<fn(&Subject<'_>, &mut Vec<Finding>)>,
}

/// How much of the configuration a rule must see to be sure. Where some of that is hidden, its errors are warnings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// What is written is wrong whatever stands around it, such as an unknown flag.
    Line,
    /// It depends on what the rest of the config has or lacks, which ClusterClass patches and templates can change.
    Config,
    /// It depends on a static Pod's volumes, which kubeadm's patch files can also change.
    Pods,
}

/// What an error of a rule means to a command that changes a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnNode {
    /// It stops kubewright. Stock kubeadm would go on, so it does not stop a run under the name `kubeadm`.
    Stops,
    /// Stock kubeadm refuses it too, so it stops the command under either name.
    StopsStock,
    /// The command makes the one safe repair and says so.
    Repaired,
    /// It is about what stock kubeadm ignores, and the command handles that input itself.
    Handled,
    /// A command that changes a running cluster meets it as it plans.
    Refuses,
}

impl OnNode {
    /// The sentence that ends a rule's page.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Stops => {
                "On a node, an error of this rule stops kubewright, unless it runs under the name `kubeadm`."
            }
            Self::StopsStock => "On a node, an error of this rule stops the command, as it stops kubeadm.",
            Self::Repaired => "On a node, kubewright makes the repair itself and says so.",
            Self::Handled => "This rule stops no command on a node.",
            Self::Refuses => "It stops a change of a running cluster before the first step.",
        }
    }
}

/// Rules about one kind of fault: a chapter of the rule reference.
#[derive(Debug, Clone, Copy)]
pub struct Family {
    pub title: &'static str,
    pub rules: &'static [Rule],
}
