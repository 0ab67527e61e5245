//! The end of a dry run.

use kubewright_host::disk;
use kubewright_model::{Reporter, Result};
use kubewright_render::{Renderer, paths};

use super::Files;

/// Lists the files that were held back, and shows those that hold no key or token.
/// `variable` is kubeadm's environment variable for a folder that gets them all.
pub fn show_files(renderer: &Renderer<'_>, files: &Files, variable: &str, reporter: &dyn Reporter) -> Result<()> {
    let folder = std::env::var(variable).ok().filter(|folder| !folder.is_empty());
    let pki = paths::clean(&renderer.cluster.certificates_dir);
    for (path, content) in files.unwritten() {
        reporter.step("dryrun", &format!("Would write {path}"));
        if path.ends_with(".yaml") || path.ends_with(".env") {
            reporter.preview(&String::from_utf8_lossy(&content));
        }
        if let Some(folder) = &folder {
            let name = paths::strip(&path, &pki).unwrap_or(paths::file_name(&path));
            disk::write(paths::join(folder, name), content, Files::PRIVATE)?;
        }
    }
    reporter.step("dryrun", "Nothing was changed");
    Ok(())
}
