//! New private keys. An RSA key takes long enough that they are made ahead, on every core.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};

use kubewright_host::system;
use kubewright_pki::{Algorithm, Error, PrivateKey};

pub(super) struct Keys {
    algorithm: Algorithm,
    made_ahead: Receiver<Result<PrivateKey, Error>>,
}

impl Keys {
    /// Starts making `count` keys.
    pub fn start(algorithm: Algorithm, count: usize) -> Self {
        let (sender, made_ahead) = mpsc::channel();
        let begun = Arc::new(AtomicUsize::new(0));
        for _ in 0..count.min(system::cpus()) {
            let (sender, begun) = (sender.clone(), begun.clone());
            std::thread::spawn(move || {
                while begun.fetch_add(1, Ordering::Relaxed) < count
                    && sender.send(PrivateKey::generate(algorithm)).is_ok()
                {}
            });
        }
        Self { algorithm, made_ahead }
    }

    pub fn take(&self) -> Result<PrivateKey, Error> {
        self.made_ahead.recv().unwrap_or_else(|_| PrivateKey::generate(self.algorithm))
    }
}
