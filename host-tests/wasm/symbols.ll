; Constructors, destructors, aliases, weak and thread-local symbols, addresses in data, and calls of the wrong type.
$shared = comdat any
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 300, ptr @late, ptr null }, { i32, ptr, ptr } { i32 200, ptr @early, ptr null } ]
@llvm.global_dtors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 200, ptr @early, ptr null }, { i32, ptr, ptr } { i32 300, ptr @late, ptr null } ]
@listed = internal constant ptr @between, section ".init_array.250"

@numbers = global [3 x i32] [ i32 10, i32 20, i32 30 ]
@middle = alias i32, getelementptr (i8, ptr @numbers, i32 4)
@last = constant ptr getelementptr (i8, ptr @numbers, i32 8)
@distance = constant [2 x i32] [ i32 0, i32 sub (i32 ptrtoint (ptr @middle to i32), i32 ptrtoint (ptr @distance to i32)) ]
@wide = constant i64 ptrtoint (ptr getelementptr (i8, ptr @numbers, i32 8) to i64)
@shared = linkonce_odr global i32 40, comdat
@tentative = common global i32 0
@own = thread_local global i32 50
@absent = extern_weak global i32
@also_add = alias i32 (i32, i32), ptr @add

declare extern_weak void @missing()

define internal void @early() {
  call void @show32(i32 1)
  ret void
}

define internal void @between() {
  call void @show32(i32 2)
  ret void
}

define internal i32 @late() {
  call void @show32(i32 3)
  ret i32 0
}

define i32 @add(i32 %a, i32 %b) noinline comdat($shared) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define internal void @show_at(ptr %place) noinline {
  %number = load i32, ptr %place
  call void @show32(i32 %number)
  ret void
}

define internal i32 @call_tagged(ptr %tagged) noinline {
  %callee = getelementptr i8, ptr %tagged, i32 -1000
  %sum = call i32 %callee(i32 60, i32 1)
  ret i32 %sum
}

define internal void @show_if_null(ptr %place) noinline {
  %is_null = icmp eq ptr %place, null
  %number = zext i1 %is_null to i32
  call void @show32(i32 %number)
  br i1 %is_null, label %done, label %never
never:
  call void @missing()
  call i64 @add(double 1.0)
  br label %done
done:
  ret void
}

define i32 @main() {    ; Prints: 1 2 3
  call void @show_at(ptr @middle)    ; Prints: 20
  %last = load ptr, ptr @last
  call void @show_at(ptr %last)    ; Prints: 30
  %distance = load i32, ptr getelementptr (i8, ptr @distance, i32 4)
  %reached = getelementptr i8, ptr @distance, i32 %distance
  call void @show_at(ptr %reached)    ; Prints: 20
  %wide = load i64, ptr @wide
  %same = ptrtoint ptr %last to i64
  %apart = sub i64 %wide, %same
  call void @show(i64 %apart)    ; Prints: 0
  call void @show_at(ptr @shared)    ; Prints: 40
  call void @show_at(ptr @tentative)    ; Prints: 0
  call void @show_at(ptr @own)    ; Prints: 50
  %sum = call i32 @call_tagged(ptr getelementptr (i8, ptr @also_add, i32 1000))
  call void @show32(i32 %sum)    ; Prints: 61
  %spare = call i32 @also_add(i32 70, i32 1, double 9.0)
  call void @show32(i32 %spare)    ; Prints: 71
  %short = call i32 @add(i32 80)
  call void @show32(i32 %short)    ; Prints: 80
  call void @show_if_null(ptr @absent)    ; Prints: 1
  call void @show_if_null(ptr @missing)    ; Prints: 1
  ret i32 0    ; Prints: 3 1
}
