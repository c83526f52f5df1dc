; The function of signed_overflow.ir, by the school formula.

define i32 @sum(i32 noundef range(i32 1, 100000) %n) {
  %last = sub nsw i32 %n, 1
  %product = mul nsw i32 %n, %last
  %half = sdiv i32 %product, 2
  ret i32 %half
}
