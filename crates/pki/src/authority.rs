//! Signing: certificate authorities, the leaves they issue, and signing requests.

use std::time::{Duration, SystemTime};

use aws_lc_rs::digest;
use der::Encode;
use der::asn1::OctetString;
use der::oid::AssociatedOid;
use x509_cert::Version;
use x509_cert::attr::Attributes;
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectKeyIdentifier,
};
use x509_cert::name::Name;
use x509_cert::request::{self, CertReqInfo, ExtensionReq};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::{Time, Validity};

use crate::encoding::to_pem;
use crate::{CertSpec, Certificate, Error, PrivateKey};

/// Certificates start this long before they are signed, so that a node whose clock is behind accepts them.
const BACKDATE: Duration = Duration::from_secs(5 * 60);

/// `TBSCertificate` of RFC 5280. The library's builder cannot be told to lay one out as Go does.
#[derive(der::Sequence)]
struct Body {
    #[asn1(context_specific = "0")]
    version: Version,
    serial: u64,
    algorithm: AlgorithmIdentifierOwned,
    issuer: Name,
    validity: Validity,
    subject: Name,
    public_key: SubjectPublicKeyInfoOwned,
    #[asn1(context_specific = "3")]
    extensions: Vec<Extension>,
}

/// A CA certificate with its key.
#[derive(Debug, Clone)]
pub struct Authority {
    certificate: Certificate,
    key: PrivateKey,
}

impl Authority {
    /// Makes a self-signed CA.
    pub fn create(common_name: &str, key: PrivateKey, validity: Duration) -> Result<Self, Error> {
        let name = common_name.to_owned();
        let spec = CertSpec { common_name: name.clone(), dns_names: vec![name], validity, ..CertSpec::default() };
        let public_key = key.public_key()?;
        let key_id = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, public_key.subject_public_key.raw_bytes());
        let usage = KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment | KeyUsages::KeyCertSign;
        let extensions = vec![
            extension(&KeyUsage(usage), true)?,
            extension(&BasicConstraints { ca: true, path_len_constraint: None }, true)?,
            extension(&SubjectKeyIdentifier(OctetString::new(key_id.as_ref())?), false)?,
        ];
        let certificate = sign(&spec, public_key, extensions, spec.subject()?, &key)?;
        Ok(Self { certificate, key })
    }

    /// Pairs an existing CA certificate with its key, checking that they belong together.
    pub fn new(certificate: Certificate, key: PrivateKey) -> Result<Self, Error> {
        if !certificate.is_ca() {
            return Err(Error::NotAnAuthority(certificate.subject()));
        }
        if !certificate.matches_key(&key) {
            return Err(Error::KeyMismatch(certificate.subject()));
        }
        Ok(Self { certificate, key })
    }

    /// Reads a `.crt` and a `.key` file. In a bundle, the certificate that the key belongs to is the one that signs.
    pub fn from_pem(certificates: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self, Error> {
        let key = PrivateKey::from_pem(key)?;
        let owner = Certificate::bundle_from_pem(&certificates)?.into_iter().find(|each| each.matches_key(&key));
        Self::new(owner.map_or_else(|| Certificate::from_pem(&certificates), Ok)?, key)
    }

    /// The CA's certificate.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The CA's key.
    pub fn key(&self) -> &PrivateKey {
        &self.key
    }

    /// Signs a leaf certificate for `key`.
    pub fn issue(&self, spec: &CertSpec, key: &PrivateKey) -> Result<Certificate, Error> {
        let mut extensions =
            vec![extension(&KeyUsage(KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment), true)?];
        if !spec.usages.is_empty() {
            extensions.push(extension(&ExtendedKeyUsage(spec.usages.iter().map(|usage| usage.id()).collect()), false)?);
        }
        extensions.push(extension(&BasicConstraints { ca: false, path_len_constraint: None }, true)?);
        if let Some(SubjectKeyIdentifier(id)) = self.certificate.extension() {
            let authority = AuthorityKeyIdentifier { key_identifier: Some(id), ..AuthorityKeyIdentifier::default() };
            extensions.push(extension(&authority, false)?);
        }
        sign(spec, key.public_key()?, extensions, self.certificate.subject_name().clone(), &self.key)
    }
}

/// A PEM signing request for an external CA. Like kubeadm's, it carries the subject and the names, but no usages.
pub fn signing_request(spec: &CertSpec, key: &PrivateKey) -> Result<String, Error> {
    let mut attributes = Attributes::new();
    if let Some(names) = spec.alt_names()? {
        attributes.insert(ExtensionReq(vec![extension(&names, false)?]).try_into()?)?;
    }
    let (subject, public_key) = (spec.subject()?, key.public_key()?);
    let request = CertReqInfo { version: request::Version::V1, subject, public_key, attributes };
    Ok(to_pem("CERTIFICATE REQUEST", &key.sign(&request)?))
}

fn sign(
    spec: &CertSpec,
    public_key: SubjectPublicKeyInfoOwned,
    mut extensions: Vec<Extension>,
    issuer: Name,
    signer: &PrivateKey,
) -> Result<Certificate, Error> {
    if let Some(names) = spec.alt_names()? {
        extensions.push(extension(&names, false)?);
    }
    let now = SystemTime::now();
    let time = |at: Option<SystemTime>| at.and_then(|at| Time::try_from(at).ok()).ok_or(Error::Validity);
    let mut random = [0; 8];
    aws_lc_rs::rand::fill(&mut random)?;
    let body = Body {
        version: Version::V3,
        serial: (u64::from_be_bytes(random) >> 1).max(1),
        algorithm: signer.signature_algorithm(),
        issuer,
        validity: Validity::new(time(now.checked_sub(BACKDATE))?, time(now.checked_add(spec.validity))?),
        subject: spec.subject()?,
        public_key,
        extensions,
    };
    Certificate::from_der(signer.sign(&body)?)
}

fn extension<T: AssociatedOid + Encode>(value: &T, critical: bool) -> der::Result<Extension> {
    Ok(Extension { extn_id: T::OID, critical, extn_value: OctetString::new(value.to_der()?)? })
}
