//! `token create|list|delete|generate`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use kubewright_agent::disk::ThisDisk;
use kubewright_bootstrap::tokens::{self, JoinCommand};
use kubewright_config::Kind;
use kubewright_host::kube::Api;
use kubewright_model::Reporter;
use kubewright_pki::{BootstrapToken, CertificateKey, TokenSpec};
use kubewright_planner::renewal;
use kubewright_render::paths::ADMIN_KUBECONFIG;
use serde::Serialize;
use serde_json::json;

use super::documents;
use crate::cli::{Invocation, Run};
use crate::output::{Format, OUTPUT_API, columns};

#[derive(clap::Args)]
pub struct Token {
    /// How to reach the cluster [default: $KUBECONFIG or ~/.kube/config, else /etc/kubernetes/admin.conf]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Have the API server check each change, but not keep it
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token with which nodes can join
    Create(Create),
    /// List the cluster's tokens
    List(Format),
    /// Delete tokens
    Delete {
        /// Whole tokens, or their ids
        #[arg(required = true, value_name = "TOKEN")]
        tokens: Vec<String>,
    },
    /// Print a random token, without storing it in a cluster
    Generate,
}

#[derive(clap::Args)]
struct Create {
    /// The token, such as abcdef.0123456789abcdef [default: a random one]
    #[arg(conflicts_with = "config")]
    token: Option<String>,
    /// A kubeadm configuration file, whose bootstrapTokens are made
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How long it lasts; 0 is for ever [default: 24h]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// What it may be used for [default: signing,authentication]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    usages: Option<Vec<String>>,
    /// The groups that it authenticates as [default: system:bootstrappers:kubeadm:default-node-token]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    groups: Option<Vec<String>>,
    /// A note on what it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Print the whole `join` command instead of the token
    #[arg(long)]
    print_join_command: bool,
    /// Print a control plane's `join` command, with this key of the uploaded certificates
    #[arg(long, value_name = "KEY")]
    certificate_key: Option<String>,
}

impl Run for Token {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let terminal = invocation.terminal;
        let kubeconfig = self.kubeconfig.clone().unwrap_or_else(default_kubeconfig);
        let connect = || {
            let api = Api::from_file(&kubeconfig)?;
            anyhow::Ok(if self.dry_run { api.dry_run() } else { api })
        };
        match self.action {
            Action::Create(create) => {
                let (specs, text) = create.prepare(invocation, &kubeconfig)?;
                let api = connect()?;
                specs.iter().try_for_each(|spec| tokens::create(&api, spec))?;
                if self.dry_run {
                    terminal.step("dryrun", "The API server would accept the token, but has not kept it");
                }
                terminal.output(&format!("{text}\n"));
            }
            Action::List(format) => list(&connect()?, &format, terminal)?,
            Action::Delete { tokens } => delete(&connect()?, &tokens, self.dry_run, terminal)?,
            Action::Generate => {
                ensure!(self.kubeconfig.is_none(), "--kubeconfig does nothing here: `token create` stores a token");
                terminal.output(&format!("{}\n", BootstrapToken::generate()?.expose()));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The first kubeconfig that exists, of those that kubectl would try.
fn default_kubeconfig() -> PathBuf {
    let own: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    own.into_iter().find(|path| path.exists()).unwrap_or_else(|| ADMIN_KUBECONFIG.into())
}

impl Create {
    /// The tokens, and what to print. Both come first, so that no failure leaves a token that nobody was told of.
    fn prepare(self, invocation: &Invocation<'_>, kubeconfig: &Path) -> Result<(Vec<TokenSpec>, String)> {
        let mut input = invocation.load_config(self.config.as_deref(), &["certificate-key"])?;
        if self.config.is_none() {
            let wanted = json!([{
                "token": self.token, "ttl": self.ttl, "description": self.description,
                "usages": self.usages, "groups": self.groups,
            }]);
            input.set("token", Kind::Init, "bootstrapTokens", Some(wanted));
        }
        let init = documents::read(&input, invocation.terminal)?.init.unwrap_or_default();
        let specs = tokens::specs(&init.bootstrap_tokens)?;
        let token = &specs.first().context("the config has no bootstrapTokens")?.token;
        let key = self.certificate_key.as_deref().map(str::parse::<CertificateKey>).transpose()?;
        ensure!(key.is_none() || self.print_join_command, "cannot use --certificate-key without --print-join-command");
        let text = if self.print_join_command {
            let join =
                JoinCommand::new(invocation.program(), &renewal::read_kubeconfig(&ThisDisk, kubeconfig)?, Some(token))?;
            JoinCommand::on_one_line(&key.map_or_else(|| join.worker(), |key| join.control_plane(Some(&key), false)))
        } else {
            token.expose()
        };
        Ok((specs, text))
    }
}

fn delete(api: &Api, given: &[String], dry_run: bool, reporter: &dyn Reporter) -> Result<()> {
    let id = |text: &String| match text.parse::<BootstrapToken>() {
        Ok(token) => Some(token.id().to_owned()),
        Err(_) => BootstrapToken::is_id(text).then(|| text.clone()),
    };
    let ids: Option<Vec<String>> = given.iter().map(id).collect();
    for id in ids.context("an argument is neither a token nor a token's id, which is 6 characters of a-z and 0-9")? {
        tokens::delete(api, &id)?;
        reporter.output(&format!("bootstrap token {id:?} {}\n", if dry_run { "would be deleted" } else { "deleted" }));
    }
    Ok(())
}

/// A token as kubeadm prints it for programs.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    kind: &'static str,
    api_version: &'static str,
    token: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    usages: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
}

fn list(api: &Api, format: &Format, reporter: &dyn Reporter) -> Result<()> {
    let readable =
        |spec: Result<_, kubewright_pki::Error>| spec.inspect_err(|fault| reporter.warn(&fault.to_string())).ok();
    let listed: Vec<Listed> = tokens::list(api)?.into_iter().filter_map(readable).map(Listed::from).collect();
    let header = ["TOKEN", "TTL", "EXPIRES", "USAGES", "DESCRIPTION", "EXTRA GROUPS"];
    let text =
        || if listed.is_empty() { String::new() } else { columns::table(&header, listed.iter().map(Listed::row)) };
    reporter.output(&format.render_each(&listed, text)?);
    Ok(())
}

impl From<TokenSpec> for Listed {
    fn from(TokenSpec { token, description, expires, usages, groups }: TokenSpec) -> Self {
        let token = token.expose();
        Self { kind: "BootstrapToken", api_version: OUTPUT_API, token, description, expires, usages, groups }
    }
}

impl Listed {
    fn row(&self) -> Vec<String> {
        let or_none = |text: String| if text.is_empty() { "<none>".to_owned() } else { text };
        let left = self.expires.map(|time| columns::rough_time_left(time.duration_since(Timestamp::now()).as_secs()));
        vec![
            self.token.clone(),
            left.unwrap_or_else(|| "<forever>".to_owned()),
            self.expires.map_or_else(|| "<never>".to_owned(), |time| time.to_string()),
            or_none(self.usages.join(",")),
            or_none(self.description.clone()),
            or_none(self.groups.join(",")),
        ]
    }
}
