//! What a certificate should say, and its X.509 encoding.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use der::Tag;
use der::asn1::{Any, Ia5String, ObjectIdentifier, PrintableStringRef};
use der::oid::db::{rfc4519, rfc5280};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

/// What a certificate may be used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// Serving TLS.
    Server,
    /// Authenticating to a server.
    Client,
}

impl Usage {
    pub(crate) fn id(self) -> ObjectIdentifier {
        match self {
            Self::Server => rfc5280::ID_KP_SERVER_AUTH,
            Self::Client => rfc5280::ID_KP_CLIENT_AUTH,
        }
    }
}

/// The content of a leaf certificate.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct CertSpec {
    /// The subject's CN, which Kubernetes reads as the user name.
    pub common_name: String,
    /// The subject's O values, which Kubernetes reads as groups.
    pub organizations: Vec<String>,
    /// DNS names. They are written sorted and without repeats, as kubeadm does.
    pub dns_names: Vec<String>,
    /// Addresses. They are written in this order, without repeats.
    pub ips: Vec<IpAddr>,
    /// The extended key usages.
    pub usages: Vec<Usage>,
    /// How long it is valid from the moment of signing.
    pub validity: Duration,
}

impl CertSpec {
    /// A client certificate for `user` in `groups`.
    pub fn client(user: &str, groups: &[impl AsRef<str>], validity: Duration) -> Self {
        let organizations = groups.iter().map(|group| group.as_ref().to_owned()).collect();
        Self { common_name: user.to_owned(), organizations, usages: vec![Usage::Client], validity, ..Self::default() }
    }

    /// The subject as Go encodes it: all organizations in one set, then the common name.
    pub(crate) fn subject(&self) -> der::Result<Name> {
        let organizations: BTreeSet<_> = self.organizations.iter().collect();
        let common_name = BTreeSet::from_iter(Some(&self.common_name).filter(|name| !name.is_empty()));
        let mut sequence = RdnSequence::default();
        for (oid, values) in [(rfc4519::O, organizations), (rfc4519::CN, common_name)] {
            let mut set = RelativeDistinguishedName::default();
            for value in values {
                let tag = if PrintableStringRef::new(value).is_ok() { Tag::PrintableString } else { Tag::Utf8String };
                set.insert(AttributeTypeAndValue { oid, value: Any::new(tag, value.as_bytes())? })?;
            }
            if !set.is_empty() {
                sequence.push(set);
            }
        }
        Ok(Name::hazmat_from_rdn_sequence(sequence))
    }

    pub(crate) fn alt_names(&self) -> der::Result<Option<SubjectAltName>> {
        let dns_names: BTreeSet<_> = self.dns_names.iter().collect();
        let mut seen = HashSet::new();
        let ips = self.ips.iter().map(IpAddr::to_canonical).filter(|ip| seen.insert(*ip));
        let names = dns_names.into_iter().map(|name| Ia5String::new(name).map(GeneralName::DnsName));
        let names = names.chain(ips.map(|ip| Ok(ip.into()))).collect::<der::Result<Vec<_>>>()?;
        Ok((!names.is_empty()).then_some(SubjectAltName(names)))
    }
}
