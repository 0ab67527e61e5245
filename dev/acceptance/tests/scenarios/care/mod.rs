//! Backups, recoveries and rotations, on a cluster that stock kubeadm made and people then edited.

pub mod backups;
pub mod ground;
mod growth;
pub mod rotations;

use kubewright_acceptance::*;

use self::ground::Ground;

/// Beside the control planes there is a worker, and an operator's machine.
fn on_lived_in(control_planes: usize, steps: &[fn(&Ground<'_>) -> Result<()>]) -> Result<()> {
    on_nodes(control_planes + 2, Release::NEWEST, |cluster| {
        let ground = Ground::of(cluster.nodes())?;
        ground.build()?;
        steps.iter().try_for_each(|step| step(&ground))
    })
}

#[test]
#[ignore = "needs root"]
fn three_control_planes_survive_the_worst_days() -> Result<()> {
    use backups::*;
    on_lived_in(3, &[deleted_namespace, no_space, schedule, lost_quorum, wiped_control_planes])
}

#[test]
#[ignore = "needs root"]
fn three_control_planes_rotate_everything_with_no_outage() -> Result<()> {
    use rotations::*;
    on_lived_in(3, &[certificates, encryption_key, token_key, authorities, endpoint, expiry, stock_join])
}

#[test]
#[ignore = "needs root"]
fn one_control_plane_rotates_everything_and_is_restored() -> Result<()> {
    use rotations::*;
    let (bad, older) = (backups::bad_archives, backups::first_releases_folder);
    on_lived_in(
        1,
        &[
            bad,
            older,
            certificates,
            encryption_key,
            token_key,
            abandoning,
            authorities,
            endpoint,
            expiry,
            timer,
            backups::older_than_every_key,
            backups::wiped_lone_control_plane,
        ],
    )
}

/// The kube-proxy Pods of the backup take the place of newer ones, and must serve.
#[test]
#[ignore = "needs root"]
fn a_backup_from_before_a_move_of_the_endpoint_is_restored() -> Result<()> {
    on_lived_in(1, &[backups::first_releases_folder, rotations::endpoint, backups::older_than_every_key])
}
