; Types that x86-64 lacks: one to expand, one to promote, and a division by a constant.
define i128 @wide(i128 %a, i128 %b, i13 %narrow) {
  %sum = add i128 %a, %b
  %tenth = udiv i13 %narrow, 10
  %extended = zext i13 %tenth to i128
  %result = xor i128 %sum, %extended
  ret i128 %result
}
