//! Settings of containerd's that the CRI has no field for.

use std::time::Duration;

use serde_json::Value;

use crate::system;

const DUMP_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether the default runtime has `SystemdCgroup`, from the config in a verbose status. `None` unless it is runc's shim.
pub(super) fn uses_systemd_cgroups(config: &Value) -> Option<bool> {
    let containerd = config.get("containerd")?;
    let runtime = containerd.get("runtimes")?.get(containerd.get("defaultRuntimeName")?.as_str()?)?;
    let is_runc = runtime.get("runtimeType")?.as_str()?.starts_with("io.containerd.runc.");
    // TOML's decoder matches the option's name in any case.
    let mut options = runtime.get("options").and_then(Value::as_object).into_iter().flatten();
    is_runc.then(|| options.any(|(name, value)| name.eq_ignore_ascii_case("SystemdCgroup") && value == true))
}

/// The pause image of the containerd 2 behind a socket. Its status leaves that out, so its own program is asked for
/// the config file that it was started with.
pub(super) fn sandbox_image(socket: &str) -> Option<String> {
    let pid = system::listener(socket)?;
    let words = system::command_line(pid).ok()?;
    let mut arguments = config_flag(&words)?;
    arguments.extend(["config", "dump"]);
    pinned_sandbox(&system::run(&format!("/proc/{pid}/exe"), &arguments, DUMP_TIMEOUT).ok()?.checked().ok()?)
}

/// The words that name containerd's config file, if it has any. `None` for another program, which must not be run.
fn config_flag(words: &[String]) -> Option<Vec<&str>> {
    let (program, flags) = words.split_first()?;
    let mut flags = flags.iter().map(String::as_str);
    let mut file = None;
    while let Some(word) = flags.next() {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        if ["-c", "--c", "-config", "--config"].contains(&name) {
            file = value.or_else(|| flags.next());
        }
    }
    (program.rsplit('/').next() == Some("containerd")).then(|| file.map_or(Vec::new(), |file| vec!["--config", file]))
}

fn pinned_sandbox(dump: &str) -> Option<String> {
    let table = dump.lines().map(str::trim).skip_while(|line| !line.ends_with(".pinned_images]")).skip(1);
    let image = table.take_while(|line| !line.starts_with('[')).find_map(|line| line.strip_prefix("sandbox = "))?;
    Some(image.trim_matches(['\'', '"']).to_owned()).filter(|image| !image.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_driver_is_that_of_the_default_runtime() {
        let driver = |kind: &str, options: Value| {
            let other = json!({"runtimeType": "io.containerd.runc.v2", "options": {"SystemdCgroup": true}});
            let runtimes = json!({"a": other, "b": {"runtimeType": kind, "options": options}});
            uses_systemd_cgroups(&json!({"containerd": {"defaultRuntimeName": "b", "runtimes": runtimes}}))
        };
        assert_eq!(driver("io.containerd.runc.v2", json!({"SystemdCgroup": true})), Some(true));
        assert_eq!(driver("io.containerd.runc.v2", json!({"SystemdCgroup": false})), Some(false));
        assert_eq!(driver("io.containerd.runc.v2", Value::Null), Some(false));
        assert_eq!(driver("io.containerd.kata.v2", Value::Null), None);
        assert_eq!(uses_systemd_cgroups(&json!({"sandboxImage": "pause"})), None);
    }

    #[test]
    fn only_containerd_is_asked_and_with_its_own_file() {
        let flag = |line: &str| {
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            config_flag(&words).map(|flag| flag.join(" "))
        };
        assert_eq!(flag("/usr/bin/containerd").unwrap(), "");
        assert_eq!(flag("containerd -l debug -c /a.toml").unwrap(), "--config /a.toml");
        assert_eq!(flag("containerd --config=/a.toml").unwrap(), "--config /a.toml");
        assert_eq!(flag("/sbin/init --config=/a.toml"), None);
    }

    #[test]
    fn the_pause_image_is_the_pinned_one() {
        let dump = "[a]\n  sandbox = 'no'\n  [plugins.'io.containerd.cri.v1.images'.pinned_images]\n    \
            sandbox = 'mirror.test/pause:3.10'\n\n  [b]\n  sandbox = 'no'\n";
        assert_eq!(pinned_sandbox(dump).unwrap(), "mirror.test/pause:3.10");
        assert_eq!(pinned_sandbox(&dump.replace("sandbox = 'mirror", "other = 'mirror")), None);
    }
}
