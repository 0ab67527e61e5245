//! The sections that several components' configs have in common.

use super::{Field, TRIED, forms};

/// `logging`, of the kubelet and kube-proxy.
pub(crate) fn logging(root: &Field<'_>) {
    let (logging, format) = (root.get("logging"), root.get("logging.format"));
    format.one_of(forms::LOG_FORMATS);
    if !root.is_at(TRIED) {
        return;
    }
    let verbosity = |holder: &Field<'_>| holder.get("verbosity").within(..=f64::from(i32::MAX), "a level such as 2");
    verbosity(&logging);
    logging.get("flushFrequency").within(0.0.., "zero or more");
    for module in logging.get("vmodule").items() {
        module.get("filePattern").required().form(|text| !text.contains(['=', ',']), "a pattern without `=` or `,`");
        verbosity(&module);
    }
    if format.text() == "json" {
        logging.get("vmodule").forbidden("while `format` is json");
        root.needs_gate("logging.format", "LoggingBetaOptions");
    }
    for option in ["json.infoBufferSize", "text.infoBufferSize"] {
        root.needs_gate(&format!("logging.options.{option}"), "LoggingAlphaOptions");
    }
}

/// `showHiddenMetricsForVersion`, which goes stale with every upgrade.
pub(crate) fn hidden_metrics(root: &Field<'_>) {
    let previous = format!("1.{}", root.inspection.release().minor().0.saturating_sub(1));
    if root.is_at(TRIED) {
        root.get("showHiddenMetricsForVersion").form(|text| text == previous, &format!("the last release, {previous}"));
    }
}

/// The tracing settings of the API server and the kubelet.
pub(crate) fn tracing(section: &Field<'_>) {
    let is_target = |text: &str| match text.split_once("//") {
        Some((scheme, _)) => ["dns:", "unix:", "unix-abstract:"].contains(&scheme.to_lowercase().as_str()),
        None => !section.is_at(TRIED) || forms::url_scheme(&format!("dns://{text}")).is_some(),
    };
    section.get("endpoint").form(is_target, "a gRPC target such as collector:4317");
    section.get("samplingRatePerMillion").within(0.0..=1e6, "from 0 to 1000000");
}
