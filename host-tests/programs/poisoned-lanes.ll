; A lane past the end of a vector gives poison, which does no harm where it is frozen or not chosen.

define i32 @extracted(<4 x i32> %v, i1 %take) noinline {
  %near = extractelement <4 x i32> %v, i32 4
  %far = extractelement <4 x i32> %v, i64 -1
  %sum = add i32 %near, %far
  %r = select i1 %take, i32 %sum, i32 7
  ret i32 %r
}

define i32 @inserted(<8 x i16> %v, ptr %p, i1 %take) noinline {
  %x = load i16, ptr %p
  %changed = insertelement <8 x i16> %v, i16 %x, i32 200
  %chosen = select i1 %take, <8 x i16> %changed, <8 x i16> %v
  %lane = extractelement <8 x i16> %chosen, i32 3
  %r = zext i16 %lane to i32
  ret i32 %r
}

; Whatever the frozen byte is, it has only eight bits.
define i32 @frozen(<16 x i8> %v, <2 x double> %w, ptr %p) noinline {
  %index = add i32 9, 9
  %byte = extractelement <16 x i8> %v, i32 %index
  %fixed = freeze i8 %byte
  %wide = zext i8 %fixed to i32
  %r = lshr i32 %wide, 8
  %float = extractelement <2 x double> %w, i8 2
  store double %float, ptr %p
  ret i32 %r
}

define i32 @main() {
  %p = alloca double
  store i16 9, ptr %p
  %a = call i32 @extracted(<4 x i32> splat (i32 -1), i1 false)
  %b = call i32 @inserted(<8 x i16> splat (i16 5), ptr %p, i1 false)
  %c = call i32 @frozen(<16 x i8> splat (i8 -1), <2 x double> zeroinitializer, ptr %p)
  %wide.a = zext i32 %a to i64
  %wide.b = zext i32 %b to i64
  %wide.c = zext i32 %c to i64
  call void @show(i64 %wide.a)
  call void @show(i64 %wide.b)
  call void @show(i64 %wide.c)
  ret i32 0
}
