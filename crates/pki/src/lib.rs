//! Keys, certificates, kubeconfigs and bootstrap tokens, in the forms that kubeadm reads and writes.
//!
//! Nothing here touches the disk or the network. Every type that holds a secret hides it from `Debug`.

mod at_rest;
mod authority;
mod certificate;
mod certificate_key;
mod digest;
mod encoding;
mod error;
mod key;
mod kubeconfig;
mod pin;
mod signature;
mod spec;
mod token;

pub use at_rest::{at_rest_secret, decrypts};
pub use authority::{Authority, signing_request};
pub use certificate::{Certificate, Shortfall};
pub use certificate_key::CertificateKey;
pub use digest::{Digesting, copy_with_digest, digest};
pub use error::Error;
pub use key::{Algorithm, PrivateKey};
pub use kubeconfig::{Credentials, Kubeconfig, Material};
pub use pin::Pin;
pub use spec::{CertSpec, Usage};
pub use token::{BootstrapToken, TokenSpec};

#[cfg(test)]
mod tests;
