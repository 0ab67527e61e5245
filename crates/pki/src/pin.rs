use std::fmt;
use std::str::FromStr;

use aws_lc_rs::digest;

use crate::Error;

/// The SHA-256 of a certificate's public key, written `sha256:HEX`, by which a joining node recognises the CA.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pin([u8; 32]);

impl Pin {
    pub(crate) fn of_public_key(der: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest::digest(&digest::SHA256, der).as_ref());
        Self(hash)
    }
}

impl FromStr for Pin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut hash = [0; 32];
        let digits = text.split_once(':').filter(|(format, _)| format.eq_ignore_ascii_case("sha256"));
        let decoded = digits.and_then(|(_, digits)| hex::decode_to_slice(digits, &mut hash).ok());
        decoded.map(|()| Self(hash)).ok_or_else(|| Error::PinFormat(text.to_owned()))
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(self.0))
    }
}
