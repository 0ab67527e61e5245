//! The editors' programs that `lsp` and `config schema` are tested in. They run on the host.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::Lab;
use crate::prerequisites::require_program;
use crate::process::run;

const YAML_LANGUAGE_SERVER: &str = "yaml-language-server@2.0.0";

impl Lab {
    /// Neovim, with no route out.
    pub fn neovim(&self) -> Result<Command> {
        offline(self.host_program("nvim", "nvim=0.12", "neovim")?)
    }

    /// Red Hat's yaml-language-server on standard input and output, with no route out: it would fetch schemas.
    pub fn yaml_language_server(&self) -> Result<Command> {
        let installed = self.cached(YAML_LANGUAGE_SERVER, |folder| {
            require_program("npm", "npm")?;
            let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", YAML_LANGUAGE_SERVER, "--prefix"];
            run(Command::new("npm").args(install).arg(folder)).map(drop)
        })?;
        let mut command = offline(self.host_program("node", "nodejs=24", "nodejs")?)?;
        command.arg(installed.join("node_modules/.bin/yaml-language-server")).arg("--stdio");
        Ok(command)
    }
}

fn offline(program: PathBuf) -> Result<Command> {
    require_program("unshare", "util-linux")?;
    let mut command = Command::new("unshare");
    command.arg("--net").arg(program);
    Ok(command)
}
