; References as values, in globals and in tables, and calls through them.
; Features: +reference-types,+bulk-memory
%extern = type ptr addrspace(10)
%func = type ptr addrspace(20)

@things = addrspace(1) global [2 x %extern] undef
@spare = internal addrspace(1) global [0 x %extern] undef
@actions = addrspace(1) global [0 x %func] undef
@thing = addrspace(1) global %extern undef

declare %extern @wrap(i32) "wasm-import-module"="host" "wasm-import-name"="wrap"
; Gives -1 for null.
declare i32 @number_in(%extern) "wasm-import-module"="host" "wasm-import-name"="unwrap"
; Gives the export `chosen`.
declare %func @find() "wasm-import-module"="host" "wasm-import-name"="chosen"

declare %extern @llvm.wasm.ref.null.extern()
declare %func @llvm.wasm.ref.null.func()
declare i32 @llvm.wasm.ref.is_null.extern(%extern)
declare i32 @llvm.wasm.ref.is_null.func(%func)
declare i32 @llvm.wasm.table.size(ptr addrspace(1))
declare void @llvm.wasm.table.copy(ptr addrspace(1), ptr addrspace(1), i32, i32, i32)
declare %extern @llvm.wasm.table.get.externref(ptr addrspace(1), i32)
declare %func @llvm.wasm.table.get.funcref(ptr addrspace(1), i32)
declare void @llvm.wasm.table.set.externref(ptr addrspace(1), i32, %extern)
declare void @llvm.wasm.table.set.funcref(ptr addrspace(1), i32, %func)
declare i32 @llvm.wasm.table.grow.externref(ptr addrspace(1), %extern, i32)
declare i32 @llvm.wasm.table.grow.funcref(ptr addrspace(1), %func, i32)
declare void @llvm.wasm.table.fill.externref(ptr addrspace(1), i32, %extern, i32)
declare void @llvm.wasm.table.fill.funcref(ptr addrspace(1), i32, %func, i32)

define i32 @subtract(i32 %a, i32 %b) "wasm-export-name"="chosen" {
  %difference = sub i32 %a, %b
  ret i32 %difference
}

define internal void @show_thing(%extern %thing) noinline {
  %number = call i32 @number_in(%extern %thing)
  call void @show32(i32 %number)
  ret void
}

define internal void @show_entry(i32 %index) noinline {
  %thing = call %extern @llvm.wasm.table.get.externref(ptr addrspace(1) @spare, i32 %index)
  call void @show_thing(%extern %thing)
  ret void
}

define internal %extern @choose(i1 %first, %extern %one) noinline {
  ; As clang writes a parameter at -O0.
  %slot = alloca %extern
  call void @llvm.lifetime.start(ptr %slot)
  store %extern %one, ptr %slot
  %held = load %extern, ptr %slot
  call void @llvm.lifetime.end(ptr %slot)
  %chosen = select i1 %first, %extern %held, %extern null
  ret %extern %chosen
}

define internal %extern @after_swaps(i32 %count, %extern %one, %extern %other) noinline {
entry:
  br label %loop
loop:
  %left = phi %extern [ %one, %entry ], [ %right, %loop ]
  %right = phi %extern [ %other, %entry ], [ %left, %loop ]
  %turns = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %fewer = sub i32 %turns, 1
  %again = icmp ne i32 %turns, 0
  br i1 %again, label %loop, label %done
done:
  ret %extern %left
}

define internal i32 @apply(%func %action, i32 %a) noinline {
  %result = tail call addrspace(20) i32 %action(i32 %a, i32 1)
  ret i32 %result
}

define internal void @externs() noinline {
  %five = call %extern @wrap(i32 5)
  %six = call %extern @wrap(i32 6)
  %null = call %extern @llvm.wasm.ref.null.extern()
  %kept = call %extern @choose(i1 true, %extern %five)
  %lost = call %extern @choose(i1 false, %extern %five)
  call void @show_thing(%extern %kept)    ; Prints: 5
  %is_null = call i32 @llvm.wasm.ref.is_null.extern(%extern %lost)
  call void @show32(i32 %is_null)    ; Prints: 1
  %swapped = call %extern @after_swaps(i32 3, %extern %five, %extern %six)
  %first = load %extern, ptr addrspace(1) @thing
  store %extern %swapped, ptr addrspace(1) @thing
  call void @show_thing(%extern %first)    ; Prints: -1
  %second = load %extern, ptr addrspace(1) @thing
  call void @show_thing(%extern %second)    ; Prints: 6

  call void @llvm.wasm.table.set.externref(ptr addrspace(1) @things, i32 1, %extern %six)
  %old = call i32 @llvm.wasm.table.grow.externref(ptr addrspace(1) @spare, %extern %five, i32 5)
  %size = call i32 @llvm.wasm.table.size(ptr addrspace(1) @spare)
  call void @show32(i32 %old)    ; Prints: 0
  call void @show32(i32 %size)    ; Prints: 5
  call void @llvm.wasm.table.fill.externref(ptr addrspace(1) @spare, i32 1, %extern %null, i32 2)
  call void @llvm.wasm.table.copy(ptr addrspace(1) @spare, ptr addrspace(1) @things, i32 4, i32 1, i32 1)
  call void @show_entry(i32 0)    ; Prints: 5
  call void @show_entry(i32 2)    ; Prints: -1
  call void @show_entry(i32 3)    ; Prints: 5
  call void @show_entry(i32 4)    ; Prints: 6
  ret void
}

define i32 @main() {
  call void @externs()
  %found = call %func @find()
  %null = call %func @llvm.wasm.ref.null.func()
  call i32 @llvm.wasm.table.grow.funcref(ptr addrspace(1) @actions, %func %null, i32 4)
  call void @llvm.wasm.table.fill.funcref(ptr addrspace(1) @actions, i32 2, %func %found, i32 2)
  call void @llvm.wasm.table.set.funcref(ptr addrspace(1) @actions, i32 2, %func %null)
  %cleared = call %func @llvm.wasm.table.get.funcref(ptr addrspace(1) @actions, i32 2)
  %filled = call %func @llvm.wasm.table.get.funcref(ptr addrspace(1) @actions, i32 3)
  %is_null = call i32 @llvm.wasm.ref.is_null.func(%func %cleared)
  call void @show32(i32 %is_null)    ; Prints: 1
  %difference = call addrspace(20) i32 %filled(i32 50, i32 8)
  call void @show32(i32 %difference)    ; Prints: 42
  %less = call i32 @apply(%func %filled, i32 10)
  call void @show32(i32 %less)    ; Prints: 9
  ret i32 0
}
