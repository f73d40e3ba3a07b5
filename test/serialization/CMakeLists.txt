find_package(rapidcheck REQUIRED)
baton_test(serialization baton::serialization rapidcheck)
