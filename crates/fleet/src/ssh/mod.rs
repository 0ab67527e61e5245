//! The system's `ssh`, so that the user's agent, config and host keys apply.

mod channel;

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kubewright_config::inventory::Host;

pub(crate) use channel::{Channel, Cut, Limits};

/// Nothing may prompt, an unknown host key is refused whatever the user's config says, and a dead peer is noticed.
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=6",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
];
/// The command runs, gets its input and is waited for. Before OpenSSH 8.7 no config can say otherwise, and these are refused.
const NEWER_OPTIONS: [&str; 3] = ["StdinNull=no", "SessionType=default", "ForkAfterAuthentication=no"];
/// The first line of input is the password for sudo, or empty. A host that is entered as root need not have sudo.
const AS_ROOT: &str = r#"IFS= read -r password; [ "$(id -u)" != 0 ] || exec "$@"; [ -z "$password" ] || printf '%s\n' "$password" | sudo -S -p '' -v || exit; sudo -n -- "$@"; exit"#;
/// The status with which `ssh` reports its own failure.
pub(crate) const FAILED: i32 = 255;

/// Where ssh goes for a host.
pub(crate) fn destination(host: &Host) -> &str {
    if host.ssh.host.is_empty() { &host.address } else { &host.ssh.host }
}

/// Runs a program as root on the host, with exactly these words.
pub(crate) fn command(host: &Host, words: &[&str]) -> Command {
    let (mut command, ssh) = (Command::new("ssh"), &host.ssh);
    let options = OPTIONS.iter().chain(NEWER_OPTIONS.iter().filter(|_| knows_newer_options()));
    command.arg("-T").args(options.flat_map(|option| ["-o", option]));
    let port = ssh.port.map(|port| port.to_string()).unwrap_or_default();
    let chosen = [
        ("-l", &ssh.user),
        ("-p", &port),
        ("-J", &ssh.proxy_jump),
        ("-i", &ssh.identity_file),
        ("-F", &ssh.config_file),
    ];
    command.args(chosen.into_iter().filter(|(_, value)| !value.is_empty()).flat_map(|(flag, value)| [flag, value]));
    // The options do not reach the ssh that goes to a jump host, and its question would hang unseen.
    command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
    command.arg("--").arg(destination(host)).arg(shell_line(&[&["sh", "-c", AS_ROOT, "sh"], words].concat()));
    command
}

/// `IgnoreUnknown` would spare the question, but ours would replace the user's.
fn knows_newer_options() -> bool {
    static KNOWS: LazyLock<bool> = LazyLock::new(|| {
        let mut command = Command::new("ssh");
        command.args(NEWER_OPTIONS.iter().flat_map(|option| ["-o", option])).arg("-V");
        command.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    });
    *KNOWS
}

/// ssh gives the far side's shell one string, so each word is quoted to come out of it unchanged.
fn shell_line(words: &[&str]) -> String {
    words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use kubewright_config::inventory::Ssh;

    use super::*;

    #[test]
    fn words_reach_the_program_unchanged() {
        let words = ["a b", "it's", "$HOME", "`echo x`", "$(echo x); echo y", "", "*", "line\nbreak", "\\", "\"", "~"];
        let line = shell_line(&[&["printf", "%s|"], &words[..]].concat());
        let output = Command::new("sh").args(["-c", &line]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("|") + "|");
    }

    #[test]
    fn a_user_name_is_never_an_option() {
        let ssh = Ssh { user: "-V".to_owned(), ..Ssh::default() };
        let command = command(&Host { address: "192.0.2.12".to_owned(), ssh, ..Host::default() }, &["true"]);
        let args: Vec<_> = command.get_args().collect();
        assert!(args.windows(4).any(|words| words == ["-l", "-V", "--", "192.0.2.12"]), "{args:?}");
    }
}
