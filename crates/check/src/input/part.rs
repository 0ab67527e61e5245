//! Documents that are read together: those of a file, of one branch of a template, of a string, or of a build.

use std::sync::Arc;

use kubewright_finding::Finding;
use kubewright_yaml::{Document, Node};

use super::{Doubt, Unit, cluster_api, config_map, kind};
use crate::Options;

#[derive(Debug, Default)]
pub(crate) struct Part {
    /// The clusters of kubeadm's own documents.
    pub(crate) units: Vec<Unit>,
    /// The other documents, with `List`s unpacked.
    pub(crate) others: Vec<Document>,
    /// Objects of other files that belong with these.
    pub(crate) borrowed: Vec<Document>,
    pub(crate) doubt: Doubt,
}

impl Part {
    /// Every cluster, with what is wrong before any rule runs added to `findings`.
    pub(crate) fn into_units(self, options: &Options<'_>, findings: &mut Vec<Finding>) -> Vec<Unit> {
        let Self { mut units, others, borrowed, doubt } = self;
        let start = findings.len();
        units.extend(config_map::units(&others, findings));
        units.extend(cluster_api::units(&others, &borrowed, findings));
        units.extend(kind::units(&others, options, findings));
        share_foreign(others.into_iter().chain(borrowed).map(|document| document.root).collect(), &mut units);
        units.iter_mut().for_each(|unit| unit.doubt(doubt));
        doubt.temper(findings, start);
        units
    }
}

/// Gives the foreign documents to the one cluster. Among several versions, they are judged on their own.
fn share_foreign(foreign: Arc<[Node]>, units: &mut Vec<Unit>) {
    let mut clusters = units.iter_mut().filter(|unit| unit.has_control_plane());
    match clusters.next() {
        Some(first) if clusters.all(|other| other.context.version == first.context.version) => {
            first.context.foreign = foreign;
        }
        _ if foreign.is_empty() => {}
        _ => {
            let mut unit = Unit::default();
            unit.context.foreign = foreign;
            if let [only] = units.as_slice() {
                unit.context.version.clone_from(&only.context.version);
            }
            units.push(unit);
        }
    }
}
