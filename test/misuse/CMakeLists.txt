# No sanitizer changes what the compiler says.
if(BATON_SLOW_TESTS)
  baton_test(misuse)
  file(GENERATE OUTPUT flags CONTENT "-I\"$<JOIN:$<TARGET_PROPERTY:baton::rpc,INTERFACE_INCLUDE_DIRECTORIES>,\" -I\">\"")
  target_compile_definitions(misuse_test PRIVATE
    BATON_COMPILER="${CMAKE_CXX_COMPILER}"
    BATON_FLAGS="${CMAKE_CURRENT_BINARY_DIR}/flags"
    BATON_MISTAKES="${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp")

  # Compiled as in a user's release build, where warnings are the check.
  add_library(computed_settings OBJECT computed_settings.cpp)
  target_link_libraries(computed_settings PRIVATE baton::endpoints)
  baton_configure(computed_settings)
  target_compile_options(computed_settings PRIVATE -O3)
endif()
