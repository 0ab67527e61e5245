//! How time and memory grow with the number of hosts. Each size has a process of its own, for its peak of memory.

use std::process::Command;

use anyhow::{Context, Result};
use kubewright_lab::Output;
use kubewright_sim::Estate;

use super::report::Row;

pub const COMMAND: &str = "simulate";

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("Build, change and upgrade 5,000 simulated hosts, against 500: time", "×"),
        Row::new("Peak memory", "×"),
        Row::new("Most connections", "×"),
    ]
}

pub fn measure() -> Result<Vec<f64>> {
    let figures = |hosts: &str| -> Result<Vec<f64>> {
        let output = Output::capture(Command::new(std::env::current_exe()?).args([COMMAND, hosts]), COMMAND, b"")?;
        let seconds = output.elapsed.as_secs_f64();
        [Ok(seconds)].into_iter().chain(output.ok()?.split_whitespace().map(|word| Ok(word.parse()?))).collect()
    };
    Ok(figures("5000")?.into_iter().zip(figures("500")?).map(|(many, few)| many / few).collect())
}

/// Prints its peak of memory in KiB, and of connections.
pub fn simulate(hosts: usize) -> Result<()> {
    let connections = Estate::whole_life(hosts)?.most_connections;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).context("Linux tells no peak")?;
    println!("{peak} {connections}");
    Ok(())
}
