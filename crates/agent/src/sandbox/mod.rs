//! Runs real images where they can reach nothing and leave nothing.
//!
//! A second kubewright is the first process of new mount, network and process namespaces. All that its programs write
//! goes to a tmpfs that only it has mounted, and it ends when this process does. So the kernel does the cleaning up.

mod exam;
mod images;
mod inside;
mod roots;
mod running;
mod serve;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use kubewright_host::disk::Lock;
use kubewright_host::{poll, system, systemd};
use kubewright_model::sandbox::{Event, Failure, Findings, Script};
use kubewright_model::{Context, Error, Reporter, Result};
use serde_json::json;

pub use exam::Examiner;
pub use images::{Images, sweep};
pub use inside::{COMMAND, Part, play};

const LOCK: &str = "/run/kubewright-sandbox.lock";
const LONGEST_TURN: Duration = Duration::from_mins(20);
/// Lowers or raises the memory that a sandbox may take, in MiB.
const MEMORY_VARIABLE: &str = "KUBEWRIGHT_REHEARSAL_MIB";

/// Writes a snapshot of etcd to a sandbox.
pub type Feed<'a> = &'a (dyn Fn(&mut dyn Write) -> io::Result<()> + Sync);

/// The right to run sandboxes. One at a time is all that the node's memory is counted for.
pub struct Sandbox<'a> {
    pub images: Images,
    reporter: &'a dyn Reporter,
    _turn: Lock,
}

impl<'a> Sandbox<'a> {
    pub fn open(reporter: &'a dyn Reporter) -> Result<Self> {
        let turn = poll::until(LONGEST_TURN, || Ok::<_, Error>(Lock::try_take(LOCK)?))?;
        Ok(Self { _turn: turn.context("another rehearsal has not ended")?, images: Images::default(), reporter })
    }

    /// The outer error is an interrupt, or a snapshot that could not be read.
    pub fn run(&mut self, mut script: Script, feed: Option<Feed<'_>>) -> Result<Result<Findings, Failure>> {
        let started = self.images.mount(&mut script.programs).and_then(|()| {
            let mut command = confined(script.memory);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
            command.spawn().context(format!("cannot run {}", command.get_program().display()))
        });
        let mut child = match started {
            Ok(child) => child,
            Err(error) => return Ok(poll::stop_if_interrupted().map(|()| Err(error.into()))?),
        };
        let (input, output) = (child.stdin.take(), child.stdout.take());
        let (end, fed) = std::thread::scope(|scope| {
            let feeder = scope.spawn(|| input.map_or(Ok(()), |input| send(input, &script, feed)));
            (output.and_then(|output| self.listen(output)), feeder.join().unwrap_or(Ok(())))
        });
        let ended = child.wait_with_output().context("cannot wait for the sandbox")?;
        self.images.release();
        poll::stop_if_interrupted()?;
        fed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
            .context("cannot read the snapshot")?;
        let said = String::from_utf8_lossy(&ended.stderr).trim().to_owned();
        // The kernel kills without a word.
        let is_killed = said.is_empty() || said.contains("sigprocmask");
        Ok(end.unwrap_or(Err(if is_killed { Failure::OutOfMemory } else { Failure::Unable(said) })))
    }

    /// The sandbox says something five times a second, and ends once nobody listens.
    fn listen(&self, output: ChildStdout) -> Option<Result<Findings, Failure>> {
        for line in BufReader::new(output).lines().map_while(Result::ok).take_while(|_| !poll::interrupted()) {
            match serde_json::from_str(&line).ok()? {
                Event::Mounted => self.images.stop(),
                Event::Waiting(status) => self.reporter.progress(&format!("in the sandbox: {status}")),
                Event::Ended(end) => return Some(end),
            }
        }
        None
    }
}

fn send(mut input: ChildStdin, script: &Script, feed: Option<Feed<'_>>) -> io::Result<()> {
    input.write_all(format!("{}\n", json!(script)).as_bytes())?;
    feed.map_or(Ok(()), |feed| feed(&mut input))
}

/// With systemd the kernel enforces the cap. The sandbox also watches its own size, and the node's free memory.
fn confined(memory: u64) -> Command {
    let limits = [format!("MemoryMax={memory}"), "MemorySwapMax=0".to_owned(), "CPUWeight=50".to_owned()];
    let scope =
        ["systemd-run", "--scope", "--quiet", "--collect", "--description=kubewright sandbox"].map(str::to_owned);
    let scope = scope.into_iter().chain(limits.map(|limit| format!("--property={limit}")));
    // As a slave, it keeps no volume of a Pod mounted that the kubelet has let go.
    let unshare = ["unshare", "--mount", "--propagation=slave", "--net", "--ipc", "--pid", "--fork"].map(str::to_owned);
    let own = [format!("/proc/{}/exe", std::process::id()), COMMAND.to_owned(), "first".to_owned()];
    let mut words = scope.filter(|_| systemd::is_present()).chain(unshare).chain(own);
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// What must stay free for the node's own programs, well above the level at which a kubelet evicts Pods.
fn reserve() -> u64 {
    (system::memory().unwrap_or_default() / 10).max(256 << 20)
}

/// The memory that a sandbox may take for a database of `size` bytes.
pub fn memory_for(size: u64) -> u64 {
    let chosen = std::env::var(MEMORY_VARIABLE).ok().and_then(|text| text.parse::<u64>().ok());
    let wanted = chosen.map_or(size.saturating_mul(12).saturating_add(1536 << 20), |it| it.saturating_mul(1 << 20));
    wanted.min(system::available_memory().unwrap_or_default().saturating_sub(reserve()))
}

/// Whether a control plane has a chance with such a database: it is there twice while it is unpacked.
pub fn fits(size: u64) -> bool {
    size.saturating_mul(2).saturating_add(400 << 20) <= memory_for(size)
}
