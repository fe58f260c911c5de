#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dagling_c::fuzz::call_at_random(bytes);
});
