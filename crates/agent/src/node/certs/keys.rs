//! New private keys. An RSA key takes long enough that they are made ahead, on the cores that are spare.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};

use kubewright_host::system;
use kubewright_pki::{Algorithm, Error, PrivateKey};

/// Keys in the making. When they run out, more are made as they are needed.
pub struct Keys {
    algorithm: Algorithm,
    count: usize,
    begun: Arc<AtomicUsize>,
    made_ahead: Receiver<Result<PrivateKey, Error>>,
}

impl Keys {
    /// Starts making `count` keys.
    pub fn start(algorithm: Algorithm, count: usize) -> Self {
        let (sender, made_ahead) = mpsc::channel();
        let begun = Arc::new(AtomicUsize::new(0));
        // The last core is for what the caller does meanwhile. It helps once it needs a key.
        for _ in 0..count.min(system::cpus().saturating_sub(1)) {
            let (sender, begun) = (sender.clone(), begun.clone());
            std::thread::spawn(move || {
                while begun.fetch_add(1, Ordering::Relaxed) < count
                    && sender.send(PrivateKey::generate(algorithm)).is_ok()
                {}
            });
        }
        Self { algorithm, count, begun, made_ahead }
    }

    /// These keys, or as many new ones if they were begun on a wrong guess of the algorithm.
    pub(super) fn of(self, algorithm: Algorithm) -> Self {
        if algorithm == self.algorithm { self } else { Self::start(algorithm, self.count) }
    }

    pub(super) fn take(&self) -> Result<PrivateKey, Error> {
        let all_are_begun = || self.begun.fetch_add(1, Ordering::Relaxed) >= self.count;
        let made = self.made_ahead.try_recv().ok().or_else(|| all_are_begun().then(|| self.made_ahead.recv().ok())?);
        made.unwrap_or_else(|| PrivateKey::generate(self.algorithm))
    }
}

#[test]
fn keys_of_a_wrong_guess_are_never_handed_out() {
    let keys = Keys::start(Algorithm::Rsa2048, 1).of(Algorithm::EcdsaP256);
    assert_eq!([(); 2].map(|()| keys.take().unwrap().algorithm()), [Some(Algorithm::EcdsaP256); 2]);
}
