//! What became of a file that the API server reloads, as its own metrics tell.

use std::time::{Duration, SystemTime};

use crate::state::inputs::ENCRYPTION_FLAG;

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
    /// The word by which the metrics name the file of `flag`, if the API server keeps any of it.
    pub fn family(flag: &str) -> Option<&'static str> {
        match flag {
            "authentication-config" => Some("authentication"),
            "authorization-config" => Some("authorization"),
            ENCRYPTION_FLAG => Some("encryption"),
            _ => None,
        }
    }

    /// What `metrics` say of the content with this digest, which was `written` then.
    pub fn told_by(metrics: &str, family: &str, digest: &str, written: SystemTime) -> Self {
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
