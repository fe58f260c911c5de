; Prints the primes below its argument, or below 50:  dagling run examples/primes.ll 100

@number = private constant [4 x i8] c"%d \00"

declare i32 @atoi(ptr)
declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

define internal i1 @is_prime(i32 %candidate) {
entry:
  br label %test
test:
  %divisor = phi i32 [ 2, %entry ], [ %next, %divide ]
  %square = mul i32 %divisor, %divisor
  %is_past = icmp ugt i32 %square, %candidate
  br i1 %is_past, label %done, label %divide
divide:
  %next = add i32 %divisor, 1
  %remainder = urem i32 %candidate, %divisor
  %divides = icmp eq i32 %remainder, 0
  br i1 %divides, label %done, label %test
done:
  ret i1 %is_past
}

define i32 @main(i32 %argc, ptr %argv) {
entry:
  %has_limit = icmp sgt i32 %argc, 1
  br i1 %has_limit, label %read, label %test
read:
  %slot = getelementptr ptr, ptr %argv, i32 1
  %argument = load ptr, ptr %slot
  %given = call i32 @atoi(ptr %argument)
  br label %test
test:
  %limit = phi i32 [ 50, %entry ], [ %given, %read ], [ %limit, %try ], [ %limit, %print ]
  %candidate = phi i32 [ 2, %entry ], [ 2, %read ], [ %next, %try ], [ %next, %print ]
  %next = add i32 %candidate, 1
  %more = icmp slt i32 %candidate, %limit
  br i1 %more, label %try, label %done
try:
  %is_prime = call i1 @is_prime(i32 %candidate)
  br i1 %is_prime, label %print, label %test
print:
  call i32 (ptr, ...) @printf(ptr @number, i32 %candidate)
  br label %test
done:
  call i32 @putchar(i32 10)
  ret i32 0
}
