
; Appended to every program.
@show.format = private constant [6 x i8] c"%lld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %value) noinline {
  call i32 (ptr, ...) @printf(ptr @show.format, i64 %value)
  ret void
}

define internal void @show32(i32 %value) noinline {
  %wide = sext i32 %value to i64
  call void @show(i64 %wide)
  ret void
}
