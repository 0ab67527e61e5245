//! Which flags name files, and how. Mounts are derived from this.

use crate::Component;
use crate::table::Table;

const PATHS: Table = Table(include_str!("../data/curated/paths.tsv"));

/// How a flag's value names files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathUse {
    pub role: PathRole,
    pub form: PathForm,
    /// What an input file holds, where it can name further files or be checked: a kind such as
    /// `EncryptionConfiguration`, `kubeconfig` or `cloud-config`.
    pub content: Option<&'static str>,
}

/// What the component does with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PathRole {
    InputFile,
    InputDir,
    OutputFile,
    OutputDir,
    /// It connects to a socket that another program serves. A socket that it serves itself is an output file.
    Socket,
}

/// Where the paths are in a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathForm {
    /// The whole value.
    Plain,
    /// The whole value, unless it is `-` for standard output.
    PlainOrStdout,
    /// A comma list.
    List,
    /// A comma list in which `default`, `stdout`, `stderr` and `systemd/journal` are no paths.
    LogTargets,
    /// `cert,key` or `cert,key:name,name`.
    CertKeyNames,
    /// A path or a `unix://` URL; a name that starts with `@` is an abstract socket and no file.
    Endpoint,
    /// A list of URLs, of which those like `unix:///path` name files.
    UnixUrls,
    /// etcd's `jwt,pub-key=path,priv-key=path,...`.
    TokenOptions,
}

impl PathRole {
    /// Whether the component writes there.
    pub fn is_output(self) -> bool {
        matches!(self, Self::OutputFile | Self::OutputDir)
    }

    /// Whether the path is a folder.
    pub fn is_dir(self) -> bool {
        matches!(self, Self::InputDir | Self::OutputDir)
    }
}

impl Component {
    /// How this component's flag names files, at whichever release has the flag.
    pub fn path_use(self, flag: &str) -> Option<PathUse> {
        let row = PATHS.named(self.name(), flag).next()?;
        let role = match row.first_word() {
            "input-file" => PathRole::InputFile,
            "input-dir" => PathRole::InputDir,
            "output-file" => PathRole::OutputFile,
            "output-dir" => PathRole::OutputDir,
            "socket" => PathRole::Socket,
            _ => return None,
        };
        let form = match row.setting("form") {
            Some("plain-or-stdout") => PathForm::PlainOrStdout,
            Some("list") => PathForm::List,
            Some("log-targets") => PathForm::LogTargets,
            Some("cert-key-names") => PathForm::CertKeyNames,
            Some("endpoint") => PathForm::Endpoint,
            Some("unix-urls") => PathForm::UnixUrls,
            Some("token-options") => PathForm::TokenOptions,
            _ => PathForm::Plain,
        };
        Some(PathUse { role, form, content: row.setting("content") })
    }
}

impl PathUse {
    /// The paths in a value of the flag, as written. They may be relative.
    pub fn paths<'a>(&self, value: &'a str) -> Vec<&'a str> {
        let unix = |url: &'a str| url.strip_prefix("unix://").or_else(|| url.strip_prefix("unixs://"));
        let mut paths: Vec<_> = match self.form {
            PathForm::Plain => vec![value],
            PathForm::PlainOrStdout => [value].into_iter().filter(|&path| path != "-").collect(),
            PathForm::List => value.split(',').collect(),
            PathForm::LogTargets => value
                .split(',')
                .filter(|path| !["default", "stdout", "stderr", "systemd/journal"].contains(path))
                .collect(),
            PathForm::CertKeyNames => {
                value.split(':').take(1).flat_map(|pair| pair.split(',')).map(str::trim).collect()
            }
            PathForm::Endpoint => [unix(value).unwrap_or(value)]
                .into_iter()
                .filter(|path| !path.starts_with('@') && !path.starts_with("/@") && !path.contains("://"))
                .collect(),
            PathForm::UnixUrls => {
                value.split([',', ';', '#']).filter_map(unix).filter(|p| p.starts_with('/')).collect()
            }
            PathForm::TokenOptions => {
                let key =
                    |option: &'a str| option.strip_prefix("pub-key=").or_else(|| option.strip_prefix("priv-key="));
                value.split(',').filter_map(key).collect()
            }
        };
        // The standard streams and the null device exist in every container.
        paths.retain(|path| !["", "/dev/stdout", "/dev/stderr", "/dev/null"].contains(path));
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_every_form() {
        let cases: [(_, _, _, &[&str]); 9] = [
            (Component::ApiServer, "audit-policy-file", "/a,b", &["/a,b"]),
            (Component::ApiServer, "audit-log-path", "-", &[]),
            (Component::ApiServer, "audit-log-path", "/dev/stdout", &[]),
            (Component::ApiServer, "tls-sni-cert-key", "/a.crt,/a.key:x.org,y.org", &["/a.crt", "/a.key"]),
            (Component::ApiServer, "etcd-servers", "https://a:2379,unix:///run/e.sock", &["/run/e.sock"]),
            (Component::ApiServer, "service-account-signing-endpoint", "@signer", &[]),
            (Component::Etcd, "log-outputs", "stderr,/var/log/etcd/a.log", &["/var/log/etcd/a.log"]),
            (Component::Kubelet, "container-runtime-endpoint", "unix:///run/c.sock", &["/run/c.sock"]),
            (Component::Scheduler, "config", "", &[]),
        ];
        for (component, flag, value, paths) in cases {
            assert_eq!(component.path_use(flag).unwrap().paths(value), paths, "{flag}");
        }
        assert_eq!(Component::ApiServer.path_use("etcd-prefix"), None);
    }
}
