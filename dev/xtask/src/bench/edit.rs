//! From an edit in the editor to its findings, against one `check` of the same text. Both run on the host.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kubewright_editor_standin::Editor;
use kubewright_lab::{Config, Release};
use serde_json::json;

use super::report::{Row, median};

const LINES: usize = 500;

/// A run is the median of this many edits, and of as many checks.
const EDITS: usize = 51;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("Check a file of 500 lines", "ms"),
        Row::new("Findings after an edit to it", "ms"),
        Row::new("The edit's share of that check", "×"),
    ]
}

/// Each edit misspells a field anew, and must get the finding that names it.
pub fn measure(kubewright: &Path) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("cluster.yaml");
    let (uri, config) = (format!("file://{}", path.display()), config()?);
    let mut editor = Editor::start(Command::new(kubewright).arg("lsp"))?.initialize(&json!({}))?;
    editor.write(&uri, &config)?;
    let (mut checks, mut edits) = (Vec::new(), Vec::new());
    for number in 0..EDITS {
        let field = format!("podSubnet{number}");
        let text = config.replacen("podSubnet", &field, 1);
        fs::write(&path, &text)?;
        let start = Instant::now();
        let report = Command::new(kubewright).arg("check").arg(&path).output()?;
        checks.push(start.elapsed().as_secs_f64() * 1000.0);
        ensure!(String::from_utf8_lossy(&report.stdout).contains(&field), "`check` did not find {field}");

        let start = Instant::now();
        editor.write(&uri, &text)?;
        while !json!(editor.next_diagnostics(&uri)?).to_string().contains(&field) {}
        edits.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    let (check, edit) = median(&checks).zip(median(&edits)).context("nothing was timed")?;
    Ok(vec![check, edit, edit / check])
}

/// Four documents, made long by the API server's mounts, variables and names.
fn config() -> Result<String> {
    let with = |count: usize| {
        let each = |make: fn(usize) -> serde_json::Value| Vec::from_iter((0..count).map(make));
        let volume =
            |n| json!({"name": format!("v{n}"), "hostPath": format!("/srv/{n}"), "mountPath": format!("/srv/{n}")});
        Config::new(Release::NEWEST)
            .set("cluster.apiServer.extraVolumes", each(volume))
            .set("cluster.apiServer.extraEnvs", each(|n| json!({"name": format!("V{n}"), "value": "on"})))
            .set("cluster.apiServer.certSANs", each(|n| json!(format!("api{n}.example.com"))))
            .api_server_arg("enable-admission-plugins", "NodeRestriction,AlwaysPullImages")
            .to_yaml()
    };
    let mut configs = (1..LINES).map(with);
    configs
        .find(|config| config.as_ref().map_or(true, |text| text.lines().count() >= LINES))
        .context("it is too short")?
}
