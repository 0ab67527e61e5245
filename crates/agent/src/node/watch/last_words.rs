//! Finds a dead program's own account of its death in its log, and judges whether a retry can cure it.

use serde_json::Value;

/// Longer than any real error. A component that quotes a whole file is cut short.
const LONGEST: usize = 1200;

/// Signs that the program was waiting for something else. They outrank [`BAD_INPUT`].
const NOT_READY: &[&str] = &[
    "connection refused",
    "connection reset",
    "deadline exceeded",
    "timeout",
    "timed out",
    "no route to host",
    "network is unreachable",
    "no such host",
    "dial unix",
    "dial tcp",
    "address already in use",
    "etcdserver:",
    "leaderelection lost",
    "leader election lost",
    "poststarthook",
    "is forbidden",
    "unexpected eof",
    "kmsv2 provider",
    "member count is unequal",
    "cannot fetch cluster info",
];

/// Signs that a flag or a file is at fault.
const BAD_INPUT: &[&str] = &[
    "unknown",
    "unrecognized",
    "unsupported",
    "not supported",
    "not defined",
    "invalid",
    "illegal",
    "no such file",
    "is a directory",
    "not a directory",
    "permission denied",
    "read-only file system",
    "decod",
    "pars",
    "unmarshal",
    "yaml",
    "must ",
    "cannot be",
    "cannot set",
    "required",
    "misconfiguration",
    "is not registered",
    "exec format error",
    "executable file not found",
    "verify flags",
];

/// What stands in a log, in falling order of how surely it is the cause of an exit.
const CAUSE_MARKS: &[&str] = &[
    "flag provided but not defined",
    "for flag -",
    "\"command failed\"",
    "Error: ",
    "panic: ",
    "\"level\":\"fatal\"",
    "\"level\":\"panic\"",
    "failed to verify flags",
];

/// The line in which a program says why it ends, without the log's own framing.
pub fn cause(lines: &[String]) -> Option<String> {
    let is_mark =
        |mark: &str, line: &str| if mark.ends_with(' ') { line.starts_with(mark) } else { line.contains(mark) };
    let marked = CAUSE_MARKS.iter().find_map(|mark| lines.iter().rposition(|line| is_mark(mark, line)));
    let position = marked
        .or_else(|| lines.iter().rposition(|line| klog_level(line) == Some('F')))
        .or_else(|| lines.iter().rposition(|line| !line.trim().is_empty() && !is_chatter(line)))?;
    let mut text = message(lines.get(position)?);
    // klog writes a value of several lines as `err=<`, indented lines and `>`.
    if let Some(start) = text.strip_suffix("err=<") {
        let rest = lines.iter().skip(position + 1).take_while(|line| line.starts_with('\t'));
        let rest: Vec<&str> = rest.map(|line| line.trim()).collect();
        text = format!("{}{}", start.trim_start_matches("\"command failed\" "), rest.join(" "));
    }
    Some(text.chars().take(LONGEST).collect())
}

/// Whether the line blames something that may yet come up, such as etcd or a KMS plugin.
pub fn is_waiting(cause: &str) -> bool {
    let cause = cause.to_lowercase();
    // A flag's own name may hold one of the signs, as `--request-timeout` does.
    let prose: Vec<&str> = cause.split(' ').filter(|word| !word.trim_start_matches('"').starts_with('-')).collect();
    let prose = prose.join(" ");
    !cause.contains("unknown flag") && NOT_READY.iter().any(|sign| prose.contains(sign))
}

/// Whether the line blames a flag or a file.
pub fn blames_input(cause: &str) -> bool {
    let cause = cause.to_lowercase();
    BAD_INPUT.iter().any(|sign| cause.contains(sign))
}

/// A line's message: klog's header and quoting, or a JSON logger's fields, are taken off.
pub fn message(line: &str) -> String {
    if let Ok(Value::Object(fields)) = serde_json::from_str(line) {
        let parts: Vec<&str> = ["msg", "error", "err"].iter().filter_map(|key| fields.get(*key)?.as_str()).collect();
        return parts.join(": ");
    }
    let text = klog_level(line).and_then(|_| line.split_once("] ")).map_or(line, |(_, text)| text);
    let quoted = text.strip_prefix("\"command failed\" err=").and_then(|quoted| serde_json::from_str(quoted).ok());
    quoted.unwrap_or_else(|| text.strip_prefix("Error: ").unwrap_or(text).trim().to_owned())
}

fn is_chatter(line: &str) -> bool {
    klog_level(line) == Some('I') || line.contains("\"level\":\"info\"")
}

fn klog_level(line: &str) -> Option<char> {
    let (level, date) = (line.chars().next()?, line.get(1..5)?);
    ("IWEF".contains(level) && date.bytes().all(|byte| byte.is_ascii_digit())).then_some(level)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The logs are of the real programs of Kubernetes 1.34 and etcd 3.5, or the ends of them.
    fn cause_of(name: &str) -> String {
        let log =
            kubewright_host::disk::read_text(format!("{}/tests/last-words/{name}.log", env!("CARGO_MANIFEST_DIR")));
        cause(&log.unwrap().lines().map(str::to_owned).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_bad_flag_or_file_is_quoted_without_the_framing_and_is_not_waited_for() {
        let policy = "loading audit policy file: rules[0].level: Unsupported value: \"All\"";
        for (name, start) in [
            ("bad-policy", policy),
            ("bad-policy-json", &format!("command failed: {policy}")),
            ("bad-timeout", "invalid argument \"x\" for \"--request-timeout\" flag"),
            ("unknown-flag", "unknown flag: --address"),
            ("several-lines", "strict decoding error: yaml: unmarshal errors: line 4: key \"parallelism\""),
            ("etcd-unknown-flag", "flag provided but not defined: -snapshots"),
            ("etcd-no-certificate", "listener failed: open /srv/none.crt: no such file"),
        ] {
            let cause = cause_of(name);
            assert!(cause.starts_with(start) && blames_input(&cause) && !is_waiting(&cause), "{name}: {cause}");
        }
    }

    #[test]
    fn a_missing_neighbour_is_waited_for() {
        let cause = cause_of("no-etcd");
        assert!(cause.starts_with("Error creating leases") && is_waiting(&cause), "{cause}");
    }
}
