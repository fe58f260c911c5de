; Chains of tail calls, direct and through a pointer, that are deeper than any engine's stack and each have a frame.
; Features: +tail-call
@next = global ptr @even

define internal { i64, i64 } @odd(i32 %n, i64 %sum) noinline {
  %cell = alloca [64 x i64]
  store volatile i64 %sum, ptr %cell
  %kept = load volatile i64, ptr %cell
  %more = add i64 %kept, 3
  %callee = load volatile ptr, ptr @next
  %result = musttail call { i64, i64 } %callee(i32 %n, i64 %more)
  ret { i64, i64 } %result
}

define internal { i64, i64 } @even(i32 %n, i64 %sum) noinline {
  %is_done = icmp eq i32 %n, 0
  br i1 %is_done, label %done, label %again
again:
  %fewer = sub i32 %n, 1
  %result = musttail call { i64, i64 } @odd(i32 %fewer, i64 %sum)
  ret { i64, i64 } %result
done:
  %pair = insertvalue { i64, i64 } { i64 -1, i64 poison }, i64 %sum, 1
  ret { i64, i64 } %pair
}

define i32 @main() {
  %pair = call { i64, i64 } @even(i32 20000, i64 1)
  %first = extractvalue { i64, i64 } %pair, 0
  %second = extractvalue { i64, i64 } %pair, 1
  call void @show(i64 %first)    ; Prints: -1
  call void @show(i64 %second)    ; Prints: 60001
  ret i32 0
}
