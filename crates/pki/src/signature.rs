//! Checks a signature made by any CA that a user is likely to bring.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use der::asn1::ObjectIdentifier;
use der::oid::db::{rfc5912 as oid, rfc8410};
use der::{Decode, Encode};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use crate::encoding::Signed;

/// The ways to verify each signature algorithm. Where the curve or the hash is named elsewhere, each is tried.
static VERIFIERS: &[(ObjectIdentifier, &dyn VerificationAlgorithm)] = &[
    (oid::SHA_256_WITH_RSA_ENCRYPTION, &signature::RSA_PKCS1_2048_8192_SHA256),
    (oid::SHA_384_WITH_RSA_ENCRYPTION, &signature::RSA_PKCS1_2048_8192_SHA384),
    (oid::SHA_512_WITH_RSA_ENCRYPTION, &signature::RSA_PKCS1_2048_8192_SHA512),
    (oid::ID_RSASSA_PSS, &signature::RSA_PSS_2048_8192_SHA256),
    (oid::ID_RSASSA_PSS, &signature::RSA_PSS_2048_8192_SHA384),
    (oid::ID_RSASSA_PSS, &signature::RSA_PSS_2048_8192_SHA512),
    (oid::ECDSA_WITH_SHA_256, &signature::ECDSA_P256_SHA256_ASN1),
    (oid::ECDSA_WITH_SHA_256, &signature::ECDSA_P384_SHA256_ASN1),
    (oid::ECDSA_WITH_SHA_256, &signature::ECDSA_P521_SHA256_ASN1),
    (oid::ECDSA_WITH_SHA_384, &signature::ECDSA_P256_SHA384_ASN1),
    (oid::ECDSA_WITH_SHA_384, &signature::ECDSA_P384_SHA384_ASN1),
    (oid::ECDSA_WITH_SHA_384, &signature::ECDSA_P521_SHA384_ASN1),
    (oid::ECDSA_WITH_SHA_512, &signature::ECDSA_P256_SHA512_ASN1),
    (oid::ECDSA_WITH_SHA_512, &signature::ECDSA_P384_SHA512_ASN1),
    (oid::ECDSA_WITH_SHA_512, &signature::ECDSA_P521_SHA512_ASN1),
    (rfc8410::ID_ED_25519, &signature::ED25519),
];

/// Whether the owner of `key` signed the certificate or request `der`.
pub(crate) fn verify(der: &[u8], key: &SubjectPublicKeyInfoOwned) -> bool {
    let Ok(signed) = Signed::from_der(der) else { return false };
    let Ok(body) = signed.body.to_der() else { return false };
    VERIFIERS.iter().filter(|(id, _)| *id == signed.algorithm.oid).any(|(_, verifier)| {
        let key = UnparsedPublicKey::new(*verifier, key.subject_public_key.raw_bytes());
        key.verify(&body, signed.signature.raw_bytes()).is_ok()
    })
}
