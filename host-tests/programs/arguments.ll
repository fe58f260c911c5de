; Arguments that are undefined, and one that is too long to copy with a few moves.
@table = global [75 x i32] zeroinitializer

define i32 @last(i32 %a, double %b, <4 x i32> %c, i32 %kept) noinline {
  ret i32 %kept
}

define i32 @spoil(ptr byval([75 x i32]) %copy) noinline {
  %end = getelementptr i32, ptr %copy, i32 74
  %first = load i32, ptr %copy
  %last = load i32, ptr %end
  store volatile i32 0, ptr %end
  %sum = add i32 %first, %last
  ret i32 %sum
}

define i32 @main() {
  %kept = call i32 @last(i32 undef, double undef, <4 x i32> undef, i32 7)
  call void @show32(i32 %kept)
  %end = getelementptr i32, ptr @table, i32 74
  store i32 30, ptr @table
  store i32 12, ptr %end
  %sum = call i32 @spoil(ptr byval([75 x i32]) @table)
  call void @show32(i32 %sum)
  %after = load i32, ptr %end
  call void @show32(i32 %after)
  ret i32 0
}
