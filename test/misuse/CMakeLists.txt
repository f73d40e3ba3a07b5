# No sanitizer changes what the compiler says.
if(BATON_SLOW_TESTS)
  baton_test(misuse)
  file(GENERATE OUTPUT flags CONTENT "-I\"$<JOIN:$<TARGET_PROPERTY:baton::rpc,INTERFACE_INCLUDE_DIRECTORIES>,\" -I\">\"")
  target_compile_definitions(misuse_test PRIVATE
    BATON_COMPILER="${CMAKE_CXX_COMPILER}"
    BATON_FLAGS="${CMAKE_CURRENT_BINARY_DIR}/flags"
    BATON_MISTAKES="${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp")
endif()
