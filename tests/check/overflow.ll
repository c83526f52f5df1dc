; The function of overflow.ir, by the school formula.

define i32 @sum(i32 noundef %n) {
  %last = sub i32 %n, 1
  %product = mul i32 %n, %last
  %half = lshr i32 %product, 1
  ret i32 %half
}
