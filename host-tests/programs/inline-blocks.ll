; Copies and fills that may not become calls take any length. Each line is a hash of 32 bytes.
@from = global [32 x i8] c"0123456789abcdefghijklmnopqrstuv", align 8
@to = global [32 x i8] zeroinitializer, align 8

define internal void @show_and_clear() noinline {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ 0, %entry ], [ %mixed, %loop ]
  %place = getelementptr i8, ptr @to, i32 %index
  %byte = load i8, ptr %place
  store i8 0, ptr %place
  %wide = zext i8 %byte to i32
  %scaled = mul i32 %hash, 31
  %mixed = add i32 %scaled, %wide
  %next = add i32 %index, 1
  %repeats = icmp ult i32 %next, 32
  br i1 %repeats, label %loop, label %end
end:
  call void @show32(i32 %mixed)
  ret void
}

define internal void @move(i32 %length, i8 %byte) noinline {
  %short = trunc i32 %length to i16
  %to.odd = getelementptr i8, ptr @to, i32 1
  call void @llvm.memcpy.inline.p0.p0.i32(ptr align 8 @to, ptr align 8 @from, i32 %length, i1 false)
  call void @show_and_clear()
  call void @llvm.memcpy.inline.p0.p0.i16(ptr %to.odd, ptr @from, i16 %short, i1 true)
  call void @show_and_clear()
  call void @llvm.memset.inline.p0.i32(ptr align 8 @to, i8 %byte, i32 %length, i1 false)
  call void @show_and_clear()
  ret void
}

define i32 @main() {
  call void @move(i32 0, i8 1)
  call void @move(i32 3, i8 2)
  call void @move(i32 8, i8 -3)
  call void @move(i32 29, i8 -4)
  ret i32 0
}
