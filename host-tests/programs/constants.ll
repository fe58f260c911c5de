; Addresses in initializers and in code: offsets, aliases, relative tables, and expressions that feed phis.
@numbers = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@third = global ptr getelementptr ([4 x i32], ptr @numbers, i64 0, i64 2)
@second = alias i32, ptr getelementptr (i32, ptr @numbers, i64 1)
@last = alias i32, ptr getelementptr (i32, ptr @second, i64 2)
@a = private constant i32 111
@b = private constant i32 222
@relative = private constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @b to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
]
@size = constant i64 ptrtoint (ptr getelementptr ({ i8, <4 x i32> }, ptr null, i32 1) to i64)
@functions = constant <2 x ptr> <ptr @show32, ptr null>
@absent = extern_weak global i32
@bits = constant { half, float, i64, i80, fp128, i200, <4 x i3> } {
  half -1.5, float 0x36A0000000000000, i64 0, i80 302245289961712575840256,
  fp128 0xL00000000000000014000800000000000, i200 -2, <4 x i3> <i3 1, i3 2, i3 3, i3 -1>
}

define void @show_at(ptr %address) {
  %value = load i32, ptr %address, align 1
  call void @show32(i32 %value)
  ret void
}

define i64 @distance(i1 %is_far) {
  br i1 %is_far, label %far, label %done
far:
  br label %done
done:
  %end = phi i64 [ ptrtoint (ptr @second to i64), %0 ], [ add (i64 ptrtoint (ptr @last to i64), i64 1), %far ]
  %distance = sub i64 %end, ptrtoint (ptr @numbers to i64)
  ret i64 %distance
}

; LLVM leaves these unfolded after a cast that changes the number of lanes.
define void @show_lanes() {
  call void @show32(i32 extractelement (<2 x i32> bitcast (<1 x i64> splat (i64 12884901890) to <2 x i32>), i32 1))
  %inserted = bitcast <2 x i32> insertelement (<2 x i32> bitcast (<1 x i64> splat (i64 2) to <2 x i32>), i32 1, i32 1) to i64
  call void @show(i64 %inserted)
  %shuffled = bitcast <4 x i16> shufflevector (
    <2 x i16> bitcast (<1 x i32> splat (i32 131073) to <2 x i16>), <2 x i16> <i16 0, i16 3>,
    <4 x i32> <i32 3, i32 1, i32 0, i32 2>
  ) to i64
  call void @show(i64 %shuffled)
  ret void
}

define i32 @main() {
  %third = load ptr, ptr @third
  call void @show_at(ptr %third)
  call void @show_at(ptr @second)
  call void @show_at(ptr @last)
  %b = call ptr @llvm.load.relative.i32(ptr @relative, i32 4)
  call void @show_at(ptr %b)
  call void @show_at(ptr @size)
  %function = load ptr, ptr @functions
  call void %function(i32 -5)
  %is_absent = icmp eq ptr @absent, null
  %absent = zext i1 %is_absent to i64
  call void @show(i64 %absent)
  %near = call i64 @distance(i1 false)
  call void @show(i64 %near)
  %far = call i64 @distance(i1 true)
  call void @show(i64 %far)
  call void @show_at(ptr @bits)
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 4))
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 22))
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 32))
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 44))
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 48))
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 69))
  call void @show_at(ptr getelementptr (i8, ptr @bits, i64 78))
  call void @show_lanes()
  ret i32 0
}
