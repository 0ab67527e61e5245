//! The flag with which an API server fails its balancer's checks for a while before it stops serving.
//!
//! It is no setting of the user's, so it is taken out of all that is observed. Its odd value tells it from theirs.

use serde_json::Value;

use crate::json::items;
use crate::settings::pod_flag;

const COMMAND: &str = "/spec/containers/0/command";
const NAME: &str = "shutdown-delay-duration";
pub const FLAG: &str = "--shutdown-delay-duration=10.01s";
/// The delay, and time for requests in flight.
const LEAST_GRACE_SECONDS: u64 = 30;

/// Gives an API server's Pod the flag, unless it has a delay of its own or would be killed during this one.
/// Says whether it did.
pub fn add(pod: &mut Value) -> bool {
    let has_time = pod["spec"]["terminationGracePeriodSeconds"].as_u64().is_none_or(|own| own >= LEAST_GRACE_SECONDS);
    let is_wanted = has_time && pod_flag(pod, NAME).is_none();
    let is_direct =
        |words: &&mut Vec<Value>| words.get(1).and_then(Value::as_str).is_some_and(|it| it.starts_with("--"));
    command(pod).filter(|_| is_wanted).filter(is_direct).map(|words| words.push(FLAG.into())).is_some()
}

pub fn is_in(pod: &Value) -> bool {
    items(pod, COMMAND).iter().any(|word| word == FLAG)
}

pub fn without(mut pod: Value) -> Value {
    command(&mut pod).into_iter().for_each(|words| words.retain(|word| word != FLAG));
    pod
}

fn command(pod: &mut Value) -> Option<&mut Vec<Value>> {
    pod.pointer_mut(COMMAND)?.as_array_mut()
}
