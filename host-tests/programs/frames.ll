; Copies passed by value, results in memory, shared and over-aligned slots, and allocation at run time.
%Triple = type { i64, i64, i64 }

define void @scale(ptr sret(%Triple) %result, i32 %factor, ptr byval(%Triple) align 8 %triple, i8 signext %offset) {
  %last = getelementptr %Triple, ptr %triple, i32 0, i32 2
  %value = load i64, ptr %last
  %factor.wide = sext i32 %factor to i64
  %offset.wide = sext i8 %offset to i64
  %product = mul i64 %value, %factor.wide
  %sum = add i64 %product, %offset.wide
  store i64 %sum, ptr %last
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %triple, i64 24, i1 false)
  ret void
}

define void @show_word(ptr %base, i64 %index) noinline {
  %address = getelementptr i64, ptr %base, i64 %index
  %word = load i64, ptr %address
  call void @show(i64 %word)
  ret void
}

define void @lifetimes() {
  %outer = alloca i64
  %first = alloca [4 x i64]
  %second = alloca [4 x i64], align 128
  call void @llvm.lifetime.start.p0(ptr %outer)
  store i64 5, ptr %outer
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @llvm.memset.p0.i64(ptr %first, i8 1, i64 32, i1 false)
  call void @show_word(ptr %first, i64 3)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @llvm.memset.p0.i64(ptr %second, i8 -1, i64 32, i1 false)
  call void @show_word(ptr %second, i64 0)
  %address = ptrtoint ptr %second to i64
  %misalignment = and i64 %address, 127
  call void @show(i64 %misalignment)
  call void @llvm.lifetime.end.p0(ptr %second)
  call void @show_word(ptr %outer, i64 0)
  call void @llvm.lifetime.end.p0(ptr %outer)
  ret void
}

define i64 @ninth(i64, i64, i64, i64, i64, i64, i64 %seventh, i64, i64 %ninth) {
  %difference = sub i64 %ninth, %seventh
  ret i64 %difference
}

; Without the restore, this would take 100 MB of stack.
define void @growing(i64 %words) {
entry:
  %kept = alloca i64, align 64
  store i64 0, ptr %kept
  br label %loop
loop:
  %count = phi i64 [ 0, %entry ], [ %next, %loop ]
  %saved = call ptr @llvm.stacksave.p0()
  %array = alloca i64, i64 %words, align 32
  store i64 %count, ptr %array
  %step = call i64 @ninth(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9)
  %read = load volatile i64, ptr %array
  %total = load i64, ptr %kept
  %partial = add i64 %total, %read
  %sum = add i64 %partial, %step
  store i64 %sum, ptr %kept
  call void @llvm.stackrestore.p0(ptr %saved)
  %next = add i64 %count, 1
  %more = icmp ult i64 %next, 1000
  br i1 %more, label %loop, label %done
done:
  call void @show_word(ptr %kept, i64 0)
  ret void
}

define i32 @main() {
  %triple = alloca %Triple
  %result = alloca %Triple
  store %Triple { i64 1, i64 2, i64 3 }, ptr %triple
  call void @scale(ptr sret(%Triple) %result, i32 -100, ptr byval(%Triple) align 8 %triple, i8 signext -7)
  call void @show_word(ptr %result, i64 1)
  call void @show_word(ptr %result, i64 2)
  call void @show_word(ptr %triple, i64 2)
  call void @lifetimes()
  call void @growing(i64 12500)
  ret i32 0
}
