//! The power goes at every effect of a restore and of a recovery.

use kubewright_sim::Disaster;

const ALL: [&str; 3] = ["node1", "node2", "node3"];

/// The host that is struck comes back at once, or only after the command has been tried without it. Gives each end.
fn struck_everywhere(start: &Disaster, command: fn(&mut Disaster) -> anyhow::Result<()>) -> Vec<Disaster> {
    let mut ends = Vec::new();
    for (effects, returns_late) in (0..).flat_map(|effects| [(effects, false), (effects, true)]) {
        let mut world = start.clone();
        world.effects_left = Some(effects);
        let first = command(&mut world);
        let Some(struck) = world.struck.take() else {
            first.unwrap();
            assert!(effects > 20, "{effects}");
            break;
        };
        if returns_late {
            drop(command(&mut world));
        }
        world.boot(&struck);
        let again = command(&mut world);
        assert!(again.is_ok() || returns_late && !world.writers().is_empty(), "at {effects}: {again:?}");
        assert!(!world.has_had_two_writers && ALL.iter().all(|name| world.keeps_first_data(name)), "at {effects}");
        ends.extend(again.is_ok().then_some(world));
    }
    ends
}

#[test]
fn a_restore_resumes_from_any_point_and_never_leaves_two_writers() {
    for end in struck_everywhere(&Disaster::new([9, 9, 9]), Disaster::restore) {
        assert_eq!(Vec::from_iter(end.writers()), [(1, 3)]);
        assert!(ALL.iter().all(|name| end.runs_control_plane(name)));
    }
}

#[test]
fn a_recovery_resumes_from_any_point_with_the_survivors_data() {
    let mut start = Disaster::new([7, 9, 9]);
    assert!(start.recover().unwrap_err().to_string().contains("has a quorum"));
    ALL[1..].iter().for_each(|name| start.cut_power(name));
    for end in struck_everywhere(&start, Disaster::recover) {
        assert_eq!(Vec::from_iter(end.writers()), [(7, 1)]);
    }
}

#[test]
fn of_several_survivors_the_most_advanced_is_kept() {
    let mut start = Disaster::new([7, 9, 8]);
    ALL.iter().for_each(|name| start.cut_power(name));
    // They answer, but their members do not start.
    start.off = ["node3".to_owned()].into();
    let mut whole = start.clone();
    whole.recover().unwrap();
    assert_eq!(Vec::from_iter(whole.writers()), [(9, 2)]);
    assert!(struck_everywhere(&start, Disaster::recover).iter().all(|end| end.writers().len() == 1));
}

#[test]
fn a_restore_is_refused_while_a_quorum_is_out_of_reach() {
    let mut world = Disaster::new([9, 9, 9]);
    ALL[1..].iter().for_each(|name| world.cut_power(name));
    assert!(world.restore().unwrap_err().to_string().contains("second etcd"));
    assert!(world.runs_control_plane("node1"));
}
