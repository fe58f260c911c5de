; For `library.mjs`. Each digit of the result comes by another kind of address.
@own = internal global [2 x i32] [ i32 0, i32 1 ]
@outside = external global [2 x i32]

declare i32 @outside_function()

define internal i32 @own_function() {
  ret i32 20
}

define internal i32 @call(ptr %function) noinline {
  %result = call i32 %function()
  ret i32 %result
}

define i32 @digits() {
  %ones = load volatile i32, ptr getelementptr (i8, ptr @own, i32 4)
  %tens = call i32 @call(ptr @own_function)
  %hundreds = load i32, ptr getelementptr (i8, ptr @outside, i32 4)
  %thousands = call i32 @call(ptr @outside_function)
  %low = add i32 %ones, %tens
  %high = add i32 %hundreds, %thousands
  %all = add i32 %low, %high
  ret i32 %all
}

define ptr @data_address() {
  ret ptr @own
}

define ptr @function_address() {
  ret ptr @own_function
}

; The host puts this in the table as the outside function.
define i32 @thousands() {
  ret i32 4000
}
