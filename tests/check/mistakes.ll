; The functions of mistakes.ir, each rewritten wrongly.

define i8 @wrong_flag(i8 %x) {
  %next = add nsw i8 %x, 1
  ret i8 %next
}

define i32 @count_off_by_one(i32 noundef %n) {
  %back.edges = udiv i32 %n, 3
  %trips = add i32 %back.edges, 1
  ret i32 %trips
}

define i32 @hoisted_division(i32 noundef %x, i32 noundef %by) {
  %quotient = udiv i32 %x, %by
  %is.zero = icmp eq i32 %by, 0
  %result = select i1 %is.zero, i32 0, i32 %quotient
  ret i32 %result
}

define void @dropped_store(ptr %pair) {
  store i32 5, ptr %pair
  ret void
}

define void @deleted_endless_loop(i8 %n) {
  ret void
}
