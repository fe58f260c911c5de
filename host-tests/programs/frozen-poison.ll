; A shift by too much is poison. Once it is frozen it is some value of its type, so its extension has no higher bits.
@amounts = global [6 x i8] c"\08\20\41\7F\F9\FF"

define internal i32 @scalar(i8 %x, i8 %n) noinline {
  %shifted = lshr i8 %x, %n
  br label %later
later:
  %frozen = freeze i8 %shifted
  %wide = zext i8 %frozen to i32
  %above = lshr i32 %wide, 8
  ret i32 %above
}

define internal i32 @signed(i32 %x, i32 %n) noinline {
  %small = and i32 %x, 31
  %shifted = ashr i32 %small, %n
  %narrow = trunc i32 %shifted to i5
  br label %later
later:
  %frozen = freeze i5 %narrow
  %wide = zext i5 %frozen to i32
  %above = lshr i32 %wide, 5
  ret i32 %above
}

define internal i32 @in_lanes(i8 %x, i8 %n) noinline {
  %xs = insertelement <16 x i8> splat (i8 1), i8 %x, i32 3
  %ns = insertelement <16 x i8> splat (i8 1), i8 %n, i32 3
  %small = and <16 x i8> %xs, splat (i8 7)
  %shifted = lshr <16 x i8> %small, %ns
  %lane = extractelement <16 x i8> %shifted, i32 3
  %narrow = trunc i8 %lane to i3
  br label %later
later:
  %frozen = freeze i3 %narrow
  %wide = zext i3 %frozen to i32
  %above = lshr i32 %wide, 3
  ret i32 %above
}

define i32 @main() {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %place = getelementptr i8, ptr @amounts, i32 %index
  %n = load volatile i8, ptr %place
  %long = zext i8 %n to i32
  %a = call i32 @scalar(i8 -1, i8 %n)
  %b = call i32 @signed(i32 -1, i32 %long)
  %c = call i32 @in_lanes(i8 -1, i8 %n)
  %either = or i32 %a, %b
  %any = or i32 %either, %c
  call void @show32(i32 %any)
  %next = add i32 %index, 1
  %repeats = icmp ult i32 %next, 6
  br i1 %repeats, label %loop, label %end
end:
  ret i32 0
}
