//! Other programs.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Error, Result, failed};
use crate::poll;

/// What a program says beyond this is dropped.
const MAX_OUTPUT: u64 = 16 << 20;

/// How a program ended.
#[derive(Debug, Clone)]
pub struct Output {
    pub program: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its standard output, or [`Error::Failed`] with its complaint.
    pub fn checked(self) -> Result<String> {
        let message = match (self.code, self.stderr.trim()) {
            (Some(0), _) => return Ok(self.stdout),
            (Some(code), "") => format!("exit status {code}"),
            (None, "") => "a signal ended it".to_owned(),
            (_, complaint) => complaint.to_owned(),
        };
        Err(Error::Failed { program: self.program, message })
    }
}

/// Where a program is on `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
}

/// Runs a program with no input and no shell. A failing exit status is not an error: see [`Output::checked`].
pub fn run(program: &str, arguments: &[&str], timeout: Duration) -> Result<Output> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let program = program.to_owned();
    let mut child = match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Error::NoProgram(program)),
        other => other.map_err(failed(format!("run {program}")))?,
    };
    let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
    let ended = poll::every(Duration::from_millis(3), timeout, || {
        let status = child.try_wait().map_err(failed(format!("wait for {program}")))?;
        Ok(status.filter(|_| stdout.is_finished() && stderr.is_finished()))
    });
    let Ok(Some(status)) = ended else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(ended.err().unwrap_or(Error::TimedOut { program, timeout }));
    };
    let [stdout, stderr] = [stdout, stderr].map(|text| text.join().unwrap_or_default());
    Ok(Output { program, code: status.code(), stdout, stderr })
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<String> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            let _ = pipe.by_ref().take(MAX_OUTPUT).read_to_end(&mut bytes);
            let _ = io::copy(&mut pipe, &mut io::sink());
        }
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn more_output_than_a_pipe_holds_comes_back() {
        let output = run("head", &["-c", "1048576", "/dev/zero"], LONG).unwrap();
        assert_eq!(output.checked().unwrap(), "\0".repeat(1 << 20));
    }

    #[test]
    fn failures_are_told_apart() {
        let complaint = run("sh", &["-c", "echo no >&2; exit 3"], LONG).unwrap().checked().unwrap_err();
        assert_eq!(complaint.to_string(), "sh failed: no");
        assert!(matches!(run("/no/such/program", &[], LONG), Err(Error::NoProgram(_))));
        assert!(matches!(run("sleep", &["60"], Duration::from_millis(10)), Err(Error::TimedOut { .. })));
    }
}
