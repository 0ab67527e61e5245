//! Text that some other tool fills in before kubeadm sees it.

/// Whether `text` holds `${VAR}`, `$VAR`, `{{ ... }}` or `<VAR>`, or a `_MARKER_`, `@MARKER@` or `MARKER_NAME` for `sed`.
pub fn has_placeholder(text: &str) -> bool {
    // Every value is asked many times, and nearly none has any of these.
    if !text.bytes().any(|byte| matches!(byte, b'$' | b'{' | b'<' | b'_' | b'@' | b'%')) {
        return false;
    }
    let opens = |mark: char, next: fn(char) -> bool| text.split(mark).skip(1).any(|rest| rest.starts_with(next));
    opens('$', |c| c.is_ascii_alphabetic() || matches!(c, '{' | '_' | '('))
        || text.contains("{{")
        || text.contains("{%")
        || (opens('<', |c| c.is_ascii_alphabetic()) && text.contains('>'))
        || text.split([':', '/', ',', '=', '.']).any(is_marker)
}

fn is_marker(word: &str) -> bool {
    let is_between = |(open, close)| word.starts_with(open) && word.ends_with(close);
    let is_name = word.trim_matches(['@', '%', '{', '}']).chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    let fenced =
        word.len() > 2 && is_name && [('_', '_'), ('@', '@'), ('%', '%'), ('{', '}')].into_iter().any(is_between);
    // Cipher suites are the one kind of real value that is written this way.
    let shouted = word.contains('_')
        && word.len() > 1
        && !word.starts_with("TLS_")
        && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    fenced || shouted
}

#[cfg(test)]
mod tests {
    use super::has_placeholder;

    #[test]
    fn templates_are_told_from_values() {
        for text in [
            "${A:=x}",
            "v$VERSION",
            "{{ ds.name }}:6443",
            "<TOKEN>",
            "_NodeIp_:6443",
            "POD_CIDR",
            "@@HOST@@",
            "api._Domain_",
            "{ip}:1",
        ] {
            assert!(has_placeholder(text), "{text}");
        }
        for text in ["memory.available<100Mi", "^a$", "TLS_AES_128_GCM_SHA256", "node_1", "_", "RBAC", "10%", "{}"] {
            assert!(!has_placeholder(text), "{text}");
        }
    }
}
