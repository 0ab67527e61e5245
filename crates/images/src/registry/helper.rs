//! Docker's credential helpers. They are run here because the `docker_credential` crate can bound neither their time
//! nor their output.

use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, limits};

/// Long enough to type the passphrase that some ask for.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How every helper says that it holds nothing for a registry. Any other failure is a fault.
const NOT_FOUND: &[u8] = b"credentials not found";

/// What `program` holds for `server`, as JSON. No error quotes it, since it may hold a secret.
pub(super) fn ask(program: &str, server: &str) -> Result<Option<Vec<u8>>, Error> {
    exchange(Command::new(program).arg("get"), program, server, TIMEOUT)
}

fn exchange(command: &mut Command, program: &str, server: &str, timeout: Duration) -> Result<Option<Vec<u8>>, Error> {
    let helper = format!("the credential helper {program}");
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = child.map_err(|error| Error::Denied(format!("cannot run {helper}: {error}")))?;
    // A helper that does not read its input says what it thinks by its exit status.
    let _ = child.stdin.take().map(|mut input| input.write_all(server.as_bytes()));
    let ended = await_answer(&mut child, &helper, timeout);
    let _ = child.kill().and_then(|()| child.wait());
    match ended? {
        None => Err(Error::Denied(format!("{helper} did not answer within {timeout:?}"))),
        Some((status, answer)) if status.success() => Ok(Some(answer)),
        Some((_, answer)) if answer.trim_ascii().starts_with(NOT_FOUND) => Ok(None),
        Some((status, _)) => {
            Err(Error::Denied(format!("{helper} failed ({status}); `echo {server} | {program} get` shows why")))
        }
    }
}

/// `None` if the time runs out.
fn await_answer(child: &mut Child, helper: &str, timeout: Duration) -> Result<Option<(ExitStatus, Vec<u8>)>, Error> {
    let (start, (sender, answer)) = (Instant::now(), mpsc::channel());
    let (output, what) = (child.stdout.take(), format!("the answer of {helper}"));
    thread::spawn(move || output.map(|pipe| sender.send(limits::read_document(pipe, &what))));
    let Some(answer) = answer.recv_timeout(timeout).ok().transpose()? else { return Ok(None) };
    while start.elapsed() < timeout {
        if let Some(status) = child.try_wait().map_err(|error| Error::unreadable(helper, &error))? {
            return Ok(Some((status, answer)));
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(None)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn helper(script: &str, timeout: Duration) -> Result<Option<Vec<u8>>, Error> {
        exchange(Command::new("sh").args(["-c", script]), "test", "registry.test", timeout)
    }

    #[test]
    fn only_the_standard_words_mean_that_nothing_is_stored() {
        assert_eq!(helper("cat", TIMEOUT), Ok(Some(b"registry.test".to_vec())));
        assert_eq!(helper("echo credentials not found in native keychain; exit 1", TIMEOUT), Ok(None));
        let why = helper("echo the keyring is locked: hunter2; exit 1", TIMEOUT).unwrap_err().to_string();
        assert!(why.contains("helper test failed") && !why.contains("hunter2"), "{why}");
    }

    #[test]
    fn one_that_hangs_or_floods_is_ended() {
        for script in ["exec sleep 60", "exec sleep 60 >&-"] {
            assert!(helper(script, Duration::from_millis(100)).unwrap_err().to_string().contains("did not answer"));
        }
        assert!(helper("exec cat /dev/zero", TIMEOUT).unwrap_err().to_string().contains("limit of 4 MiB"));
    }
}
