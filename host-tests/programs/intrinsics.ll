; The intrinsics that the reader turns into other operations, and the transcendental functions.
@vector = global <4 x i32> <i32 1, i32 2, i32 3, i32 4>
@half = global double 0.5
@aligned = global [64 x i8] zeroinitializer, align 32

; Shows the lanes as the digits of one number.
define void @show_lanes(<4 x i32> %lanes) {
  %digits = mul <4 x i32> %lanes, <i32 1000, i32 100, i32 10, i32 1>
  %number = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %digits)
  call void @show32(i32 %number)
  ret void
}

define void @show_millionths(double %value) {
  %scaled = fmul double %value, 1.0e6
  %whole = fptosi double %scaled to i64
  call void @show(i64 %whole)
  ret void
}

define void @shuffles() {
  %a = load <4 x i32>, ptr @vector
  %b = add <4 x i32> %a, splat (i32 4)
  %reversed = call <4 x i32> @llvm.vector.reverse.v4i32(<4 x i32> %a)
  call void @show_lanes(<4 x i32> %reversed)
  %spliced = call <4 x i32> @llvm.vector.splice.v4i32(<4 x i32> %a, <4 x i32> %b, i32 -1)
  call void @show_lanes(<4 x i32> %spliced)
  %high = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %b, i64 2)
  %inserted = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %a, <2 x i32> %high, i64 0)
  call void @show_lanes(<4 x i32> %inserted)
  %parts = call { <2 x i32>, <2 x i32> } @llvm.vector.deinterleave2.v4i32(<4 x i32> %a)
  %odd = extractvalue { <2 x i32>, <2 x i32> } %parts, 1
  %mixed = call <4 x i32> @llvm.vector.interleave2.v4i32(<2 x i32> %odd, <2 x i32> %high)
  call void @show_lanes(<4 x i32> %mixed)
  %active = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 5, i32 8)
  %steps = call <4 x i32> @llvm.stepvector.v4i32()
  %loaded = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 4 @vector, <4 x i1> %active, <4 x i32> %steps)
  call void @show_lanes(<4 x i32> %loaded)
  ret void
}

define void @hints() {
  %inside = getelementptr i8, ptr @aligned, i64 45
  %masked = call ptr @llvm.ptrmask.p0.i64(ptr %inside, i64 -32)
  %address = ptrtoint ptr %masked to i64
  %offset = sub i64 %address, ptrtoint (ptr @aligned to i64)
  call void @llvm.assume(i1 true) [ "align"(ptr %masked, i64 32) ]
  call void @llvm.prefetch.p0(ptr %masked, i32 0, i32 3, i32 1)
  %expected = call i64 @llvm.expect.i64(i64 %offset, i64 0)
  %hidden = call i64 asm sideeffect "", "=r,0,~{memory}"(i64 %expected)
  call void @show(i64 %hidden)
  ret void
}

define void @strict() strictfp {
  %x = load double, ptr @half
  %quotient = call double @llvm.experimental.constrained.fdiv.f64(double %x, double 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  call void @show_millionths(double %quotient) strictfp
  %is_less = call i1 @llvm.experimental.constrained.fcmps.f64(double %quotient, double %x, metadata !"olt", metadata !"fpexcept.strict") strictfp
  %less = zext i1 %is_less to i64
  call void @show(i64 %less) strictfp
  ret void
}

define i32 @main() {
  call void @shuffles()
  call void @hints()
  call void @strict()
  %x = load double, ptr @half
  %sin = call double @llvm.sin.f64(double %x)
  call void @show_millionths(double %sin)
  %cos = call double @llvm.cos.f64(double %x)
  call void @show_millionths(double %cos)
  %tan = call double @llvm.tan.f64(double %x)
  call void @show_millionths(double %tan)
  %asin = call double @llvm.asin.f64(double %x)
  call void @show_millionths(double %asin)
  %acos = call double @llvm.acos.f64(double %x)
  call void @show_millionths(double %acos)
  %atan = call double @llvm.atan.f64(double %x)
  call void @show_millionths(double %atan)
  %sinh = call double @llvm.sinh.f64(double %x)
  call void @show_millionths(double %sinh)
  %cosh = call double @llvm.cosh.f64(double %x)
  call void @show_millionths(double %cosh)
  %tanh = call double @llvm.tanh.f64(double %x)
  call void @show_millionths(double %tanh)
  %exp = call double @llvm.exp.f64(double %x)
  call void @show_millionths(double %exp)
  %exp2 = call double @llvm.exp2.f64(double %x)
  call void @show_millionths(double %exp2)
  %exp10 = call double @llvm.exp10.f64(double %x)
  call void @show_millionths(double %exp10)
  %log = call double @llvm.log.f64(double %x)
  call void @show_millionths(double %log)
  %log10 = call double @llvm.log10.f64(double %x)
  call void @show_millionths(double %log10)
  %log2 = call double @llvm.log2.f64(double %sin)
  call void @show_millionths(double %log2)
  %pow = call double @llvm.pow.f64(double %x, double %cos)
  call void @show_millionths(double %pow)
  %powi = call double @llvm.powi.f64.i32(double %cos, i32 -3)
  call void @show_millionths(double %powi)
  %atan2 = call double @llvm.atan2.f64(double %x, double -1.0)
  call void @show_millionths(double %atan2)
  %both = call { double, double } @llvm.sincos.f64(double %exp)
  %cosine = extractvalue { double, double } %both, 1
  call void @show_millionths(double %cosine)
  %parts = call { double, double } @llvm.modf.f64(double %exp10)
  %fraction = extractvalue { double, double } %parts, 0
  call void @show_millionths(double %fraction)
  ret i32 0
}
