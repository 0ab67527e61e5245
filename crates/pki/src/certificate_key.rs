use std::fmt;
use std::str::FromStr;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};

use crate::Error;

/// The AES key that protects the CA keys in the `kubeadm-certs` Secret.
#[derive(Clone, PartialEq, Eq)]
pub struct CertificateKey([u8; 32]);

impl CertificateKey {
    /// Makes a random key.
    pub fn generate() -> Result<Self, Error> {
        let mut key = [0; 32];
        aws_lc_rs::rand::fill(&mut key)?;
        Ok(Self(key))
    }

    /// The key as `--certificate-key` takes it.
    pub fn expose(&self) -> String {
        hex::encode(self.0)
    }

    /// Encrypts one file: the nonce, then the ciphertext, then the tag.
    pub fn encrypt(&self, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let mut sealed = plain.to_vec();
        let nonce = self.cipher()?.seal_in_place_append_tag(Aad::empty(), &mut sealed)?;
        Ok([nonce.as_ref().as_slice(), &sealed].concat())
    }

    /// Reverses [`encrypt`](Self::encrypt).
    pub fn decrypt(&self, data: &[u8]) -> Result<Vec<u8>, Error> {
        let (nonce, sealed) = data.split_first_chunk::<NONCE_LEN>().ok_or(Error::Decryption)?;
        let mut sealed = sealed.to_vec();
        let plain = self.cipher()?.open_in_place(Nonce::from(nonce), Aad::empty(), &mut sealed);
        plain.map(|plain| plain.to_vec()).map_err(|_| Error::Decryption)
    }

    fn cipher(&self) -> Result<RandomizedNonceKey, Error> {
        Ok(RandomizedNonceKey::new(&AES_256_GCM, &self.0)?)
    }
}

impl FromStr for CertificateKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut key = [0; 32];
        hex::decode_to_slice(text, &mut key).map_err(|_| Error::CertificateKeyFormat)?;
        Ok(Self(key))
    }
}

impl fmt::Debug for CertificateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CertificateKey(..)")
    }
}
