//! PEM framing, and the DER envelope that certificates and signing requests share.

use der::asn1::{Any, BitString};
use x509_cert::spki::AlgorithmIdentifierOwned;

/// A body and a signature over its exact bytes.
#[derive(der::Sequence)]
pub(crate) struct Signed {
    pub body: Any,
    pub algorithm: AlgorithmIdentifierOwned,
    pub signature: BitString,
}

pub(crate) fn to_pem(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

/// The PEM blocks of `text`. Prose between them, as `openssl x509 -text` leaves, is passed over.
pub(crate) fn pem_blocks(text: &[u8]) -> Vec<pem::Pem> {
    pem::parse_many(text).unwrap_or_default()
}
