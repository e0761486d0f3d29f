#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    keyturn_properties::template::check(input);
});
