; A counted loop: phis, a scaled address, a load that can fold, and a compare that feeds its branch.
define i64 @sum(ptr %numbers, i64 %count) {
entry:
  %is_empty = icmp eq i64 %count, 0
  br i1 %is_empty, label %done, label %loop, !prof !0
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %address = getelementptr inbounds { i32, i64 }, ptr %numbers, i64 %index, i32 1
  %number = load i64, ptr %address, align 8
  %sum = add nsw i64 %total, %number
  %next = add nuw i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  %result = phi i64 [ 0, %entry ], [ %sum, %loop ]
  ret i64 %result
}

!0 = !{!"branch_weights", i32 1, i32 15}
