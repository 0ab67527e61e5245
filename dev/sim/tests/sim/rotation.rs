//! Each rotation is struck at each of its changes, and then resumed or abandoned.

use std::time::Duration;

use kubewright_model::rotation::{Pair, Rotation, Stage};
use kubewright_pki::{Algorithm, Authority, PrivateKey};
use kubewright_planner::rotation::Wish;
use kubewright_render::Ca;
use kubewright_sim::{Blow, KEYS, Rotated, Stock};

use crate::fixtures::{assert_refused, clean, file, flag, plan};

const CONFIG: &str = "{kind: EncryptionConfiguration, resources: [{resources: [secrets], providers: [\
    {secretbox: {keys: [{name: first, secret: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=}]}}, {identity: {}}]}]}";

/// `path` holds what is replaced.
fn strike_everywhere(wish: &Wish, path: &str, blows: &[Blow]) {
    let config = file(&if let Wish::Encryption = wish {
        flag("apiServer", "encryption-provider-config", KEYS)
    } else {
        String::new()
    });
    let start = Stock { config: &config, control_planes: 3, workers: 1, files: &[(KEYS, CONFIG)], patches: None };
    let start = Rotated::new(start.build().unwrap());
    let old = start.disk("node3").text(path);
    // The control planes note a stage at the same time, so any of them may be ahead.
    let stage = |it: &Rotated| {
        let noted = ["node1", "node2", "node3"].map(|name| Rotation::read(it.disk(name)).unwrap().map(|it| it.stage));
        if noted.contains(&Some(Stage::Done)) { noted.into_iter().min() } else { noted.into_iter().max() }.flatten()
    };
    for blow in blows {
        // One cluster takes the blow at each change in turn, as long as each run gets further than the last.
        let (mut world, mut runs) = (start.clone(), 0);
        for changes in 0.. {
            let before = stage(&world);
            world.blow = Some((changes - runs, *blow));
            if world.rotate(wish, false).unwrap() && world.blow.take().is_some() || stage(&world) == Some(Stage::Done) {
                break;
            }
            runs = if stage(&world) == before { runs } else { changes + 1 };
            let can_go_back = matches!(stage(&world), Some(Stage::Accept | Stage::Use)) && changes % 5 == 0;
            if can_go_back && !matches!(wish, Wish::Certificates | Wish::Endpoint { .. }) {
                let mut back = world.clone();
                assert!(back.rotate(wish, true).unwrap());
                assert_eq!(back.disk("node3").text(path), old);
            }
            assert!(changes < 100, "it never ends");
        }
        assert_ne!(world.disk("node3").text(path), old);
        assert!(!world.disk("node1").text(kubewright_model::places::ROTATION).contains("private\": \""));
    }
}

const BLOWS: [Blow; 3] = [Blow::Kill, Blow::Off, Blow::PowerCut(9)];

#[test]
fn no_blow_to_the_authorities_locks_anyone_out() {
    let cas = Ca::ALL.map(|ca| (ca.name().to_owned(), None)).into();
    let wish = Wish::Authorities { cas, algorithm: Some("ECDSA-P256".to_owned()), validity: None };
    strike_everywhere(&wish, "/etc/kubernetes/pki/ca.crt", &BLOWS);
}

#[test]
fn no_blow_to_the_certificates_locks_anyone_out() {
    strike_everywhere(&Wish::Certificates, "/etc/kubernetes/pki/etcd/peer.crt", &BLOWS);
}

#[test]
fn no_blow_to_the_token_key_has_a_token_refused() {
    strike_everywhere(&Wish::Tokens, "/etc/kubernetes/pki/sa.pub", &BLOWS);
}

#[test]
fn no_blow_to_the_encryption_key_makes_data_unreadable() {
    strike_everywhere(&Wish::Encryption, KEYS, &BLOWS[..2]);
}

#[test]
fn no_blow_to_the_endpoints_move_locks_anyone_out() {
    let wish = Wish::Endpoint { to: "new.example.test".to_owned(), kept_names: Vec::new() };
    strike_everywhere(&wish, "/etc/kubernetes/admin.conf", &BLOWS);
}

#[test]
fn a_supplied_ca_comes_to_sign_and_the_config_can_then_say_what_it_is() {
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let own = Authority::create("ours", key, Duration::from_secs(1000 * 3600)).unwrap();
    let pair = Pair { public: own.certificate().to_pem(), private: Some(own.key().to_pem().into()) };
    let wish =
        Wish::Authorities { cas: [("ca".to_owned(), Some(pair.clone()))].into(), algorithm: None, validity: None };
    let (mut world, shorter) = (Rotated::new(clean(1)), "cluster: {caCertificateValidityPeriod: 1000h}");
    assert_refused(&plan(&world.cluster, "node1", shorter), "kubewright rotate ca");
    assert!(world.rotate(&wish, false).unwrap());
    assert_eq!(world.disk("node2").text("/etc/kubernetes/pki/ca.crt"), pair.public);
    assert!(plan(&world.cluster, "node1", shorter).refusals.is_empty());
    assert!(world.rotate(&wish, false).unwrap_err().to_string().contains("the key of the present one"));
}
