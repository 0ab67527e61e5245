//! How far documents can be taken at their word, and which repairs are then safe.

use kubewright_config::rule;
use kubewright_finding::{Edit, Finding, LINE_BREAKS};

use crate::rules::dropped::file_form;
use crate::{Evidence, certainty};

const TEMPLATE: &str = "the template's logic";

/// What stands between some documents and the config that will run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Doubt {
    /// What may change them unseen.
    pub(crate) hidden: Option<&'static str>,
    /// They are in a template with conditions or loops.
    pub(crate) has_logic: bool,
    /// They are a part of a config, and the rest is not seen.
    pub(crate) is_fragment: bool,
    /// They were put together from several places, or are not written as they are read.
    pub(crate) is_assembled: bool,
}

impl Doubt {
    pub(crate) const NONE: Self = Self { hidden: None, has_logic: false, is_fragment: false, is_assembled: false };
    pub(crate) const FRAGMENT: Self = Self { hidden: Some("the rest of the config"), is_fragment: true, ..Self::NONE };
    pub(crate) const TEMPLATE: Self = Self { hidden: Some(TEMPLATE), has_logic: true, ..Self::NONE };
    pub(crate) const ASSEMBLED: Self = Self { is_assembled: true, ..Self::NONE };

    pub(crate) fn unless(hidden: &'static str) -> Self {
        Self { hidden: Some(hidden), ..Self::NONE }
    }

    /// Both doubts.
    #[must_use]
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            hidden: self.hidden.or(other.hidden),
            has_logic: self.has_logic || other.has_logic,
            is_fragment: self.is_fragment || other.is_fragment,
            is_assembled: self.is_assembled || other.is_assembled,
        }
    }

    /// Takes back what the findings from `start` on cannot know, and the repairs that depend on what is not seen.
    pub(crate) fn temper(self, findings: &mut Vec<Finding>, start: usize) {
        if self.is_fragment {
            findings.extract_if(start.., |finding| !holds_regardless(finding)).for_each(drop);
        }
        for finding in findings.iter_mut().skip(start) {
            if self.has_logic {
                excuse_template(finding);
            }
            let is_local = holds_regardless(finding) && finding.fix.iter().all(replaces_a_word);
            if (self.has_logic || self.is_fragment || self.is_assembled) && !is_local {
                withhold_repair(finding);
            }
        }
    }
}

pub(crate) fn holds_regardless(finding: &Finding) -> bool {
    crate::rule(finding.rule).is_none_or(|rule| rule.evidence == Evidence::Line)
}

/// Anything more can change what a merge gives: a list in a patch replaces its base's, an emptied key deletes it, and
/// an item that is taken out moves those that a JSON patch counts.
fn replaces_a_word(edit: &Edit) -> bool {
    let is_word = |text: &str| {
        !text.trim().is_empty() && !text.contains(LINE_BREAKS) && !text.contains(": ") && !text.starts_with(['{', '['])
    };
    is_word(edit.span.text()) && is_word(&edit.replacement)
}

/// Takes the repair away, and the help's promise of it.
pub(crate) fn withhold_repair(finding: &mut Finding) {
    finding.fix.clear();
    if let Some(help) = &mut finding.help
        && let Some((before, rest)) = help.split_once(" (`--fix`")
        && let Some((_, after)) = rest.split_once(')')
    {
        *help = format!("{before}{after}");
    }
}

/// Not every choice of branches may occur, so a template's shape proves nothing.
fn excuse_template(finding: &mut Finding) {
    let about_shape =
        [rule::YAML_SYNTAX, rule::DUPLICATE_KEY, rule::DUPLICATE_DOCUMENT, rule::API_VERSION, file_form::RULE.name];
    let is_about_flags = finding.rule == rule::WRONG_TYPE && finding.span.text().ends_with("xtraArgs");
    if finding.is_error() && (about_shape.contains(&finding.rule) || is_about_flags) {
        certainty::soften(finding, &format!("unless {TEMPLATE} changes that"));
    }
}
