//! `COMMAND phase ...` and `--skip-phases`, made from a command's rows of phases.

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use kubewright_model::phase::{Phase, Selection};

/// The flags of a command that runs in phases.
pub trait Workflow: clap::Args {
    type Step: Copy + 'static;
    const PHASES: &'static [Phase<Self::Step>];
}

/// A command's flags, and which of its phases were asked for. Every phase takes all of the command's flags.
pub struct Phases<W> {
    pub flags: W,
    pub selection: Selection,
}

const SKIP: &str = "skip_phases";

impl<W: Workflow> clap::Args for Phases<W> {
    fn augment_args(command: Command) -> Command {
        let skip = Arg::new(SKIP).long("skip-phases").value_name("LIST").help("Phases to leave out");
        W::augment_args(command)
            .mut_args(|arg| arg.global(true))
            .arg(skip.action(ArgAction::Append).value_delimiter(','))
            .subcommand(phase_command(W::PHASES))
            .after_long_help(listing(W::PHASES))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<W: Workflow> FromArgMatches for Phases<W> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let below = std::iter::successors(matches.subcommand(), |(_, matches)| matches.subcommand());
        let path: Vec<&str> = below.skip(1).map(|(name, _)| name).collect();
        let only = (!path.is_empty()).then(|| path.join("/"));
        let skip = matches.get_many::<String>(SKIP).map(|names| names.cloned().collect());
        Ok(Self { flags: W::from_arg_matches(matches)?, selection: Selection { only, skip } })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn phase_command<S>(phases: &[Phase<S>]) -> Command {
    let last_part = |path: &'static str| path.rsplit('/').next().unwrap_or(path);
    let command =
        |phase: &Phase<S>| Command::new(last_part(phase.path)).about(phase.about).aliases(phase.alias.map(last_part));
    let with_members = |phase: &Phase<S>| {
        if phase.step.is_some() {
            return command(phase);
        }
        let is_member = |member: &&Phase<S>| member.path.split_once('/').is_some_and(|(group, _)| group == phase.path);
        let all = Command::new("all").about("Run all of these");
        command(phase)
            .subcommand_required(true)
            .subcommand(all)
            .subcommands(phases.iter().filter(is_member).map(command))
    };
    Command::new("phase")
        .about("Run a single phase")
        .subcommand_required(true)
        .subcommands(phases.iter().filter(|phase| !phase.path.contains('/')).map(with_members))
}

fn listing<S>(phases: &[Phase<S>]) -> String {
    let width = phases.iter().map(|phase| phase.path.len()).max().unwrap_or_default();
    let lines = phases.iter().map(|phase| format!("\n  {:width$}  {}", phase.path, phase.about));
    lines.fold("Phases, in order:".to_owned(), |text, line| text + &line)
}
