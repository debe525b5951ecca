//! Any text gives a model or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = rvfl::Model::parse(text);
});
