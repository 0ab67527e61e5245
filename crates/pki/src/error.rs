/// Why key material could not be made or read. No variant quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The name is not one of kubeadm's `encryptionAlgorithm` values.
    #[error("unknown key algorithm {0:?}; use RSA-2048, RSA-3072, RSA-4096, ECDSA-P256 or ECDSA-P384")]
    UnknownAlgorithm(String),
    /// The text holds no PEM block of the wanted kind.
    #[error("no PEM-encoded {0} found")]
    NoPem(&'static str),
    /// The private key is protected by a passphrase.
    #[error("the private key is encrypted, and Kubernetes cannot ask for a passphrase; decrypt it with `openssl pkey`")]
    EncryptedKey,
    /// The private key is damaged or of a kind that cannot sign here.
    #[error("the private key is neither RSA of 2048 to 8192 bits nor ECDSA on P-256, P-384 or P-521")]
    UnsupportedKey,
    /// A certificate could not be decoded, or a spec could not be encoded.
    #[error("not valid X.509: {0}")]
    Encoding(#[from] der::Error),
    /// A certificate was given as a CA, but may not sign others.
    #[error("the certificate {0:?} is not a certificate authority")]
    NotAnAuthority(String),
    /// A certificate and a key were given as a pair, but are not one.
    #[error("the private key does not belong to the certificate {0:?}")]
    KeyMismatch(String),
    /// The validity period ends outside what X.509 can express.
    #[error("the validity period ends after the year 9999")]
    Validity,
    /// The text is not a usable kubeconfig.
    #[error("not a valid kubeconfig: {0}")]
    Kubeconfig(String),
    /// The text is not a bootstrap token.
    #[error("the bootstrap token is not of the form [a-z0-9]{{6}}.[a-z0-9]{{16}}")]
    TokenFormat,
    /// A Secret does not describe a bootstrap token.
    #[error("the Secret {name:?} is not a valid bootstrap token: {reason}")]
    TokenSecret {
        /// The Secret's name.
        name: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The text is not a CA pin.
    #[error("the CA hash {0:?} is not \"sha256:\" followed by 64 hex digits")]
    PinFormat(String),
    /// The text is not a certificate key.
    #[error("the certificate key is not 64 hex digits")]
    CertificateKeyFormat,
    /// The data was encrypted under another certificate key, or was altered.
    #[error("the certificate key does not decrypt the data")]
    Decryption,
    /// The cryptographic library failed, which in practice means that the system has no randomness.
    #[error("a cryptographic operation failed")]
    Crypto,
}

impl From<aws_lc_rs::error::Unspecified> for Error {
    fn from(_: aws_lc_rs::error::Unspecified) -> Self {
        Self::Crypto
    }
}
