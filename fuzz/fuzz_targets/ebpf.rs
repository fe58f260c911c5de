#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    dagling_fuzz::ebpf(bytes).unwrap();
});
