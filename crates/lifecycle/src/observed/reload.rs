//! What became of a file that the API server reloads, as its own metrics tell.

use std::time::{Duration, SystemTime};

use kubewright_host::disk;
use kubewright_host::kube::Api;
use kubewright_pki::digest;

use crate::node::static_pod::change_time;
use crate::state::inputs::ENCRYPTION_FLAG;
use crate::{Context, Result};

/// How the API server has taken a file's present content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reload {
    InUse,
    /// It goes on with the old content, and would not start with the new.
    Refused,
    /// It has yet to look, or has found nothing new.
    Unseen,
}

impl Reload {
    /// Asks one API server about the file of `flag`. `None` if it keeps no metrics of that flag.
    pub fn ask(server: &Api, flag: &str, path: &str) -> Result<Option<Self>> {
        let family = match flag {
            "authentication-config" => "authentication",
            "authorization-config" => "authorization",
            ENCRYPTION_FLAG => "encryption",
            _ => return Ok(None),
        };
        let metrics = server.get_text("/metrics").context("cannot read the API server's metrics")?;
        let written = change_time(path).context(format!("cannot tell when {path} was written"))?;
        Ok(Some(Self::told_by(&metrics, family, &digest(&disk::read(path)?), written)))
    }

    fn told_by(metrics: &str, family: &str, digest: &str, written: SystemTime) -> Self {
        let prefix = format!("apiserver_{family}_config_controller_");
        let own = || metrics.lines().filter_map(|line| line.strip_prefix(&prefix));
        let moment = |line: &str| {
            SystemTime::UNIX_EPOCH
                .checked_add(Duration::try_from_secs_f64(line.rsplit(' ').next()?.parse().ok()?).ok()?)
        };
        let last = |status: &str| {
            own()
                .find(|line| line.starts_with("automatic_reload_last_timestamp") && line.contains(status))
                .and_then(moment)
        };
        let (success, failure) = (last("\"success\""), last("\"failure\""));
        let started = metrics.lines().find(|line| line.starts_with("process_start_time_seconds ")).and_then(moment);
        // File times come from a coarser clock, which lags.
        let is_after = |moment: Option<SystemTime>| moment >= Some(written);
        if own().any(|line| line.starts_with("last_config_info") && line.contains(digest)) {
            Self::InUse
        } else if is_after(failure) && failure > success {
            Self::Refused
        } else if is_after(success) || is_after(started) {
            Self::InUse
        } else {
            Self::Unseen
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_happened_after_the_file_was_written_counts() {
        let told = |lines: &[(&str, &str)]| {
            let name = "apiserver_authorization_config_controller_automatic_reload_last_timestamp_seconds";
            let line = |(status, time): &(&str, &str)| format!("{name}{{status=\"{status}\"}} {time}\n");
            let metrics: String = lines.iter().map(line).collect();
            Reload::told_by(&metrics, "authorization", "sha256:0", SystemTime::UNIX_EPOCH + Duration::from_secs(1000))
        };
        assert_eq!(told(&[("success", "900"), ("failure", "1.001e+03")]), Reload::Refused);
        assert_eq!(told(&[("success", "1002"), ("failure", "1001")]), Reload::InUse);
        assert_eq!(told(&[("success", "900"), ("failure", "950")]), Reload::Unseen);
        assert_eq!(told(&[]), Reload::Unseen);
    }
}
