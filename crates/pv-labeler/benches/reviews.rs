//! 100 concurrent reviews against six zones and a Compute API that takes 50 ms a call.
//!
//! Run with `cargo bench -p kubewright-pv-labeler`. It exits 1 if a target is missed.
#![allow(clippy::print_stdout, clippy::unwrap_used, reason = "a benchmark prints, and stops at the first fault")]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/labeler/process.rs"]
mod process;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use kubewright_gce_standin::{Cloud, Disk};
use process::{Labeler, Setup, in_tree, review_of};
use serde_json::Value;

const REVIEWS: usize = 100;
const PROCESSES: usize = 5;
const WARM_BURSTS: usize = 5;
const TARGET_P99: Duration = Duration::from_millis(300);
const TARGET_MIB: f64 = 50.0;

#[tokio::main(flavor = "current_thread")]
async fn burst_times(labeler: &Labeler) -> Vec<Vec<Duration>> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([labeler.setup.ca.clone()]).build().unwrap();
    let review = async |number: usize| {
        let request = client.post(format!("{}/mutate?timeout=10s", labeler.url));
        let started = Instant::now();
        let response = request.json(&review_of(&in_tree(&format!("disk-{number}")))).send().await.unwrap();
        let answer: Value = response.json().await.unwrap();
        assert!(answer["response"]["patch"].is_string(), "{answer}");
        started.elapsed()
    };
    let mut bursts = Vec::new();
    for _ in 0..=WARM_BURSTS {
        bursts.push(join_all((0..REVIEWS).map(review)).await);
    }
    bursts
}

fn peak_mib(labeler: &Labeler) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", labeler.child.id())).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}

/// Prints the percentiles and returns the 99th.
fn report(name: &str, mut times: Vec<Duration>) -> Duration {
    times.sort();
    let [p50, p99] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
    println!("{name}: p50 {} ms, p99 {} ms, of {} reviews", p50.as_millis(), p99.as_millis(), times.len());
    p99
}

fn main() -> ExitCode {
    let disks = (0..REVIEWS).map(|number| Disk::new(&format!("disk-{number}"), &["us-central1-f"])).collect();
    let cloud = Cloud { disks, latency: Duration::from_millis(50), ..Cloud::default() };
    let (mut cold, mut warm, mut peak) = (Vec::new(), Vec::new(), 0.0_f64);
    for _ in 0..PROCESSES {
        let labeler = Setup::new(cloud.clone(), "multizone = true").start().unwrap();
        let mut bursts = burst_times(&labeler).into_iter();
        cold.extend(bursts.next().unwrap());
        warm.extend(bursts.flatten());
        peak = peak.max(peak_mib(&labeler));
    }
    let p99 = report("first burst, with every connection to open", cold).max(report("later bursts", warm));
    println!("peak resident memory: {peak:.1} MiB");
    let is_met = p99 < TARGET_P99 && peak < TARGET_MIB;
    println!("p99 under {TARGET_P99:?} and memory under {TARGET_MIB} MiB: {}", if is_met { "met" } else { "MISSED" });
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
