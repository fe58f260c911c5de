//! The one step from a builder to a function of this process, and the builder's short forms, which
//! it runs.

use dagling_targets::{
    AArch64, Access, Builder, ErrorKind, HOST, Import, IntCondition, Jit, Level, Mapping, Opcode,
    Options, Type, Value,
};

use crate::{Compiler, UNARY, calling, symbols, with_installer};

type Unary = extern "C" fn(i64) -> i64;

/// What the function that `body` builds gives for `x`, in both tiers alike.
fn run(jit: Jit<'_>, x: i64, body: impl Fn(&mut Builder<'_>)) -> i64 {
    let [fast, optimized] = [Level::Fast, Level::Optimized].map(|level| {
        let mut jit = jit;
        jit.options.level = level;
        let function = jit.function(&UNARY, &body).unwrap();
        // SAFETY: the function has that signature, and lives until the call has returned.
        unsafe { function.entry::<Unary>()(x) }
    });
    assert_eq!(fast, optimized);
    fast
}

fn returning(compute: impl Fn(&mut Builder<'_>, Value) -> Value) -> impl Fn(&mut Builder<'_>) {
    move |b| {
        let x = b.param(0);
        let result = compute(b, x);
        b.ret(&[result]);
    }
}

#[test]
fn each_short_form_computes_what_it_says() {
    type Form = fn(&mut Builder<'_>, Value) -> Value;
    const X: i64 = -0x1234_5678_9ABC_DE71;
    let forms: &[(Form, i64)] = &[
        (|b, x| b.add_imm(x, 1 << 40), X + (1 << 40)),
        (|b, x| b.sub_imm(x, 9), X - 9),
        (|b, x| b.mul_imm(x, -3), X * -3),
        (|b, x| b.udiv_imm(x, 7), (X as u64 / 7) as i64),
        (|b, x| b.sdiv_imm(x, 7), X / 7),
        (|b, x| b.urem_imm(x, 1000), (X as u64 % 1000) as i64),
        (|b, x| b.srem_imm(x, 1000), X % 1000),
        (|b, x| b.and_imm(x, -256), X & -256),
        (|b, x| b.or_imm(x, 0xFF), X | 0xFF),
        (|b, x| b.xor_imm(x, 0xFF), X ^ 0xFF),
        (|b, x| b.shl_imm(x, 5), X << 5),
        (|b, x| b.lshr_imm(x, 5), (X as u64 >> 5) as i64),
        (|b, x| b.ashr_imm(x, 5), X >> 5),
        (|b, x| b.neg(x), -X),
        (|b, x| b.not(x), !X),
        (|b, x| b.zext_in_reg(x, Type::I8), X as u8 as i64),
        (|b, x| b.sext_in_reg(x, Type::I8), X as i8 as i64),
        (|b, x| b.sext_in_reg(x, Type::I64), X),
        (
            |b, x| {
                let is_less = b.icmp_imm(IntCondition::Slt, x, 0);
                b.sext(is_less, Type::I64)
            },
            -1,
        ),
        (
            |b, x| {
                let float = b.cast(Opcode::Bitcast, x, Type::F64);
                let negated = b.fneg(float);
                b.cast(Opcode::Bitcast, negated, Type::I64)
            },
            X ^ i64::MIN,
        ),
        (
            |b, x| {
                let halves = b.cast(Opcode::Bitcast, x, Type::I32.vector(2).unwrap());
                let sums = b.add_imm(halves, 1);
                b.cast(Opcode::Bitcast, sums, Type::I64)
            },
            X + 0x1_0000_0001,
        ),
    ];
    for (index, (form, expected)) in forms.iter().enumerate() {
        assert_eq!(
            run(Jit::default(), X, returning(form)),
            *expected,
            "{index}"
        );
    }
}

#[test]
fn a_function_finds_itself_the_runtime_and_the_callers_symbols() {
    let factorial = returning(|b, x| {
        let [base, step] = [b.block(), b.block()];
        let is_zero = b.icmp_imm(IntCondition::Eq, x, 0);
        b.branch(is_zero, base, step);
        b.switch_to(base);
        let one = b.int(Type::I64, 1);
        b.ret(&[one]);
        b.switch_to(step);
        let callee = b.symbol(Jit::SELF, 0);
        let less = b.sub_imm(x, 1);
        let rest = b.call(callee, &UNARY, &[less]);
        b.mul(x, rest)
    });
    assert_eq!(run(Jit::default(), 10, factorial), 3_628_800);

    let remainder = returning(|b, x| {
        let operands = [b.cast(Opcode::SiToFp, x, Type::F64), b.f64(7.0)];
        let remainder = b.apply(Opcode::FRem, &operands);
        b.cast(Opcode::FpToSi, remainder, Type::I64)
    });
    assert_eq!(run(Jit::default(), 100, remainder), 2);

    extern "C" fn double(x: i64) -> i64 {
        2 * x
    }
    let [callee] = symbols();
    let resolve = |import| (import == Import::Symbol(callee)).then_some(double as *const () as u64);
    let mut jit = Jit::default();
    jit.resolve = &resolve;
    assert_eq!(run(jit, 21, calling(callee)), 42);
}

#[test]
fn each_step_reports_its_failure() {
    let kind = |change: fn(&mut Jit<'_>), body: &dyn Fn(&mut Builder<'_>)| {
        let mut jit = Jit::default();
        change(&mut jit);
        jit.function(&UNARY, body).unwrap_err().kind()
    };
    let negate = &returning(|b, x| b.neg(x));
    assert_eq!(kind(|_| {}, &|b| b.ret(&[])), ErrorKind::Invalid);
    assert_eq!(
        kind(|_| {}, &calling(symbols::<1>()[0])),
        ErrorKind::Unresolved
    );
    assert_eq!(
        kind(|jit| jit.arena_bytes = 0, negate),
        ErrorKind::OutOfMemory
    );
    assert_eq!(
        kind(|jit| jit.arena_bytes = 1 << 62, negate),
        ErrorKind::OutOfMemory
    );
    assert_eq!(
        kind(|jit| jit.output_bytes = 1, negate),
        ErrorKind::OutputFull
    );
    assert_eq!(
        kind(|jit| jit.options.fuel = Some(1), negate),
        ErrorKind::OutOfFuel
    );
    assert_eq!(
        kind(|jit| jit.target = &AArch64::BASELINE, negate),
        ErrorKind::Invalid
    );
}

/// The permissions of the page at `address`, as Linux lists them.
fn permissions(address: u64) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let holds = |line: &&str| {
        let mut bounds = line
            .split(['-', ' '])
            .map(|word| u64::from_str_radix(word, 16));
        (bounds.next().unwrap().unwrap()..bounds.next().unwrap().unwrap()).contains(&address)
    };
    maps.lines()
        .find(holds)
        .unwrap()
        .split(' ')
        .nth(1)
        .unwrap()
        .into()
}

#[test]
fn each_part_of_a_mapping_has_its_own_protection() {
    let [function, step, total] = symbols();
    let compiler = Compiler {
        target: &HOST,
        options: Options::default(),
    };
    with_installer(&HOST, |mut installer| {
        let accumulate = returning(|b, _| {
            let places = [step, total].map(|symbol| b.symbol(symbol, 0));
            let [step, total] = places.map(|place| b.load(Type::I64, place, Access::aligned(8)));
            let sum = b.add(step, total);
            b.store(places[1], sum, Access::aligned(8));
            sum
        });
        compiler.define(&mut installer, function, accumulate);
        installer.constant(step, &5i64.to_le_bytes(), 8);
        installer.data(total, &[], 8, 1 << 20);
        let (mapping, installed) = Mapping::install(installer, |_| None).unwrap();
        let addresses = [function, step, total].map(|each| installed.address_of(each).unwrap());
        assert!(
            addresses
                .iter()
                .all(|each| mapping.addresses().contains(each))
        );
        assert_eq!(addresses.map(permissions), ["r-xp", "r--p", "rw-p"]);
        assert_eq!(addresses[2] % (1 << 20), 0);
        // SAFETY: the function has that signature, and the mapping lives.
        let accumulate = unsafe { std::mem::transmute::<u64, Unary>(addresses[0]) };
        assert_eq!([accumulate(0), accumulate(0)], [5, 10]);
    });
}
