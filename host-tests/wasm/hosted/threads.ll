; For `threads.mjs`. No function has a frame, so the threads need no stacks of their own.
@own = internal thread_local global i32 7
@gate = internal global i32 0
@narrow = internal global i32 0
@wide = internal global i64 0

declare i32 @llvm.wasm.memory.atomic.wait32(ptr, i32, i64)
declare i32 @llvm.wasm.memory.atomic.wait64(ptr, i64, i64)
declare i32 @llvm.wasm.memory.atomic.notify(ptr, i32)

declare ptr @llvm.thread.pointer()
declare ptr @llvm.thread.pointer.p0()
declare ptr @llvm.wasm.tls.base()

define ptr @base() {
  %first = call ptr @llvm.thread.pointer()
  %second = call ptr @llvm.thread.pointer.p0()
  %third = call ptr @llvm.wasm.tls.base()
  %agree = icmp eq ptr %first, %second
  %base = select i1 %agree, ptr %third, ptr null
  ret ptr %base
}

; Sleeps until the gate opens, adds `step` to each total many times, and gives its own total.
define i32 @work(i32 %step) {
entry:
  call i32 @llvm.wasm.memory.atomic.wait32(ptr @gate, i32 0, i64 -1)
  fence syncscope("singlethread") seq_cst
  %wide = zext i32 %step to i64
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %loop ]
  atomicrmw add ptr @narrow, i32 %step monotonic
  atomicrmw usub_cond ptr @wide, i64 0 seq_cst
  atomicrmw add ptr @wide, i64 %wide seq_cst
  %old = load volatile i32, ptr @own
  %new = add i32 %old, %step
  store volatile i32 %new, ptr @own
  %next = add i32 %turn, 1
  %more = icmp ult i32 %next, 200000
  br i1 %more, label %loop, label %done
done:
  ret i32 %new
}

define void @open() {
  store atomic i32 1, ptr @gate seq_cst, align 4
  fence seq_cst
  call i32 @llvm.wasm.memory.atomic.notify(ptr @gate, i32 2)
  ret void
}

define i32 @narrow_total() {
  %total = load atomic i32, ptr @narrow acquire, align 4
  ret i32 %total
}

define i64 @wide_total() {
  %total = load atomic i64, ptr @wide acquire, align 8
  ret i64 %total
}

; These give 1 if the total is another, and 2 when the time is up.
define i32 @wait_narrow(i32 %total) {
  %outcome = call i32 @llvm.wasm.memory.atomic.wait32(ptr @narrow, i32 %total, i64 1000)
  ret i32 %outcome
}

define i32 @wait_wide(i64 %total) {
  %outcome = call i32 @llvm.wasm.memory.atomic.wait64(ptr @wide, i64 %total, i64 1000)
  ret i32 %outcome
}
