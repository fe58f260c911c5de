//! Installing through a callback, and redirecting an entry while other threads call it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use dagling_targets::{
    AArch64, Builder, ErrorKind, HOST, Hexagon, Import, Installer, Level, Mapping, NativeTarget,
    Options, Profile, RiscV, Thumb, X86, redirect,
};

use crate::{Compiler, calling, symbols, with_installer};

const ADDRESS: u64 = 0x1_0001;
const ROOM: usize = 8 << 10;

fn far(_: Import) -> Option<u64> {
    Some(0x7654_3211)
}

/// Adds a function, a stub, a slot, data and pointers, none in the order of their addresses.
fn gather<T>(
    target: &dyn NativeTarget,
    alignment: u32,
    work: impl FnOnce(Installer<'_>) -> T,
) -> T {
    let [first, second, table, variable, import] = symbols();
    let options = Options::default();
    let compiler = Compiler { target, options };
    with_installer(target, |mut installer| {
        installer.data(variable, &[1, 2, 3], 21, 1);
        installer.constant(table, &[7; 31], 1);
        compiler.define(&mut installer, first, calling(second));
        installer.pointer(table, 13, first, 1);
        compiler.define(&mut installer, second, calling(import));
        installer.pointer(table, 3, import, 0);
        installer.pointer(table, 3, variable, 2);
        installer.set_page_size(alignment);
        work(installer)
    })
}

#[test]
fn a_callback_gets_the_same_bytes_in_order_and_once() {
    let targets: [&dyn NativeTarget; 6] = [
        &X86::BASELINE,
        &AArch64::BASELINE,
        &RiscV::RV32IMAC,
        &RiscV::RV64GC,
        &Thumb::CORTEX_M3,
        &Hexagon::BASELINE,
    ];
    // Only Thumb has functions at odd addresses.
    let resolve = |import| far(import).map(|address| address & !3);
    for target in targets {
        for unit_bytes in [1, 2, 8, 64, 2048] {
            let mut writes = vec![];
            let (code, size) = gather(target, 16, |installer| {
                let write = |address, bytes: &[u8]| {
                    writes.push((address, bytes.to_vec()));
                    true
                };
                let unit = &mut vec![0xAA; unit_bytes];
                let installed = installer
                    .install_in_order(ADDRESS, ROOM, unit, resolve, write)
                    .unwrap();
                (installed.code(), installed.size())
            });
            assert_eq!(code.start % unit_bytes as u64, 0);
            let addresses = (code.start..ADDRESS + size as u64).step_by(unit_bytes);
            assert!(writes.iter().map(|write| write.0).eq(addresses));
            assert!(writes.iter().all(|write| write.1.len() == unit_bytes));

            let mut expected = vec![0; ROOM];
            let needed = gather(target, 16, |installer| {
                installer
                    .install(&mut expected, code.start, resolve)
                    .unwrap()
                    .size()
            });
            expected.truncate(needed.next_multiple_of(unit_bytes));
            assert_eq!(
                Vec::from_iter(writes.into_iter().flat_map(|write| write.1)),
                expected
            );
        }
    }
}

#[test]
fn nothing_is_written_before_or_after_a_failure() {
    let attempt = |size, unit_bytes, resolve: fn(Import) -> Option<u64>, accepted: u32| {
        let mut count = 0;
        let write = |_, _: &[u8]| {
            count += 1;
            count <= accepted
        };
        let kind = gather(&Thumb::CORTEX_M3, 1, |installer| {
            let outcome =
                installer.install_in_order(0x1000, size, &mut vec![0; unit_bytes], resolve, write);
            outcome.err().map(|error| error.kind())
        });
        (kind, count)
    };
    assert_eq!(attempt(256, 256, far, 9), (None, 1));
    assert_eq!(attempt(255, 256, far, 9), (Some(ErrorKind::OutputFull), 0));
    assert_eq!(attempt(ROOM, 0, far, 9), (Some(ErrorKind::Invalid), 0));
    assert_eq!(attempt(ROOM, 12, far, 9), (Some(ErrorKind::Invalid), 0));
    assert_eq!(
        attempt(ROOM, 8, |_| None, 9),
        (Some(ErrorKind::Unresolved), 0)
    );
    assert_eq!(attempt(ROOM, 8, far, 2), (Some(ErrorKind::WriteFailed), 3));
}

fn adding(number: i64) -> impl Fn(&mut Builder<'_>) {
    move |b| {
        let x = b.param(0);
        let sum = b.add_imm(x, number);
        b.ret(&[sum]);
    }
}

#[test]
fn a_thread_moves_from_one_tier_to_the_other_while_it_runs() {
    let [entry, cell, cold, caller, hot] = symbols();
    let [fast, optimizing] = [Level::Fast, Level::Optimized].map(|level| Compiler {
        target: &HOST,
        options: Options::new(level),
    });
    let (_first, [caller, cell]) = with_installer(&HOST, |mut installer| {
        fast.define(&mut installer, cold, adding(1));
        fast.define(&mut installer, caller, calling(entry));
        installer.redirectable(&HOST, entry, cell, cold);
        let (mapping, installed) = Mapping::install(installer, |_| None).unwrap();
        (
            mapping,
            [caller, cell].map(|each| installed.address_of(each).unwrap()),
        )
    });
    // SAFETY: the function has that signature, and its mapping lives to the end of the test.
    let call = unsafe { std::mem::transmute::<u64, extern "C" fn(i64) -> i64>(caller) };
    let (_second, hot) = with_installer(&HOST, |mut installer| {
        optimizing.define(&mut installer, hot, adding(2));
        let (mapping, installed) = Mapping::install(installer, |_| None).unwrap();
        (mapping, installed.address_of(hot).unwrap())
    });
    let cold_calls = AtomicU64::new(0);
    let is_redirected = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let runner = scope.spawn(|| {
            loop {
                let must_be_hot = is_redirected.load(Ordering::Acquire);
                match call(40) {
                    41 if !must_be_hot => _ = cold_calls.fetch_add(1, Ordering::Relaxed),
                    result => return result,
                }
            }
        });
        while cold_calls.load(Ordering::Relaxed) < 1000 && !runner.is_finished() {
            std::thread::yield_now();
        }
        // SAFETY: that is the entry's cell, and the new function has the old one's signature.
        unsafe { redirect(cell, hot) };
        is_redirected.store(true, Ordering::Release);
        assert_eq!(runner.join().unwrap(), 42);
    });
    assert!(cold_calls.into_inner() >= 1000);
}

#[test]
fn an_entry_is_refused_where_it_would_be_wrong() {
    let [entry, cell] = symbols();
    let kind = |own: &dyn NativeTarget, given: &dyn NativeTarget, cell_address| {
        with_installer(own, |mut installer| {
            installer.jump_through(given, entry, cell);
            let outcome = installer.install(&mut [0; 64], 0x1000, |_| Some(cell_address));
            outcome.err().map(|error| error.kind())
        })
    };
    let plain = &X86::BASELINE;
    let hardened = &X86::BASELINE.with_profile(Profile::RETPOLINE).unwrap();
    assert_eq!(kind(plain, plain, 0x2000), None);
    assert_eq!(kind(plain, plain, 1 << 40), Some(ErrorKind::OutOfRange));
    assert_eq!(
        kind(plain, &AArch64::BASELINE, 0x2000),
        Some(ErrorKind::Invalid)
    );
    assert_eq!(
        kind(hardened, hardened, 0x2000),
        Some(ErrorKind::Unsupported)
    );
}
