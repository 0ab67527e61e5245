//! etcd's flags. Its help is written by hand, so names also come from the binary, and types from what it refuses.

use std::collections::BTreeSet;
use std::path::Path;

use kubewright_catalog::Component;
use kubewright_catalog::table::Topic;

use crate::program::{Program, names_after};
use crate::{Error, Facts, Measurement};

/// Measures one etcd binary. Its version's minor is etcd's own: 5 for 3.5.
pub fn measure_etcd(path: &Path) -> Result<Measurement, Error> {
    let etcd = Program::open(Component::Etcd, path)?;
    let version = etcd.version()?;
    let help = etcd.run(&["--help"])?;
    let listed: BTreeSet<_> = names_after(&help, " --").collect();
    let binary = etcd.load()?;
    let kebab_case = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    let mut facts = Facts::default();
    for name in binary.literals_among(&listed, kebab_case).union(&listed).filter(|&&name| name != "help" && name != "h")
    {
        if let Some(value_type) = flag_type(&etcd, name)? {
            facts.insert(Topic::Flags, "etcd", name, value_type);
        }
    }
    Ok(Measurement { version, facts })
}

fn flag_type(etcd: &Program, name: &str) -> Result<Option<&'static str>, Error> {
    // The flag after it is unknown, so etcd never starts, and says which of the two it stopped at.
    let complaint = |value: &str| etcd.run(&[&format!("--{name}={value}"), "--no-such-flag"]);
    let accepts = |value: &str| complaint(value).map(|output| output.contains("not defined: -no-such-flag"));
    let output = complaint("word")?;
    Ok(Some(if output.contains("not defined: -no-such-flag") {
        "string"
    } else if output.contains("not defined: -") {
        return Ok(None);
    } else if output.contains("invalid boolean") {
        "bool"
    } else if accepts("1s")? {
        "duration"
    } else if accepts("1.5")? {
        "float"
    } else if accepts("-1")? {
        "int64"
    } else if accepts("1")? {
        "uint64"
    } else if accepts("https://a:1,https://b:1")? {
        "urls"
    } else {
        "other"
    }))
}
