; Each form of reference to a symbol. The loader defines `per_thread`.

@per_thread = external thread_local global i32
@absent = extern_weak global i32
@bytes = dso_local global [200 x i8] zeroinitializer, align 64
@halves = dso_local global [200 x i16] zeroinitializer, align 64
@words = dso_local global [200 x i32] zeroinitializer, align 64
@pairs = dso_local global [200 x i64] zeroinitializer, align 64
@pointer = dso_local global ptr getelementptr (i8, ptr @words, i32 252)
@distance = dso_local constant i32 trunc (i64 sub (i64 ptrtoint (ptr @words to i64), i64 ptrtoint (ptr @distance to i64)) to i32)

declare i32 @abs(i32)

define internal i32 @onward(i32 %x) noinline {
  %result = tail call i32 @abs(i32 %x)
  ret i32 %result
}

; Each array is written in one form and read in another, at an offset whose low six bits are nearly all ones.
define internal void @accesses(i32 %index, i32 %x, float %single, double %double) noinline {
  %past = getelementptr i8, ptr getelementptr (i8, ptr @bytes, i32 63), i32 %index
  store volatile i8 11, ptr %past
  %first = load volatile i8, ptr getelementptr (i8, ptr @bytes, i32 127)
  %first.wide = zext i8 %first to i32
  call void @show32(i32 %first.wide)

  %narrow = trunc i32 %x to i8
  %before = getelementptr i8, ptr getelementptr (i8, ptr @bytes, i32 62), i32 %x
  store volatile i8 %narrow, ptr getelementptr (i8, ptr @bytes, i32 87)
  %again = load volatile i8, ptr %before
  %again.wide = zext i8 %again to i32
  call void @show32(i32 %again.wide)

  %half = getelementptr i16, ptr getelementptr (i8, ptr @halves, i32 62), i32 %index
  %sum = add i32 %x, 1
  %sum.narrow = trunc i32 %sum to i16
  store volatile i16 %sum.narrow, ptr getelementptr (i8, ptr @halves, i32 190)
  %second = load volatile i16, ptr %half
  %second.wide = sext i16 %second to i32
  call void @show32(i32 %second.wide)

  %word = getelementptr i32, ptr getelementptr (i8, ptr @words, i32 -4), i32 %index
  %product = mul i32 %x, %x
  store volatile i32 %product, ptr %word
  %place = load volatile ptr, ptr @pointer
  %third = load volatile i32, ptr %place
  call void @show32(i32 %third)

  %offset = load volatile i32, ptr @distance
  %start = getelementptr i8, ptr @distance, i32 %offset
  %last = getelementptr i8, ptr %start, i32 252
  %fourth = load volatile i32, ptr %last
  call void @show32(i32 %fourth)

  %scaled = fmul float %single, 0x3FF3333340000000
  %scaled.bits = bitcast float %scaled to i32
  call void @show32(i32 %scaled.bits)
  %shifted = fadd double %double, 0x3FB999999999999A
  store volatile double %shifted, ptr getelementptr (i8, ptr @pairs, i32 56)
  %pair = load volatile i64, ptr getelementptr (i8, ptr @pairs, i32 56)
  call void @show(i64 %pair)
  ret void
}

define i32 @main() {
  call void @accesses(i32 64, i32 25, float 1.0, double 0.0)
  %own = call ptr @llvm.threadlocal.address.p0(ptr @per_thread)
  %local = load i32, ptr %own
  call void @show32(i32 %local)
  %null = ptrtoint ptr @absent to i64
  call void @show(i64 %null)
  %positive = call i32 @onward(i32 -5)
  call void @show32(i32 %positive)
  ret i32 0
}
