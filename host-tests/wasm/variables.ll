; Globals and locals in address space 1, and the size of memory.
@small = addrspace(1) global i32 -7
@large = internal addrspace(1) global i64 -5000000000
@single = addrspace(1) global float 1.5
@double = addrspace(1) global double -2.25
@place = addrspace(1) global ptr null
@cell = global i32 99
@__heap_base = external global i8

declare i32 @llvm.wasm.memory.size.i32(i32)
declare i32 @llvm.wasm.memory.grow.i32(i32, i32)

define internal void @change() noinline {
  store i32 8, ptr addrspace(1) @small
  store i64 6000000000, ptr addrspace(1) @large
  store float 4.0, ptr addrspace(1) @single
  store double 0.5, ptr addrspace(1) @double
  store ptr @cell, ptr addrspace(1) @place
  ret void
}

; The first is read before the change, and shown after it.
define internal void @globals() noinline {
  %small = load i32, ptr addrspace(1) @small
  %large = load i64, ptr addrspace(1) @large
  %single = load float, ptr addrspace(1) @single
  %double = load double, ptr addrspace(1) @double
  call void @change()
  call void @show32(i32 %small)
  call void @show(i64 %large)
  %wide = fpext float %single to double
  %product = fmul double %wide, %double
  %scaled = fmul double %product, 1000.0
  %number = fptosi double %scaled to i64
  call void @show(i64 %number)
  ret void
}

define internal i64 @factorial(i64 %n) noinline {
entry:
  %product = alloca i64, addrspace(1)
  %factor = alloca i64, addrspace(1)
  store i64 1, ptr addrspace(1) %product
  store i64 %n, ptr addrspace(1) %factor
  br label %loop
loop:
  %so_far = load i64, ptr addrspace(1) %product
  %this = load i64, ptr addrspace(1) %factor
  %more = mul i64 %so_far, %this
  %next = sub i64 %this, 1
  store i64 %more, ptr addrspace(1) %product
  store i64 %next, ptr addrspace(1) %factor
  %again = icmp ne i64 %next, 0
  br i1 %again, label %loop, label %done
done:
  %result = load i64, ptr addrspace(1) %product
  ret i64 %result
}

define i32 @main() {
  call void @globals()    ; Prints: -7 -5000000000 -3375
  call void @globals()    ; Prints: 8 6000000000 2000
  %place = load ptr, ptr addrspace(1) @place
  %cell = load i32, ptr %place
  call void @show32(i32 %cell)    ; Prints: 99
  %factorial = call i64 @factorial(i64 15)
  call void @show(i64 %factorial)    ; Prints: 1307674368000

  %before = call i32 @llvm.wasm.memory.size.i32(i32 0)
  %old = call i32 @llvm.wasm.memory.grow.i32(i32 0, i32 3)
  %after = call i32 @llvm.wasm.memory.size.i32(i32 0)
  %none = sub i32 %old, %before
  %grown = sub i32 %after, %before
  call void @show32(i32 %none)    ; Prints: 0
  call void @show32(i32 %grown)    ; Prints: 3
  %refused = call i32 @llvm.wasm.memory.grow.i32(i32 0, i32 70000)
  call void @show32(i32 %refused)    ; Prints: -1
  %is_above = icmp ugt ptr @__heap_base, %place
  %above = zext i1 %is_above to i32
  call void @show32(i32 %above)    ; Prints: 1
  ret i32 0
}
