//! Commands on other nodes, through the system's `ssh`, so that the user's agent, config and host keys apply.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::IpAddr;
use std::process::{Command, Stdio};
use std::thread;

/// Nothing may prompt, an unknown host key is refused whatever the user's config says, and a dead peer is noticed.
const OPTIONS: [&str; 6] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=6",
    "RemoteCommand=none",
];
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
}

/// A node that commands run on as root.
#[derive(Debug, Clone)]
pub struct Ssh {
    address: IpAddr,
    user: Option<String>,
}

impl Ssh {
    /// The node at `address`. With no `user`, the ssh config decides.
    pub fn new(address: IpAddr, user: Option<&str>) -> Self {
        Self { address, user: user.map(str::to_owned) }
    }

    /// Runs a program with exactly these words and this standard input, and hands over each line that it prints.
    pub fn run(&self, words: &[&str], input: &[u8], mut on_line: impl FnMut(&str)) -> Result<(), SshError> {
        let mut child = self.command(words).spawn().map_err(SshError::Start)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let mut said = Vec::new();
        // A pipe that breaks shows in the exit status.
        thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(input)));
            scope.spawn(|| stderr.map(|mut pipe| pipe.read_to_end(&mut said)));
            let lines = stdout.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n')).map_while(Result::ok);
            lines.for_each(|line| on_line(&String::from_utf8_lossy(&line)));
        });
        let status = child.wait().map_err(SshError::Start)?;
        let said = match String::from_utf8_lossy(&said).trim() {
            "" => status.to_string(),
            text => text.lines().map(str::trim).collect::<Vec<_>>().join(" "),
        };
        let target = self.user.as_ref().map_or(self.address.to_string(), |user| format!("{user}@{}", self.address));
        match status.code() {
            Some(0) => Ok(()),
            Some(SSH_FAILED) | None => Err(SshError::Connection { target, said }),
            Some(_) => Err(SshError::Command { target, said }),
        }
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("ssh");
        command.arg("-T").args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        command.args(self.user.iter().flat_map(|user| ["-l", user]));
        command.arg("--").arg(self.address.to_string());
        command.arg(shell_line(&[&["sh", "-c", AS_ROOT, "sh"], words].concat()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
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
