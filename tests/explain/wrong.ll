; Ends on every input, which @f in json.ir does not.
define void @f(i8 %n) {
  ret void
}
