//! The `WWW-Authenticate` header.

/// How a registry wants its clients to log in.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    /// With a token from the server at `realm`.
    Bearer {
        realm: String,
        service: Option<String>,
    },
}

impl Challenge {
    pub(super) fn parse(header: &str) -> Option<Self> {
        let (scheme, parameters) = header.split_once(' ').unwrap_or((header, ""));
        if scheme.eq_ignore_ascii_case("basic") {
            return Some(Self::Basic);
        }
        let mut is_quoted = false;
        let pairs = parameters.split(|next| {
            is_quoted ^= next == '"';
            next == ',' && !is_quoted
        });
        let pairs: Vec<_> = pairs.filter_map(|pair| pair.split_once('=')).collect();
        let value = |wanted: &str| {
            let (_, value) = pairs.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted))?;
            Some(value.trim().trim_matches('"').to_owned())
        };
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(Self::Bearer { realm: value("realm")?, service: value("service") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_quotes_do_not_split() {
        let header = r#"Bearer scope="repository:a:pull,service=x", Realm="https://a.test/t?b=c",service=hub"#;
        let wanted = Challenge::Bearer { realm: "https://a.test/t?b=c".into(), service: Some("hub".into()) };
        assert_eq!(Challenge::parse(header), Some(wanted));
        assert_eq!(
            ["BASIC realm=\"x\"", "Negotiate", "Bearer"].map(Challenge::parse),
            [Some(Challenge::Basic), None, None]
        );
    }
}
