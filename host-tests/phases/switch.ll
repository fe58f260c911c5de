; A dense run of cases, for a table, and a far one, for a comparison.
define float @weight(i32 %kind, float %base) {
entry:
  switch i32 %kind, label %done [
    i32 1, label %double
    i32 2, label %negate
    i32 3, label %double
    i32 4, label %square
    i32 5, label %negate
    i32 9000, label %square
  ]
double:
  %doubled = fadd float %base, %base
  br label %done
negate:
  %negated = fneg float %base
  br label %done
square:
  %squared = fmul float %base, %base
  br label %done
done:
  %weight = phi float [ 1.5, %entry ], [ %doubled, %double ], [ %negated, %negate ], [ %squared, %square ]
  ret float %weight
}
