//! Makes the certificates, keys and kubeconfigs that a node lacks. No key is ever overwritten.

mod keys;
mod kubeconfig;

use jiff::Timestamp;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::{Authority, Certificate, PrivateKey};
use kubewright_render::{Ca, Leaf, Renderer};

pub use self::keys::Keys;

use super::Files;

const PHASE: &str = "certs";

/// Writes one node's PKI.
pub struct Issuer<'a> {
    renderer: &'a Renderer<'a>,
    files: &'a Files,
    reporter: &'a dyn Reporter,
    keys: Keys,
    resuming: bool,
}

impl<'a> Issuer<'a> {
    pub fn new(renderer: &'a Renderer<'a>, files: &'a Files, keys: Keys, reporter: &'a dyn Reporter) -> Self {
        Self { renderer, files, reporter, keys: keys.of(renderer.key_algorithm()), resuming: false }
    }

    /// An unfinished run made what is on disk, so a certificate that no longer fits the config is issued again.
    #[must_use]
    pub fn resuming(self, resuming: bool) -> Self {
        Self { resuming, ..self }
    }

    /// Makes a CA, unless the user or an earlier run has.
    pub fn authority(&self, ca: Ca) -> Result<()> {
        let stem = ca.stem();
        if let Some(bundle) = self.certificates(stem)? {
            if self.renderer.is_external(ca) {
                self.say(&format!("Using existing {stem} keyless certificate authority"));
            } else {
                self.signer(ca)?;
                self.say(&format!("Using existing {stem} certificate authority"));
            }
            self.warn_of_dates(stem, &bundle);
            return Ok(());
        }
        if self.files.exists(&self.path(stem, "key")) && !self.resuming {
            let message = format!("{} is there without {}", self.path(stem, "key"), self.path(stem, "crt"));
            return Err(Error::with_help(message, "add the CA's certificate, or move the key away to get a new CA"));
        }
        let validity = self.renderer.cluster.ca_certificate_validity_period.to_std();
        let authority = Authority::create(ca.common_name(), self.key(stem)?, validity).context("cannot make a CA")?;
        self.files.write(&self.path(stem, "crt"), authority.certificate().to_pem(), Files::PUBLIC)?;
        self.say(&format!("Generating \"{stem}\" certificate and key"));
        Ok(())
    }

    /// Makes a certificate, or checks the one that is there.
    pub fn leaf(&self, leaf: &Leaf) -> Result<()> {
        let Leaf { stem, signer, spec, .. } = leaf;
        if let Some(chain) = self.certificates(stem)?
            && self.is_kept(leaf, &chain)?
        {
            self.say(&format!("Using existing {stem} certificate and key on disk"));
            return Ok(());
        }
        let certificate = self.signer(*signer)?.issue(spec, &self.key(stem)?).context(format!("cannot sign {stem}"))?;
        self.files.write(&self.path(stem, "crt"), certificate.to_pem(), Files::PUBLIC)?;
        self.say(&format!("Generating \"{stem}\" certificate and key"));
        if !spec.dns_names.is_empty() {
            let ips: Vec<String> = spec.ips.iter().map(ToString::to_string).collect();
            let (names, ips) = (spec.dns_names.join(" "), ips.join(" "));
            self.say(&format!("{stem} serving cert is signed for DNS names [{names}] and IPs [{ips}]"));
        }
        Ok(())
    }

    /// Makes the key pair that signs service account tokens.
    pub fn service_account_key(&self) -> Result<()> {
        let (private, public) = (self.path("sa", "key"), self.path("sa", "pub"));
        let (has_private, has_public) = (self.files.exists(&private), self.files.exists(&public));
        if has_public && !has_private {
            let help = "add the private key, or move the public one away to get a new pair";
            return Err(Error::with_help(format!("{public} is there without {private}"), help));
        }
        let key = self.key("sa")?;
        if !has_public {
            self.files.write(&public, key.public_pem(), Files::PRIVATE)?;
        }
        self.say(if has_private { "Using the existing \"sa\" key" } else { "Generating \"sa\" key and public key" });
        Ok(())
    }

    /// Whether the certificate on disk stays. One that cannot work is an error.
    fn is_kept(&self, leaf: &Leaf, chain: &[Certificate]) -> Result<bool> {
        let (path, key_path) = (self.path(leaf.stem, "crt"), self.path(leaf.stem, "key"));
        let unusable = |reason: &str| {
            Error::with_help(format!("{path} {reason}"), "replace it, or move it and its key away to get new ones")
        };
        let (certificate, intermediates) = chain.split_first().context(format!("{path} holds no certificate"))?;
        if !certificate.chains_to(&self.trusted(leaf.signer)?, intermediates) {
            return Err(unusable(&format!("is not signed by {}", self.path(leaf.signer.stem(), "crt"))));
        }
        if !self.existing_key(leaf.stem)?.is_some_and(|key| certificate.matches_key(&key)) {
            return Err(unusable(&format!("does not have its key in {key_path}")));
        }
        let missing = certificate.missing_names(&leaf.spec);
        if !missing.is_empty() {
            if self.resuming && !self.renderer.is_external(leaf.signer) {
                return Ok(false);
            }
            let (names, name) = (missing.join(", "), leaf.name);
            self.reporter
                .warn(&format!("{path} is kept, but is not valid for {names}; `certs renew {name}` adds them"));
        }
        self.warn_of_dates(leaf.stem, chain);
        Ok(true)
    }

    fn warn_of_dates(&self, stem: &str, chain: &[Certificate]) {
        if let Some(certificate) = chain.first().filter(|certificate| !certificate.is_valid_at(Timestamp::now())) {
            let (from, to) = (certificate.not_before(), certificate.not_after());
            self.reporter.warn(&format!("{} is only valid from {from} to {to}", self.path(stem, "crt")));
        }
    }

    fn signer(&self, ca: Ca) -> Result<Authority> {
        let (certificate, key) = (self.path(ca.stem(), "crt"), self.path(ca.stem(), "key"));
        let read = |path: &str| self.files.read(path)?.context(format!("{path} is missing, so nothing can be signed"));
        Authority::from_pem(read(&certificate)?, read(&key)?).context(format!("cannot use {certificate} as a CA"))
    }

    fn trusted(&self, ca: Ca) -> Result<Vec<Certificate>> {
        self.certificates(ca.stem())?.context(format!("{} is missing", self.path(ca.stem(), "crt")))
    }

    fn certificates(&self, stem: &str) -> Result<Option<Vec<Certificate>>> {
        let path = self.path(stem, "crt");
        self.files.read(&path)?.map(Certificate::bundle_from_pem).transpose().context(format!("cannot read {path}"))
    }

    fn existing_key(&self, stem: &str) -> Result<Option<PrivateKey>> {
        let path = self.path(stem, "key");
        self.files.read(&path)?.map(PrivateKey::from_pem).transpose().context(format!("cannot read {path}"))
    }

    /// The key on disk, which is made if there is none. It goes first, so that a kill never strands a certificate.
    fn key(&self, stem: &str) -> Result<PrivateKey> {
        if let Some(key) = self.existing_key(stem)? {
            return Ok(key);
        }
        let key = self.keys.take().context("cannot make a key")?;
        self.files.write(&self.path(stem, "key"), key.to_pem(), Files::PRIVATE)?;
        Ok(key)
    }

    fn path(&self, stem: &str, extension: &str) -> String {
        self.renderer.pki_path(&format!("{stem}.{extension}"))
    }

    fn say(&self, message: &str) {
        self.reporter.step(PHASE, message);
    }
}
