declare void @start()

define i8 @f() {
  call void @start()
  %huge = alloca [1000000000 x i8]
  ret i8 0
}
