; Structs and arrays as values: flattened when small, and copied through the frame when large.
%Pair = type { i8, %Inner }
%Inner = type { i64, [2 x i16] }
%Packed = type <{ i8, i32, i16 }>
%Large = type { i32, [1000 x i32] }

@pair = global %Pair { i8 -3, %Inner { i64 77, [2 x i16] [i16 5, i16 -6] } }
@packed = global %Packed <{ i8 1, i32 70000, i16 -2 }>
@large = global %Large { i32 9, [1000 x i32] zeroinitializer }
@copy = global %Large zeroinitializer

define %Pair @swap_halves(%Pair %pair) {
  %low = extractvalue %Pair %pair, 1, 1, 0
  %high = extractvalue %Pair %pair, 1, 1, 1
  %one = insertvalue %Pair %pair, i16 %high, 1, 1, 0
  %both = insertvalue %Pair %one, i16 %low, 1, 1, 1
  ret %Pair %both
}

define void @show_pair(%Pair %pair) {
  %inner = extractvalue %Pair %pair, 1
  %word = extractvalue %Inner %inner, 0
  %half = extractvalue %Inner %inner, 1, 0
  %wide = sext i16 %half to i64
  call void @show(i64 %word)
  call void @show(i64 %wide)
  ret void
}

define i32 @main() {
entry:
  %first = load %Pair, ptr @pair
  br label %loop
loop:
  %pair = phi %Pair [ %first, %entry ], [ %swapped, %loop ]
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %swapped = call %Pair @swap_halves(%Pair %pair)
  call void @show_pair(%Pair %swapped)
  %next = add i32 %count, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %done
done:
  %chosen = select i1 %more, %Pair zeroinitializer, %Pair %swapped
  store %Pair %chosen, ptr @pair
  %stored = load i16, ptr getelementptr (%Pair, ptr @pair, i32 0, i32 1, i32 1, i32 1)
  %stored.wide = sext i16 %stored to i64
  call void @show(i64 %stored.wide)

  %packed = load %Packed, ptr @packed, align 1
  %middle = extractvalue %Packed %packed, 1
  call void @show32(i32 %middle)
  store %Packed <{ i8 2, i32 123456, i16 3 }>, ptr @packed, align 1
  %unaligned = load i32, ptr getelementptr (i8, ptr @packed, i64 1), align 1
  call void @show32(i32 %unaligned)

  ; The loaded value must not see the stores that follow the load.
  store i32 41, ptr getelementptr (%Large, ptr @large, i32 0, i32 1, i32 999)
  %large = load %Large, ptr @large
  store %Large zeroinitializer, ptr @large
  store %Large %large, ptr @copy
  %last = extractvalue %Large %large, 1, 999
  call void @show32(i32 %last)
  %head = load i32, ptr @copy
  call void @show32(i32 %head)
  %cleared = load i32, ptr @large
  call void @show32(i32 %cleared)
  ret i32 0
}
