; Native only
; Needs: readable-code
; A load straight from a label reads what one through a register does.
define i8 @read(ptr %place) noinline {
  %byte = load volatile i8, ptr %place
  ret i8 %byte
}

define i32 @main() {
entry:
  br label %here
here:
  %direct = load i8, ptr blockaddress(@main, %here)
  %indirect = call i8 @read(ptr blockaddress(@main, %here))
  %same = icmp eq i8 %direct, %indirect
  %number = zext i1 %same to i64
  call void @show(i64 %number)
  ret i32 0
}
