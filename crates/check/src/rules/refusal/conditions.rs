//! The conditions under which a component validates a flag, as tables write them.

use super::{Process, forms};

impl Process<'_> {
    /// Whether each of the `conditions`, parted by spaces, is known to hold.
    ///
    /// | Condition | Holds if |
    /// |---|---|
    /// | `flag` | It has a value, from the user or from kubeadm |
    /// | `!flag` | It has none |
    /// | `flag=entry` | It is given this value, or a list with this entry |
    /// | `flag?=entry` | The same, or it is not given: `entry` is the default |
    /// | `runs:word` | No controller with `word` in its name is switched off |
    /// | `-Gate` | The feature gate is off |
    pub(crate) fn meets(self, conditions: &str) -> bool {
        conditions.split_whitespace().all(|condition| self.meets_one(condition))
    }

    fn meets_one(self, condition: &str) -> bool {
        if let Some(name) = condition.strip_prefix('!') {
            !self.has(name)
        } else if let Some(gate) = condition.strip_prefix('-') {
            self.gate_is_off(gate)
        } else if let Some(word) = condition.strip_prefix("runs:") {
            let switches_off = |name: &str| name.starts_with('-') && name.replace('-', "").contains(word);
            self.meets_one("controllers?=*") && !self.items("controllers").iter().any(|item| switches_off(item.text))
        } else if let Some((name, entry)) = condition.split_once("?=") {
            self.get(name).is_none() || self.is_given(name, entry)
        } else if let Some((name, entry)) = condition.split_once('=') {
            self.is_given(name, entry)
        } else {
            self.has(condition)
        }
    }

    fn is_given(self, name: &str, entry: &str) -> bool {
        match forms::boolean(entry) {
            Some(wanted) => self.get(name).is_some_and(|flag| flag.as_bool() == Some(wanted)),
            None => self.lists(name, entry) == Some(true),
        }
    }
}
