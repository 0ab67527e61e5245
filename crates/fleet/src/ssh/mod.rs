//! Commands on other nodes, through the system's `ssh`, so that the user's agent, config and host keys apply.

mod session;

use std::io;
use std::net::IpAddr;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use session::{Cut, Limits};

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
/// A node tells its progress while it waits, but not while it takes a snapshot or a service stops. Its pulls may take hours.
const LIMITS: Limits =
    Limits { silence: Duration::from_mins(10), total: Duration::from_hours(6), output_bytes: 64 << 20 };
/// A node that is entered as root need not have sudo.
const AS_ROOT: &str = r#"if [ "$(id -u)" = 0 ]; then exec "$@"; else exec sudo -n -- "$@"; fi"#;
/// The status with which `ssh` reports its own failure.
const SSH_FAILED: i32 = 255;

/// Why a command on another node did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum SshError {
    /// The program is missing from this machine.
    #[error("cannot run ssh: {0}; install an OpenSSH client on this node")]
    Start(#[source] io::Error),
    /// The node does not answer, its host key is unknown, or it refuses the login.
    #[error("ssh to {target} failed: {said}; `ssh {target} true` must work without a prompt, with the host key known")]
    Connection { target: String, said: String },
    /// The command failed, or sudo refused it.
    #[error("a command on {target} failed: {said}")]
    Command { target: String, said: String },
    /// ssh was ended from this side. The command may still run.
    #[error("gave up on a command on {target}: {reason}")]
    GaveUp { target: String, reason: String },
}

/// A node that commands run on as root.
#[derive(Debug, Clone)]
pub struct Ssh {
    address: IpAddr,
    user: Option<String>,
    limits: Limits,
}

impl Ssh {
    /// The node at `address`. With no `user`, the ssh config decides.
    pub fn new(address: IpAddr, user: Option<&str>) -> Self {
        Self { address, user: user.map(str::to_owned), limits: LIMITS }
    }

    /// The same node, for commands that must end within `total`.
    #[must_use]
    pub fn within(&self, total: Duration) -> Self {
        Self { limits: Limits { total, ..self.limits }, ..self.clone() }
    }

    /// Runs a program with exactly these words and this standard input, and hands over each line that it prints.
    pub fn run(&self, words: &[&str], input: &[u8], on_line: impl FnMut(&str)) -> Result<(), SshError> {
        let target = self.user.as_ref().map_or(self.address.to_string(), |user| format!("{user}@{}", self.address));
        let (status, said) = match session::run(self.command(words), input, self.limits, on_line) {
            Ok(end) => end,
            Err(Cut::Io(error)) => return Err(SshError::Start(error)),
            Err(Cut::Limit(reason)) => return Err(SshError::GaveUp { target, reason }),
        };
        let said = match said.trim() {
            "" => status.to_string(),
            text => text.lines().map(str::trim).collect::<Vec<_>>().join(" "),
        };
        match status.code() {
            Some(0) => Ok(()),
            Some(SSH_FAILED) | None => Err(SshError::Connection { target, said }),
            Some(_) => Err(SshError::Command { target, said }),
        }
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("ssh");
        let options = OPTIONS.iter().chain(NEWER_OPTIONS.iter().filter(|_| knows_newer_options()));
        command.arg("-T").args(options.flat_map(|option| ["-o", option]));
        command.args(self.user.iter().flat_map(|user| ["-l", user]));
        command.arg("--").arg(self.address.to_string());
        command.arg(shell_line(&[&["sh", "-c", AS_ROOT, "sh"], words].concat()));
        command
    }
}

/// `IgnoreUnknown` would spare the question, but ours would replace the user's.
fn knows_newer_options() -> bool {
    static KNOWS: LazyLock<bool> = LazyLock::new(|| {
        let mut command = Command::new("ssh");
        command.args(NEWER_OPTIONS.iter().flat_map(|option| ["-o", option])).arg("-V");
        let limits = Limits { total: Duration::from_secs(10), ..LIMITS };
        session::run(command, &[], limits, |_| ()).is_ok_and(|(status, _)| status.success())
    });
    *KNOWS
}

/// ssh gives the far side's shell one string, so each word is quoted to come out of it unchanged.
fn shell_line(words: &[&str]) -> String {
    words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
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
        let command = Ssh::new("192.0.2.12".parse().unwrap(), Some("-V")).command(&["true"]);
        let args: Vec<_> = command.get_args().collect();
        assert!(args.windows(4).any(|words| words == ["-l", "-V", "--", "192.0.2.12"]), "{args:?}");
    }
}
