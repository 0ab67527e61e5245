//! Any text is read or refused, and every place that is reported lies in it, on the line that is named.
#![no_main]

use std::ops::Range;

use kubewright_gce_conf::GceConf;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let assert_placed = |range: Range<usize>, line: usize| {
        assert!(text.get(range.clone()).is_some());
        assert_eq!(text[..range.start].matches('\n').count() + 1, line);
    };
    GceConf::recognises(text);
    match GceConf::parse(text) {
        Ok(conf) => conf.dropped.into_iter().for_each(|dropped| assert_placed(dropped.name.range, dropped.name.line)),
        Err(error) => assert_placed(error.range, error.line),
    }
});
