; The frame's address, the rounding mode, and a trap that is not reached.
declare ptr @llvm.frameaddress.p0(i32)
declare i32 @llvm.get.rounding()
declare i32 @llvm.flt.rounds()
declare void @llvm.trap()

define internal ptr @frame() noinline {
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  ret ptr %frame
}

define i32 @main() {
  %cell = alloca i32
  store volatile i32 0, ptr %cell
  %own = call ptr @llvm.frameaddress.p0(i32 0)
  %callee = call ptr @frame()
  %is_above = icmp uge ptr %cell, %own
  %is_below = icmp eq ptr %callee, %own
  %is_right = and i1 %is_above, %is_below
  br i1 %is_right, label %right, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
right:
  %mode = call i32 @llvm.get.rounding()
  %older = call i32 @llvm.flt.rounds()
  call void @show32(i32 %mode)    ; Prints: 1
  call void @show32(i32 %older)    ; Prints: 1
  ret i32 0
}
