//! `check` agrees with the newest real components on which flags, gates and files they refuse.

use kubewright_acceptance::agreement::{Depth, Sampler, assert_agreement, assert_same_validation};
use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn check_agrees_with_the_newest_components() -> Result<()> {
    let mut sampler = Sampler::new(Release::NEWEST);
    let settings = [sampler.flags(25), sampler.gates(8), sampler.written(Depth::Start, 25)?].concat();
    assert_agreement(&*sandbox(Release::NEWEST)?, Release::NEWEST, settings)
}

#[test]
#[ignore = "needs root"]
fn validation_agrees_with_the_newest_kubeadm() -> Result<()> {
    assert_same_validation(Release::NEWEST)
}
