//! `token`, `certs`, `kubeconfig`, `config` and `version` against the real kubeadm's.

mod certs;
mod config;
mod tokens;

use kubewright_acceptance::*;

/// Runs the same words through both programs. Both must succeed with the same standard output, which is returned.
fn same(machine: &Machine, words: &str) -> Result<String> {
    same_but_for(machine, words, str::to_owned)
}

/// As [`same`], once `level` has taken out what may differ.
fn same_but_for(machine: &Machine, words: &str, level: impl Fn(&str) -> String) -> Result<String> {
    let (theirs, ours) = (Tool::Stock.run(machine, words)?, Tool::DropIn.run(machine, words)?);
    assert!(ours.succeeded() && theirs.succeeded(), "{ours}\n{theirs}");
    assert_eq!(level(&ours.stdout), level(&theirs.stdout), "{ours}\n{theirs}");
    Ok(ours.stdout)
}

/// Both programs must fail, and kubewright must say `why`.
fn both_refuse(machine: &Machine, words: &str, why: &str) -> Result<()> {
    assert_eq!(Tool::Stock.run(machine, words)?.code, 1, "{words}");
    refuses(machine, words, why)
}

fn refuses(machine: &Machine, words: &str, why: &str) -> Result<()> {
    let ours = Tool::DropIn.run(machine, words)?;
    assert!(ours.code == 1 && ours.stderr.contains(why), "{ours}");
    Ok(())
}

fn quick_config() -> Config {
    Config::new(Release::NEWEST).quick_keys()
}

/// A sandbox where the real kubeadm has made the certificates and kubeconfigs of `config`, which is at [`CONFIG`].
fn with_pki(config: &Config) -> Result<Sandbox> {
    let machine = sandbox(Release::NEWEST)?;
    machine.write(CONFIG, config.to_yaml()?)?;
    Tool::Stock.phases(&machine, &["certs all", "kubeconfig all"])?;
    Ok(machine)
}
