//! Measures a release's catalogue from its real binaries, and infers the releases that have none.
//!
//! A binary is asked for its help, made to refuse things, and read as an ELF file. It only ever runs
//! unprivileged, in a network namespace with no route.

mod error;
mod etcd;
mod facts;
mod flags;
mod gates;
mod go;
mod infer;
mod kubeadm;
mod names;
mod program;
mod schemas;

use std::path::Path;

use kubewright_catalog::{Catalog, Component, Version};

pub use error::Error;
pub use etcd::measure_etcd;
pub use facts::{Facts, Measurement};
pub use infer::tables;
use kubewright_catalog::table::Topic;
use program::Program;

/// Measures the kubeadm, kubelet, kube-proxy and control-plane binaries in `bin_dir`.
pub fn measure(bin_dir: &Path) -> Result<Measurement, Error> {
    let open = |component: Component| Program::open(component, &bin_dir.join(component.name()));
    let kubeadm = open(Component::Kubeadm)?;
    let programs = Component::KUBERNETES.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let version = kubeadm::version(&kubeadm)?;
    let mut facts = Facts::default();
    let mut gates = gates::Survey::default();
    // The last is the quickest to start, and the first that is asked about gates answers the most questions.
    for program in programs.iter().rev() {
        require_same_release(program, &version)?;
        let binary = program.load()?;
        let help = program.run(&["--help"])?;
        flags::measure(program, &help, &mut facts)?;
        gates.add(program, &binary, &help, &expected_gates(program.component, &version))?;
        names::measure(program, &binary, &help, &mut facts)?;
        schemas::measure(program.component, &binary, &mut facts)?;
    }
    gates.record(&mut facts);
    schemas::measure(Component::Kubeadm, &kubeadm.load()?, &mut facts)?;
    kubeadm::measure(&kubeadm, &version, &mut facts)?;
    facts.insert(Topic::Names, "measured", "kubernetes", version.to_string());
    Ok(Measurement { version, facts })
}

fn require_same_release(program: &Program, version: &Version) -> Result<(), Error> {
    match program.version()? {
        own if own.minor() == version.minor() => Ok(()),
        own => Err(Error::MixedReleases { component: program.component, found: own, kubeadm: version.clone() }),
    }
}

/// Hidden gates are found in x86 code. On other machines the catalogue's own are the ones to ask about.
fn expected_gates(component: Component, version: &Version) -> Vec<&'static str> {
    if cfg!(target_arch = "x86_64") {
        return Vec::new();
    }
    Catalog::embedded().release(version.minor()).gates(component).map(|gate| gate.name).collect()
}
