//! Encryption with age, to its own keys or to ssh's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use age::{DecryptError, Decryptor, Encryptor, pq, ssh, x25519};
use kubewright_model::{Context, Error, Result};

const MAGIC: &[u8] = b"age-encryption.org/";
const LARGEST_IDENTITY: u64 = 1 << 20;

/// The public keys that can open an archive. With none it is not encrypted.
#[derive(Default)]
pub struct Recipients {
    keys: Vec<Box<dyn age::Recipient + Send>>,
    are_post_quantum: bool,
}

/// Private keys. The default is none.
#[derive(Default)]
pub struct Identity(Vec<Box<dyn age::Identity + Send + Sync>>);

/// What an archive is written to.
pub enum Sealed<W: Write> {
    Plain(W),
    Encrypted(age::stream::StreamWriter<W>),
}

#[expect(deprecated, reason = "age prefers its post-quantum keys, and most people have the others")]
impl Recipients {
    pub fn parse(keys: &[String]) -> Result<Self> {
        let one = |(index, key): (usize, &String)| -> Result<Box<dyn age::Recipient + Send>> {
            let key = key.trim();
            let own = key.parse::<x25519::Recipient>().map(|it| Box::new(it) as _).ok();
            let own = own.or_else(|| Some(Box::new(key.parse::<pq::Recipient>().ok()?) as _));
            // It may be a private key, given by mistake, so it is not quoted.
            own.or_else(|| Some(Box::new(key.parse::<ssh::Recipient>().ok()?) as _)).ok_or_else(|| {
                let help = "give the key's own text: `age1...` from age-keygen, or a line of ssh-ed25519 or ssh-rsa";
                Error::with_help(format!("recipient {} is no public key of age's or ssh's", index + 1), help)
            })
        };
        let post_quantum = keys.iter().filter(|key| key.trim().parse::<pq::Recipient>().is_ok()).count();
        if (1..keys.len()).contains(&post_quantum) {
            return Err(Error::new("age does not mix post-quantum recipients with others"));
        }
        Ok(Self { keys: keys.iter().enumerate().map(one).collect::<Result<_>>()?, are_post_quantum: post_quantum > 0 })
    }

    /// Adds a key that exists only in memory, with which the writer can read back what it wrote.
    pub fn add_passing_key(&mut self) -> Identity {
        if self.keys.is_empty() {
            return Identity::default();
        }
        if self.are_post_quantum {
            let key = pq::Identity::generate();
            self.keys.push(Box::new(key.to_public()));
            return Identity(vec![Box::new(key)]);
        }
        let key = x25519::Identity::generate();
        self.keys.push(Box::new(key.to_public()));
        Identity(vec![Box::new(key)])
    }

    pub fn seal<W: Write>(&self, output: W) -> io::Result<Sealed<W>> {
        if self.keys.is_empty() {
            return Ok(Sealed::Plain(output));
        }
        let encryptor = Encryptor::with_recipients(self.keys.iter().map(|it| &**it as _)).map_err(io::Error::other)?;
        encryptor.wrap_output(output).map(Sealed::Encrypted)
    }
}

impl Identity {
    /// A file of age-keygen's or ssh-keygen's. It may be a pipe, so that the key need never be on a disk.
    pub fn read(path: &Path) -> Result<Self> {
        let (mut text, shown) = (Vec::new(), path.display());
        std::fs::File::open(path)
            .and_then(|it| it.take(LARGEST_IDENTITY).read_to_end(&mut text))
            .context(format!("cannot read {shown}"))?;
        let text = kubewright_finding::Source::decode("", text).text().trim().replace("\r\n", "\n") + "\n";
        let keys = match ssh::Identity::from_buffer(text.as_bytes(), None) {
            Ok(key @ ssh::Identity::Unencrypted(_)) => Some(vec![Box::new(key) as _]),
            Ok(_) => {
                let help = "use a copy without one, or decrypt the backup with `age --decrypt` first";
                return Err(Error::with_help(
                    format!("{shown} has a passphrase, or is of a kind that age lacks"),
                    help,
                ));
            }
            Err(_) => age::IdentityFile::from_buffer(text.as_bytes()).ok().and_then(|it| it.into_identities().ok()),
        };
        keys.filter(|keys| !keys.is_empty())
            .map(Self)
            .context(format!("{shown} holds no private key of age's or ssh's"))
    }
}

/// The archive in `input`, decrypted if it is encrypted.
pub fn opened<'a>(input: impl Read + 'a, identity: &Identity) -> Result<Box<dyn Read + 'a>> {
    let mut input = BufReader::new(input);
    if !input.fill_buf().context("cannot read the backup")?.starts_with(MAGIC) {
        return Ok(Box::new(input));
    }
    let keys = identity.0.iter().map(|key| &**key as _);
    match Decryptor::new_buffered(input).and_then(|it| it.decrypt(keys)) {
        Ok(plain) => Ok(Box::new(plain)),
        Err(DecryptError::NoMatchingKeys) if identity.0.is_empty() => Err(Error::with_help(
            "the backup is encrypted",
            "name the private key of one of its recipients with --identity",
        )),
        Err(DecryptError::NoMatchingKeys) => Err(Error::new("the backup was not encrypted to this identity")),
        Err(error) => Err(Error::new(format!("the backup is cut short or damaged: {error}"))),
    }
}

impl<W: Write> Sealed<W> {
    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::Plain(output) => Ok(output),
            Self::Encrypted(output) => output.finish(),
        }
    }

    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(output) => output,
            Self::Encrypted(output) => output,
        }
    }
}

impl<W: Write> Write for Sealed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}
