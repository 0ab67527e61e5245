//! Reading a certificate, and comparing it with what it should say.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use der::asn1::ObjectIdentifier;
use der::oid::AssociatedOid;
use der::oid::db::{rfc4519, rfc5280};
use der::{Decode, DecodeOwned, Encode, Tag, Tagged};
use jiff::Timestamp;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, SubjectAltName};
use x509_cert::name::Name;
use x509_cert::time::Time;

use crate::encoding::{pem_blocks, to_pem};
use crate::{CertSpec, Error, Pin, PrivateKey, Usage, signature};

/// The most intermediates followed from a leaf to its CA. It also ends a loop of cross-signed certificates.
const MAX_CHAIN: usize = 8;

/// An X.509 certificate.
#[derive(Clone, PartialEq, Eq)]
pub struct Certificate {
    der: Vec<u8>,
    parsed: Box<CertificateInner<Raw>>,
    pin: Pin,
}

/// One way in which a certificate falls short of a [`CertSpec`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Shortfall {
    /// It names another subject.
    #[error("its common name is {actual:?}, not {wanted:?}")]
    CommonName {
        /// The spec's.
        wanted: String,
        /// The certificate's.
        actual: String,
    },
    /// It lacks a group.
    #[error("it is not in the group {0:?}")]
    Organization(String),
    /// It is not valid for a DNS name or an address.
    #[error("it is not valid for {0}")]
    Name(String),
    /// It may not be used as wanted.
    #[error("it may not be used by a TLS {}", if *.0 == Usage::Server { "server" } else { "client" })]
    Usage(Usage),
}

impl Certificate {
    /// Reads the first certificate of a PEM file.
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::bundle_from_pem(text)?.into_iter().next().ok_or(Error::NoPem("certificate"))
    }

    /// Reads every certificate of a PEM file. There must be at least one.
    pub fn bundle_from_pem(text: impl AsRef<[u8]>) -> Result<Vec<Self>, Error> {
        let blocks = pem_blocks(text.as_ref()).into_iter().filter(|block| block.tag() == "CERTIFICATE");
        let bundle = blocks.map(|block| Self::from_der(block.into_contents())).collect::<Result<Vec<_>, _>>()?;
        if bundle.is_empty() { Err(Error::NoPem("certificate")) } else { Ok(bundle) }
    }

    /// Reads a DER certificate.
    pub fn from_der(der: Vec<u8>) -> Result<Self, Error> {
        let parsed = Box::new(CertificateInner::<Raw>::from_der(&der)?);
        let pin = Pin::of_public_key(&parsed.tbs_certificate().subject_public_key_info().to_der()?);
        Ok(Self { der, parsed, pin })
    }

    /// The content of a `.crt` file.
    pub fn to_pem(&self) -> String {
        to_pem("CERTIFICATE", &self.der)
    }

    /// The hash of its public key, as `--discovery-token-ca-cert-hash` takes it.
    pub fn pin(&self) -> Pin {
        self.pin
    }

    /// The whole subject, in the notation of RFC 4514.
    pub fn subject(&self) -> String {
        self.subject_name().to_string()
    }

    /// The whole issuer, in the notation of RFC 4514.
    pub fn issuer(&self) -> String {
        self.parsed.tbs_certificate().issuer().to_string()
    }

    /// The subject's CN, or the empty string. Of several, Go takes the last.
    pub fn common_name(&self) -> String {
        self.subject_values(rfc4519::CN).pop().unwrap_or_default()
    }

    /// The subject's O values.
    pub fn organizations(&self) -> Vec<String> {
        self.subject_values(rfc4519::O)
    }

    /// The DNS names that it is valid for.
    pub fn dns_names(&self) -> Vec<String> {
        let dns_name = |name| if let GeneralName::DnsName(name) = name { Some(name.to_string()) } else { None };
        self.alt_names().filter_map(dns_name).collect()
    }

    /// The addresses that it is valid for.
    pub fn ips(&self) -> Vec<IpAddr> {
        let ip = |name| {
            let GeneralName::IpAddress(octets) = name else { return None };
            let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from)).ok()
        };
        self.alt_names().filter_map(ip).collect()
    }

    /// What it may be used for. A certificate that does not restrict its use may be used for everything.
    pub fn usages(&self) -> Vec<Usage> {
        let listed = self.extension::<ExtendedKeyUsage>().map(|usage| usage.0);
        let allowed = |usage: &Usage| {
            listed
                .as_ref()
                .is_none_or(|ids| ids.contains(&usage.id()) || ids.contains(&rfc5280::ANY_EXTENDED_KEY_USAGE))
        };
        [Usage::Server, Usage::Client].into_iter().filter(allowed).collect()
    }

    /// When it becomes valid.
    pub fn not_before(&self) -> Timestamp {
        timestamp(self.parsed.tbs_certificate().validity().not_before)
    }

    /// When it expires.
    pub fn not_after(&self) -> Timestamp {
        timestamp(self.parsed.tbs_certificate().validity().not_after)
    }

    /// Whether `time` is within its validity period.
    pub fn is_valid_at(&self, time: Timestamp) -> bool {
        (self.not_before()..=self.not_after()).contains(&time)
    }

    /// Whether it may sign other certificates.
    pub fn is_ca(&self) -> bool {
        self.extension::<BasicConstraints>().is_some_and(|constraints| constraints.ca)
    }

    /// Whether `key` is its private key.
    pub fn matches_key(&self, key: &PrivateKey) -> bool {
        key.public_key().is_ok_and(|public| public == *self.parsed.tbs_certificate().subject_public_key_info())
    }

    /// Whether `issuer` signed it directly.
    pub fn is_signed_by(&self, issuer: &Self) -> bool {
        self.parsed.tbs_certificate().issuer() == issuer.subject_name()
            && signature::verify(&self.der, issuer.parsed.tbs_certificate().subject_public_key_info())
    }

    /// Whether one of `roots` signed it, directly or through `intermediates`. Dates are not looked at.
    pub fn chains_to(&self, roots: &[Self], intermediates: &[Self]) -> bool {
        let parent =
            |child: &&Self| intermediates.iter().find(|ca| ca != child && ca.is_ca() && child.is_signed_by(ca));
        let mut chain = std::iter::successors(Some(self), parent).take(MAX_CHAIN + 1);
        chain.any(|link| roots.iter().any(|root| link.is_signed_by(root)))
    }

    /// Whether a TLS client would accept it for `host`, a DNS name or an address. Wildcards count.
    pub fn covers(&self, host: &str) -> bool {
        if let Ok(ip) = host.parse::<IpAddr>() {
            return self.ips().iter().any(|own| own.to_canonical() == ip.to_canonical());
        }
        let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}"));
        let accepted: Vec<_> = [Some(host), wildcard.as_deref()].into_iter().flatten().collect();
        self.dns_names().iter().any(|name| accepted.iter().any(|each| name.eq_ignore_ascii_case(each)))
    }

    /// The DNS names and addresses of `spec` that it does not cover.
    pub fn missing_names(&self, spec: &CertSpec) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let wanted = spec.dns_names.iter().cloned().chain(spec.ips.iter().map(IpAddr::to_string));
        wanted.filter(|name| seen.insert(name.clone()) && !self.covers(name)).collect()
    }

    /// Everything that `spec` asks for and it lacks. Having more than is asked for is no shortfall.
    pub fn shortfalls(&self, spec: &CertSpec) -> Vec<Shortfall> {
        let (actual, groups, usages) = (self.common_name(), self.organizations(), self.usages());
        let mut found = Vec::new();
        if actual != spec.common_name {
            found.push(Shortfall::CommonName { wanted: spec.common_name.clone(), actual });
        }
        let missing_groups = spec.organizations.iter().filter(|group| !groups.contains(group));
        found.extend(missing_groups.cloned().map(Shortfall::Organization));
        found.extend(self.missing_names(spec).into_iter().map(Shortfall::Name));
        found.extend(spec.usages.iter().filter(|usage| !usages.contains(usage)).copied().map(Shortfall::Usage));
        found
    }

    /// The spec of a certificate like this one.
    pub fn to_spec(&self, validity: Duration) -> CertSpec {
        CertSpec {
            common_name: self.common_name(),
            organizations: self.organizations(),
            dns_names: self.dns_names(),
            ips: self.ips(),
            usages: self.usages(),
            validity,
        }
    }

    pub(crate) fn subject_name(&self) -> &Name {
        self.parsed.tbs_certificate().subject()
    }

    pub(crate) fn extension<T: DecodeOwned + AssociatedOid>(&self) -> Option<T> {
        self.parsed.tbs_certificate().get_extension().ok().flatten().map(|(_critical, value)| value)
    }

    fn alt_names(&self) -> impl Iterator<Item = GeneralName> {
        self.extension::<SubjectAltName>().into_iter().flat_map(|names| names.0)
    }

    fn subject_values(&self, oid: ObjectIdentifier) -> Vec<String> {
        let values = self.subject_name().iter().filter(|attribute| attribute.oid == oid).map(|each| &each.value);
        let text = |value: &der::Any| match value.tag() {
            Tag::BmpString => {
                value.decode_as::<der::asn1::BmpString>().map(|text| text.to_string()).unwrap_or_default()
            }
            _ => String::from_utf8_lossy(value.value()).into_owned(),
        };
        values.map(text).collect()
    }
}

/// The last day of 9999, which means "never expires", is past the last `Timestamp`.
fn timestamp(time: Time) -> Timestamp {
    Timestamp::try_from(time.to_system_time()).unwrap_or(Timestamp::MAX)
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").field("subject", &self.subject()).field("not_after", &self.not_after()).finish()
    }
}
