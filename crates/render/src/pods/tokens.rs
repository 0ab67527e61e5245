//! Issuers and audiences that the API server goes on accepting, since running Pods hold tokens that name them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::flags_in;

const ISSUER: &str = "service-account-issuer";
const AUDIENCES: &str = "api-audiences";

/// What is laid over the API server's flags. The default changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// The issuer of new tokens. It is the first of the flags, which kubeadm would sort by value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
    pub issuers: Vec<String>,
    pub audiences: Vec<String>,
}

impl Tokens {
    /// All that an API server's Pod accepts.
    pub fn accepted_by(pod: &Value) -> Self {
        let issuers = values(pod, ISSUER);
        let written = values(pod, AUDIENCES).join(",");
        let audiences = unique(written.split(',').filter(|name| !name.is_empty()).map(str::to_owned));
        let audiences = if audiences.is_empty() { issuers.clone() } else { audiences };
        Self { signer: issuers.first().cloned(), issuers, audiences }
    }

    /// Has an API server's Pod accept these too.
    pub fn apply(&self, pod: &mut Value) {
        let own = values(pod, ISSUER);
        let issuers = unique(self.signer.iter().chain(&own).chain(&self.issuers).cloned());
        if issuers != own {
            replace(pod, ISSUER, &issuers);
        }
        let own = Self::accepted_by(pod).audiences;
        let audiences = unique(own.iter().chain(&self.audiences).cloned());
        if audiences != own {
            replace(pod, AUDIENCES, &[audiences.join(",")]);
        }
    }
}

fn values(pod: &Value, name: &str) -> Vec<String> {
    let container = &pod["spec"]["containers"][0];
    let words = ["command", "args"].into_iter().filter_map(|list| container[list].as_array()).flatten();
    let flags = flags_in(words.filter_map(Value::as_str));
    flags.filter(|(flag, _)| *flag == name).map(|(_, value)| value.to_owned()).collect()
}

/// Puts a flag's values where it first stood, or else at the end of the command.
fn replace(pod: &mut Value, name: &str, values: &[String]) {
    let flag = format!("--{name}");
    for list in ["args", "command"] {
        let Some(words) = pod.pointer_mut(&format!("/spec/containers/0/{list}")).and_then(Value::as_array_mut) else {
            continue;
        };
        let is_flag = |word: &Value| word.as_str().and_then(|word| word.split('=').next()) == Some(&flag);
        let (place, mut is_value) = (words.iter().position(is_flag), false);
        words.retain(|word| !(std::mem::replace(&mut is_value, *word == *flag) || is_flag(word)));
        if list == "command" {
            let place = place.unwrap_or(words.len());
            words.splice(place..place, values.iter().map(|value| format!("{flag}={value}").into()));
        }
    }
}

fn unique(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(flags: &str) -> Value {
        let words = flags.replace("-i", "--service-account-issuer").replace("+a", "--api-audiences");
        json!({"spec": {"containers": [{"command": words.split(' ').collect::<Vec<_>>()}]}})
    }

    #[test]
    fn the_signer_goes_first_and_the_rest_stay_accepted() {
        let old = vec!["old".to_owned()];
        let tokens = Tokens { signer: Some("new".into()), issuers: old.clone(), audiences: old };
        for (before, after) in [
            ("k -i=new --v=1", "k -i=new -i=old --v=1"),
            ("k -i a -i=new", "k -i=new -i=a -i=old"),
            ("k +a=x -i=new", "k +a=x,old -i=new -i=old"),
        ] {
            let mut changed = pod(before);
            tokens.apply(&mut changed);
            assert_eq!(changed, pod(after));
            tokens.apply(&mut changed);
            Tokens::default().apply(&mut changed);
            assert_eq!(changed, pod(after));
        }
    }
}
