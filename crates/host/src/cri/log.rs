//! Container logs. Each line on disk is `TIME STREAM TAG TEXT`, where the tag `P` marks part of a longer line.
//! Under cri-dockerd it is Docker's `{"log": TEXT, ...}`, where only the last part of a line ends in a line break.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::disk;

/// How far from its end a log is read.
const WINDOW: u64 = 256 << 10;

/// The last `limit` lines that a container wrote, oldest first. A log that is not there yet has none.
pub fn log_tail(path: impl AsRef<Path>, limit: usize) -> disk::Result<Vec<String>> {
    let mut file = match disk::open(&path) {
        Err(error) if error.is_not_found() => return Ok(Vec::new()),
        other => other?,
    };
    let mut bytes = Vec::new();
    let start = file.metadata().and_then(|metadata| {
        let start = file.seek(SeekFrom::Start(metadata.len().saturating_sub(WINDOW)))?;
        file.take(WINDOW).read_to_end(&mut bytes).map(|_| start)
    });
    let start = start.map_err(|cause| disk::Error { action: "read", path: path.as_ref().to_owned(), cause })?;
    let mut lines = joined(String::from_utf8_lossy(&bytes).lines().skip(usize::from(start > 0)));
    Ok(lines.split_off(lines.len().saturating_sub(limit)))
}

fn joined<'a>(records: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for record in records {
        let (text, partial) = docker_record(record).unwrap_or_else(|| cri_record(record));
        line.push_str(&text);
        if !partial {
            lines.push(std::mem::take(&mut line));
        }
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

/// A record's text, and whether its line goes on.
fn cri_record(record: &str) -> (String, bool) {
    let mut fields = record.splitn(4, ' ').skip(2);
    let partial = fields.next() == Some("P");
    (fields.next().unwrap_or_default().to_owned(), partial)
}

fn docker_record(record: &str) -> Option<(String, bool)> {
    let record: Value = serde_json::from_str(record).ok()?;
    let text = record.get("log")?.as_str()?;
    Some((text.trim_end_matches(['\r', '\n']).to_owned(), !text.ends_with('\n')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_of_a_long_log_has_whole_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("0.log");
        let text = "T stdout F noise\n".repeat(50_000) + "T stderr P Error: bad \nT stderr F flag\nT stderr P last";
        std::fs::write(&path, text).unwrap();
        assert_eq!(log_tail(&path, 3).unwrap(), ["noise", "Error: bad flag", "last"]);
    }

    #[test]
    fn dockers_records_give_the_same_lines() {
        let records = [
            r#"{"log":"Error: unknown ","stream":"stderr","time":"2026-01-01T00:00:00.1Z"}"#,
            r#"{"log":"flag: \"\u003cx\u003e\"\n","stream":"stderr","time":"2026-01-01T00:00:00.2Z"}"#,
            r#"{"log":"\tindented\n","stream":"stderr","time":"2026-01-01T00:00:00.3Z"}"#,
            r#"2026-01-01T00:00:00.4Z stderr F {"log":"a program's own"}"#,
        ];
        let lines = [r#"Error: unknown flag: "<x>""#, "\tindented", r#"{"log":"a program's own"}"#];
        assert_eq!(joined(records.into_iter()), lines);
    }
}
