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
        http_auth::ChallengeParser::new(header).map_while(Result::ok).find_map(|offer| {
            let value = |wanted: &str| {
                Some(offer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted))?.1.to_unescaped())
            };
            match offer.scheme.to_ascii_lowercase().as_str() {
                "basic" => Some(Self::Basic),
                "bearer" => Some(Self::Bearer { realm: value("realm")?, service: value("service") }),
                _ => None,
            }
        })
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
