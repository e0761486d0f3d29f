#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    keyturn_properties::verifier::check(input);
});
