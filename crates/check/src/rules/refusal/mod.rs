//! What the rules about settings that a component refuses have in common.

mod conditions;
mod field;
pub(super) mod forms;
mod kubelet_fields;
mod process;
pub(super) mod shared;

use std::ops::RangeInclusive;

use kubewright_catalog::{Absence, Release};
use kubewright_finding::{Edit, Finding, LINE_BREAKS, Span, nearest};

pub(super) use self::field::{Fault, Field, Inspection, Outcome};
pub use self::kubelet_fields::kubelet_field;
pub(super) use self::kubelet_fields::overlay_kubelet_flags;
pub(super) use self::process::{Item, Process};
use crate::certainty::soften;
use crate::span_within;

/// The releases at which a fact holds. Where it starts or ends between two measured ones, those between are left out.
pub(super) type Releases = RangeInclusive<u16>;

pub(super) const ALWAYS: Releases = since(0);
pub(super) const NEVER: Releases = since(u16::MAX);

/// For a fact that was not tried on earlier releases, though it may hold there too.
pub(super) const TRIED: Releases = since(30);

pub(super) const fn since(minor: u16) -> Releases {
    minor..=u16::MAX
}

/// The way out when `given` is none of `choices`.
pub(super) fn advice<'a>(given: &str, choices: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match nearest(given.trim(), choices.clone()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of {}", Vec::from_iter(choices).join(", ")),
    }
}

/// Puts right a word whose only fault is its case. Any other guess at a spelling is not safe to make.
pub(super) fn mend_case<'a>(span: &Span, given: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<Edit> {
    let choice = choices.into_iter().find(|choice| choice.eq_ignore_ascii_case(given))?;
    let word = span_within(span, given);
    (word.text() == given && !span.text().contains(LINE_BREAKS))
        .then(|| Edit { span: word, replacement: choice.to_owned() })
}

/// Takes back an error that rests on a release's list of names being complete, where it may not be.
pub(super) fn weigh(absence: &Absence, release: Release, mut finding: Finding) -> Finding {
    if matches!(absence, Absence::Unknown { certain: false }) && release.minor() == release.answered_from() {
        soften(&mut finding, &format!("unless {} added it: that release was not measured", release.minor()));
    }
    finding
}
