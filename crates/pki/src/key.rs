//! Private keys, written as Go writes them: PKCS#1 for RSA and SEC1 for ECDSA.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::encoding::{AsBigEndian, AsDer};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, KeyPair, RsaKeyPair};
use der::asn1::{Any, BitString, ObjectIdentifier, OctetString};
use der::oid::db::rfc5912 as oid;
use der::{Decode, Encode, Reader, SliceReader};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

use crate::Error;
use crate::encoding::{Signed, pem_blocks, to_pem};

/// A kind of key, under the name that `encryptionAlgorithm` gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Algorithm {
    /// `RSA-2048`
    #[default]
    Rsa2048,
    /// `RSA-3072`
    Rsa3072,
    /// `RSA-4096`
    Rsa4096,
    /// `ECDSA-P256`
    EcdsaP256,
    /// `ECDSA-P384`
    EcdsaP384,
}

impl Algorithm {
    const ALL: [Self; 5] = [Self::Rsa2048, Self::Rsa3072, Self::Rsa4096, Self::EcdsaP256, Self::EcdsaP384];

    /// kubeadm's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rsa2048 => "RSA-2048",
            Self::Rsa3072 => "RSA-3072",
            Self::Rsa4096 => "RSA-4096",
            Self::EcdsaP256 => "ECDSA-P256",
            Self::EcdsaP384 => "ECDSA-P384",
        }
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    /// An empty name means the default, as in kubeadm.
    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.into_iter().find(|algorithm| algorithm.name() == name);
        known.or(name.is_empty().then(Self::default)).ok_or_else(|| Error::UnknownAlgorithm(name.to_owned()))
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A curve and the hash that Go pairs with it.
struct Curve {
    id: ObjectIdentifier,
    signing: &'static EcdsaSigningAlgorithm,
    signature_id: ObjectIdentifier,
}

static P256: Curve = Curve {
    id: oid::SECP_256_R_1,
    signing: &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
    signature_id: oid::ECDSA_WITH_SHA_256,
};
static P384: Curve = Curve {
    id: oid::SECP_384_R_1,
    signing: &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
    signature_id: oid::ECDSA_WITH_SHA_384,
};
/// Never generated, but a user's CA may be on it.
static P521: Curve = Curve {
    id: oid::SECP_521_R_1,
    signing: &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    signature_id: oid::ECDSA_WITH_SHA_512,
};

/// `ECPrivateKey` of RFC 5915.
#[derive(der::Sequence)]
struct Sec1 {
    version: u8,
    scalar: OctetString,
    #[asn1(context_specific = "0")]
    curve: ObjectIdentifier,
    #[asn1(context_specific = "1")]
    point: BitString,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, &'static Curve),
}

/// An RSA or ECDSA private key. Clones are cheap.
#[derive(Clone)]
pub struct PrivateKey {
    pair: Arc<Pair>,
    pem: Arc<str>,
    public_der: Arc<[u8]>,
}

impl PrivateKey {
    /// Makes a new key. RSA takes tens of milliseconds or more, so make several on several threads.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let rsa = |size| RsaKeyPair::generate(size).map(Pair::Rsa);
        let ecdsa = |curve: &'static Curve| EcdsaKeyPair::generate(curve.signing).map(|pair| Pair::Ecdsa(pair, curve));
        Self::new(match algorithm {
            Algorithm::Rsa2048 => rsa(KeySize::Rsa2048),
            Algorithm::Rsa3072 => rsa(KeySize::Rsa3072),
            Algorithm::Rsa4096 => rsa(KeySize::Rsa4096),
            Algorithm::EcdsaP256 => ecdsa(&P256),
            Algorithm::EcdsaP384 => ecdsa(&P384),
        }?)
    }

    /// Makes `count` keys at once, each on a thread of its own.
    pub fn generate_many(algorithm: Algorithm, count: usize) -> Result<Vec<Self>, Error> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..count).map(|_| scope.spawn(move || Self::generate(algorithm))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or(Err(Error::Crypto))).collect()
        })
    }

    /// Reads the first private key of a PEM file, in PKCS#1, SEC1 or PKCS#8 form.
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let blocks = pem_blocks(text.as_ref());
        let block =
            blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY")).ok_or(Error::NoPem("private key"))?;
        if block.tag().starts_with("ENCRYPTED") || block.headers().get("DEK-Info").is_some() {
            return Err(Error::EncryptedKey);
        }
        let der = block.contents();
        let rsa = RsaKeyPair::from_der(der).or_else(|_| RsaKeyPair::from_pkcs8(der)).map(Pair::Rsa).ok();
        let ecdsa = || {
            [&P256, &P384, &P521].into_iter().find_map(|curve| {
                EcdsaKeyPair::from_private_key_der(curve.signing, der).ok().map(|pair| Pair::Ecdsa(pair, curve))
            })
        };
        Self::new(rsa.or_else(ecdsa).ok_or(Error::UnsupportedKey)?)
    }

    fn new(pair: Pair) -> Result<Self, Error> {
        let (pem, public_der) = match &pair {
            Pair::Rsa(rsa) => {
                let pkcs1 = unwrap_pkcs8(rsa.as_der()?.as_ref())?;
                (to_pem("RSA PRIVATE KEY", pkcs1.as_bytes()), rsa.public_key().as_der()?.as_ref().into())
            }
            Pair::Ecdsa(ecdsa, curve) => {
                let sec1 = Sec1 {
                    version: 1,
                    scalar: OctetString::new(ecdsa.private_key().as_be_bytes()?.as_ref())?,
                    curve: curve.id,
                    point: BitString::from_bytes(ecdsa.public_key().as_ref())?,
                };
                (to_pem("EC PRIVATE KEY", &sec1.to_der()?), ecdsa.public_key().as_der()?.as_ref().into())
            }
        };
        Ok(Self { pair: Arc::new(pair), pem: pem.into(), public_der })
    }

    /// The content of a `.key` file.
    pub fn to_pem(&self) -> String {
        self.pem.to_string()
    }

    /// The public half, as `sa.pub` holds it.
    pub fn public_pem(&self) -> String {
        to_pem("PUBLIC KEY", &self.public_der)
    }

    /// The key's algorithm, if it is one that kubeadm can generate.
    pub fn algorithm(&self) -> Option<Algorithm> {
        match &*self.pair {
            Pair::Rsa(rsa) => match rsa.public_modulus_len() * 8 {
                2048 => Some(Algorithm::Rsa2048),
                3072 => Some(Algorithm::Rsa3072),
                4096 => Some(Algorithm::Rsa4096),
                _ => None,
            },
            Pair::Ecdsa(_, curve) if curve.id == P256.id => Some(Algorithm::EcdsaP256),
            Pair::Ecdsa(_, curve) if curve.id == P384.id => Some(Algorithm::EcdsaP384),
            Pair::Ecdsa(..) => None,
        }
    }

    pub(crate) fn public_key(&self) -> Result<SubjectPublicKeyInfoOwned, Error> {
        Ok(SubjectPublicKeyInfoOwned::from_der(&self.public_der)?)
    }

    pub(crate) fn signature_algorithm(&self) -> AlgorithmIdentifierOwned {
        match &*self.pair {
            Pair::Rsa(_) => {
                AlgorithmIdentifierOwned { oid: oid::SHA_256_WITH_RSA_ENCRYPTION, parameters: Some(Any::null()) }
            }
            Pair::Ecdsa(_, curve) => AlgorithmIdentifierOwned { oid: curve.signature_id, parameters: None },
        }
    }

    /// Signs `body`, and returns the DER of the whole certificate or request.
    pub(crate) fn sign(&self, body: &impl Encode) -> Result<Vec<u8>, Error> {
        let body = body.to_der()?;
        let random = SystemRandom::new();
        let signature = match &*self.pair {
            Pair::Rsa(rsa) => {
                let mut signature = vec![0; rsa.public_modulus_len()];
                rsa.sign(&signature::RSA_PKCS1_SHA256, &random, &body, &mut signature)?;
                signature
            }
            Pair::Ecdsa(ecdsa, _) => ecdsa.sign(&random, &body)?.as_ref().to_vec(),
        };
        let signature = BitString::from_bytes(&signature)?;
        Ok(Signed { body: Any::from_der(&body)?, algorithm: self.signature_algorithm(), signature }.to_der()?)
    }
}

/// The algorithm's own encoding inside a PKCS#8 envelope.
fn unwrap_pkcs8(der: &[u8]) -> der::Result<OctetString> {
    SliceReader::new(der)?.sequence(|fields| {
        let _version: u8 = fields.decode()?;
        let _algorithm: AlgorithmIdentifierOwned = fields.decode()?;
        fields.decode()
    })
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("algorithm", &self.algorithm()).finish_non_exhaustive()
    }
}
