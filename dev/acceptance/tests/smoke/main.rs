//! The main jobs on real nodes of the newest release.

mod apply;
mod init;
mod inventory;
mod join;
mod lived_in;
mod upgrade;

use kubewright_acceptance::CONFIG;

/// How a finding names the first line of the config's `text` that holds `value`.
fn place_of(text: &str, value: &str) -> String {
    format!("{CONFIG}:{}:", 1 + text.lines().take_while(|line| !line.contains(value)).count())
}
