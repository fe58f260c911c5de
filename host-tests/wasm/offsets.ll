; An access adds its offset without wrapping, so a sum that may wrap stays an addition. Empty copies go anywhere.
@cells = global [3 x i32] [ i32 1, i32 2, i32 3 ]

declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)

define internal i32 @wrapping(ptr %far) noinline {
  %place = getelementptr i8, ptr %far, i32 1000000000
  %number = load i32, ptr %place
  ret i32 %number
}

define internal i32 @as_integers(i32 %far) noinline {
  %sum = add nsw i32 %far, 1000000000
  %place = inttoptr i32 %sum to ptr
  %number = load i32, ptr %place
  ret i32 %number
}

define internal i32 @backward(ptr %end) noinline {
  %place = getelementptr inbounds i32, ptr %end, i32 -1
  %number = load i32, ptr %place
  ret i32 %number
}

define internal i32 @indexed(i32 %index) noinline {
  %place = getelementptr inbounds i32, ptr getelementptr inbounds (i8, ptr @cells, i32 8), i32 %index
  %number = load i32, ptr %place
  ret i32 %number
}

define internal i32 @in_frame(i32 %index) noinline {
  %cells = alloca [3 x i32]
  store volatile i32 7, ptr %cells
  %end = getelementptr inbounds i8, ptr %cells, i32 12
  %place = getelementptr inbounds i32, ptr %end, i32 %index
  %number = load volatile i32, ptr %place
  ret i32 %number
}

define internal void @move(ptr %place, i32 %bytes) noinline "target-features"="+bulk-memory-opt" {
  call void @llvm.memcpy.p0.p0.i32(ptr %place, ptr %place, i32 %bytes, i1 false)
  call void @llvm.memset.p0.i32(ptr %place, i8 1, i32 %bytes, i1 false)
  ret void
}

define i32 @main() {
  %far = getelementptr i8, ptr @cells, i32 -1000000000
  %first = call i32 @wrapping(ptr %far)
  call void @show32(i32 %first)    ; Prints: 1
  %bits = ptrtoint ptr %far to i32
  %next = add i32 %bits, 4
  %second = call i32 @as_integers(i32 %next)
  call void @show32(i32 %second)    ; Prints: 2
  %third = call i32 @backward(ptr getelementptr (i8, ptr @cells, i32 12))
  call void @show32(i32 %third)    ; Prints: 3
  %again = call i32 @indexed(i32 -2)
  call void @show32(i32 %again)    ; Prints: 1
  %local = call i32 @in_frame(i32 -3)
  call void @show32(i32 %local)    ; Prints: 7
  call void @move(ptr %far, i32 0)
  ret i32 0
}
