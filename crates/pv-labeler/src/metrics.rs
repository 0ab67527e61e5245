//! What `/metrics` reports.

use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type CounterBy = Family<[(&'static str, String); 1], Counter>;

/// The process's counters.
pub struct Metrics {
    registry: Registry,
    reviews: CounterBy,
    review_duration: Histogram,
    compute_calls: CounterBy,
    certificate_reloads: CounterBy,
    managed_zones: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let [reviews, compute_calls, certificate_reloads] = std::array::from_fn(|_| CounterBy::default());
        let review_duration = Histogram::new(exponential_buckets(0.005, 2.0, 13));
        let managed_zones = Gauge::default();
        let mut registry = Registry::with_prefix("pv_labeler");
        registry.register("reviews", "Admission reviews by outcome", reviews.clone());
        registry.register("review_duration_seconds", "Time to answer a review", review_duration.clone());
        registry.register("compute_calls", "Compute API calls by HTTP status", compute_calls.clone());
        registry.register("certificate_reloads", "Changes of the TLS files by result", certificate_reloads.clone());
        registry.register("managed_zones", "Zones in which disks are looked for", managed_zones.clone());
        Self { registry, reviews, review_duration, compute_calls, certificate_reloads, managed_zones }
    }

    pub fn count_review(&self, outcome: &str, took: Duration) {
        self.reviews.get_or_create(&[("outcome", outcome.into())]).inc();
        self.review_duration.observe(took.as_secs_f64());
    }

    pub fn count_compute_call(&self, code: &str) {
        self.compute_calls.get_or_create(&[("code", code.into())]).inc();
    }

    pub fn count_certificate_reload(&self, result: &str) {
        self.certificate_reloads.get_or_create(&[("result", result.into())]).inc();
    }

    pub fn set_managed_zones(&self, count: usize) {
        self.managed_zones.set(i64::try_from(count).unwrap_or(i64::MAX));
    }

    /// The OpenMetrics text.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}
