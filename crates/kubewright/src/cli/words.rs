//! Reads a command line as Go's cobra and pflag do, since callers of kubeadm rely on their leniency.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Command};

/// Moves the subcommands' names to the front: `init phase --config F upload-certs` is valid kubeadm.
pub fn subcommands_first(tree: &Command, words: Vec<OsString>) -> Vec<OsString> {
    let (mut names, mut rest) = (Vec::new(), Vec::new());
    let mut path = vec![tree];
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if text.starts_with('-') && !matches!(&*text, "-" | "--") {
            let value = if path.iter().any(|command| takes_next_word(command, &text)) { words.next() } else { None };
            rest.extend([word].into_iter().chain(value));
        } else if let Some(subcommand) = path.last().and_then(|command| command.find_subcommand(&word)) {
            path.push(subcommand);
            names.push(word);
        } else {
            rest.push(word);
            break;
        }
    }
    names.into_iter().chain(rest).chain(words).collect()
}

/// Whether `flag`, as it is written, is followed by its value in `command` or a command below it.
fn takes_next_word(command: &Command, flag: &str) -> bool {
    let is_named = |arg: &&Arg| match flag.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long) || arg.get_all_aliases().is_some_and(|all| all.contains(&long)),
        None => arg.get_short().is_some_and(|short| flag == format!("-{short}")),
    };
    command.get_arguments().filter(is_named).any(|arg| arg.get_action().takes_values() && !arg.is_require_equals_set())
        || command.get_subcommands().any(|subcommand| takes_next_word(subcommand, flag))
}

/// Lets switches take `=false`, and values start with a dash.
pub fn with_go_flags(command: Command, words: &[OsString]) -> Command {
    command.mut_args(|arg| go_flag(arg, words)).mut_subcommands(|subcommand| with_go_flags(subcommand, words))
}

fn go_flag(arg: Arg, words: &[OsString]) -> Arg {
    let with_value = |arg: Arg| {
        let arg = arg.action(ArgAction::Set).value_parser(go_bool).value_name("BOOL");
        arg.num_args(0..=1).require_equals(true).default_missing_value("true")
    };
    match arg.get_action() {
        _ if arg.is_positional() => arg,
        // Only where it is used, so that help shows a plain switch.
        ArgAction::SetTrue if is_given_a_value(&arg, words) => with_value(arg).default_value("false"),
        ArgAction::Set if arg.get_value_parser().type_id() == TypeId::of::<bool>() => with_value(arg),
        ArgAction::Set | ArgAction::Append => arg.allow_hyphen_values(true),
        _ => arg,
    }
}

fn is_given_a_value(arg: &Arg, words: &[OsString]) -> bool {
    let mut names = words.iter().filter_map(|word| Some(word.to_str()?.split_once('=')?.0));
    names.any(|name| match name.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long),
        None => arg.get_short().is_some_and(|short| name == format!("-{short}")),
    })
}

/// Reads one of `all` by its name, and lists the names in the help.
pub fn one_of<T>(all: &'static [T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync,
{
    let named = move |word: String| all.iter().copied().find(|value| name(*value) == word).ok_or("unknown value");
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(named)
}

/// Reads `--feature-gates`, which is like `A=true,B=false`.
pub fn feature_gates(list: &str) -> Result<BTreeMap<String, bool>, String> {
    let gate = |pair: &str| {
        let (name, value) = pair.split_once('=').ok_or(format!("write {pair}=true or {pair}=false"))?;
        Ok((name.trim().to_owned(), go_bool(value.trim())?))
    };
    list.split(',').filter(|pair| !pair.is_empty()).map(gate).collect()
}

fn go_bool(text: &str) -> Result<bool, &'static str> {
    kubewright_catalog::boolean(text).ok_or("write true or false")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> clap::ArgMatches {
        let create = Command::new("create")
            .arg(Arg::new("ttl").long("ttl"))
            .arg(Arg::new("force").long("force").short('f').action(ArgAction::SetTrue))
            .arg(Arg::new("name"));
        let tree = Command::new("top").args_override_self(true).subcommand(Command::new("token").subcommand(create));
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let tree = with_go_flags(tree, &words);
        let words = subcommands_first(&tree, words);
        let matches = tree.no_binary_name(true).try_get_matches_from(words).unwrap();
        matches.subcommand().unwrap().1.subcommand().unwrap().1.clone()
    }

    #[test]
    fn flags_may_stand_before_their_command() {
        let matches = parse("--ttl create token -f create abc");
        assert_eq!(matches.get_one::<String>("ttl").unwrap(), "create");
        assert_eq!(matches.get_one::<String>("name").unwrap(), "abc");
        assert!(matches.get_flag("force"));
    }

    #[test]
    fn the_last_flag_wins_and_switches_take_values() {
        let matches = parse("token create --force --ttl=1h --force=false --ttl -1h");
        assert_eq!(matches.get_one::<String>("ttl").unwrap(), "-1h");
        assert!(!matches.get_flag("force"));
    }
}
