; A value that lives across a call, a stack slot, a near and a far symbol, and a cold block.
@count = dso_local global i32 0
declare zeroext i1 @fill(ptr, i8 signext)
declare void @abort() cold noreturn

define i32 @checked(i32 %extra) {
  %slot = alloca i32, align 4
  %is_filled = call i1 @fill(ptr %slot, i8 -1)
  br i1 %is_filled, label %good, label %bad
bad:
  call void @abort()
  unreachable
good:
  %value = load i32, ptr %slot, align 4
  %sum = add i32 %value, %extra
  store i32 %sum, ptr @count, align 4
  ret i32 %sum
}
