//! This very build of kubewright on another node: one that is installed there, or one that is sent along.

use std::time::Duration;

use kubewright_model::{Context, Error, Result};
use kubewright_pki::digest;

use crate::ssh::{Ssh, SshError};
use crate::wire::COMMAND;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A login that hangs, as on a home folder whose server is gone, must not hold up the check of every node.
const SURVEY_LIMIT: Duration = Duration::from_secs(90);

/// Prints the machine's architecture, then each kubewright with the digests of its file and of its sources. sudo may
/// leave the two folders off the `PATH`.
const SURVEY: &str = r#"
uname -m
for name in kubewright "kubewright-$1"; do
  for path in "$(command -v "$name")" "/usr/local/bin/$name" "/opt/bin/$name"; do
    [ -x "$path" ] || continue
    file=$(sha256sum < "$path")
    sources=$("$path" "$2" --sources 2> /dev/null < /dev/null)
    echo "sha256:${file%% *} ${sources:-unknown} $path"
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

/// Takes a request of one line from standard input, then a program of `$2` bytes, and runs its command `$1` on the
/// request. The file has lost its name before its first byte is written, so nothing stays however this ends.
const RUN_ONCE: &str = r#"
set -e
IFS= read -r request
for folder in /usr/local/bin /opt/bin /opt /var/lib; do [ ! -w "$folder" ] || break; done
part=$(mktemp "$folder/.kubewright.XXXXXX")
chmod 700 "$part"
exec 3< "$part" 4> "$part"
rm "$part"
cat >&4
exec 4>&-
[ "$(wc -c < /proc/self/fd/3)" -eq "$2" ]
printf %s "$request" | /proc/self/fd/3 "$1""#;

/// The program that runs here.
pub struct Build {
    bytes: Vec<u8>,
    digest: String,
    sources: String,
    architecture: String,
}

/// How a node comes to run a [`Build`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Presence {
    /// At this path.
    Installed(String),
    /// It is sent with each request. This is the name to install it under, which leaves another build alone.
    Lacking(String),
}

impl Build {
    /// `sources` is a digest of the program's sources, which its build for another processor shares.
    pub fn new(bytes: Vec<u8>, sources: &str, architecture: &str) -> Self {
        Self { digest: digest(&bytes), bytes, sources: sources.to_owned(), architecture: architecture.to_owned() }
    }

    /// Looks for it on a node, and changes nothing there.
    pub(crate) fn find(&self, ssh: &Ssh) -> Result<Presence> {
        let said = script(&ssh.within(SURVEY_LIMIT), SURVEY, &[VERSION, COMMAND], &[]).context("cannot reach it")?;
        self.presence(&said)
    }

    /// Copies it to a node under `name`, and gives its path there.
    pub(crate) fn install(&self, ssh: &Ssh, name: &str) -> Result<String> {
        let said = script(ssh, INSTALL, &[name, &self.bytes.len().to_string()], &self.bytes);
        said.context("cannot copy kubewright to it")?.pop().context("it does not say where the copy is")
    }

    /// Has a node answer a request of one line, and hands over each line that it prints.
    pub(crate) fn ask(
        &self,
        ssh: &Ssh,
        presence: &Presence,
        request: &str,
        on_line: impl FnMut(&str),
    ) -> Result<(), SshError> {
        match presence {
            Presence::Installed(path) => ssh.run(&[path, COMMAND], request.as_bytes(), on_line),
            Presence::Lacking(_) => {
                let input = [request.as_bytes(), b"\n", &self.bytes].concat();
                ssh.run(&["sh", "-c", RUN_ONCE, "sh", COMMAND, &self.bytes.len().to_string()], &input, on_line)
            }
        }
    }

    /// Many builds have one version number. For another processor, only the sources can be the same.
    fn presence(&self, survey: &[String]) -> Result<Presence> {
        let ours = &self.architecture;
        let (theirs, programs) = survey.split_first().context("it does not tell its architecture")?;
        let programs =
            programs.iter().filter_map(|line| <[&str; 3]>::try_from(Vec::from_iter(line.splitn(3, ' '))).ok());
        let programs: Vec<_> = programs.collect();
        let is_same = |[file, sources, _]: &&[&str; 3]| {
            if theirs == ours { *file == self.digest } else { *sources == self.sources }
        };
        match programs.iter().find(is_same) {
            Some([.., path]) => Ok(Presence::Installed((*path).to_owned())),
            None if theirs != ours => Err(Error::new(format!(
                "it lacks this build of kubewright {VERSION}, and this program is for {ours}: install the one for {theirs} there"
            ))),
            None if programs.is_empty() => Ok(Presence::Lacking("kubewright".to_owned())),
            None => Ok(Presence::Lacking(format!("kubewright-{VERSION}"))),
        }
    }
}

/// The lines that a script prints. What a login prints before it starts is left out.
fn script(ssh: &Ssh, text: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<String>, SshError> {
    const START: &str = "kubewright-script";
    let mut lines = Vec::new();
    let text = format!("echo; echo {START}{text}");
    ssh.run(&[&["sh", "-c", &text, "sh"], arguments].concat(), input, |line| lines.push(line.to_owned()))?;
    Ok(lines.into_iter().skip_while(|line| line != START).skip(1).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_build_counts_as_installed() {
        let build = Build { digest: "sha256:a".to_owned(), ..Build::new(Vec::new(), "s", "x86_64") };
        let presence = |survey: &[&str]| build.presence(&Vec::from_iter(survey.iter().map(ToString::to_string)));
        let installed = Presence::Installed("/opt/my bin/k".to_owned());
        assert_eq!(presence(&["x86_64", "sha256:b s /bin/k", "sha256:a s /opt/my bin/k"]).unwrap(), installed);
        assert_eq!(presence(&["aarch64", "sha256:b s /opt/my bin/k"]).unwrap(), installed);
        assert_eq!(presence(&["x86_64"]).unwrap(), Presence::Lacking("kubewright".to_owned()));
        assert_eq!(
            presence(&["x86_64", "sha256:b s /bin/k"]).unwrap(),
            Presence::Lacking(format!("kubewright-{VERSION}"))
        );
        assert!(presence(&["aarch64", "sha256:b unknown /bin/k"]).is_err());
    }
}
