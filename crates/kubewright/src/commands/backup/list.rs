//! `backup list`.

use anyhow::Result;
use jiff::Timestamp;
use kubewright_backup::Store;
use kubewright_fleet::backups;
use kubewright_model::Reporter;
use kubewright_model::backup::Record;
use kubewright_planner::words::sized;
use serde::Serialize;

use crate::commands::hosts::Target;
use crate::output::{Format, Terminal, columns};

#[derive(clap::Args)]
pub struct List {
    /// A folder of this machine, or s3://BUCKET/PREFIX [default: every control plane's own folder]
    #[arg(value_name = "DIR|s3://...")]
    place: Option<String>,
    /// The same, as `create` takes it
    #[arg(long, alias = "from", hide = true, conflicts_with = "place")]
    to: Option<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Listed {
    /// A node's name, or the store.
    place: String,
    #[serde(flatten)]
    record: Record,
}

impl List {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let found: Vec<_> = match self.place.or(self.to) {
            Some(place) => {
                let (store, _) = Store::at(&format!("{}/", place.trim_end_matches('/')))?;
                store.list()?.into_iter().map(|record| Listed { place: store.place_of(""), record }).collect()
            }
            None => self.target.access.operate(self.target.find(true, terminal)?.0, terminal, |operator| {
                let listed = |(place, record)| Listed { place: operator.name(place).to_owned(), record };
                Ok(backups::list(operator)?.into_iter().map(listed).collect())
            })?,
        };
        let table = || match found.as_slice() {
            [] => "There are no backups.\n".to_owned(),
            all => columns::table(&["NAME", "PLACE", "AGE", "SIZE", "VERSION", "REASON", "PROOF"], all.iter().map(row)),
        };
        terminal.output(&self.format.render(&serde_json::json!({"backups": found}), table)?);
        Ok(())
    }
}

fn row(Listed { place, record }: &Listed) -> Vec<String> {
    let age =
        record.created().map(|created| columns::time_left(Timestamp::now().duration_since(created).as_secs().max(0)));
    // The folder that an upgrade of the first release left is named after its version.
    let named = || record.name.split_once("Z-v").map(|(_, version)| format!("v{version}"));
    let version = record.header.as_ref().map(|it| it.kubernetes.clone()).or_else(named);
    let reason = record.header.as_ref().map(|it| format!("{:?}", it.reason).to_lowercase());
    let [age, version, reason] = [age, version, reason].map(|cell| cell.unwrap_or("-".to_owned()));
    vec![record.name.clone(), place.clone(), age, sized(record.size), version, reason, record.proof.to_string()]
}
