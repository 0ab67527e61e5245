//! `check --only-relevant` of one file, on the text that an editor holds of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use kubewright_catalog::Minor;
use kubewright_check::{Input, Options, Report};
use kubewright_finding::{Finding, Source};
use kubewright_lsp::Checker;

use super::checkout::{Checkout, ProjectFlags};
use super::inputs::Found;
use crate::output::redact;

/// It reads the project's settings and the kustomizations anew each time, so that none is ever out of date.
pub struct InEditor;

impl Checker for InEditor {
    fn check(&self, source: &Arc<Source>) -> Result<Vec<Finding>, String> {
        let findings = with_input(source, |inputs, check| check(inputs).findings);
        let mut findings = findings.map_err(|error| format!("{error:#}"))?;
        findings.retain(|finding| finding.span.file() == source.name());
        Ok(findings)
    }

    fn fix(&self, source: &Arc<Source>) -> Option<Arc<Source>> {
        let fixed = with_input(source, |inputs, check| {
            kubewright_check::fix_files(inputs, check);
            inputs.first().map(|input| Arc::clone(&input.source))
        });
        fixed.ok()?
    }

    fn project_release(&self, source: &Source) -> Option<Minor> {
        Some(Checkout::new(&ProjectFlags::default()).ok()?.version(source.name())?.minor())
    }

    fn path_of(&self, source: &Source) -> Option<PathBuf> {
        std::path::absolute(source.name()).ok().filter(|path| path.is_file())
    }

    fn redact(&self, message: &str) -> String {
        redact::message(message)
    }
}

/// Gives `work` the text as an input, unless it is excluded or another program's, and the way to check it.
fn with_input<T>(source: &Arc<Source>, work: impl FnOnce(&mut [Input], &dyn Fn(&[Input]) -> Report) -> T) -> Result<T> {
    let (checkout, name) = (Checkout::new(&ProjectFlags::default())?, source.name());
    let path = Some(Path::new(name).to_owned());
    let found = Found { argument: 0, name: name.to_owned(), path, is_named: false, is_in_folder: false };
    let fits = source.text().len() as u64 <= Source::MAX_BYTES;
    let input = if checkout.excludes(name) { None } else { found.admit(Arc::clone(source), fits, &checkout)? };
    let check = |inputs: &[Input]| kubewright_check::check_in_turn(inputs, &checkout, &Options::default());
    let result = work(&mut Vec::from_iter(input), &check);
    checkout.ensure_sound().map(|()| result)
}
