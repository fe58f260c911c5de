; A function with a little of everything for `dagling explain`: an address, a type that is too wide, and a division.
define i64 @scale(ptr %table, i32 %index, i128 %bias) {
  %wide = zext i32 %index to i64
  %place = getelementptr i64, ptr %table, i64 %wide
  %entry = load i64, ptr %place
  %long = zext i64 %entry to i128
  %sum = add i128 %long, %bias
  %high = lshr i128 %sum, 64
  %carry = trunc i128 %high to i64
  %share = udiv i64 %carry, 10
  ret i64 %share
}
