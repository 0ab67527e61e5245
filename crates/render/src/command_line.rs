//! The flags among the words of a command line.

use kubewright_config::Arg;

/// Reads `--name=value`, `--name value` and a bare `--name`, which is `true`. Names lose their dashes.
pub fn flags_in<'a>(words: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let mut words = words.peekable();
    std::iter::from_fn(move || {
        let flag = words.find_map(|word| word.strip_prefix("--"))?;
        let with_next_word = || (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or("true"));
        Some(flag.split_once('=').unwrap_or_else(with_next_word))
    })
}

pub(crate) fn parse_flags<'a>(words: impl Iterator<Item = &'a str>) -> Vec<Arg> {
    flags_in(words).map(|(name, value)| Arg::new(name, value)).collect()
}
