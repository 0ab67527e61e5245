//! The ciphers with which the API server encrypts what it keeps in etcd.

use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::cipher::{self, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use aws_lc_rs::iv::FixedLength;
use base64::Engine;
use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, KeyInit};

/// How a stored object starts: as protobuf, JSON or CBOR.
const OBJECT_STARTS: [&[u8]; 3] = [b"k8s\0", b"{\"", b"\xd9\xd9\xf7"];

/// Whether `secret`, as a key of this provider, decrypts the value that etcd holds under `name`.
/// `sealed` is that value without its prefix. Nothing of the plain text is kept.
pub fn decrypts(provider: &str, secret: &[u8], name: &[u8], sealed: &[u8]) -> bool {
    match provider {
        // CBC does not authenticate, so a wrong key shows only in what comes out.
        "aescbc" => cbc(secret, sealed).is_some_and(|plain| OBJECT_STARTS.iter().any(|start| plain.starts_with(start))),
        "aesgcm" => gcm(secret, name, sealed).is_some(),
        "secretbox" => secretbox(secret, sealed).is_some(),
        _ => false,
    }
}

/// A new key that suits each of these providers, as an encryption config holds it.
pub fn at_rest_secret() -> Result<String, crate::Error> {
    let mut secret = [0; 32];
    aws_lc_rs::rand::fill(&mut secret)?;
    Ok(base64::engine::general_purpose::STANDARD.encode(secret))
}

fn cbc(secret: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match secret.len() {
        16 => &cipher::AES_128,
        24 => &cipher::AES_192,
        _ => &cipher::AES_256,
    };
    let key = PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(algorithm, secret).ok()?).ok()?;
    let (iv, rest) = sealed.split_first_chunk::<16>()?;
    Some(key.decrypt(&mut rest.to_vec(), DecryptionContext::Iv128(FixedLength::from(iv))).ok()?.to_vec())
}

fn gcm(secret: &[u8], name: &[u8], sealed: &[u8]) -> Option<()> {
    let algorithm = match secret.len() {
        16 => &aead::AES_128_GCM,
        24 => &aead::AES_192_GCM,
        _ => &aead::AES_256_GCM,
    };
    let key = LessSafeKey::new(UnboundKey::new(algorithm, secret).ok()?);
    let (nonce, rest) = sealed.split_first_chunk::<{ aead::NONCE_LEN }>()?;
    key.open_in_place(Nonce::from(nonce), Aad::from(name), &mut rest.to_vec()).ok().map(drop)
}

fn secretbox(secret: &[u8], sealed: &[u8]) -> Option<()> {
    let (nonce, rest) = sealed.split_first_chunk::<24>()?;
    XSalsa20Poly1305::new_from_slice(secret).ok()?.decrypt(nonce.into(), rest).ok().map(drop)
}
