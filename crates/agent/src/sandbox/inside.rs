//! kubewright inside a sandbox: its first process, and the step from there into each program.

use std::io::{self, BufRead, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kubewright_host::system::{self, confine};
use kubewright_host::{etcd, poll};
use kubewright_model::sandbox::{Event, Failure, Findings, Goal, PLAIN_ETCD, Program, Script};
use kubewright_model::{Context, Result};
use serde_json::json;

use super::running::Running;
use super::{images, roots, serve};

/// The hidden command that runs a [`Part`].
pub const COMMAND: &str = "sandbox";
const BEAT: Duration = Duration::from_millis(200);
const START_LIMIT: Duration = Duration::from_secs(60);
const WORK_LIMIT: Duration = Duration::from_mins(30);

#[derive(Debug, Clone, Copy)]
pub enum Part {
    First,
    /// Becomes the program on standard input.
    Enter,
    /// Keeps a container running for a while.
    Hold,
}

pub fn play(part: Part) -> Result<()> {
    match part {
        Part::First => end(first(&mut io::stdin().lock())),
        Part::Enter => enter(),
        Part::Hold => Ok(poll::sleep(START_LIMIT)?),
    }
}

/// When the first process ends, the kernel kills all others of its namespace.
fn tell(event: &Event) {
    if io::stdout().lock().write_all(format!("{}\n", json!(event)).as_bytes()).is_err() {
        std::process::exit(1);
    }
}

fn end(outcome: Result<Findings, Failure>) -> ! {
    tell(&Event::Ended(outcome));
    std::process::exit(0)
}

fn first(input: &mut dyn BufRead) -> Result<Findings, Failure> {
    // Anywhere else, its mounts and addresses would be the node's.
    if std::process::id() != 1 {
        return Err(Failure::Unable("this is not the first process of a sandbox".to_owned()));
    }
    std::fs::write("/proc/self/oom_score_adj", "1000").context("cannot be the first to die for want of memory")?;
    let mut line = String::new();
    input.read_line(&mut line).context("cannot read the script")?;
    let mut script: Script = serde_json::from_str(&line).ok().context("the script is damaged")?;
    roots::build(&mut script)?;
    tell(&Event::Mounted);
    make_network(&script)?;

    let running = Running::default();
    std::thread::scope(|scope| {
        scope.spawn(|| watch(&running, script.memory));
        let outcome = reach_goal(&script, &running, input);
        let outcome = outcome.map(|findings| Findings { peak_memory: running.peak_memory(), ..findings });
        end(if outcome.is_err() && roots::is_full() { Err(Failure::OutOfMemory) } else { outcome })
    })
}

fn reach_goal(script: &Script, running: &Running, input: &mut dyn BufRead) -> Result<Findings, Failure> {
    let mut findings = Findings::default();
    if let Goal::Serve(exam) = &script.goal {
        return serve::control_plane(&script.programs, exam, running, input);
    }
    for program in &script.programs {
        running.start(program)?;
        match &script.goal {
            Goal::Say(text) => running.until(program, START_LIMIT, || running.has_said(program, text))?,
            Goal::Lead => {
                findings.revision = await_etcd(program, running)?.revision().context("cannot ask etcd")?;
                running.stop(program)?;
            }
            Goal::Finish | Goal::Serve(_) => running.finish(program, WORK_LIMIT)?,
        }
    }
    Ok(findings)
}

pub(super) fn await_etcd(program: &Program, running: &Running) -> Result<etcd::Client, Failure> {
    let client = etcd::Client::new(PLAIN_ETCD, &etcd::Tls::default()).context("cannot ask etcd")?;
    running.until(program, 5 * START_LIMIT, || client.health().map_err(|error| error.to_string()))?;
    Ok(client)
}

/// It gives way before the node comes under pressure, whatever takes the memory.
fn watch(running: &Running, cap: u64) {
    let floor = super::reserve() / 2;
    while running.memory() <= cap && system::available_memory().is_ok_and(|free| free >= floor) {
        tell(&Event::Waiting(running.status()));
        std::thread::sleep(BEAT);
    }
    end(Err(Failure::OutOfMemory));
}

fn make_network(script: &Script) -> Result<()> {
    let ip = |words: &[&str]| system::run("ip", words, START_LIMIT).and_then(system::Output::checked);
    ip(&["link", "set", "lo", "up"]).context("cannot make a network")?;
    for address in script.addresses.iter().filter(|address| !address.is_loopback()) {
        ip(&["address", "replace", &address.to_string(), "dev", "lo"]).context("cannot make a network")?;
    }
    // A program that wants one of these fails here as it would on the node.
    for listener in
        script.taken.iter().filter(|it| !PLAIN_ETCD.ends_with(&format!(":{}", it.port()))).flat_map(TcpListener::bind)
    {
        std::thread::spawn(move || listener.incoming().for_each(drop));
    }
    Ok(())
}

fn enter() -> Result<()> {
    let program: Program = serde_json::from_reader(io::stdin()).ok().context("the program is damaged")?;
    confine::enter(Path::new(&program.root), program.user, &program.groups).context("cannot enter the image")?;
    let (name, arguments) = program.words.split_first().context("it has no command")?;
    let folder = Some(&program.working_dir).filter(|folder| Path::new(folder).is_dir());
    let mut command = Command::new(name);
    command.args(arguments).env_clear().env("PATH", images::PATH.join(":")).envs(&program.environment);
    Err(command.current_dir(folder.map_or("/", String::as_str)).exec()).context(format!("cannot run {name}"))
}
