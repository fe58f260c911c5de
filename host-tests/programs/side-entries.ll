; `aside` belongs to the outer loop only by way of an edge into the middle of the inner one.
define i64 @walk(i64 %choices) noinline {
entry:
  br label %outer
outer:
  %left = phi i64 [ %choices, %entry ], [ %fewer, %latch ]
  %path = phi i64 [ 0, %entry ], [ %through, %latch ]
  %skips = trunc i64 %left to i1
  br i1 %skips, label %aside, label %inner
aside:
  %marked = add i64 %path, 1
  br label %middle
inner:
  %before = phi i64 [ %path, %outer ], [ %through, %middle ]
  %counted = add i64 %before, 2
  br label %middle
middle:
  %arrived = phi i64 [ %marked, %aside ], [ %counted, %inner ]
  %through = mul i64 %arrived, 10
  %again = icmp ult i64 %through, 100
  br i1 %again, label %inner, label %latch
latch:
  %fewer = lshr i64 %left, 1
  %done = icmp eq i64 %fewer, 0
  br i1 %done, label %exit, label %outer
exit:
  ret i64 %through
}

define i32 @main() {
  %first = call i64 @walk(i64 5)
  call void @show(i64 %first)
  %second = call i64 @walk(i64 6)
  call void @show(i64 %second)
  ret i32 0
}
