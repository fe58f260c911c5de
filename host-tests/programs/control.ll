; Phis that exchange values, switches of each density, computed goto through both kinds of table, and recursion.
@labels = private constant [2 x ptr] [ptr blockaddress(@threaded, %double), ptr blockaddress(@threaded, %stop)]
@distances = private constant [2 x i32] [
  i32 0,
  i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@relative, %two) to i64), i64 ptrtoint (ptr blockaddress(@relative, %one) to i64)) to i32)
]

define i64 @rotate(i32 %turns) {
entry:
  br label %loop
loop:
  %a = phi i64 [ 1, %entry ], [ %b, %loop ]
  %b = phi i64 [ 20, %entry ], [ %c, %loop ]
  %c = phi i64 [ 300, %entry ], [ %a, %loop ]
  %left = phi i32 [ %turns, %entry ], [ %fewer, %loop ]
  %fewer = sub i32 %left, 1
  %more = icmp ne i32 %left, 0
  br i1 %more, label %loop, label %done
done:
  %result = sub i64 %a, %c
  ret i64 %result
}

define i64 @classify(i64 %value) {
entry:
  switch i64 %value, label %done [
    i64 -9223372036854775808, label %edge
    i64 -2, label %low
    i64 -1, label %done
    i64 0, label %low
    i64 1, label %high
    i64 2, label %low
    i64 4, label %high
    i64 4294967296, label %edge
  ]
edge:
  br label %done
low:
  br label %done
high:
  br label %done
done:
  %class = phi i64 [ 0, %entry ], [ 0, %entry ], [ 1, %edge ], [ 2, %low ], [ 3, %high ]
  ret i64 %class
never:
  %cycle = getelementptr i8, ptr %cycle, i64 0
  br label %never
}

define i64 @threaded(i64 %start) {
entry:
  br label %double
double:
  %value = phi i64 [ %start, %entry ], [ %doubled, %double ]
  %doubled = shl i64 %value, 1
  %is_large = icmp ugt i64 %doubled, 1000
  %index = zext i1 %is_large to i64
  %slot = getelementptr ptr, ptr @labels, i64 %index
  %next = load ptr, ptr %slot
  indirectbr ptr %next, [label %double, label %stop]
stop:
  ret i64 %doubled
}

define i64 @relative(i64 %index) {
  %slot = getelementptr i32, ptr @distances, i64 %index
  %distance = load i32, ptr %slot
  %next = getelementptr i8, ptr blockaddress(@relative, %one), i32 %distance
  indirectbr ptr %next, [label %one, label %two]
one:
  ret i64 1
two:
  ret i64 2
}

define i64 @fibonacci(i64 %n) {
  %is_small = icmp ult i64 %n, 2
  br i1 %is_small, label %small, label %large
small:
  ret i64 %n
large:
  %n1 = sub i64 %n, 1
  %n2 = sub i64 %n, 2
  %a = call i64 @fibonacci(i64 %n1)
  %b = call i64 @fibonacci(i64 %n2)
  %sum = add i64 %a, %b
  ret i64 %sum
}

define void @apply(ptr %function, i64 %argument) {
  %result = call i64 %function(i64 %argument)
  tail call void @show(i64 %result)
  ret void
}

define i32 @main() {
entry:
  %rotated = call i64 @rotate(i32 4)
  call void @show(i64 %rotated)
  call void @apply(ptr @threaded, i64 3)
  call void @apply(ptr @relative, i64 0)
  call void @apply(ptr @relative, i64 1)
  call void @apply(ptr @fibonacci, i64 15)
  call void @apply(ptr @classify, i64 -9223372036854775808)
  call void @apply(ptr @classify, i64 4294967296)
  call void @apply(ptr @classify, i64 4294967297)
  br label %loop
loop:
  %value = phi i64 [ -3, %entry ], [ %next, %loop ]
  call void @apply(ptr @classify, i64 %value)
  %next = add i64 %value, 1
  %more = icmp slt i64 %next, 6
  br i1 %more, label %loop, label %done
done:
  ret i32 0
}
