//! Finds this version of kubewright on another node, or copies it there.

use std::time::Duration;

use kubewright_host::disk;
use kubewright_host::ssh::Ssh;

use crate::{Context, Error, Reporter, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Far above any build of this program.
const MAX_SIZE: u64 = 1 << 30;
/// A login that hangs, as on a home folder whose server is gone, must not hold up the check of every node.
const SURVEY_LIMIT: Duration = Duration::from_secs(90);

/// Prints the machine's architecture, then each kubewright that answers, with its version. sudo may leave the two
/// folders off the `PATH`.
const SURVEY: &str = r#"
uname -m
for name in kubewright "kubewright-$1"; do
  for path in "$(command -v "$name")" "/usr/local/bin/$name" "/opt/bin/$name"; do
    if [ -x "$path" ] && said=$("$path" --version); then echo "${said##* } $path"; fi
  done
done"#;

/// Installs standard input, of `$2` bytes, as the program `$1`, and prints its path. It gets that name only once it
/// is whole and has run. `/opt/bin` is for systems whose `/usr` is read-only.
const INSTALL: &str = r#"
set -e
folder=/usr/local/bin
[ -w "$folder" ] || { folder=/opt/bin; mkdir -p "$folder"; }
part=$(mktemp "$folder/.kubewright.XXXXXX")
trap 'rm -f "$part"' EXIT
cat > "$part"
[ "$(wc -c < "$part")" -eq "$2" ]
chmod 755 "$part"
"$part" --version > /dev/null
mv "$part" "$folder/$1"
echo "$folder/$1""#;

/// The path of this version's program on the node. Another version that is installed there stays as it is.
pub(super) fn provide(ssh: &Ssh, node: &str, reporter: &dyn Reporter) -> Result<String> {
    let said = script(&ssh.within(SURVEY_LIMIT), SURVEY, &[VERSION], &[]).context("cannot reach it")?;
    let (theirs, programs) = said.split_first().context("it does not tell its architecture")?;
    let programs: Vec<(&str, &str)> = programs.iter().filter_map(|line| line.split_once(' ')).collect();
    if let Some((_, path)) = programs.iter().find(|(version, _)| *version == VERSION) {
        return Ok((*path).to_owned());
    }
    let ours = kubewright_host::system::architecture();
    if *theirs != ours {
        return Err(Error::new(format!(
            "it lacks kubewright {VERSION}, and this program is for {ours}: install the one for {theirs} there"
        )));
    }
    let name = if programs.is_empty() { "kubewright".to_owned() } else { format!("kubewright-{VERSION}") };
    let program = disk::read_at_most("/proc/self/exe", MAX_SIZE)?;
    let said = script(ssh, INSTALL, &[&name, &program.len().to_string()], &program);
    let path = said.context("cannot copy kubewright to it")?.pop().context("it does not say where the copy is")?;
    reporter.step(node, &format!("Copied kubewright {VERSION} to {path}"));
    Ok(path)
}

/// The lines that a script prints. What a login prints before it starts is left out.
fn script(
    ssh: &Ssh,
    text: &str,
    arguments: &[&str],
    input: &[u8],
) -> Result<Vec<String>, kubewright_host::ssh::SshError> {
    const START: &str = "kubewright-script";
    let mut lines = Vec::new();
    let text = format!("echo; echo {START}{text}");
    ssh.run(&[&["sh", "-c", &text, "sh"], arguments].concat(), input, |line| lines.push(line.to_owned()))?;
    Ok(lines.into_iter().skip_while(|line| line != START).skip(1).collect())
}
