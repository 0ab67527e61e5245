//! Bootstrap tokens: their text, their Secret, and their signature over `cluster-info`.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::{constant_time, hmac};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::Error;

const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";
const ID_LENGTH: usize = 6;
const SECRET_LENGTH: usize = 16;
const USAGE_PREFIX: &str = "usage-bootstrap-";

/// A token of the form `abcdef.0123456789abcdef`: a public id, and a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct BootstrapToken {
    id: String,
    secret: String,
}

impl BootstrapToken {
    /// The `type` of the Secrets that hold tokens.
    pub const SECRET_TYPE: &str = "bootstrap.kubernetes.io/token";

    /// Makes a random token.
    pub fn generate() -> Result<Self, Error> {
        Ok(Self { id: random_text(ID_LENGTH)?, secret: random_text(SECRET_LENGTH)? })
    }

    /// Whether `text` has the form of a token's id.
    pub fn is_id(text: &str) -> bool {
        is_part(text, ID_LENGTH)
    }

    /// The name of the Secret of the token with this id.
    pub fn secret_name(id: &str) -> String {
        format!("bootstrap-token-{id}")
    }

    /// The public part.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The whole token, secret included.
    pub fn expose(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    /// The key of `cluster-info` under which this token's signature stands.
    pub fn signature_key(&self) -> String {
        format!("jws-kubeconfig-{}", self.id)
    }

    /// The detached JWS over the kubeconfig of `cluster-info`, as the controller manager makes it.
    pub fn sign(&self, kubeconfig: &str) -> String {
        let header = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"alg":"HS256","kid":"{}"}}"#, self.id));
        let message = format!("{header}.{}", BASE64_URL_SAFE_NO_PAD.encode(kubeconfig));
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes()), message.as_bytes());
        format!("{header}..{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
    }

    /// Whether `signature` is this token's over `kubeconfig`. It is recomputed, so its own header is never trusted.
    pub fn verify(&self, kubeconfig: &str, signature: &str) -> bool {
        constant_time::verify_slices_are_equal(self.sign(kubeconfig).as_bytes(), signature.as_bytes()).is_ok()
    }
}

impl FromStr for BootstrapToken {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split_once('.').filter(|(id, secret)| Self::is_id(id) && is_part(secret, SECRET_LENGTH));
        parts.map(|(id, secret)| Self { id: id.to_owned(), secret: secret.to_owned() }).ok_or(Error::TokenFormat)
    }
}

impl fmt::Debug for BootstrapToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BootstrapToken").field("id", &self.id).finish_non_exhaustive()
    }
}

fn is_part(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| ALPHABET.contains(&byte))
}

fn random_text(length: usize) -> Result<String, Error> {
    let mut text = String::new();
    while text.len() < length {
        let mut byte = [0];
        aws_lc_rs::rand::fill(&mut byte)?;
        // Six random bits, drawn again when past the alphabet, leave every character equally likely.
        text.extend(ALPHABET.get(usize::from(byte[0] >> 2)).copied().map(char::from));
    }
    Ok(text)
}

/// A token with everything that its Secret records.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenSpec {
    /// The token itself.
    pub token: BootstrapToken,
    /// What it is for, or the empty string.
    pub description: String,
    /// When it stops working, if ever.
    pub expires: Option<Timestamp>,
    /// `signing`, `authentication` or both.
    pub usages: Vec<String>,
    /// The groups that it authenticates as, besides `system:bootstrappers`.
    pub groups: Vec<String>,
}

impl TokenSpec {
    /// The Secret in `kube-system` that makes the token work.
    pub fn to_secret(&self) -> Value {
        let expiration = self.expires.map(|time| format!("{time:.0}")).unwrap_or_default();
        let fixed = [
            ("token-id", self.token.id.clone()),
            ("token-secret", self.token.secret.clone()),
            ("description", self.description.clone()),
            ("expiration", expiration),
            ("auth-extra-groups", self.groups.join(",")),
        ];
        let usages = self.usages.iter().map(|usage| (format!("{USAGE_PREFIX}{usage}"), "true".to_owned()));
        let entries = fixed.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(usages);
        let data: Map<_, _> = entries
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| (key, BASE64_STANDARD.encode(value).into()))
            .collect();
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": BootstrapToken::secret_name(&self.token.id), "namespace": "kube-system"},
            "type": BootstrapToken::SECRET_TYPE,
            "data": data,
        })
    }

    /// Reads a token's Secret. Usages and groups come out sorted, as kubeadm lists them.
    pub fn from_secret(secret: &Value) -> Result<Self, Error> {
        let name = secret["metadata"]["name"].as_str().unwrap_or_default();
        let invalid = |reason| Error::TokenSecret { name: name.to_owned(), reason };
        let field = |key: &str| {
            let bytes = secret["data"][key].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        };
        let token: BootstrapToken = format!("{}.{}", field("token-id"), field("token-secret"))
            .parse()
            .map_err(|_| invalid("its token-id or token-secret is missing or malformed"))?;
        if name != BootstrapToken::secret_name(&token.id) {
            return Err(invalid("its name does not end in its token-id"));
        }
        let expires = Some(field("expiration")).filter(|text| !text.is_empty()).map(|text| text.parse()).transpose();
        let expires = expires.map_err(|_| invalid("its expiration is not an RFC 3339 time"))?;
        let keys = secret["data"].as_object().into_iter().flat_map(Map::keys);
        let enabled = keys.filter(|key| field(key) == "true");
        let mut usages: Vec<_> = enabled.filter_map(|key| key.strip_prefix(USAGE_PREFIX)).map(str::to_owned).collect();
        let mut groups: Vec<_> = field("auth-extra-groups").split_terminator(',').map(str::to_owned).collect();
        usages.sort();
        groups.sort();
        Ok(Self { token, description: field("description"), expires, usages, groups })
    }
}
