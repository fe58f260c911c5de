; The address of an absent weak symbol is zero, and an offset counts from there.
; Prints: 12 -4

@absent = extern_weak global [8 x i32]

define i32 @after() noinline {
  ret i32 ptrtoint (ptr getelementptr (i8, ptr @absent, i32 12) to i32)
}

define i32 @before() noinline {
  %p = getelementptr i32, ptr @absent, i32 -1
  %r = ptrtoint ptr %p to i32
  ret i32 %r
}

define i32 @main(i32 %argc, ptr %argv) {
  %after = call i32 @after()
  call void @show32(i32 %after)
  %before = call i32 @before()
  call void @show32(i32 %before)
  ret i32 0
}
