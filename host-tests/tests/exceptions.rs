//! Calls that unwind, in the builder and in texts. `platforms/exceptions.rs` runs them.

use dagling_host_tests::compare::Way;
use dagling_host_tests::{ARENA_BYTES, wasm};
use dagling_llvm::Bump;
use dagling_targets::{
    Arena, Block, Builder, Code, Error, Level, Options, Param, Referent, Signature, Symbol, Target,
    Value, Wasm, X86, compile,
};

const UNARY: Signature<'static> = Signature::new(&[Param::I64], &[Param::I64]);

/// Builds a call that goes on at a `normal` block or at a `pad`, which `fill` is to end. It is given
/// those two, and the call's result. Then `visit` gets the pad and the code.
fn with_invoke(
    target: &dyn Target,
    level: Level,
    fill: impl FnOnce(&mut Builder<'_>, [Block; 2], Value),
    visit: impl FnOnce(Block, &Code<'_>),
) -> Result<(), Error> {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &UNARY);
    let blocks @ [normal, pad] = [(); 2].map(|()| b.block());
    let callee = b.symbol(Symbol::new(0).unwrap(), 0);
    let argument = b.param(0);
    let result = b.invoke(callee, &UNARY, &[argument], normal, pad);
    fill(&mut b, blocks, result);
    let output = &mut [0; 4096];
    compile(b.finish()?, target, &Options::new(level), output).map(|code| visit(pad, &code))
}

fn cleanup(b: &mut Builder<'_>, [normal, pad]: [Block; 2], result: Value) {
    b.switch_to(normal);
    b.ret(&[result]);
    b.switch_to(pad);
    let exception = b.landing_pad();
    b.resume(exception.pointer);
}

#[test]
fn a_call_site_covers_its_call_and_leads_to_its_pad() {
    for level in [Level::Fast, Level::Optimized] {
        let check = |pad, code: &Code<'_>| {
            let [site] = code.call_sites().collect::<Vec<_>>()[..] else {
                panic!("there is one site");
            };
            let [call, resume] = code.relocations().collect::<Vec<_>>()[..] else {
                panic!("there are two calls");
            };
            assert_eq!(site.pad, pad);
            assert!((site.start..site.end).contains(&call.offset));
            assert!((site.end..resume.offset).contains(&site.landing));
            assert!(
                matches!(resume.referent, Referent::Runtime(routine) if routine.is_named("_Unwind_Resume"))
            );
            assert_ne!(code.unwind_rows().count(), 0);
        };
        with_invoke(&X86::default(), level, cleanup, check).unwrap();
    }
}

#[test]
fn misused_pads_are_errors() {
    type Fill = fn(&mut Builder<'_>, [Block; 2], Value);
    let cases: [(&str, Fill); 4] = [
        ("no landing pad", |b, blocks, _| {
            for block in blocks {
                b.switch_to(block);
                b.unreachable();
            }
        }),
        ("a jump leads to a landing pad", |b, [normal, pad], _| {
            b.switch_to(normal);
            b.jump(pad);
            b.switch_to(pad);
            b.landing_pad();
            b.unreachable();
        }),
        ("may have unwound", |b, [normal, pad], result| {
            b.switch_to(normal);
            b.unreachable();
            b.switch_to(pad);
            b.landing_pad();
            b.ret(&[result]);
        }),
        ("not the first instruction", |b, [_, pad], _| {
            b.switch_to(pad);
            let x = b.param(0);
            b.mul(x, x);
            b.landing_pad();
        }),
    ];
    let refusal = |target: &dyn Target, fill| {
        let outcome = with_invoke(target, Level::Optimized, fill, |_, _| {});
        outcome.unwrap_err().to_string()
    };
    for (cause, fill) in cases {
        let error = refusal(&X86::default(), fill);
        assert!(error.contains(cause), "`{error}` does not say `{cause}`");
    }
    assert!(refusal(&Wasm::default(), cleanup).contains("-fwasm-exceptions"));
}

/// A function with WebAssembly's personality, whose call unwinds to the block that starts with `pad`.
fn with_funclet(pad: &str) -> String {
    format!(
        "declare i32 @__gxx_wasm_personality_v0(...)
        declare i32 @setjmp(ptr) returns_twice
        declare void @g()
        define void @f(ptr %p) personality ptr @__gxx_wasm_personality_v0 {{
          invoke void @g() to label %done unwind label %pad
        done:
          ret void
        pad:
          {pad}
        }}"
    )
}

/// The validator is given only the form that is asked for.
#[test]
fn complete_modules_have_their_tags() {
    let source = with_funclet(
        "%switch = catchswitch within none [label %handler] unwind to caller
        handler:
          %catch = catchpad within %switch [ptr null]
          %thrown = call ptr @llvm.wasm.get.exception(token %catch)
          call void @llvm.wasm.throw(i32 1, ptr %thrown) [ \"funclet\"(token %catch) ]
          unreachable",
    );
    for (way, features) in Way::TIERS.into_iter().zip(["", "+exnref"]) {
        wasm::complete_module(&source, &wasm::settings(way, "mvp", features)).unwrap();
    }
}

#[test]
fn webassembly_names_what_it_cannot_unwind() {
    let cases = [
        (
            "needs funclets",
            "%x = landingpad { ptr, i32 } cleanup\n unreachable",
        ),
        (
            "only one handler",
            "%s = catchswitch within none [label %a, label %b] unwind to caller",
        ),
        (
            "`setjmp` in a function that handles exceptions",
            "%c = cleanuppad within none []\n call i32 @setjmp(ptr %p)\n unreachable",
        ),
        (
            "the start of a loop",
            "%c = cleanuppad within none []\n invoke void @g() to label %done unwind label %pad",
        ),
        (
            "its own pad",
            "%c = cleanuppad within none []\n cleanupret from %c unwind label %pad",
        ),
        (
            "in no funclet",
            "%c = cleanuppad within none []\n call void @llvm.wasm.rethrow()\n unreachable",
        ),
        (
            "not that of a funclet's pad",
            "%c = cleanuppad within none []\n cleanupret from %p unwind to caller",
        ),
    ];
    for (cause, pad) in cases {
        for way in Way::TIERS {
            let outcome = wasm::unit(
                &with_funclet(pad),
                &wasm::settings(way, "", ""),
                &Bump::new(),
            )
            .map(drop);
            let error = format!("{:#}", outcome.expect_err(cause));
            assert!(error.contains(cause), "`{error}` does not say `{cause}`");
        }
    }
}
