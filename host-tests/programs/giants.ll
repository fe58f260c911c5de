; The widest integer and the longest vector, and odd sizes past 256 bits and 128 lanes.
@seed = global i64 -7046029254386353131
@bytes = global [1024 x i8] zeroinitializer, align 64

; Shows a word that depends on every bit of `%value`.
define void @digest(i4096 %value) noinline {
  %words = bitcast i4096 %value to <64 x i64>
  %positions = call <64 x i64> @llvm.stepvector.v64i64()
  %rotated = call <64 x i64> @llvm.fshl.v64i64(<64 x i64> %words, <64 x i64> %words, <64 x i64> %positions)
  %sum = call i64 @llvm.vector.reduce.add.v64i64(<64 x i64> %rotated)
  call void @show(i64 %sum)
  ret void
}

define void @widest(i4096 %a, i4096 %by) noinline {
  %shifted = shl i4096 %a, %by
  %borrowed = sub i4096 %shifted, %a
  call void @digest(i4096 %borrowed)
  %negated = sub i4096 0, %borrowed
  %signed = ashr i4096 %negated, 1031
  call void @digest(i4096 %signed)
  %zeros = call i4096 @llvm.ctlz.i4096(i4096 %borrowed, i1 false)
  call void @digest(i4096 %zeros)
  %is_less = icmp slt i4096 %signed, %borrowed
  %less = zext i1 %is_less to i64
  call void @show(i64 %less)
  ret void
}

define i520 @odd(i520 %a) noinline {
  %square = mul i520 %a, %a
  %fourth = mul i520 %square, %square
  %eighth = mul i520 %fourth, %fourth
  %ninth = mul i520 %eighth, %a
  %quotient = sdiv i520 %ninth, %square
  %remainder = urem i520 %ninth, %fourth
  %mixed = xor i520 %quotient, %remainder
  ret i520 %mixed
}

define void @longest(i8 %factor) noinline {
  %steps = call <1024 x i16> @llvm.stepvector.v1024i16()
  %thirds = udiv <1024 x i16> %steps, splat (i16 3)
  %narrow = trunc <1024 x i16> %thirds to <1024 x i8>
  %marked = insertelement <1024 x i8> %narrow, i8 %factor, i32 1000
  %is_negative = icmp slt <1024 x i8> %marked, zeroinitializer
  %chosen = select <1024 x i1> %is_negative, <1024 x i8> splat (i8 7), <1024 x i8> %marked
  store <1024 x i8> %chosen, ptr @bytes, align 64
  %upper = load i4096, ptr getelementptr (i8, ptr @bytes, i32 512), align 8
  call void @digest(i4096 %upper)
  %bits = bitcast <1024 x i1> %is_negative to i1024
  %wide = zext i1024 %bits to i4096
  call void @digest(i4096 %wide)
  ret void
}

define <130 x float> @floats(<130 x i8> %bytes, i32 %at) noinline {
  %floats = sitofp <130 x i8> %bytes to <130 x float>
  %squares = fmul <130 x float> %floats, %floats
  %changed = insertelement <130 x float> %squares, float -1.0e6, i32 %at
  ret <130 x float> %changed
}

define i32 @main() {
  %seed = load i64, ptr @seed
  %a = zext i64 %seed to i4096
  call void @widest(i4096 %a, i4096 4001)
  %b = zext i64 %seed to i520
  %odd = call i520 @odd(i520 %b)
  %extended = sext i520 %odd to i4096
  call void @digest(i4096 %extended)
  %factor = trunc i64 %seed to i8
  call void @longest(i8 %factor)
  %bytes = load <130 x i8>, ptr @bytes, align 64
  %floats = call <130 x float> @floats(<130 x i8> %bytes, i32 129)
  %sum = call float @llvm.vector.reduce.fadd.v130f32(float 0.0, <130 x float> %floats)
  %whole = fptosi float %sum to i64
  call void @show(i64 %whole)
  ret i32 0
}
