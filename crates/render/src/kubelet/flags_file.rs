//! `kubeadm-flags.env`. systemd unquotes it twice: as an environment file, and again when it splits the variable.

use kubewright_config::Arg;

use crate::command_line::parse_flags;

const VARIABLE: &str = "KUBELET_KUBEADM_ARGS=";

/// The file's text. It is stock kubeadm's, except that a value which systemd would tear apart is quoted.
pub fn kubelet_flags_file(flags: &[Arg]) -> String {
    let words: Vec<_> = flags.iter().map(|flag| protect(format!("--{}={}", flag.name, flag.value))).collect();
    format!("{VARIABLE}\"{}\"\n", escape(&words.join(" "), '"'))
}

/// The flags that the kubelet gets from a file's text.
pub fn parse_kubelet_flags_file(text: &str) -> Vec<Arg> {
    let lines = std::iter::once(0).chain(text.match_indices('\n').map(|(end, _)| end + 1));
    let assigned = lines.filter_map(|start| text.get(start..)?.strip_prefix(VARIABLE)).next_back().unwrap_or_default();
    parse_flags(split(&unquote(assigned)).0.iter().map(String::as_str))
}

/// Users of kubeadm quote values themselves, and pack several flags into one value. Both keep working.
fn protect(word: String) -> String {
    let (parts, is_balanced) = split(&word);
    if is_balanced && parts.iter().all(|part| part.starts_with("--")) {
        word
    } else {
        format!("'{}'", escape(&word, '\''))
    }
}

fn escape(text: &str, quote: char) -> String {
    text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}"))
}

/// The value of an assignment in an environment file.
fn unquote(assigned: &str) -> String {
    let mut chars = assigned.chars().peekable();
    let end = chars.next_if(|first| matches!(first, '"' | '\'')).unwrap_or('\n');
    let mut value = String::new();
    while let Some(c) = chars.next().filter(|c| *c != end) {
        let escaped = chars.next_if(|next| c == '\\' && end != '\'' && "\"\\$`\n".contains(*next));
        if escaped != Some('\n') {
            value.push(escaped.unwrap_or(c));
        }
    }
    value
}

/// The words that systemd makes of a variable, and whether every quote and escape was closed.
fn split(text: &str) -> (Vec<String>, bool) {
    let (mut words, mut word, mut quote, mut escaped) = (Vec::new(), String::new(), None, false);
    for c in text.chars() {
        match c {
            _ if std::mem::take(&mut escaped) => word.push(c),
            '\\' => escaped = true,
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            ' ' | '\t' | '\n' | '\r' if quote.is_none() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    (words, quote.is_none() && !escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn received(value: &str) -> Vec<Arg> {
        parse_kubelet_flags_file(&kubelet_flags_file(&[Arg::new("a", value), Arg::new("z", "1")]))
    }

    #[test]
    fn plain_flags_are_written_as_kubeadm_writes_them() {
        let flags = [Arg::new("eviction-hard", "memory.available<5%"), Arg::new("node-labels", "")];
        let text = "KUBELET_KUBEADM_ARGS=\"--eviction-hard=memory.available<5% --node-labels=\"\n";
        assert_eq!(kubelet_flags_file(&flags), text);
    }

    #[test]
    fn awkward_values_reach_the_kubelet_whole() {
        for value in ["two words", "it's", "say \"a", "line\nKUBELET=x", "end\\", "a \\ $b `c`"] {
            assert_eq!(received(value), [Arg::new("a", value), Arg::new("z", "1")], "{value}");
        }
    }

    #[test]
    fn the_habits_of_kubeadm_users_keep_working() {
        assert_eq!(received("\"two words\"")[0], Arg::new("a", "two words"));
        assert_eq!(received("1 --a=2")[..2], [Arg::new("a", "1"), Arg::new("a", "2")]);
    }
}
