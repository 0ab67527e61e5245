use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::shape::is_quantity;
use kubewright_finding::{Finding, Severity, Span};
use kubewright_yaml::{Node, Value};

use super::kubelet_resources;
use crate::rules::refusal::{Field, Inspection, Process, TRIED, advice, forms, overlay_kubelet_flags, shared, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-setting",
    summary: "The kubelet refuses a value of KubeletConfiguration, or of the flag for it",
    explanation: "\
kubeadm does not validate KubeletConfiguration. The kubelet does, and exits, so `init` waits for it in vain. The \
rule lays `kubeletExtraArgs` over the document as the kubelet does, and judges choices, ranges and the fields that \
depend on each other. A joining node takes the document from the cluster, so there only its flags are judged, each \
on its own.

Use the value or add the field that the finding gives. `--fix` mends case.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const CHOICES: &[(&str, &[&str])] = &[
    ("authorization.mode", &["AlwaysAllow", "Webhook"]),
    ("configMapAndSecretChangeDetectionStrategy", &["Get", "Cache", "Watch"]),
    ("cpuManagerPolicy", &["none", "static"]),
    ("hairpinMode", &["none", "hairpin-veth", "promiscuous-bridge"]),
    (
        "imagePullCredentialsVerificationPolicy",
        &["NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify"],
    ),
    ("memoryManagerPolicy", &["None", "Static"]),
    ("tlsMinVersion", forms::TLS_VERSIONS),
    ("topologyManagerPolicy", &["none", "best-effort", "restricted", "single-numa-node"]),
    ("topologyManagerScope", &["container", "pod"]),
];

/// Fields parted by spaces, the first release that checks them, and their least and greatest values.
const RANGES: &[(&str, u16, f64, f64, &str)] = &[
    (
        "maxPods podsPerCore maxOpenFiles eventRecordQPS eventBurst kubeAPIQPS kubeAPIBurst registryPullQPS \
         registryBurst nodeLeaseDurationSeconds",
        0,
        0.0,
        f64::MAX,
        "zero or more",
    ),
    ("port readOnlyPort healthzPort", 0, 0.0, 65535.0, "a port"),
    ("imageGCHighThresholdPercent imageGCLowThresholdPercent", 0, 0.0, 100.0, "a percentage"),
    ("oomScoreAdj", 0, -1000.0, 1000.0, "from -1000 to 1000"),
    ("maxParallelImagePulls containerLogMaxWorkers", 0, 1.0, f64::MAX, "one or more"),
    ("containerLogMaxFiles", 33, 2.0, f64::MAX, "two or more"),
    ("containerLogMonitorInterval", 0, 3.0, f64::MAX, "3s or more"),
    ("memoryThrottlingFactor", 0, f64::MIN_POSITIVE, 1.0, "above 0 and at most 1"),
    ("iptablesDropBit iptablesMasqueradeBit", 30, 0.0, 31.0, "from 0 to 31"),
    ("nodeStatusMaxImages", 30, -1.0, f64::MAX, "-1 or more"),
    ("syncFrequency fileCheckFrequency imageMaximumGCAge runtimeRequestTimeout", 30, 0.0, f64::MAX, "zero or more"),
    ("crashLoopBackOff.maxContainerRestartPeriod", 32, 1.0, 300.0, "from 1s to 5m"),
];

const ENSURES_PULLS: &str = "KubeletEnsureSecretPulledImages";

/// A field, and the gate without which it cannot be used.
const GATED: &[(&str, &str)] = &[
    ("crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax"),
    ("enableSystemLogQuery", "NodeLogQuery"),
    ("imageMaximumGCAge", "ImageMaximumGCAge"),
    ("imagePullCredentialsVerificationPolicy", ENSURES_PULLS),
    ("memorySwap.swapBehavior", "NodeSwap"),
    ("preloadedImagesVerificationAllowlist", ENSURES_PULLS),
    ("seccompDefault", "SeccompDefault"),
    ("serverTLSBootstrap", "RotateKubeletServerCertificate"),
    ("shutdownGracePeriod", "GracefulNodeShutdown"),
    ("shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority"),
    ("tracing", "KubeletTracing"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let written = subject.documents.written(Kind::Kubelet);
    let kubelets = Vec::from_iter(Process::all(subject).filter(|process| process.component == Component::Kubelet));
    let has_first_node = kubelets.iter().any(|process| process.set.kind == Kind::Init);
    let document_alone = (written.is_some() && !has_first_node).then_some(None);
    for process in kubelets.into_iter().map(Some).chain(document_alone) {
        let joins = process.is_some_and(|process| process.set.kind == Kind::Join);
        let empty = || Node { value: Value::Map(Vec::new()), span: Span::unwritten("KubeletConfiguration") };
        let mut config = written.filter(|_| !joins).cloned().unwrap_or_else(empty);
        process.into_iter().for_each(|process| overlay_kubelet_flags(&mut config, process));
        let inspection = Inspection::new(subject, Component::Kubelet, process);
        let root = inspection.root(&config);
        single_fields(&root);
        kubelet_resources::single_fields(&root);
        let has_own_file = process.is_some_and(|it| it.filled("config").or(it.filled("config-dir")).is_some());
        // Otherwise a field that is not written here may be set elsewhere.
        if !joins && !has_own_file && subject.knows_kubelet_config() {
            gated_fields(&root);
            enforcement(&root);
            dependent_fields(&root);
            kubelet_resources::dependent_fields(&root);
        }
        findings.extend(inspection.take_findings(RULE.name));
    }
}

fn single_fields(root: &Field<'_>) {
    CHOICES.iter().for_each(|(path, choices)| root.get(path).one_of(choices));
    for (paths, _, least, most, wanted) in RANGES.iter().filter(|(_, first, ..)| root.is_at(since(*first))) {
        paths.split(' ').for_each(|path| root.get(path).within(*least..=*most, wanted));
    }
    let driver = root.get("cgroupDriver");
    if !["", "cgroupfs", "systemd"].contains(&driver.text()) {
        let problem = format!("is `{}`, which works only while the runtime reports a driver of its own", driver.text());
        driver.object_to(Severity::Warning, problem, advice(driver.text(), ["cgroupfs", "systemd"]));
    }
    let swap = if root.is_at(since(30)) { ["NoSwap", "LimitedSwap"] } else { ["UnlimitedSwap", "LimitedSwap"] };
    root.get("memorySwap.swapBehavior").one_of(&swap);
    shared::logging(root);
    shared::hidden_metrics(root);
    if root.is_at(since(25)) {
        shared::tracing(&root.get("tracing"));
    }
    root.get("registerWithTaints").items().iter().for_each(taint);
    if root.is_at(TRIED) {
        later_fields(root);
    }
    root.get("containerLogMaxSize").form(is_quantity, "a quantity such as 10Mi");
    for sysctl in root.get("allowedUnsafeSysctls").items() {
        let is_older = |name: &str| !root.is_at(TRIED) && ["shm", "msg"].iter().any(|it| name.contains(it));
        sysctl.required().form(
            |name| is_namespaced(name) || is_older(name),
            "a sysctl that each Pod has its own copy of, such as net.core.somaxconn",
        );
    }
    let enforced = root.get("enforceNodeAllocatable").items();
    let compressible = ["system-reserved-compressible", "kube-reserved-compressible"].into_iter();
    let choices = ["pods", "system-reserved", "kube-reserved", "none"].into_iter();
    let choices = Vec::from_iter(choices.chain(compressible.filter(|_| root.is_at(since(32)))));
    for item in &enforced {
        item.required().one_of(&choices);
        if item.text() == "none" && enforced.len() > 1 {
            item.refuse("is `none`, beside other entries", "keep `none` alone, or remove it");
        }
    }
    Field::distinct(enforced.into_iter().filter(|item| item.is_at(since(31))));
    if root.get("runOnce").is(true) && root.is_at(since(32)) {
        root.get("runOnce").refuse("can no longer be true", "remove it");
    }
}

fn taint(taint: &Field<'_>) {
    taint.get("effect").one_of(forms::TAINT_EFFECTS);
    if taint.is_at(TRIED) {
        taint.get("key").required().form(forms::is_label_key, "a name such as example.com/gpu");
        taint.get("value").form(forms::is_label_value, "at most 63 letters, digits, `-`, `_` and `.`");
        taint.get("timeAdded").forbidden("for a node's own taint");
    }
}

fn is_namespaced(pattern: &str) -> bool {
    const NAMES: [&str; 11] = [
        "kernel.domainname",
        "kernel.sem",
        "kernel.msg",
        "kernel.msgmax",
        "kernel.msgmnb",
        "kernel.msgmni",
        "kernel.shm",
        "kernel.shm_rmid_forced",
        "kernel.shmall",
        "kernel.shmmax",
        "kernel.shmmni",
    ];
    let name = pattern.strip_suffix('*').unwrap_or(pattern).replace('/', ".");
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte));
    let is_whole = !name.contains("..") && (pattern.ends_with('*') || !name.ends_with('.'));
    let is_in_group = ["fs.mqueue.", "net.", "user."].iter().any(|group| name.starts_with(group));
    is_plain && is_whole && (is_in_group || NAMES.contains(&name.as_str()))
}

/// What was tried only on the releases of [`TRIED`].
fn later_fields(root: &Field<'_>) {
    // The kubelet joins a relative one to its config's folder, which cleans it.
    let is_clean =
        |path: &str| path.is_ascii() && (!path.starts_with('/') || kubewright_render::paths::join("/", path) == path);
    root.get("podLogsDir").form(is_clean, "a path in ASCII with no final or double slash");
    root.get("imageServiceEndpoint").form(forms::is_cri_endpoint, "a socket such as unix:///run/images.sock");
    for period in ["shutdownGracePeriod", "shutdownGracePeriodCriticalPods"].map(|path| root.get(path)) {
        if period.is_in_use() {
            period.within(1.0.., "0s, or 1s or more");
        }
    }
    let period = root.get("cpuCFSQuotaPeriod");
    if period.is_set() {
        period.within(0.001..=1.0, "from 1ms to 1s");
    }
    let ids = root.get("userNamespaces.idsPerPod");
    if ids.number().is_some_and(|count| count <= 0.0 || count % 65536.0 != 0.0) {
        ids.refuse("is no multiple of 65536", "use 65536, or a multiple of it");
    }
    for image in root.get("preloadedImagesVerificationAllowlist").items() {
        let is_pattern = |text: &str| {
            let name = text.strip_suffix("/*").unwrap_or(text);
            !name.contains(['*', '@', ' '])
                && !name.rsplit('/').next().is_some_and(|last| name == text && last.contains(':'))
        };
        image.required().form(is_pattern, "an image with no tag, or a prefix that ends in /*");
    }
}

fn gated_fields(root: &Field<'_>) {
    let period = root.get("cpuCFSQuotaPeriod");
    let custom_period = ("cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod");
    let is_custom = period.number().is_some_and(|seconds| seconds != 0.1) && root.is_at(since(20));
    for (path, gate) in GATED.iter().chain(is_custom.then_some(&custom_period)) {
        root.needs_gate(path, gate);
    }
}

fn enforcement(root: &Field<'_>) {
    let enforced = root.get("enforceNodeAllocatable");
    for (prefix, cgroup) in [("system-reserved", "systemReservedCgroup"), ("kube-reserved", "kubeReservedCgroup")] {
        for item in
            enforced.items().iter().filter(|item| item.text().starts_with(prefix) && !root.get(cgroup).is_filled())
        {
            item.refuse(
                format!("enforces {} without `{cgroup}`", item.text()),
                format!("name the cgroup in `{cgroup}`"),
            );
        }
        if let [_, again, ..] =
            &Vec::from_iter(enforced.items().into_iter().filter(|it| it.text().starts_with(prefix)))[..]
            && again.text() != prefix
        {
            again.refuse(format!("cannot stand beside {prefix}"), "keep one of the two");
        }
        if root.get("reservedSystemCPUs").is_filled() {
            root.get(cgroup).forbidden("beside `reservedSystemCPUs`");
        }
    }
    // kubeadm drops an empty list from the document, and the default is `pods`.
    let is_cleared_by_flag = root.inspection.process.is_some_and(|it| it.get("enforce-node-allocatable").is_some());
    let enforces =
        enforced.items().iter().any(|item| item.text() != "none") || !(enforced.is_filled() || is_cleared_by_flag);
    if root.get("cgroupsPerQOS").is(false) && enforces && !enforced.is_unknown() {
        let help = "give the kubelet an empty enforce-node-allocatable flag";
        root.get("cgroupsPerQOS").refuse("cannot be false while `enforceNodeAllocatable` enforces anything", help);
    }
}

fn dependent_fields(root: &Field<'_>) {
    // The greater field, the lesser, their defaults, and whether they may be equal.
    let orders = [
        ("imageGCHighThresholdPercent", "imageGCLowThresholdPercent", 85.0, 80.0, false),
        ("imageMaximumGCAge", "imageMinimumGCAge", f64::MAX, 120.0, false),
        ("shutdownGracePeriod", "shutdownGracePeriodCriticalPods", 0.0, 0.0, true),
    ];
    for (greater, lesser, high, low, may_equal) in orders {
        let (above, below) = (root.get(greater), root.get(lesser));
        let high = above.number_or(high).filter(|high| *high != 0.0 || greater != "imageMaximumGCAge");
        if high.zip(below.number_or(low)).is_some_and(|(high, low)| high < low || (high == low && !may_equal)) {
            let help = "set both; one that is not written has its default";
            if above.is_set() {
                above.refuse(format!("is not above `{lesser}`"), help);
            } else {
                below.refuse(format!("is not below `{greater}`"), help);
            }
        }
    }
    if root.get("shutdownGracePeriod").is_in_use() {
        root.get("shutdownGracePeriodByPodPriority").forbidden("beside `shutdownGracePeriod`");
    }
    if root.get("systemCgroups").is_filled() && !root.get("cgroupRoot").is_filled() {
        root.get("systemCgroups").refuse("needs `cgroupRoot`", "set `cgroupRoot` to /");
    }
    if root.get("serializeImagePulls").is(true) {
        root.get("maxParallelImagePulls").within(..=1.0, "1 while `serializeImagePulls` is true");
    }
    if root.get("enableSystemLogHandler").is(false) && root.get("enableSystemLogQuery").is(true) {
        root.get("enableSystemLogQuery").forbidden("while `enableSystemLogHandler` is false");
    }
    let policy = root.get("imagePullCredentialsVerificationPolicy");
    if policy.text() != "NeverVerifyAllowlistedImages" && !policy.is_unknown() && !root.gate_is_off(ENSURES_PULLS) {
        root.get("preloadedImagesVerificationAllowlist").forbidden("unless the policy is NeverVerifyAllowlistedImages");
    }
}
