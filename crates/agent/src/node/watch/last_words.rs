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

    fn cause_of(log: &str) -> String {
        cause(&log.lines().map(str::to_owned).collect::<Vec<_>>()).unwrap()
    }

    fn is_incurable(cause: &str) -> bool {
        !is_waiting(cause) && blames_input(cause)
    }

    #[test]
    fn a_bad_file_is_quoted_without_the_framing() {
        let log = "I0101 10:00:00.1       1 options.go:1] starting\n\
            E0101 10:00:00.2       1 run.go:72] \"command failed\" err=\"loading policy: Unsupported value: \\\"All\\\"\"";
        assert_eq!(cause_of(log), "loading policy: Unsupported value: \"All\"");
        assert!(is_incurable(&cause_of(log)));
    }

    #[test]
    fn usage_text_does_not_hide_the_error() {
        assert_eq!(
            cause_of("flag provided but not defined: -x\nUsage:\n  etcd [flags]"),
            "flag provided but not defined: -x"
        );
        assert_eq!(cause_of("Error: unknown flag: --x\nUsage:\n  --y  Error: none"), "unknown flag: --x");
    }

    #[test]
    fn errors_of_several_lines_and_of_json_loggers_are_read() {
        let log = "E0101 10:00:00.2 1 run.go:72] \"command failed\" err=<\n\tyaml: errors:\n\t  line 3: twice\n >";
        assert_eq!(cause_of(log), "yaml: errors: line 3: twice");
        assert_eq!(
            cause_of(r#"{"level":"fatal","msg":"discovery failed","error":"no CA"}"#),
            "discovery failed: no CA"
        );
    }

    #[test]
    fn a_missing_neighbour_is_waited_for() {
        assert!(is_waiting("Error creating leases: error creating storage factory: context deadline exceeded"));
        assert!(is_waiting("dial unix /run/kms/socket: connect: no such file or directory"));
    }

    #[test]
    fn a_flag_named_timeout_is_no_reason_to_wait() {
        assert!(is_incurable("invalid argument \"x\" for \"--request-timeout\" flag: time: invalid duration"));
    }
}
