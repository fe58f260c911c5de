; A prefetch before a step of its base, which must not join as it would with a load.
@numbers = private constant [4 x i64] [ i64 1, i64 20, i64 300, i64 4000 ]
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)

define ptr @prefetch_all(i64 %count, ptr %start) noinline {
entry:
  br label %loop
loop:
  %place = phi ptr [ %start, %entry ], [ %next, %loop ]
  %left = phi i64 [ %count, %entry ], [ %fewer, %loop ]
  call void @llvm.prefetch.p0(ptr %place, i32 0, i32 3, i32 1)
  %next = getelementptr i8, ptr %place, i64 8
  %fewer = sub i64 %left, 1
  %more = icmp ne i64 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  %last = load i64, ptr %next
  call void @show(i64 %last)
  ret ptr %next
}

define i32 @main() {
  call ptr @prefetch_all(i64 3, ptr @numbers)
  ret i32 0
}
