//! `config schema`: a JSON Schema for editors and validators.

use anyhow::Result;
use kubewright_catalog::{Basis, Catalog, Minor};
use kubewright_model::Reporter;

#[derive(clap::Args)]
pub struct Schema {
    /// Allow only what this release has, such as 1.34 [default: what any release has]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Minor>,
}

impl Schema {
    pub fn run(self, reporter: &dyn Reporter) -> Result<()> {
        let release = self.kubernetes_version.map(|minor| Catalog::current().release(minor));
        if let Some(release) = release.filter(|release| matches!(release.basis(), Basis::Newer | Basis::Older)) {
            let (asked, used) = (release.minor(), release.answered_from());
            reporter.warn(&format!("{asked} is not in the catalogue, so this is the schema of {used}"));
        }
        reporter.output(&format!("{:#}\n", kubewright_lsp::json_schema(self.kubernetes_version)));
        Ok(())
    }
}
