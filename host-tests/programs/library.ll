; Native only: variable arguments, `setjmp`, callbacks from the C library, constructors and a required tail call.
; Needs: x86-library
%VaList = type { i32, i32, ptr, ptr }

@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @late, ptr null },
  { i32, ptr, ptr } { i32 101, ptr @early, ptr null }
]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @last, ptr null }]
@context = global [64 x i64] zeroinitializer, align 16
@numbers = global [4 x i32] [i32 30, i32 -10, i32 40, i32 20]
@format = private constant [34 x i8] c"%d %.1f %d %d %d %d %d %.1f %lld\0A\00"

declare i32 @vprintf(ptr, ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32) noreturn
declare void @qsort(ptr, i64, i64, ptr)

define internal void @early() {
  call void @show(i64 1)
  ret void
}

define internal void @late() {
  call void @show(i64 2)
  ret void
}

define internal void @last() {
  call void @show(i64 99)
  ret void
}

define void @print(ptr %format, ...) {
  %list = alloca %VaList
  %copy = alloca %VaList
  call void @llvm.va_start.p0(ptr %list)
  call void @llvm.va_copy.p0(ptr %copy, ptr %list)
  call i32 @vprintf(ptr %format, ptr %list)
  %first = va_arg ptr %copy, i32
  %second = va_arg ptr %copy, double
  %whole = fptosi double %second to i32
  %sum = add i32 %first, %whole
  call void @show32(i32 %sum)
  call void @llvm.va_end.p0(ptr %copy)
  call void @llvm.va_end.p0(ptr %list)
  ret void
}

define i32 @compare(ptr %left, ptr %right) {
  %a = load i32, ptr %left
  %b = load i32, ptr %right
  %order = sub i32 %a, %b
  ret i32 %order
}

define void @jumping(i64 %kept) {
  %code = call i32 @_setjmp(ptr @context)
  call void @show(i64 %kept)
  %is_first = icmp eq i32 %code, 0
  br i1 %is_first, label %jump, label %done
jump:
  call void @longjmp(ptr @context, i32 7)
  unreachable
done:
  call void @show32(i32 %code)
  ret void
}

; Ten million frames would not fit on the stack.
define i64 @count_down(i64 %left, i64 %sum) {
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %again
done:
  ret i64 %sum
again:
  %fewer = sub i64 %left, 1
  %more = add i64 %sum, %left
  %result = musttail call i64 @count_down(i64 %fewer, i64 %more)
  ret i64 %result
}

define i32 @main() {
  call void (ptr, ...) @print(ptr @format, i32 1, double 20.5, i32 2, i32 3, i32 4, i32 5, i32 6, double -0.5, i64 -4294967296)
  call void @qsort(ptr @numbers, i64 4, i64 4, ptr @compare)
  %least = load i32, ptr @numbers
  call void @show32(i32 %least)
  call void @jumping(i64 123)
  %sum = call i64 @count_down(i64 10000000, i64 0)
  call void @show(i64 %sum)
  ret i32 0
}
