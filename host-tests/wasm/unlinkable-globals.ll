; Complete modules only: globals of each vector type, and one that is a funcref.
; Features: +simd128,+reference-types
@action = addrspace(1) global ptr addrspace(20) undef
@i8 = addrspace(1) global <16 x i8> splat (i8 1)
@i16 = addrspace(1) global <8 x i16> splat (i16 2)
@i32 = addrspace(1) global <4 x i32> splat (i32 3)
@i64 = addrspace(1) global <2 x i64> splat (i64 4)
@float = addrspace(1) global <4 x float> splat (float 5.0)
@double = addrspace(1) global <2 x double> splat (double 6.0)

declare ptr addrspace(20) @find() "wasm-import-module"="host" "wasm-import-name"="chosen"

define void @chosen() {
  call void @show(i64 77)
  ret void
}

define internal void @step() noinline {
  %old.i8 = load <16 x i8>, ptr addrspace(1) @i8
  %new.i8 = add <16 x i8> %old.i8, splat (i8 10)
  store <16 x i8> %new.i8, ptr addrspace(1) @i8
  %lane.i8 = extractelement <16 x i8> %old.i8, i32 15
  %shown.i8 = zext i8 %lane.i8 to i64
  call void @show(i64 %shown.i8)
  %old.i16 = load <8 x i16>, ptr addrspace(1) @i16
  %new.i16 = add <8 x i16> %old.i16, splat (i16 10)
  store <8 x i16> %new.i16, ptr addrspace(1) @i16
  %lane.i16 = extractelement <8 x i16> %old.i16, i32 7
  %shown.i16 = zext i16 %lane.i16 to i64
  call void @show(i64 %shown.i16)
  %old.i32 = load <4 x i32>, ptr addrspace(1) @i32
  %new.i32 = add <4 x i32> %old.i32, splat (i32 10)
  store <4 x i32> %new.i32, ptr addrspace(1) @i32
  %lane.i32 = extractelement <4 x i32> %old.i32, i32 3
  %shown.i32 = zext i32 %lane.i32 to i64
  call void @show(i64 %shown.i32)
  %old.i64 = load <2 x i64>, ptr addrspace(1) @i64
  %new.i64 = add <2 x i64> %old.i64, splat (i64 10)
  store <2 x i64> %new.i64, ptr addrspace(1) @i64
  %lane.i64 = extractelement <2 x i64> %old.i64, i32 1
  %shown.i64 = bitcast i64 %lane.i64 to i64
  call void @show(i64 %shown.i64)
  %old.float = load <4 x float>, ptr addrspace(1) @float
  %new.float = fadd <4 x float> %old.float, splat (float 10.0)
  store <4 x float> %new.float, ptr addrspace(1) @float
  %lane.float = extractelement <4 x float> %old.float, i32 3
  %shown.float = fptosi float %lane.float to i64
  call void @show(i64 %shown.float)
  %old.double = load <2 x double>, ptr addrspace(1) @double
  %new.double = fadd <2 x double> %old.double, splat (double 10.0)
  store <2 x double> %new.double, ptr addrspace(1) @double
  %lane.double = extractelement <2 x double> %old.double, i32 1
  %shown.double = fptosi double %lane.double to i64
  call void @show(i64 %shown.double)
  ret void
}

define i32 @main() {
  call void @step()    ; Prints: 1 2 3 4 5 6
  call void @step()    ; Prints: 11 12 13 14 15 16
  %found = call ptr addrspace(20) @find()
  store ptr addrspace(20) %found, ptr addrspace(1) @action
  %action = load ptr addrspace(20), ptr addrspace(1) @action
  call addrspace(20) void %action()    ; Prints: 77
  ret i32 0
}
