//! This host's share of a support bundle. Secrets are hidden here, so they never leave it.

use std::time::{Duration, SystemTime};

use kubewright_agent::local;
use kubewright_agent::node::static_pod::containers;
use kubewright_catalog::Component;
use kubewright_host::{cri, disk, system, systemd};
use kubewright_mask::MASK;
use kubewright_model::component::path_of;
use kubewright_planner::host::SentFile;
use kubewright_render::{POD_COMPONENTS, paths};

const LINES: usize = 2000;
const UNITS: [&str; 4] = ["kubelet", "containerd", "crio", "kubewright-recover"];
/// The newest, and the one before it, which is the one that crashed.
const RUNS: usize = 2;
const PROGRAMS: [(&str, &[&str]); 5] = [
    ("uname", &["-a"]),
    ("cat", &["/etc/os-release"]),
    ("df", &["-h", "-x", "overlay", "-x", "tmpfs"]),
    ("free", &["-m"]),
    ("ip", &["-brief", "address"]),
];

/// What cannot be had is left out: a bundle is for a host that is broken.
pub(crate) fn gather() -> Vec<SentFile> {
    let mut files = Vec::new();
    let mut add_log = |name: String, lines: Vec<String>| {
        let text: String = lines.iter().map(|line| kubewright_mask::log_line(line) + "\n").collect();
        files.extend((!text.is_empty()).then(|| SentFile::new(name, text)));
    };
    for unit in UNITS {
        add_log(format!("logs/{unit}.log"), systemd::journal(unit, SystemTime::UNIX_EPOCH, LINES).unwrap_or_default());
    }
    if let (Ok(runtime), Ok(name)) = (local::runtime(), local::name()) {
        for component in POD_COMPONENTS {
            let runs = containers(&runtime, &name, component).unwrap_or_default();
            for (run, ending) in
                runs.iter().filter(|run| run.name == component.name()).take(RUNS).zip(["log", "previous.log"])
            {
                add_log(format!("logs/{component}.{ending}"), cri::log_tail(&run.log_path, LINES).unwrap_or_default());
            }
        }
    }
    let said = |(program, words): (&str, &[&str])| {
        system::run(program, words, Duration::from_secs(10)).ok().map(|it| it.stdout)
    };
    add_log(
        "system.txt".to_owned(),
        PROGRAMS
            .into_iter()
            .filter_map(said)
            .flat_map(|text| Vec::from_iter(text.lines().map(str::to_owned)))
            .collect(),
    );

    for component in POD_COMPONENTS.into_iter().chain([Component::Kubelet]).filter(|it| disk::exists(path_of(*it))) {
        let file = local::read_repairable(&path_of(component)).ok().filter(|file| file.is_object());
        let text = file.and_then(|file| kubewright_yaml::to_yaml(&kubewright_mask::document(&file)).ok());
        files.push(SentFile::new(format!("configs/{component}.yaml"), text.unwrap_or("# It is damaged.\n".to_owned())));
    }
    let flags = kubewright_model::kubelet::written_flags(&kubewright_agent::disk::ThisDisk).unwrap_or_default();
    let shown = flags.iter().map(|flag| {
        let value = kubewright_mask::setting(std::slice::from_ref(&flag.name), &flag.value.as_str().into());
        format!("--{}={}\n", flag.name, value.as_str().unwrap_or(MASK))
    });
    files.extend(
        disk::exists(paths::KUBELET_FLAGS)
            .then(|| SentFile::new("configs/kubelet-flags.txt", shown.collect::<String>())),
    );
    files
}
