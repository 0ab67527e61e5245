//! `version`.

use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::input::Input;
use kubewright_catalog::Version as Number;
use kubewright_images::Platform;
use kubewright_model::Reporter;
use serde_json::json;

use crate::cli::{Invocation, Run};

const OWN: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
pub struct Version {
    /// The form of the output
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Form>,
}

#[derive(Clone, clap::ValueEnum)]
enum Form {
    Short,
    Json,
    Yaml,
}

impl Run for Version {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        // kubeadm's callers take its version for the Kubernetes that it would set up.
        let number: Number =
            if invocation.as_kubeadm { Input::default().version(invocation.terminal)? } else { OWN.parse()? };
        let (major, minor) = (number.major.to_string(), number.minor.to_string());
        let (version, platform) = (number.to_string(), Platform::of_this_machine().to_string());
        let info = json!({
            "clientVersion": {"major": major, "minor": minor, "gitVersion": version, "compiler": "rustc", "platform": platform},
            "kubewrightVersion": OWN,
        });
        invocation.terminal.output(&match self.output {
            Some(Form::Short) => format!("{version}\n"),
            Some(Form::Json) => format!("{info:#}\n"),
            Some(Form::Yaml) => kubewright_yaml::to_yaml(&info)?,
            None if invocation.as_kubeadm => format!(
                "kubeadm version: &version.Info{{Major:{major:?}, Minor:{minor:?}, GitVersion:{version:?}, \
                 Platform:{platform:?}}} (kubewright {OWN})\n"
            ),
            None => format!("kubewright version: {version} ({platform})\n"),
        });
        Ok(ExitCode::SUCCESS)
    }
}
